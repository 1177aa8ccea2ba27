import numpy as np
import pytest
from scipy import stats

from foldwise.dependence.correlation import intraclass_correlation
from foldwise.dependence.sample import standard_ranks
from foldwise.tables.names import role


def test_ranks_match_scipy_with_ties_and_blanks():
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random((5, 60)) < 0.2, np.nan, rng.integers(0, 9, (5, 60)))
    ranks = stats.rankdata(matrix, axis=1, nan_policy="omit")
    centred = np.nan_to_num(ranks - np.nanmean(ranks, axis=1, keepdims=True))
    assert np.allclose(standard_ranks(matrix), stats.zscore(centred, axis=1))


def test_intraclass_correlation_agrees_with_the_analysis_of_variance():
    rng = np.random.default_rng(1)
    level = rng.integers(0, 40, 2_000)
    signals = np.array([size * rng.normal(size=40)[level] + rng.normal(size=2_000) for size in (0, 0.1, 0.15, 1)])
    found = intraclass_correlation(signals, level)
    chances = [stats.f_oneway(*(signal[level == at] for at in range(40))).pvalue for signal in signals[:3]]
    assert found.z_score[:3] == pytest.approx(stats.norm.isf(chances), abs=0.2)
    assert found.share[3] == pytest.approx(0.5, abs=0.12)


def test_two_rare_rows_that_meet_by_chance_are_not_significant():
    rng = np.random.default_rng(2)
    rare = rng.permuted(np.tile(np.arange(600) < 6, (3_000, 1)), axis=1).astype(float)
    assert (intraclass_correlation(rare, np.arange(600) // 2).z_score > 3.5).mean() < 0.002


def test_roughness_tells_codes_from_quantities():
    rng = np.random.default_rng(3)
    level = np.arange(1_000) % 100
    signals = np.array([rng.normal(size=100)[level], np.sin(level / 10)]) + 0.3 * rng.normal(size=(2, 1_000))
    assert intraclass_correlation(signals, level).roughness == pytest.approx([1, 0], abs=0.25)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("subject#", "subject"),
        ("patientid", "subject"),
        ("CustomerNo", "subject"),
        ("customer_region", "category"),
        ("store_id", "category"),
        ("num_customer", "quantity"),
        ("patient age", "quantity"),
        ("paid", "unknown"),
        ("heat_index", "unknown"),
        ("Unnamed: 0", "id"),
    ],
)
def test_names(name, expected):
    assert role(name) == expected
