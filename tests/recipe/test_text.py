"""The text model: against plain references, and for what it may learn from."""

import io
import zlib

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from typed_tables import features_of

from foldwise.options import PrepareOptions
from foldwise.recipe import terms, text_model, text_scores
from foldwise.recipe.fit import fit_recipe, likely_matrix
from foldwise.recipe.recipe import Recipe
from foldwise.recipe.terms import Terms
from foldwise.solvers.linear import lanczos
from foldwise.store.archive import read_archive, write_archive
from foldwise.target import Target


def column(texts, kind="text"):
    return features_of(["t"] if kind == "text" else [], t=list(texts))


def fitted(features, y, classes=0, weights=None, form="scaled", **dependence):
    target = Target("y", np.asarray(y), tuple(range(classes)), weights=weights)
    return fit_recipe(features, target, form, PrepareOptions(), 0, **dependence)


def sentences(rows, seed=0):
    return [
        " ".join(f"w{word}" for word in words) for words in np.random.default_rng(seed).integers(300, size=(rows, 8))
    ]


def marked(y, seed=0):
    return [f"{text} mark{label}" for text, label in zip(sentences(len(y), seed), y, strict=True)]


def test_hashes_are_those_that_saved_models_hold():
    def hashed(key):
        mixed = key * 0x9E3779B97F4A7C15 % 2**64
        return (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15 % 2**64 >> 32

    def gram(text):
        return hashed(sum(ord(each) * 0x9E3779B97F4A7C15**at for at, each in enumerate(text[::-1]))) | 1

    found, word = Terms.of(np.array(["Öl"], object)), zlib.crc32("öl".encode())
    assert set(found.pieces.items.tolist()) == {hashed(word) & ~1, gram(" öl"), gram("öl "), gram(" öl ")}
    assert set(found.pairs.items.tolist()) == {
        hashed(key) & ~1 for key in (1 << 32 | word, word << 32 | 1, 2 << 32 | 3)
    }


def test_every_fit_is_kernel_ridge_on_the_rows_it_may_know(monkeypatch):
    monkeypatch.setattr(lanczos, "PENALTIES", np.array([0.7]))
    monkeypatch.setattr(lanczos, "_LEAST_GAIN", -np.inf)
    rng = np.random.default_rng(0)
    x, y, weights, folds = rng.normal(size=(60, 90)) / 9, rng.normal(size=(60, 2)), rng.random(60), np.arange(60) % 3
    gram, known = (x @ x.T).astype(np.float32), folds[:, None] < np.arange(4)
    duals = lanczos.cross_fitted_ridge(gram.__matmul__, y, weights, known, folds)
    assert not duals[~known].any()
    for fit, rows in list(enumerate(known.T))[1:]:
        centred = y[rows] - np.average(y[rows], axis=0, weights=weights[rows])
        expected = KernelRidge(alpha=0.7).fit(x[rows], centred, weights[rows]).dual_coef_
        np.testing.assert_allclose(duals[rows, fit], expected, atol=1e-4)


@pytest.mark.parametrize("most_terms", [200, 10**6])
def test_the_saved_effects_give_the_scores_of_the_fit(most_terms):
    found = Terms.of(np.array([*sentences(40), "a banana, a bandana", "bananas!", None], object))
    matrix = text_model.TermMatrix(found, most_terms)
    duals = np.random.default_rng(0).normal(size=(43, 2)).astype(np.float32)
    encoder = text_scores.TextScores("t", 43, matrix.hashes, matrix.counts, matrix.effects(duals))
    assert len(encoder.hashes) <= most_terms
    np.testing.assert_allclose(encoder.scores(found, np.arange(43)), matrix.kernel(duals), atol=1e-5)


@pytest.mark.parametrize(
    ("taught", "asked"),
    [
        (["not good but bad", "not bad but good"], ["it is not good", "it is not bad"]),
        (["ужасный", "прекрасный"], ["УЖАСНАЯ", "прекрасная"]),
        (["बेकार", "शानदार"], ["बेकार है", "शानदार है"]),
        (["不好很差", "很好不差"], ["这个不好", "这个很好"]),
        (["อาหารแย่มาก", "อาหารอร่อยมาก"], ["ร้านนี้แย่", "ร้านนี้อร่อย"]),
        (["😡", "😍"], ["oh😡", "oh😍"]),
    ],
)
def test_word_order_endings_scripts_and_emoji_are_learned(taught, asked):
    y = np.arange(200) % 2
    recipe, _ = fitted(column(f"{taught[label]} {text}" for label, text in zip(y, sentences(200), strict=True)), y)
    low, high = recipe.transform(column(asked))[:, 0]
    assert low < 0 < high


def test_each_of_many_classes_gets_a_score_and_the_plan_knows_it():
    y = np.arange(400) % 20
    recipe, x = fitted(column(marked(y)), y, 20)
    assert (recipe.transform(column(marked(y, 1))).argmax(axis=1) == y).mean() > 0.95
    assert likely_matrix(column(marked(y)), 20, "scaled", PrepareOptions(), 0).shape == x.shape


def test_a_few_huge_values_do_not_hide_the_order_of_the_rest():
    level = np.arange(400) % 4
    recipe, _ = fitted(column(marked(level)), np.where(np.arange(400) % 133, level, 1e6))
    assert np.corrcoef(recipe.transform(column(marked(level, 1)))[:, -1], level)[0, 1] > 0.8


def test_a_text_of_noise_shows_no_row_its_target_and_is_not_saved():
    recipe, x = fitted(column(sentences(600)), np.random.default_rng(1).normal(size=600))
    assert not x.any()
    assert not len(recipe.encoding.encoders[0].hashes)


@pytest.mark.parametrize("most_occurrences", [3_000, 10**6])
def test_scores_come_from_other_groups_or_earlier_rows(most_occurrences, monkeypatch):
    monkeypatch.setattr(text_model, "MOST_OCCURRENCES", most_occurrences)
    author = np.arange(600) // 10
    features, y = column(marked(author)), np.random.default_rng(0).normal(size=60)[author]
    assert np.corrcoef(fitted(features, y)[1][:, 0], y)[0, 1] > 0.6
    assert fitted(features, y, groups=author)[1].std() < 0.3
    assert fitted(features, y, times=author)[1].std() < 0.3
    in_time = fitted(features, y, times=np.arange(600) % 10)[1].reshape(60, 10)
    assert not in_time[:, 0].any()
    assert np.corrcoef(in_time[:, -1], y[::10])[0, 1] > 0.6


def test_rows_count_by_their_weights():
    y, is_heavy = np.arange(300) % 2, np.arange(300) < 100
    recipe, _ = fitted(column(marked(np.where(is_heavy, y, 1 - y))), y, weights=np.where(is_heavy, 20.0, 1.0))
    assert np.diff(recipe.transform(column(["mark0", "mark1"]))[:, 0]) > 0


def test_working_in_pieces_changes_nothing(monkeypatch):
    y = np.arange(100) % 2
    texts = [*marked(y)[:-2], "", None]
    recipe, x = fitted(column(texts), y)
    whole = recipe.transform(column(texts))
    monkeypatch.setattr(terms, "_CHARACTERS_AT_ONCE", 300)
    monkeypatch.setattr(text_scores, "_TERMS_AT_ONCE", 100)
    np.testing.assert_array_equal(fitted(column(texts), y)[1], x)
    np.testing.assert_array_equal(recipe.transform(column(texts)), whole)


def test_forms_share_one_fit_which_is_saved_once_and_without_its_words():
    y = np.arange(100) % 2
    features = column(marked(y))
    states = [fitted(features, y, form=form)[0].to_state() for form in ("scaled", "native")]
    write_archive(file := io.BytesIO(), "recipes", {"all": states}, compress=False)
    first, second = (Recipe.from_state(state).encoding.encoders[0] for state in read_archive(file)[1]["all"])
    assert first.effects is second.effects
    assert b"mark" not in file.getvalue()
    np.testing.assert_allclose(fitted(features, 1 - y)[1], -fitted(features, y)[1], atol=1e-6)


def test_the_words_of_a_category_place_its_unseen_levels():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    titles = [f"{('junior', 'senior')[label]} job{job}" for label, job in zip(y, rng.zipf(1.4, 600), strict=True)]
    recipe, _ = fitted(column(titles, "category"), y)
    assert np.diff(recipe.transform(column(["junior pilot", "senior pilot"], "category"))[:, -1]) > 1
    codes = column([title.replace(" ", "") for title in titles], "category")
    assert "t wording 1" not in fitted(codes, y)[0].output_names


def test_without_a_target_common_words_weigh_as_one_number():
    x = fit_recipe(column(sentences(600)), None, "scaled", PrepareOptions(), 0)[1]
    assert x.shape[1] == 32
    assert 0.5 < x.var(axis=0).sum() <= 1 + 1e-9


def test_format_1_sums_the_effects_of_distinct_words():
    vocabulary, effects = ["good", "好", "(under 4 words)"], np.array([[1.0, 10.0, 100.0]])
    fields = {"column": "t", "vocabulary": vocabulary, "shown": np.array([1]), "height": 0.5, "effects": effects}
    encoding = {"dtype": "float64", "encoders": [{"kind": "words", "fields": fields}]}
    recipe = Recipe.from_state({"dtype": "float64", "encoding": encoding})
    texts = ["Good, good!", "很好", None, "x" * 2000 + " good"]
    assert recipe.transform(column(texts)).tolist() == [[0, 101], [0.5, 110], [0, 0], [0, 0]]
