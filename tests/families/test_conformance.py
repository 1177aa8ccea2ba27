"""What every family must do: agree with the naive loop of a library's estimator, and keep the contract of `Family`."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import log_softmax
from sklearn import ensemble, linear_model, neighbors, neural_network, svm

from foldwise.errors import InputError
from foldwise.families.base import Shape, TrainingSet
from foldwise.families.parameters import by_path
from foldwise.families.registry import NAMES, family_named
from foldwise.search.executor import Cancelled, Threads
from foldwise.store.archive import write_archive

families = pytest.mark.parametrize("name", NAMES)
tasks = pytest.mark.parametrize("n_classes", [0, 2, 3], ids=["regression", "binary", "multiclass"])

# The largest difference in raw output between a grid and each candidate fitted alone. Iterative solvers stop at a
# tolerance from wherever they started, and a net predicts a grid in float32.
ALONE = {"linear": 1e-4, "knn": 1e-12, "svm": 2e-2, "kernel": 1e-4, "forest": 0, "boost": 0, "mlp": 1e-4}
# The largest difference from the reference. Forests and nets draw other random numbers: see their own tests below.
REFERENCE = {"linear": 1e-3, "knn": 1e-9, "svm": 2e-2, "boost": 1e-5}


def crossed(**axes):
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def candidates(name, n_classes):
    sampled = {"row_share": 0.7, "column_share": 0.6, "extra_trees": True, "min_leaf": 5}
    return {
        "linear": crossed(C=[3.0, 0.1]) if n_classes else crossed(alpha=[0.2, 0.01], l1_ratio=[0.0, 0.5]),
        "knn": crossed(k=[9, 1, 4], weights=["uniform", "distance"]),
        "svm": crossed(C=[4.0, 0.5], gamma=[0.05, 0.3]),
        "kernel": crossed(rounds=[2, 0], alpha=[0.3, 0.03], metric=["diagonal", "full"], cell=[100]),
        "forest": crossed(kind=["random", "extra"], trees=[30, 7], depth=[None, 3]),
        "boost": [path | {"rounds": rounds} for rounds in (30, 7) for path in ({"leaves": 6, "bins": 63}, sampled)],
        "mlp": crossed(epochs=[20, 7], width=[24], dropout=[0.0, 0.1], nets=[2], batch=[32]),
    }[name]


@cache
def problem(name, n_classes, rows=240):
    """A training set, and new rows with their targets. Classes are of unequal size."""
    rng = np.random.default_rng(n_classes)
    x = rng.normal(size=(2 * rows, 5))
    signal = x[:, 0] - 0.7 * x[:, 1] + 0.5 * x[:, 2] * x[:, 3] + rng.normal(0, 0.3, len(x))
    y = np.digitize(signal, [0.6, -0.3][: n_classes - 1]) if n_classes else signal / signal.std()
    x = x if family_named(name).form == "scaled" else x.astype(np.float32)
    for shared in (x, y):
        shared.flags.writeable = False
    return TrainingSet(x[:rows].copy(), y[:rows].copy(), n_classes, seed=7), x[rows:].copy(), y[rows:]


def outputs(name, train, x, grid):
    yielded = list(family_named(name).predict_grid(train, x, grid))
    assert sorted(position for position, _ in yielded) == list(range(len(grid)))
    return [raw for _, raw in sorted(yielded, key=lambda pair: pair[0])]


@cache
def grid_outputs(name, n_classes):
    train, x, _ = problem(name, n_classes)
    return outputs(name, train, x, candidates(name, n_classes))


@cache
def fitted(name, n_classes):
    return family_named(name).fit(problem(name, n_classes)[0], candidates(name, n_classes)[0])


def log_probabilities(name, raw, n_classes):
    return log_softmax(family_named(name).logits(raw, n_classes), axis=1)


def reference(name, params, train, x):
    """The raw output of the library's estimator for one candidate."""
    full, classes = family_named(name).defaults | params, train.n_classes
    method, options = "decision_function", {"sample_weight": train.weights}
    if name == "linear" and classes:
        model = linear_model.LogisticRegression(C=full["C"], tol=1e-9, max_iter=1000)
    elif name == "linear":
        sparse = linear_model.ElasticNet(full["alpha"], l1_ratio=full["l1_ratio"], tol=1e-10)
        model = sparse if full["l1_ratio"] else linear_model.Ridge(full["alpha"])
    elif name == "knn":
        kind = neighbors.KNeighborsClassifier if classes else neighbors.KNeighborsRegressor
        model, method, options = kind(full["k"], weights=full["weights"]), "predict_proba", {}
    elif name == "svm":
        model = svm.SVC(decision_function_shape="ovo", **params) if classes else svm.SVR(**params)
    else:
        model = (LGBMClassifier if classes else LGBMRegressor)(
            **{"n_estimators": full["rounds"], "learning_rate": full["learning_rate"], "num_leaves": full["leaves"]},
            **{"min_child_samples": full["min_leaf"], "reg_lambda": full["l2"], "extra_trees": full["extra_trees"]},
            **{"subsample": full["row_share"], "subsample_freq": 1, "colsample_bynode": full["column_share"]},
            **{"max_bin": full["bins"], "min_data_in_bin": 1, "random_state": train.seed, "n_jobs": 1, "verbose": -1},
        )
    raw = getattr(model.fit(train.x, train.y, **options), method if classes else "predict")(x)
    return raw * full["k"] if name == "knn" and classes else raw


