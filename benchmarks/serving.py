"""Prediction from Python beside the same scikit-learn or LightGBM pipeline: a batch, and one row."""

import timeit
import warnings
from functools import partial

import lightgbm
from processes import generated, print_heading, print_row
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import foldwise

MODELS = {
    "svm": ({"C": 1, "gamma": 0.05}, SVC(C=1, gamma=0.05), "decision_function"),
    "linear": ({"C": 1}, LogisticRegression(), "predict_proba"),
    "knn": ({"k": 15, "weights": "uniform"}, KNeighborsClassifier(15), "predict_proba"),
    "boost": (
        {"rounds": 300, "leaves": 31},
        lightgbm.LGBMClassifier(n_estimators=300, num_leaves=31, verbose=-1),
        "predict_proba",
    ),
    "forest": ({"trees": 100, "depth": None}, ExtraTreesClassifier(100, n_jobs=-1), "predict_proba"),
}


def seconds(call, repeats):
    call()
    return min(timeit.repeat(call, number=1, repeat=repeats))


def main():
    warnings.simplefilter("ignore")
    table = generated(4000, 16, 4).to_pandas()
    batch = generated(50_000, 16, 4, seed=1).drop("target").to_pandas()
    print_heading("model", "50,000 rows, s", "pipeline, s", "ratio", "one row, ms", "pipeline, ms", "ratio")
    for family, (params, estimator, method) in MODELS.items():
        run = foldwise.train(table, "target", models=family, grid={family: params}, effort="quick", blend=False)
        preparation = make_column_transformer(
            (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
        )
        peer = getattr(make_pipeline(preparation, estimator).fit(table.drop(columns="target"), table["target"]), method)
        cells = []
        for rows, repeats, unit in ((batch, 2, 1), (batch[:1], 50, 1000)):
            ours, theirs = (seconds(partial(predict, rows), repeats) for predict in (run.predict, peer))
            cells += [f"{ours * unit:.3g}", f"{theirs * unit:.3g}", f"{theirs / ours:.1f}x"]
        print_row(family, *cells)


if __name__ == "__main__":
    main()
