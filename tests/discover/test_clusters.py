import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from browser import opened
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score

import foldwise
from foldwise.cli.main import run
from foldwise.discover.clusters.choice import adjusted_rand, silhouettes
from foldwise.recipe.kmeans import fit_centres, nearest

MARKUP = "<img src=x onerror=alert(1)>"


def customers(rows=180):
    rng, kind = np.random.default_rng(0), np.arange(rows) % 3
    return pd.DataFrame(
        {
            "id": [f"C{number:05}" for number in rng.permutation(rows)],
            "age": rng.normal(np.array([25, 45, 70])[kind], 2).round(1),
            "spend": rng.normal(np.array([900, 5000, 900])[kind], 150).round(2),
            "plan": np.array(["basic", MARKUP, "senior"])[kind],
            "kind": np.array(["young", "rich", "old"])[kind],
        },
        index=np.arange(rows) + 100,
    )


@pytest.fixture(scope="module")
def found():
    return foldwise.cluster(customers(), label="kind")


@pytest.mark.parametrize(
    ("sizes", "centres"),
    [
        ([60, 60], [[0, 0], [16, 0]]),  # scaling stretches these into two long lines
        ([400, 30], [[0, 0], [12, 12]]),  # each column looks skewed
        ([60] * 4, [[0, 0], [7, 7], [60, 0], [0, 60]]),  # two lie much nearer than the rest
        ([25] * 13, 15 * np.eye(13)),  # more than are tried at first
        ([1000] * 3, 9 * np.eye(3)),  # more rows than the sample
        ([40, 30], [[0] * 1000, [3] * 60 + [0] * 940]),  # few of the many columns matter
    ],
)
def test_k_is_found_on_separated_blobs(sizes, centres):
    x, truth = make_blobs(sizes, centers=centres, random_state=0)
    clusters = foldwise.cluster(x)
    assert (clusters.result["k"], clusters.result["real_clusters"]) == (len(sizes), True)
    assert adjusted_rand_score(truth, clusters.labels) > 0.99


NOISE = {
    "a line": lambda rng: rng.random((200, 1)),
    "a square": lambda rng: rng.random((400, 2)),
    "a cube": lambda rng: rng.random((200, 10)),
    "a bell": lambda rng: rng.normal(size=(300, 2)),
    "a long bell": lambda rng: rng.normal(size=(300, 4)) @ rng.normal(size=(4, 4)),
    "a wide bell": lambda rng: rng.normal(size=(50, 400)),
    "skew": lambda rng: rng.lognormal(size=(300, 3)),
    "gaps": lambda rng: np.where(rng.random((400, 2)) < [0.4, 0], np.nan, rng.normal(size=(400, 2))),
    "a coin beside noise": lambda rng: {"x": rng.normal(size=300), "coin": rng.choice(["heads", "tails"], 300)},
}


@pytest.mark.parametrize("name", NOISE)
def test_noise_has_no_real_clusters(name):
    result = foldwise.cluster(NOISE[name](np.random.default_rng(0))).result
    assert not result["real_clusters"]
    assert "no real clusters" in result["verdict"]


