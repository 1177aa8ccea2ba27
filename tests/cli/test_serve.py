import time

import polars as pl
import pytest
from made import labelled
from polars.testing import assert_frame_equal
from serving import served

import foldwise
from foldwise.cli.main import run as command
from foldwise.limits import MAX_REQUEST_BYTES, MAX_REQUEST_ROWS

LINEAR = {"models": "linear", "effort": "quick"}
ROWS = labelled(300, seed=1).drop("target")
ROW = ROWS.row(0, named=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return foldwise.train(labelled(), "target", out=tmp_path_factory.mktemp("run"), **LINEAR).folder


@pytest.fixture(scope="module")
def ask(folder):
    with served(folder) as request:
        yield request


@pytest.mark.parametrize(
    ("query", "options"), [("", {}), ("?explain=true&threshold=0.2", {"explain": True, "threshold": 0.2})]
)
@pytest.mark.parametrize("count", [1, 300])
def test_it_answers_as_predict_does(ask, folder, count, query, options):
    status, rows, _ = ask(f"/predict{query}", ROWS[:count].to_dicts())
    assert status == 200
    assert_frame_equal(pl.DataFrame(rows), foldwise.predict(folder, ROWS[:count], **options), check_exact=True)


def test_cells_are_read_as_in_a_file_and_what_is_unusual_is_said(ask):
    _, rows, headers = ask("/predict", [ROW, ROW | {"x1": str(ROW["x1"])}, ROW | {"colour": "mauvé\n", "x2": None}])
    assert rows[0]["probability_yes"] == rows[1]["probability_yes"]
    assert "mauv" in headers["Foldwise-Warning"]
    assert ask("/predict", [])[:2] == (200, [])


@pytest.mark.parametrize(
    ("path", "body", "headers", "status", "words"),
    [
        ("/predict", "[{", {}, 400, "not valid JSON"),
        ("/predict", '[{"colour": "\\ud800"}]', {}, 400, "not valid JSON"),
        ("/predict", ROW, {}, 400, "list of rows"),
        ("/predict", [{"x1": 1}], {}, 422, "'x2'"),
        ("/predict", [{}], {}, 422, ""),
        ("/predict", [ROW | {"x1": [1]}], {}, 422, "'x1' holds a list"),
        ("/predict?threshold=7", [ROW], {}, 422, "from 0 to 1"),
        ("/predict", [{}] * (MAX_REQUEST_ROWS + 1), {}, 413, "rows"),
        ("/predict", "[]", {"Content-Length": MAX_REQUEST_BYTES + 1}, 413, "bytes"),
        ("/predict", None, {}, 405, "Method"),
        ("/predict?explain=banana", [ROW], {}, 422, "true or false"),
    ],
    ids=range(11),
)
def test_bad_input_gets_a_4xx_that_names_the_cause(ask, path, body, headers, status, words):
    answered, content, _ = ask(path, body, **headers)
    assert answered == status
    assert words in content["error"]


@pytest.mark.parametrize("cell", [True, "", "1e999", 10**40, -0.0, float("nan"), "x" * 5000])
def test_no_odd_cell_is_a_server_error(ask, cell):
    assert {ask("/predict", [ROW | {name: cell}, ROW])[0] for name in ROW} <= {200, 422}


def test_the_schema_comes_from_the_models_columns(ask):
    schemas = ask("/openapi.json")[1]["components"]["schemas"]
    assert schemas["Row"]["required"] == ["x1", "x2", "colour"]
    assert {*schemas["Prediction"]["properties"], *ROW} == set(ask("/predict", [ROW])[1][0])


def test_a_page_of_another_site_cannot_use_a_local_server(ask):
    assert ask("/predict", [ROW], Host="example.org")[0] == 400


def test_other_addresses_need_a_token(folder, capsys, monkeypatch):
    monkeypatch.delenv("FOLDWISE_TOKEN", raising=False)
    monkeypatch.setattr("socket.create_server", None)  # so that nothing can listen if the guard fails
    assert command(["serve", str(folder), "--host", "0.0.0.0"]) == 2
    assert "FOLDWISE_TOKEN" in capsys.readouterr().err


def test_with_a_token_a_promoted_model_takes_over_and_no_request_is_dropped(tmp_path):
    foldwise.train(labelled(), "target", out=tmp_path, **LINEAR)
    key = {"Authorization": "Bearer " + "s" * 20}
    with served(tmp_path, FOLDWISE_TOKEN="s" * 20) as ask:
        assert [ask("/predict", [ROW], **each)[0] for each in ({}, {"Authorization": "Bearer no"}, key)] == [
            401,
            401,
            200,
        ]
        old = ask("/predict", [ROW], **key)[1]
        new = foldwise.retrain(tmp_path, labelled(400, seed=2), force=True).predict(ROWS[:1]).to_dicts()
        deadline = time.monotonic() + 60
        while (answer := ask("/predict", [ROW], **key)[1]) != new:
            assert answer == old
            assert time.monotonic() < deadline
        serving = ask("/health")[1]
        (tmp_path / "model.foldwise").write_bytes(b"cut short")
        time.sleep(0.6)
        assert (ask("/predict", [ROW], **key)[1], ask("/health")[1]) == (new, serving)