@tasks
@pytest.mark.parametrize("name", REFERENCE)
def test_the_grid_agrees_with_the_naive_loop(name, n_classes):
    train, x, _ = problem(name, n_classes)
    for params, raw in zip(candidates(name, n_classes), grid_outputs(name, n_classes), strict=True):
        np.testing.assert_allclose(raw, reference(name, params, train, x), rtol=0, atol=REFERENCE[name])


@tasks
@pytest.mark.parametrize("name", ["linear", "svm", "boost"])
def test_weights_agree_with_the_naive_loop(name, n_classes):
    train, x, _ = problem(name, n_classes)
    train = replace(train, weights=np.resize([0.25, 1.0, 1.75], len(train.y)))
    grid = candidates(name, n_classes)[:2]
    for params, raw in zip(grid, outputs(name, train, x, grid), strict=True):
        np.testing.assert_allclose(raw, reference(name, params, train, x), rtol=0, atol=REFERENCE[name])


@tasks
@pytest.mark.parametrize("kind", ["random", "extra"])
def test_a_forest_differs_from_scikit_learns_little_more_than_two_of_its_seeds_do(kind, n_classes):
    train, x, _ = problem("forest", n_classes)
    role = "Classifier" if n_classes else "Regressor"
    library = getattr(ensemble, {"random": "RandomForest", "extra": "ExtraTrees"}[kind] + role)
    [ours] = outputs("forest", train, x, [{"kind": kind, "trees": 150, "min_leaf": 2}])
    theirs = []
    for seed in (0, 1):
        model = library(150, max_features="sqrt", min_samples_leaf=2, random_state=seed).fit(train.x, train.y)
        raw = model.predict_proba(x) if n_classes else model.predict(x)
        theirs.append(raw[:, 1] if n_classes == 2 else raw)
    assert np.abs(ours - theirs[0]).mean() < 1.25 * np.abs(theirs[1] - theirs[0]).mean()


