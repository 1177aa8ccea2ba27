import json
import os
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from browser import opened
from scipy import special, stats

import foldwise
from foldwise.cli.main import run
from foldwise.discover.rules import itemsets
from foldwise.discover.rules.chance import binomial_tail, discoveries, fisher_tail

GROCERIES = Path(os.environ.get("FOLDWISE_DATA", Path(__file__).parents[3] / "shared" / "data"), "groceries.csv")


def unrelated(count=4000, seed=0):
    """Sizes vary widely, as in a shop, which by itself gives every pair a lift above 1."""
    rng, popularity = np.random.default_rng(seed), 1 / np.arange(3, 43)
    drawn = [rng.choice(40, size, p=popularity / popularity.sum()) for size in rng.geometric(0.2, count)]
    return [sorted({f"item {item}" for item in basket}) for basket in drawn]


def planted():
    rng, baskets = np.random.default_rng(1), unrelated()
    for basket in baskets:
        tea, flour, eggs = rng.random(3) < [0.1, 0.3, 0.3]
        lemon, sugar = rng.random(2) < [0.7 if tea else 0.05, 0.8 if flour and eggs else 0.05]
        basket += np.array(["tea", "lemon", "flour", "eggs", "sugar"])[[tea, lemon, flour, eggs, sugar]].tolist()
    return baskets


def by_items(result):
    return {(frozenset(rule["if"]), rule["then"]): rule for rule in result["rules"]}


def assert_counted_directly(result, baskets):
    sets = [set(basket) for basket in baskets]
    for (condition, then), rule in by_items(result).items():
        covered = [basket for basket in sets if condition <= basket]
        hits, common = sum(then in basket for basket in covered), sum(then in basket for basket in sets) / len(sets)
        expected = hits / len(sets), hits / len(covered), hits / len(covered) / common
        assert (rule["support"], rule["confidence"], rule["lift"]) == pytest.approx(expected)


def shuffled(baskets, seed):
    items = np.random.default_rng(seed).permutation([item for basket in baskets for item in basket])
    return [part.tolist() for part in np.split(items, np.cumsum([len(basket) for basket in baskets])[:-1])]


@pytest.mark.parametrize("seed", range(4))
def test_without_confirming_the_rules_are_those_of_a_plain_enumeration(seed):
    baskets = [basket[:8] for basket in unrelated(100, seed)]
    counts = Counter(frozenset(part) for basket in baskets for n in range(5) for part in combinations(basket, n))

    def confidence(condition, then):
        return counts[frozenset([*condition, then])] / counts[frozenset(condition)]

    frequent = [(items - {then}, then) for items, n in counts.items() if n >= 3 and len(items) > 1 for then in items]
    every = {rule for rule in frequent if confidence(*rule) >= 0.3}
    improving = {
        (condition, then)
        for condition, then in every
        for shorter in [[part for n in range(len(condition)) for part in combinations(condition, n)]]
        if all(confidence(condition, then) > confidence(part, then) for part in shorter)
    }
    options = {"min_support": 0.03, "min_confidence": 0.3, "confirm": False, "max_rules": 10**5}
    assert set(by_items(foldwise.rules(baskets, redundant=True, **options).result)) == every
    assert set(by_items(foldwise.rules(baskets, **options).result)) == improving < every


def test_planted_rules_are_found_with_their_true_figures():
    baskets = planted()
    result = foldwise.rules(baskets).result
    assert {(frozenset(["tea"]), "lemon"), (frozenset(["flour", "eggs"]), "sugar")} <= set(by_items(result))
    assert sum("item" in str(rule) for rule in by_items(result)) <= 2
    assert_counted_directly(result, baskets)


def test_unrelated_items_give_next_to_no_rules_although_large_baskets_hold_more_of_everything():
    assert foldwise.rules(unrelated(), confirm=False, min_lift=1.3).result["search"]["found"] > 50
    assert sum(len(foldwise.rules(unrelated(seed=seed)).result["rules"]) for seed in range(4)) <= 2


@pytest.mark.skipif(not GROCERIES.exists(), reason="FOLDWISE_DATA does not hold groceries.csv")
def test_groceries():
    baskets = [[item.strip() for item in line.split(",")] for line in GROCERIES.read_text().splitlines()]
    result = foldwise.rules(GROCERIES).result
    assert result["baskets"] == 9835
    assert (frozenset(["beef"]), "root vegetables") in by_items(result)
    assert_counted_directly(result, baskets)
    confident = foldwise.rules(GROCERIES, min_support=0.01, min_confidence=0.5).result
    assert (frozenset(["citrus fruit", "root vegetables"]), "other vegetables") in by_items(confident)
    assert sum(len(foldwise.rules(shuffled(baskets, seed)).result["rules"]) for seed in range(5)) <= 2