def test_silhouettes_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    x = 1e6 + rng.normal(size=(150, 4))
    labellings = [rng.integers(3, size=150), np.append((x[1:, 0] > 1e6).astype(int), 5)]
    expected = [silhouette_score(x - 1e6, labels) for labels in labellings]
    np.testing.assert_allclose(silhouettes(x, labellings), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_k_means_and_the_rand_index_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    rows, columns, k, starts = rng.integers((20, 1, 1, 1), (400, 12, 9, 4))
    x = 1000 + rng.normal(size=(rows, columns)) + 2 * rng.integers(3, size=(rows, 1))
    reference = KMeans(k, n_init=starts, random_state=seed).fit(x)
    centres = fit_centres(x, k, seed, starts=starts)
    assert centres == pytest.approx(reference.cluster_centers_, abs=1e-6)
    assert fit_centres(x, k, 0, start=x[:k]) == pytest.approx(KMeans(k, init=x[:k]).fit(x).cluster_centers_, abs=1e-6)
    for other in (reference.labels_, (x[:, 0] > 1002) * 1, np.arange(rows)):
        assert adjusted_rand(nearest(centres, x), other) == pytest.approx(adjusted_rand_score(reference.labels_, other))


def test_a_centre_without_rows_starts_again():
    x = np.repeat([[0.0], [1.0], [10.0]], 5, axis=0)
    assert sorted(fit_centres(x, 3, 0, start=np.array([[0.0], [1.0], [99.0]])).ravel()) == pytest.approx([0, 1, 10])


def test_a_given_k_is_k_means_and_a_better_one_is_named():
    x, _ = make_blobs(200, centers=[[0, 0], [9, 0], [40, 40]], random_state=0)
    clusters = foldwise.cluster(x, k=2, scale="none", pca=2)
    assert adjusted_rand_score(KMeans(2, n_init=5, random_state=0).fit_predict(x), clusters.labels) == 1
    assert "3 clusters fit the data better" in clusters.result["findings"][0]["message"]


def test_clusters_are_described_in_the_users_units(found):
    table = found.table
    assert list(table.index) == list(customers().index)
    ages = next(trait for trait in found.result["traits"] if trait["name"] == "age")
    assert ages["values"] == pytest.approx(table.groupby("cluster")["age"].median().tolist())
    rich = table.loc[table.kind == "rich", "cluster"].iloc[0]
    median = table.spend[table.kind == "rich"].median()
    assert f"high spend (median {median:.0f}, " in found.result["clusters"][rich - 1]["description"]


def test_labels_and_identifiers_are_not_used(found):
    assert found.result["columns"]["id"]["reason"] == "identifier"
    assert found.result["agreement"]["adjusted_rand"] == 1
    shuffled = customers().assign(kind=lambda table: np.random.default_rng(1).permutation(table.kind))
    again = foldwise.cluster(shuffled, label="kind")
    assert (again.labels == found.labels).all()
    assert abs(again.result["agreement"]["adjusted_rand"]) < 0.05


def test_the_commands_write_a_folder_whose_model_assigns_new_rows(tmp_path, capsys):
    data, out = tmp_path / "customers.csv", tmp_path / "out"
    customers().rename(columns={"kind": "cluster"}).to_csv(data, index=False)
    assert run(["cluster", str(data), "--drop", "cluster", "--out", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((out / "result.json").read_text())
    written = pl.read_csv(out / "clusters.csv")
    assert written.columns == ["id", "age", "spend", "plan", "cluster"]
    assert foldwise.predict(out, customers().iloc[::-1])["cluster"].tolist() == written["cluster"].to_list()[::-1]
    assert run(["cluster", str(data), "--out", str(out)]) == 2


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (customers(), {"k": 1}, "--k must be from 2"),
        (customers(), {"label": "knid"}, "Did you mean 'kind'"),
        (customers(), {"feature": "plan", "k": 4}, "4 different rows"),
        (customers(3), {}, "at least 6 rows"),
        (customers()[["id"]], {}, "No column is left"),
    ],
)
def test_what_cannot_be_clustered_is_refused(data, options, words):
    with pytest.raises(foldwise.InputError, match=words):
        foldwise.cluster(data, **options)


def test_the_report_draws_its_charts_and_shows_markup_as_text(found):
    with opened(found.report()) as page:
        assert page.locator(".js-plotly-plot").count() == 4
        assert page.locator("img").count() == 0
        assert MARKUP in page.inner_text("main")


def test_a_description_gives_figures_that_show_the_difference_it_claims():
    rng = np.random.default_rng(0)
    side = np.arange(600) % 3 == 0
    grade = np.where(side, rng.choice([1, 2, 3], 600, p=[0.3, 0.3, 0.4]), 3)
    table = pl.DataFrame({"grade": grade, **{name: 8 * side + rng.normal(size=600) for name in "ab"}})
    largest = foldwise.cluster(table, k=2).result["clusters"][0]["description"]
    assert f"high grade (mean 3, {grade.mean():.4g} overall)" in largest