@tasks
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_net_scores_no_worse_than_scikit_learns(n_classes):
    train, x, y = problem("mlp", n_classes, 600)
    library = neural_network.MLPClassifier if n_classes else neural_network.MLPRegressor
    ours, theirs = [], []
    grid = crossed(epochs=[6, 12, 24], layers=[2], steps=[2], weight_decay=[0.1], nets=[2])
    for params, raw in zip(grid, outputs("mlp", train, x, grid), strict=True):
        model = library(hidden_layer_sizes=(64, 64), batch_size=64, max_iter=params["epochs"], random_state=0).fit(
            train.x, train.y
        )
        if n_classes:
            ours.append(-log_probabilities("mlp", raw, n_classes)[np.arange(len(y)), y].mean())
            theirs.append(-model.predict_log_proba(x)[np.arange(len(y)), y].mean())
        else:
            ours.append(np.mean((raw - y) ** 2))
            theirs.append(np.mean((model.predict(x) - y) ** 2))
    assert min(ours) < 1.03 * min(theirs)  # about what another seed changes


@families
@tasks
def test_the_grid_equals_fitting_each_alone(name, n_classes):
    family, (train, x, _) = family_named(name), problem(name, n_classes)
    for params, raw in zip(candidates(name, n_classes), grid_outputs(name, n_classes), strict=True):
        np.testing.assert_allclose(raw, family.predict(family.fit(train, params), x), rtol=0, atol=ALONE[name])


@families
@tasks
def test_a_path_has_the_same_bits_without_the_others(name, n_classes):
    (train, x, _), grid = problem(name, n_classes), candidates(name, n_classes)
    for positions in by_path(family_named(name), grid):
        for position, raw in zip(positions, outputs(name, train, x, [grid[at] for at in positions]), strict=True):
            np.testing.assert_array_equal(raw, grid_outputs(name, n_classes)[position])


@families
def test_threads_give_the_same_bits_and_change_no_input(name, capfd):
    (train, x, _), grid = problem(name, 3), candidates(name, 3)
    before = train.x.copy(), train.y.copy(), x.copy(), json.dumps(grid)
    for _, found in Threads(2).run(lambda *_: outputs(name, train, x, grid), None, range(2)):
        np.testing.assert_array_equal(found, grid_outputs(name, 3))
    np.testing.assert_equal((train.x, train.y, x, json.dumps(grid)), before)
    assert capfd.readouterr() == ("", "")


@families
@tasks
def test_a_row_alone_gets_its_answer_in_the_batch(name, n_classes):
    family, state, x = family_named(name), fitted(name, n_classes), problem(name, n_classes)[1]
    alone = np.concatenate([family.predict(state, x[row : row + 1]) for row in range(9)])
    np.testing.assert_allclose(alone, family.predict(state, x)[:9], rtol=0, atol=1e-11)


@families
@tasks
def test_it_learns_and_its_logits_are_finite_far_from_the_data(name, n_classes):
    family, state, (_, x, y) = family_named(name), fitted(name, n_classes), problem(name, n_classes)
    raw, far = family.predict(state, x), family.predict(state, x * 1e6)
    if n_classes:
        assert np.mean(family.logits(raw, n_classes).argmax(axis=1) == y) > np.bincount(y).max() / len(y) + 0.1
        far = family.logits(far, n_classes)
    else:
        assert np.mean((raw - y) ** 2) < 0.5 * y.var()
    assert np.isfinite(far).all()
    assert far.shape == ((len(x), n_classes) if n_classes else (len(x),))


@families
@tasks
def test_the_labels_of_weightless_rows_do_not_matter(name, n_classes):
    (train, x, _), grid = problem(name, n_classes), candidates(name, n_classes)[:1]
    weights = np.resize([1.5, 1.5, 0.0], len(train.y))
    spoiled = np.where(weights > 0, train.y, (train.y + 1) % n_classes if n_classes else 50.0)
    clean, noisy = (outputs(name, replace(train, y=y, weights=weights), x, grid) for y in (train.y, spoiled))
    np.testing.assert_allclose(noisy, clean, rtol=0, atol=ALONE[name])


