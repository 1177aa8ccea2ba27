"""Fast paths for forests and boosting. The libraries' own code grows the trees, so the answers are exactly theirs;
the longest ensemble serves the shorter ones."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from numbers import Integral, Number
from typing import Any

import joblib
import numpy as np
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.utils import check_array, check_random_state
from threadpoolctl import ThreadpoolController

from foldwise.arrays import Array
from foldwise.sklearn_api.fast_path import Answer, FastPath, FastPathData, grouped, unsupported
from foldwise.sklearn_api.tree_builder import Grower

# LightGBM takes hundreds of further keywords. These are known to leave earlier rounds as they are.
_LIGHTGBM_KEYWORDS = frozenset(
    """bagging_fraction bagging_freq bagging_seed cat_l2 cat_smooth colsample_bynode data_sample_strategy deterministic
    extra_seed extra_trees feature_fraction feature_fraction_bynode feature_fraction_seed force_col_wise force_row_wise
    is_unbalance lambda_l1 lambda_l2 max_bin max_cat_threshold max_cat_to_onehot max_delta_step metric min_data_in_bin
    min_data_in_leaf min_data_per_group min_gain_to_split min_sum_hessian_in_leaf monotone_constraints path_smooth
    scale_pos_weight seed verbose verbosity alpha tweedie_variance_power""".split()  # noqa: SIM905
)


class _Ensemble(FastPath):
    length = "n_estimators"

    def obstacle(self, estimator: Any) -> str | None:
        return unsupported(estimator, verbose=[0])

    def path(self, estimator: Any) -> Hashable:
        return _settings(estimator, self.length)


class _Forests(_Ensemble):
    def obstacle(self, estimator: Any) -> str | None:
        return unsupported(estimator, verbose=[0], oob_score=[False])

    def threads(self, estimator: Any) -> int:
        return int(joblib.effective_n_jobs(estimator.n_jobs))

    def answers(self, problem: FastPathData, estimators: Sequence[Any]) -> Iterator[tuple[int, Answer | str]]:
        asked = check_array(problem.asked, accept_sparse="csr", dtype=np.float32, ensure_all_finite="allow-nan")
        for positions in grouped(
            range(len(estimators)), lambda at: _settings(estimators[at], self.length, "max_depth")
        ):
            wanted = {
                position: (estimators[position].max_depth, estimators[position].n_estimators) for position in positions
            }
            lengths: dict[int | None, int] = {}
            for depth, length in wanted.values():
                lengths[depth] = max(length, lengths.get(depth, 0))
            sums = {depth: np.zeros((asked.shape[0], problem.n_classes or 1)) for depth in lengths}
            for depth, count, tree in _forest_trees(problem, estimators[positions[0]], lengths):
                problem.checkpoint()
                sums[depth] += tree.predict(asked)
                for position in positions:
                    if wanted[position] == (depth, count):
                        yield position, _forest_answer(sums[depth] / count, problem)


def _forest_trees(
    problem: FastPathData, estimator: Any, lengths: dict[int | None, int]
) -> Iterator[tuple[int | None, int, Any]]:
    """(max_depth, number from 1, tree) for the forests of these depths and lengths, each in its own order."""
    depths = sorted(lengths, key=lambda depth: depth or np.inf, reverse=True)
    grower = None
    # Fitting one tree has scikit-learn validate the data and work out the weights.
    probe = _fitted(problem, estimator, n_estimators=1, max_depth=min(depths[-1] or 3, 3), n_jobs=None)
    if not issparse(problem.x):
        x = check_array(problem.x, dtype=np.float32, ensure_all_finite=False)
        grower = None if np.isnan(x).any() else Grower.of(probe, x, problem.y)
    if grower is None:
        for depth in depths:
            forest = _fitted(problem, estimator, n_estimators=lengths[depth], max_depth=depth, n_jobs=None)
            yield from ((depth, count, each.tree_) for count, each in enumerate(forest.estimators_, 1))
        return
    random = check_random_state(clone(estimator).random_state)
    for count in range(1, max(lengths.values()) + 1):
        seed, tree = random.randint(np.iinfo(np.int32).max), None
        for depth in depths:
            if count <= lengths[depth]:
                # A tree that stopped short of a limit is the same under that limit.
                if tree is None or tree.max_depth >= depth:
                    tree = grower.grow(seed, depth)
                yield depth, count, tree


def _forest_answer(means: Array, problem: FastPathData) -> Answer:
    return {"predict": means.argmax(axis=1), "predict_proba": means} if problem.n_classes else {"predict": means[:, 0]}


class _Boosting(_Ensemble):
    def answers(self, problem: FastPathData, estimators: Sequence[Any]) -> Iterator[tuple[int, Answer | str]]:
        for positions in grouped(range(len(estimators)), lambda position: self.path(estimators[position])):
            lengths = {position: getattr(estimators[position], self.length) for position in positions}
            if len(positions) == 1:
                yield positions[0], f"only candidates that differ in {self.length} alone share their rounds"
                continue
            problem.checkpoint()
            by_length = self.staged(problem, estimators[max(lengths, key=lengths.__getitem__)], set(lengths.values()))
            for position, length in lengths.items():
                answer = by_length[length]
                if problem.classes is not None and "predict" in answer:
                    answer = answer | {"predict": np.searchsorted(problem.classes, answer["predict"])}
                yield position, answer

    @abstractmethod
    def staged(self, problem: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        """The answer after each number of rounds, with classes as labels."""


class _GradientBoosting(_Boosting):
    holds_gil = True

    def obstacle(self, estimator: Any) -> str | None:
        return unsupported(estimator, verbose=[0], init=[None, "zero"])

    def staged(self, problem: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        model = _fitted(problem, longest, {"monitor": lambda *_: problem.checkpoint()})
        rounds, answers = model.estimators_, {}
        for length in lengths:
            model.estimators_ = rounds[:length]
            answers[length] = {method: getattr(model, method)(problem.asked) for method in problem.methods}
        return answers


class _HistGradientBoosting(_Boosting):
    length = "max_iter"
    holds_gil = True

    def threads(self, estimator: Any) -> int:
        return max((library["num_threads"] for library in _openmp().info()), default=1)

    def staged(self, problem: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        answers: dict[int, Answer] = {length: {} for length in lengths}
        # OpenMP's limit holds only for the thread that sets it.
        with _openmp().limit(limits=1):
            model = _fitted(problem, longest)
            for method in problem.methods:
                for done, output in enumerate(getattr(model, f"staged_{method}")(problem.asked), 1):
                    # Early stopping ends every longer run at the same round.
                    for length in lengths:
                        if min(length, model.n_iter_) == done:
                            answers[length][method] = output
        return answers


class _LightGBM(_Boosting):
    def obstacle(self, estimator: Any) -> str | None:
        if others := estimator.get_params().keys() - type(estimator)().get_params().keys() - _LIGHTGBM_KEYWORDS:
            return f"{min(others)} is not accelerated"
        if callable(estimator.objective):
            return "a custom objective is not accelerated"
        if not isinstance(estimator.n_estimators, Integral) or estimator.n_estimators < 1:
            return f"n_estimators={estimator.n_estimators!r} is not accelerated"
        return unsupported(estimator, boosting_type=["gbdt", "goss"])

    def threads(self, estimator: Any) -> int:
        jobs = estimator.n_jobs
        return int(joblib.effective_n_jobs(jobs) if jobs else joblib.cpu_count(only_physical_cores=True))

    def staged(self, problem: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        kept = {}  # a round that finds no split adds no tree

        def after_round(progress: Any) -> None:
            problem.checkpoint()
            if progress.iteration + 1 in lengths:
                kept[progress.iteration + 1] = progress.model.current_iteration()

        model = _fitted(problem, longest, {"callbacks": [after_round]}, n_jobs=1)
        return {
            length: {method: getattr(model, method)(problem.asked, num_iteration=rounds) for method in problem.methods}
            for length, rounds in kept.items()
        }


def _fitted(problem: FastPathData, estimator: Any, keywords: dict[str, Any] | None = None, **changes: Any) -> Any:
    labels = problem.y if problem.classes is None else problem.classes[problem.y]
    model = clone(estimator).set_params(**changes)
    return model.fit(problem.x, labels, sample_weight=problem.weights, **keywords or {})


def _settings(estimator: Any, *left_out: str) -> Hashable:
    # The type counts: max_features=1 is not max_features=1.0.
    return frozenset(
        (name, type(value), value if isinstance(value, str | Number | None) else joblib.hash(value))
        for name, value in estimator.get_params(deep=False).items()
        if name not in left_out
    )


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


FAST_PATHS: dict[str, FastPath] = {
    name + role: path
    for name, path in {
        "RandomForest": _Forests(),
        "ExtraTrees": _Forests(),
        "GradientBoosting": _GradientBoosting(),
        "HistGradientBoosting": _HistGradientBoosting(),
        "LGBM": _LightGBM(),
    }.items()
    for role in ("Classifier", "Regressor")
}
