"""The tables behind `sample:NAME`."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from foldwise.errors import unknown

_TUMOUR_MEASURES = (
    "radius,texture,perimeter,area,smoothness,compactness,concavity,concave points,symmetry,fractal dimension"
)
_WINE_MEASURES = (
    "alcohol,malic_acid,ash,alcalinity_of_ash,magnesium,total_phenols,flavanoids,nonflavanoid_phenols,"
    "proanthocyanins,color_intensity,hue,od280/od315_of_diluted_wines,proline"
)


def load_sample(name: str) -> pl.DataFrame:
    if name not in _SAMPLES:
        raise unknown("sample", name, _SAMPLES)
    return _SAMPLES[name]()


def _bundled(file: str) -> Path:
    """One of scikit-learn's data files, found without the second or so that importing it takes."""
    package = find_spec("sklearn")
    assert package and package.origin
    return Path(package.origin).parent / "datasets" / "data" / file


def _labelled(file: str, names: list[str]) -> pl.DataFrame:
    """The first line of these files holds two counts and then the names of the classes."""
    heading, *lines = _bundled(file).read_text(encoding="utf-8").splitlines()
    rows = np.loadtxt(lines, delimiter=",")
    labels = np.array(heading.split(",")[2:])[rows[:, -1].astype(int)]
    return pl.DataFrame(rows[:, :-1], schema=names).with_columns(target=pl.Series(labels))


def _breast_cancer() -> pl.DataFrame:
    names = [form.format(name) for form in ("mean {}", "{} error", "worst {}") for name in _TUMOUR_MEASURES.split(",")]
    return _labelled("breast_cancer.csv", names)


def _iris() -> pl.DataFrame:
    names = [f"{part} {measure} (cm)" for part in ("sepal", "petal") for measure in ("length", "width")]
    return _labelled("iris.csv", names)


def _wine() -> pl.DataFrame:
    return _labelled("wine_data.csv", _WINE_MEASURES.split(","))


def _diabetes() -> pl.DataFrame:
    names = ["age", "sex", "bmi", "bp", *(f"s{number}" for number in range(1, 7))]
    frame = pl.DataFrame(np.loadtxt(_bundled("diabetes_data_raw.csv.gz")), schema=names)
    return frame.with_columns(target=pl.Series(np.loadtxt(_bundled("diabetes_target.csv.gz"))))


def _digits() -> pl.DataFrame:
    names = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
    return pl.DataFrame(np.loadtxt(_bundled("digits.csv.gz"), delimiter=",", dtype=np.int64), schema=[*names, "target"])


def _blobs() -> pl.DataFrame:
    random = np.random.default_rng(0)
    blob = random.permutation(600) % 3
    points = np.array([[-4.0, -1.0], [3.0, -2.5], [0.5, 4.0]])[blob] + random.normal(0, 1.4, (600, 2))
    return pl.DataFrame(points.round(3), schema=["x1", "x2"]).with_columns(
        target=pl.Series(np.array(list("abc"))[blob])
    )


def _churn(rows: int = 2000) -> pl.DataFrame:
    """Made-up subscribers, with the faults of a real export: an id, currency signs, codes and stray spellings."""
    random = np.random.default_rng(0)
    contract = random.choice(["Monthly", "One year", "Two years"], rows, p=[0.55, 0.25, 0.2])
    internet = random.choice(["Fibre", "DSL", "None"], rows, p=[0.45, 0.35, 0.2])
    payment = random.choice(["Card", "Direct debit", "Bank transfer", "Cheque"], rows, p=[0.4, 0.3, 0.2, 0.1])
    monthly, fibre = contract == "Monthly", internet == "Fibre"
    tenure = np.minimum(random.gamma(1.4, np.where(monthly, 12, 28)), 96).astype(int)
    charge = (22 + 45 * fibre + 22 * (internet == "DSL") + random.gamma(3, 4, rows)).round(2)
    age = random.normal(46, 15, rows).clip(18, 90).astype(int)
    calls = random.poisson(1 + 0.6 * fibre)
    risk = -2.9 + 1.5 * monthly + 1.7 * np.exp(-tenure / 8) + 0.02 * (charge - 65) + 1.6 * (calls >= 3)
    risk += 0.6 * (payment == "Cheque") + 0.9 * (monthly & fibre) - 0.015 * (age - 46)

    def sometimes(share: float) -> np.ndarray:
        return random.random(rows) < share

    return pl.DataFrame(
        {
            "customer_id": [f"C-{number}" for number in 100_000 + random.choice(900_000, rows, replace=False)],
            "age": np.where(sometimes(0.03), -999, age),
            "region": random.choice(["North", "South", "East", "West", ""], rows, p=[0.3, 0.25, 0.22, 0.2, 0.03]),
            "contract": np.where(sometimes(0.04), np.char.lower(contract), contract),
            "internet": internet,
            "payment": np.where(sometimes(0.02), np.char.add(payment, " "), payment),
            "tenure_months": tenure,
            "monthly_charge": [f"${amount:.2f}" for amount in charge],
            "total_charges": [f"${amount:,.2f}" if amount else " " for amount in charge * tenure],
            "support_calls": np.where(sometimes(0.015), "unknown", calls.astype(str)),
            "country": ["US"] * rows,
            "churned": np.where(random.random(rows) < 1 / (1 + np.exp(-risk)), "yes", "no"),
        }
    )


_SAMPLES: dict[str, Callable[[], pl.DataFrame]] = {
    "blobs": _blobs,
    "breast_cancer": _breast_cancer,
    "churn": _churn,
    "diabetes": _diabetes,
    "digits": _digits,
    "iris": _iris,
    "wine": _wine,
}
