"""Gradient boosting. Each library's own code grows the trees, and the longest run serves the shorter ones."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, partial
from numbers import Integral
from typing import Any

import joblib
import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn.utils import check_array
from threadpoolctl import ThreadpoolController

from foldwise.sklearn_api.fast_path import (
    Answer,
    Answered,
    CandidatePath,
    FastPath,
    FastPathData,
    names,
    settings_of,
    unsupported,
)


class _Boosting(FastPath):
    holds_gil = True  # all but CatBoost run their rounds from Python, and its logging is one setting for the process

    def rounds_parameter(self, estimator: Any) -> str:
        return "n_estimators"

    def rounds(self, estimator: Any) -> Any:
        return getattr(estimator, self.rounds_parameter(estimator))

    def obstacle(self, estimator: Any) -> str | None:
        rounds = self.rounds(estimator)
        is_count = isinstance(rounds, Integral) and int(rounds) >= 1
        return None if is_count else f"{self.rounds_parameter(estimator)}={rounds!r} is not accelerated"

    def path(self, estimator: Any) -> Hashable:
        return settings_of(estimator, self.rounds_parameter(estimator))

    def alone(self, estimator: Any) -> str | None:
        return f"only candidates that differ in {self.rounds_parameter(estimator)} alone share their rounds"

    def answers(self, data: FastPathData, paths: Sequence[CandidatePath]) -> Iterator[Answered]:
        for path in paths:
            lengths, longest = [self.rounds(each) for each in path.values()], max(path.values(), key=self.rounds)
            data.checkpoint()
            by_length = self.staged(data, longest, set(lengths))
            answers = {method: np.stack([by_length[length][method] for length in lengths]) for method in data.methods}
            if data.classes is not None and "predict" in answers:
                answers["predict"] = np.searchsorted(data.classes, answers["predict"].reshape(len(path), -1))
            yield list(path), answers

    @abstractmethod
    def staged(self, data: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        """The answer after each number of rounds, with classes as labels."""


class _GradientBoosting(_Boosting):
    parameters = names(
        """alpha ccp_alpha criterion init learning_rate loss max_depth max_features max_leaf_nodes min_impurity_decrease
        min_samples_leaf min_samples_split min_weight_fraction_leaf n_estimators n_iter_no_change random_state subsample
        tol validation_fraction verbose warm_start"""
    )

    def obstacle(self, estimator: Any) -> str | None:
        return unsupported(estimator, verbose=[0], init=[None, "zero"])

    def staged(self, data: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        model = data.fitted(longest, {"monitor": lambda *_: data.checkpoint()})
        rounds, answers = model.estimators_, {}
        for length in lengths:
            model.estimators_ = rounds[:length]
            answers[length] = {method: getattr(model, method)(data.asked) for method in data.methods}
        return answers


class _HistGradientBoosting(_Boosting):
    parameters = names(
        """categorical_features class_weight early_stopping interaction_cst l2_regularization learning_rate loss
        max_bins max_depth max_features max_iter max_leaf_nodes min_samples_leaf monotonic_cst n_iter_no_change quantile
        random_state scoring tol validation_fraction verbose warm_start"""
    )

    def rounds_parameter(self, estimator: Any) -> str:
        return "max_iter"

    def obstacle(self, estimator: Any) -> str | None:
        return unsupported(estimator, verbose=[0])

    def threads(self, estimator: Any) -> int:
        return max((library["num_threads"] for library in _openmp().info()), default=1)

    def staged(self, data: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        answers: dict[int, Answer] = {length: {} for length in lengths}
        # OpenMP's limit holds only for the thread that sets it.
        with _openmp().limit(limits=1):
            model = data.fitted(longest)
            for method in data.methods:
                for done, output in enumerate(getattr(model, f"staged_{method}")(data.asked), 1):
                    # Early stopping ends every longer run at the same round.
                    for length in lengths:
                        if min(length, model.n_iter_) == done:
                            answers[length][method] = output
        return answers


class _LightGBM(_Boosting):
    # It takes hundreds of further keywords. Those here are known to leave earlier rounds as they are.
    parameters = names(
        """boosting_type class_weight colsample_bytree importance_type learning_rate max_depth min_child_samples
        min_child_weight min_split_gain n_estimators n_jobs num_leaves objective random_state reg_alpha reg_lambda
        subsample subsample_for_bin subsample_freq
        bagging_fraction bagging_freq bagging_seed cat_l2 cat_smooth colsample_bynode data_sample_strategy deterministic
        extra_seed extra_trees feature_fraction feature_fraction_bynode feature_fraction_seed force_col_wise
        force_row_wise is_unbalance lambda_l1 lambda_l2 max_bin max_cat_threshold max_cat_to_onehot max_delta_step
        metric min_data_in_bin min_data_in_leaf min_data_per_group min_gain_to_split min_sum_hessian_in_leaf
        monotone_constraints path_smooth scale_pos_weight seed verbose verbosity alpha tweedie_variance_power"""
    )

    def obstacle(self, estimator: Any) -> str | None:
        if callable(estimator.objective):
            return "a custom objective is not accelerated"
        return super().obstacle(estimator) or unsupported(estimator, boosting_type=["gbdt", "goss"])

    def threads(self, estimator: Any) -> int:
        jobs = estimator.n_jobs
        return int(joblib.effective_n_jobs(jobs) if jobs else joblib.cpu_count(only_physical_cores=True))

    def staged(self, data: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        kept = {}  # a round that finds no split adds no tree

        def after_round(progress: Any) -> None:
            data.checkpoint()
            if progress.iteration + 1 in lengths:
                kept[progress.iteration + 1] = progress.model.current_iteration()

        booster = data.fitted(longest, {"callbacks": [after_round]}, n_jobs=1).booster_
        # The estimator's own methods would spend longer on its parameters than on the trees.
        is_frame = hasattr(data.asked, "columns")
        asked = data.asked if is_frame else check_array(data.asked, accept_sparse="csr", ensure_all_finite=False)
        predict = partial(booster.predict, csr_matrix(asked) if issparse(asked) else asked, num_threads=1)
        answers: dict[int, Answer] = {}
        for length, rounds in kept.items():
            outputs = predict(num_iteration=rounds)
            if data.classes is None:
                answers[length] = {"predict": outputs}
                continue
            shares = np.column_stack([1 - outputs, outputs]) if outputs.ndim == 1 else outputs
            answers[length] = {"predict": data.classes[shares.argmax(axis=1)], "predict_proba": shares}
            if "decision_function" in data.methods:
                answers[length]["decision_function"] = predict(num_iteration=rounds, raw_score=True)
        return answers


class _XGBoost(_Boosting):
    parameters = names(
        """base_score booster colsample_bylevel colsample_bynode colsample_bytree device enable_categorical eval_metric
        feature_types feature_weights gamma grow_policy importance_type interaction_constraints learning_rate max_bin
        max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_leaves min_child_weight missing
        monotone_constraints multi_strategy n_estimators n_jobs num_parallel_tree objective random_state reg_alpha
        reg_lambda sampling_method scale_pos_weight subsample tree_method validate_parameters verbosity
        alpha eta huber_slope lambda min_split_loss num_class seed tweedie_variance_power use_label_encoder"""
    )

    def unknown_parameters(self, estimator: Any) -> set[str]:
        """In XGBoost, None means that a parameter is not passed on at all."""
        return {name for name, value in estimator.get_params().items() if value is not None} - self.parameters

    def obstacle(self, estimator: Any) -> str | None:
        if callable(estimator.objective):
            return "a custom objective is not accelerated"
        return super().obstacle(estimator) or unsupported(estimator, booster=[None, "gbtree"], device=[None, "cpu"])

    def threads(self, estimator: Any) -> int:
        return int(joblib.effective_n_jobs(estimator.n_jobs or -1))

    def staged(self, data: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        model = data.fitted(longest, n_jobs=1)
        return {
            length: {method: getattr(model, method)(data.asked, iteration_range=(0, length)) for method in data.methods}
            for length in lengths
        }


class _CatBoost(_Boosting):
    _ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
    _FEW_ROUNDS = 200  # below this, CatBoost chooses cheaper defaults
    parameters = frozenset(_ROUNDS) | names(
        """allow_writing_files auto_class_weights bagging_temperature boosting_type bootstrap_type border_count
        cat_features class_weights colsample_bylevel depth eta eval_metric grow_policy l2_leaf_reg
        leaf_estimation_iterations leaf_estimation_method learning_rate logging_level loss_function max_bin max_depth
        max_leaves min_child_samples min_data_in_leaf nan_mode num_leaves objective one_hot_max_size random_seed
        random_state random_strength reg_lambda rsm scale_pos_weight silent subsample thread_count train_dir verbose"""
    )

    def rounds_parameter(self, estimator: Any) -> str:
        return next((name for name in self._ROUNDS if name in estimator.get_params()), self._ROUNDS[0])

    def rounds(self, estimator: Any) -> Any:
        return estimator.get_params().get(self.rounds_parameter(estimator))

    def obstacle(self, estimator: Any) -> str | None:
        params = estimator.get_params()
        if params.get("learning_rate", params.get("eta")) is None:
            return "without a learning_rate, CatBoost chooses one by the number of rounds"
        if not isinstance(params.get("objective", params.get("loss_function", "")), str):
            return "a custom objective is not accelerated"
        return super().obstacle(estimator)

    def path(self, estimator: Any) -> Hashable:
        return super().path(estimator), self.rounds(estimator) < self._FEW_ROUNDS

    def staged(self, data: FastPathData, longest: Any, lengths: set[int]) -> dict[int, Answer]:
        model = data.fitted(longest)
        return {
            length: {
                method: getattr(model, method)(data.asked, ntree_end=length, thread_count=1) for method in data.methods
            }
            for length in lengths
        }


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


FAST_PATHS: dict[str, FastPath] = {
    stem + role: path
    for stem, path in {
        "GradientBoosting": _GradientBoosting(),
        "HistGradientBoosting": _HistGradientBoosting(),
        "LGBM": _LightGBM(),
        "XGB": _XGBoost(),
        "CatBoost": _CatBoost(),
    }.items()
    for role in ("Classifier", "Regressor")
}
