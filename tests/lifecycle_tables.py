"""Generated respondents, for the tests of stored rows."""

import numpy as np
import polars as pl

# Questions, answers to each, and how much respondents' answers hang together.
SURVEYS = {"few patterns": (4, 2, 0.0), "some twins": (6, 5, 0.7), "rare twins": (12, 5, 0.6)}


def respondents(rows, seed, kind="some twins"):
    """Answers and a score. With the kind `measured`, no two rows are alike."""
    rng = np.random.default_rng(seed)
    if kind == "measured":
        answers = rng.normal(size=(3, rows)).round(6)
    else:
        questions, levels, shared = SURVEYS[kind]
        leaning = shared * rng.normal(size=rows) + (1 - shared) * rng.normal(size=(questions, rows))
        answers = np.digitize(leaning, np.linspace(-1.5, 1.5, levels + 1)[1:-1])
    score = (answers[0] + answers[1] + rng.integers(0, 2, rows)).round(6)
    return pl.DataFrame({**{f"q{at}": column for at, column in enumerate(answers)}, "score": score})