@families
def test_heavy_rows_pull_the_model_their_way(name):
    (train, x, _), grid = problem(name, 2), candidates(name, 2)
    params = grid[0] | ({"min_leaf": 8} if name == "forest" else {})  # weights cannot move a pure leaf

    def share_of_rarer(train, params):
        return np.exp(log_probabilities(name, outputs(name, train, x, [params])[0], 2)[:, 1]).mean()

    plain = share_of_rarer(train, params)
    assert share_of_rarer(replace(train, weights=np.where(train.y == 1, 2.5, 0.25)), params) > plain + 0.02
    if "class_weight" in family_named(name).defaults:
        balanced = replace(train, weights=len(train.y) / (2 * np.bincount(train.y))[train.y])
        expected = share_of_rarer(balanced, params)
        assert expected > plain
        assert share_of_rarer(train, params | {"class_weight": "balanced"}) == pytest.approx(expected, abs=2e-3)


@families
@tasks
@pytest.mark.parametrize("constant", [False, True], ids=["six rows", "constant columns"])
def test_the_default_grid_copes_with_next_to_nothing(name, n_classes, constant):
    family, dtype = family_named(name), problem(name, n_classes)[1].dtype
    x = (np.zeros((6, 2)) if constant else np.arange(6.0)[:, None]).astype(dtype)
    y = np.arange(6) % n_classes if n_classes else np.arange(6.0) % 2
    grid = family.grid(Shape(*x.shape, n_classes), "quick")
    for raw in outputs(name, TrainingSet(x, y, n_classes), x[:2], grid):
        assert np.isfinite(family.logits(raw, n_classes) if n_classes else raw).all()


@families
@tasks
def test_a_checkpoint_cancels_the_work(name, n_classes):
    def cancel():
        raise Cancelled

    train, x, _ = problem(name, n_classes)
    with pytest.raises(Cancelled):
        outputs(name, replace(train, checkpoint=cancel), x, candidates(name, n_classes))


@families
@pytest.mark.parametrize("shape", [(2, 1, 0), (40, 3, 2), (200, 20_000, 2), (5_000, 30, 500), (1_000_000, 50, 0)])
def test_default_grids_are_valid_plain_and_costed(name, shape):
    family, shape = family_named(name), Shape(*shape, spread=shape[1])
    costs = []
    for effort in ("quick", "normal", "thorough"):
        grid = family.grid(shape, effort)
        assert grid == json.loads(json.dumps(grid))
        assert len({json.dumps(params, sort_keys=True) for params in grid}) == len(grid) > 0
        for params in grid + [wider for best in grid[:: len(grid) // 4 + 1] for wider in family.beyond(best, grid)]:
            assert params.keys() <= family.defaults.keys()
            family.check(params, shape.n_classes)
        sorted(grid, key=family.simplicity)
        costs.append(sum(family.seconds(shape, [grid[at] for at in path]) for path in by_path(family, grid)))
    assert 0 < costs[0] <= costs[1] <= costs[2] < np.inf


@families
def test_every_parameter_refuses_nonsense_by_name(name):
    family = family_named(name)
    for parameter, value in product(family.defaults, ["nonsense", float("nan")]):
        with pytest.raises(InputError, match=f"{name}.{parameter}"):
            family.check({parameter: value}, 2)


def test_saved_models_predict_the_same_without_the_training_libraries(tmp_path):
    saved = {name: {"state": fitted(name, 3), "x": problem(name, 3)[1][:20]} for name in NAMES}
    write_archive(tmp_path / "models", "supervised", saved)
    script = """if True:
        import json, pathlib, sys
        from foldwise.families.registry import family_named
        from foldwise.store.archive import read_archive
        saved = read_archive(pathlib.Path(sys.argv[1]))[1]
        raw = {name: family_named(name).predict(one["state"], one["x"]).tolist() for name, one in saved.items()}
        print(json.dumps([raw, sorted({"sklearn", "lightgbm", "numba"} & sys.modules.keys())]))
    """
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "models"], capture_output=True, check=True)
    raw, loaded = json.loads(done.stdout)
    assert loaded == []
    for name, one in saved.items():
        np.testing.assert_allclose(raw[name], family_named(name).predict(one["state"], one["x"]), rtol=0, atol=1e-11)
