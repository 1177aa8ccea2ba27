"""What editors, type checkers and `help` see of the public functions."""

import inspect
import pydoc
from dataclasses import fields
from pathlib import Path

import pytest
from made import FAST, labelled

import foldwise
from foldwise.options import ReadOptions, TrainOptions


@pytest.mark.parametrize(
    ("function", "options"),
    [
        *((function, TrainOptions) for function in (foldwise.train, foldwise.retrain)),
        *(
            (getattr(foldwise, name), ReadOptions)
            for name in ("predict", "test", "explore", "split", "cluster", "rules")
        ),
        (foldwise.Run.predict, ReadOptions),
    ],
)
def test_every_option_is_a_parameter_with_its_description(function, options):
    names = {each.name for each in fields(options)}
    assert names <= set(inspect.signature(function).parameters)
    assert "sheet: The sheet of" in pydoc.render_doc(function, renderer=pydoc.plaintext)


def test_arguments_can_be_named_and_a_misspelt_one_gets_a_hint():
    assert foldwise.train(data=labelled(60), target="target", **FAST).result["target"] == "target"
    with pytest.raises(foldwise.InputError, match="Did you mean 'effort'"):
        foldwise.train(labelled(), "target", efort="quick")


def test_mypy_checks_options_and_the_results_fields(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.chdir(Path(__file__).parents[2])  # for the settings, and the cache that `make lint` left
    lines = [
        "import foldwise",
        "run = foldwise.train('t.csv', 'y', effort='quick', drop=['id'])",
        "run.predict('t.csv', explain=True)",
        "foldwise.train('t.csv', 'y', efort='quick')",
        "foldwise.train('t.csv', target='y', effort='fast')",
        "run.predict('t.csv', explian=True)",
        "run.contents.result.headlines",
    ]
    (tmp_path / "user.py").write_text("\n".join(lines))
    faults = [line.split(":")[1] for line in api.run([str(tmp_path / "user.py")])[0].splitlines() if ": error:" in line]
    assert sorted(set(faults)) == ["4", "5", "6", "7"]
