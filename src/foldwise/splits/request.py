"""Reading and checking the options that say how to split."""

import re
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from foldwise.arrays import Array
from foldwise.errors import InputError
from foldwise.options import SplitOptions, Splitter
from foldwise.splits.layout import Dependence

DEFAULT_FOLDS = 5

# A bare "m" is left out: to some it means minutes, to others months.
_SECONDS = {"s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3_600, "hour": 3_600}
_SECONDS |= {"d": 86_400, "day": 86_400, "w": 604_800, "week": 604_800}
_SECONDS |= {"mo": 2_678_400, "month": 2_678_400, "y": 31_622_400, "year": 31_622_400}  # the longest, to be safe


@dataclass(frozen=True)
class Gap:
    steps: int = 0  # distinct times
    seconds: float = 0.0


def check_options(options: SplitOptions, dependence: Dependence) -> None:
    """Refuse values and combinations that no table could satisfy."""
    if isinstance(options.folds, Splitter):
        if options.repeats > 1:
            raise InputError("`repeats` cannot be combined with a splitter. Give one such as RepeatedKFold.")
        if dependence.horizon or options.gap not in (None, 0, "0"):
            raise InputError("A splitter cannot keep the gap that `gap` or `horizon` needs. Give a number of folds.")
    elif options.folds not in (None, "loo"):
        _require_whole("--folds", options.folds, 2, ", or loo to leave one out at a time")
    if options.inner_folds is not None:
        _require_whole("--inner-folds", options.inner_folds, 2)
    _require_whole("--repeats", options.repeats, 1)
    _require_whole("--seed", options.seed, 0)
    if options.ratios is not None and (options.folds is not None or options.repeats > 1):
        other = "--folds" if options.folds is not None else "--repeats"
        raise InputError(f"--ratios makes one split, so it cannot be combined with {other}. Give one of the two.")
    if options.test is not None and options.test_from is not None:
        raise InputError("--test and --test-from both say which rows to seal. Give one of the two.")
    if options.folds == "loo" and options.repeats > 1:
        raise InputError("--folds loo gives the same folds every time, so --repeats adds nothing. Leave it out.")
    if dependence.times is None:
        for name, value in (("--gap", options.gap), ("--test-from", options.test_from)):
            if value not in (None, 0, "0"):
                raise InputError(f"{name} needs rows that are ordered in time. Name the column with --time.")
    elif options.folds == "loo" or options.repeats > 1:
        asked = "--folds loo" if options.folds == "loo" else "--repeats"
        raise InputError(
            f"{asked} does not apply to folds that go forward in time by {dependence.time!r}. "
            "Ask for more folds with --folds, or ignore time with --time none."
        )


def _require_whole(name: str, value: object, least: int, alternative: str = "") -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more{alternative}, not {value!r}.")


def parse_ratios(ratios: str | tuple[float, ...]) -> Array:
    """Shares of train, validation and test that add up to 1. Two ratios leave validation with none."""
    try:
        shares = np.array(re.split(r"[/:, ]+", ratios.replace("%", "").strip()) if isinstance(ratios, str) else ratios)
        shares = shares.astype(float)
    except (TypeError, ValueError):
        shares = np.empty(0)
    if shares.shape not in ((2,), (3,)) or not (shares[0] > 0 and shares[-1] > 0 and shares.min() >= 0):
        raise InputError(
            f"--ratios must be shares for train/validation/test such as 60/20/20, or train/test such as 80/20, "
            f"not {ratios!r}."
        )
    if not np.isclose(shares.sum(), (1, 10, 100), rtol=0.011).any():
        raise InputError(f"--ratios {ratios!r} add up to {shares.sum():g}. Make them add up to 100, as in 60/20/20.")
    return (shares if len(shares) == 3 else np.insert(shares, 1, 0)) / shares.sum()


def sealed_fraction(test: object) -> float | None:
    """The fraction that --test asks for; None if it is absent or names a table."""
    if isinstance(test, str) and re.fullmatch(r"-?(\d+\.?\d*|\.\d+)%?", test):
        fraction = float(test[:-1]) / 100 if test.endswith("%") else float(test)
    elif isinstance(test, Real):
        fraction = float(test)
    else:
        return None
    if not 0 < fraction < 1:
        raise InputError(f"--test must be a fraction between 0 and 1, such as 0.2, or a table, not {test!r}.")
    return fraction


def parse_gap(gap: int | str | None, dependence: Dependence) -> Gap:
    """What to leave out before scored rows. A forecast N steps ahead cannot know the N - 1 values between."""
    unknown_steps = max(dependence.horizon - 1, 0)
    text = "0" if gap is None else str(gap).strip().lower()
    if text.isdecimal():
        return Gap(steps=max(int(text), unknown_steps))
    span = re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+?)s?", text)
    if span is None or span[2] not in _SECONDS:
        raise InputError(
            f"--gap must be a number of steps such as 3, or a span such as 30min, 12h, 7d, 2w or 3mo, not {gap!r}."
        )
    if not dependence.dated:
        raise InputError(f"--gap {gap} is a span of time, but {dependence.time!r} holds no dates. Give steps, as in 3.")
    return Gap(unknown_steps, float(span[1]) * _SECONDS[span[2]])


def parse_moment(moment: object, dependence: Dependence) -> float:
    """--test-from on the scale of `Dependence.times`."""
    text = str(moment).strip()
    try:
        if not dependence.dated:
            return float(text)
        return float(np.datetime64(text.replace("/", "-"), "us").astype(np.int64) / 1e6)
    except ValueError:
        wanted = "a date written year first, such as 2024-01-31" if dependence.dated else "a number"
        raise InputError(f"--test-from must be {wanted}, to match {dependence.time!r}, not {text!r}.") from None


def show_moment(time: float, dependence: Dependence) -> str:
    if not dependence.dated:
        return f"{time:.12g}"
    return str(np.datetime64(round(time), "s")).replace("T", " ").removesuffix(" 00:00:00")