def test_tails_are_never_below_the_exact_ones_and_close_where_they_are_small():
    rng, logs = np.random.default_rng(0), special.gammaln(np.arange(1, 1002))
    drawn, marked = rng.integers(1, 400, (2, 2000))
    hits = rng.integers(0, np.minimum(drawn, marked) + 1)
    for bound, exact in (
        (
            fisher_tail(hits, drawn, marked, np.full(2000, 1000), logs),
            stats.hypergeom.sf(hits - 1, 1000, marked, drawn),
        ),
        (binomial_tail(hits, drawn, marked / 1000, logs), stats.binom.sf(hits - 1, drawn, marked / 1000)),
    ):
        assert (bound >= exact * (1 - 1e-9)).all()
        assert (bound <= 1.15 * exact + 1e-200)[exact < 0.01].all()


def test_discoveries_agree_with_scipy():
    p = np.random.default_rng(0).random(200) ** 4
    assert (discoveries(p, 0.05) == (stats.false_discovery_control(p) <= 0.05)).all()


def test_length_count_and_outcome_are_bounded():
    result = foldwise.rules(planted(), max_length=2, max_rules=3).result
    assert [len(rule["if"]) for rule in result["rules"]] == [1, 1, 1]
    assert "Only the 3 rules of highest lift" in result["findings"][0]["message"]
    assert {rule["then"] for rule in foldwise.rules(planted(), then="Sugar").result["rules"]} == {"sugar"}


def test_a_search_that_would_explode_is_refused_unless_the_support_may_rise(monkeypatch):
    monkeypatch.setattr(itemsets, "MAX_ITEMSETS", 300)
    with pytest.raises(foldwise.InputError, match="Raise --min-support"):
        foldwise.rules(planted(), min_support=0.001)
    assert foldwise.rules(planted()).result["thresholds"]["support"] >= 0.02


@pytest.mark.parametrize(
    ("baskets", "options", "words"),
    [
        ([["a", "b"]] * 5, {"min_support": 5}, "such as 0.01"),
        ([["a", "b"]] * 5, {"max_length": 50}, "from 2 to 8"),
        ([["milk", "b"]] * 5, {"then": "mlik"}, "Did you mean 'milk'"),
        ([["a"], ["b"]], {}, "two items"),
        ([], {}, "two items"),
    ],
)
def test_bad_input_is_refused(baskets, options, words):
    with pytest.raises(foldwise.InputError, match=words):
        foldwise.rules(baskets, **options)


def test_a_handful_of_baskets_says_how_to_see_its_rules():
    result = foldwise.rules([["a", "b"], ["a", "b", "c"], ["c"]]).result
    assert result["rules"] == []
    assert "--no-confirm" in result["findings"][0]["message"]


def test_the_command_writes_rules_that_no_spreadsheet_would_run(tmp_path, capsys):
    data, out = tmp_path / "baskets.csv", tmp_path / "out"
    data.write_text("\n".join(",".join(basket) for basket in planted()).replace("tea", "=tea()"))
    assert run(["rules", str(data), "--out", str(out), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == json.loads((out / "result.json").read_text())
    written = pl.read_csv(out / "rules.csv")
    assert written.columns[:5] == ["if", "then", "support", "confidence", "lift"]
    assert "'=tea()" in written["if"]


def test_the_report_filters_and_sorts():
    baskets = [[item.replace("tea", "<b>tea</b>") for item in basket] for basket in planted()]
    with opened(foldwise.rules(baskets).report()) as page:
        page.click("th:text-is('Confidence')")
        shares = [float(text[:-1]) for text in page.locator("tbody td:nth-child(4)").all_inner_texts()]
        assert shares in (sorted(shares), sorted(shares)[::-1])
        page.fill("input[type=search]", "<b>tea")
        assert 2 <= page.locator("tbody tr:visible").count() < len(shares)


def test_dense_baskets_get_shorter_rules_rather_than_a_refusal(monkeypatch):
    monkeypatch.setattr(itemsets, "MAX_ITEMSETS", 300)
    result = foldwise.rules([list("abcdefghijkl"), ["m"]] * 150).result
    assert result["thresholds"]["length"] == 3
    assert any("limited to 3 items" in finding["message"] for finding in result["findings"])


@pytest.mark.parametrize(
    "options", [{}, {"min_confidence": 0.5, "min_support": 0.02}, {"confirm": False, "min_lift": 1.2}]
)
def test_every_candidate_is_accounted_for(options):
    result = foldwise.rules(planted(), max_rules=10**6, **options).result
    counts = result["search"]
    assert counts["found"] == len(result["rules"]) > 0
    assert counts["candidates"] == sum(
        counts[name] for name in ("redundant", "below_thresholds", "unconfirmed", "found")
    )
