"""Targets: labels as written, and classes or quantities."""

import numpy as np
import pandas as pd
import pytest
from table_files import read, read_column, said

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.read import read_table
from foldwise.tables.typing.labels import encode_labels, make_target


def target_of(folder, cells, name="x", **options):
    return make_target(read_column(folder, cells, name=name, target=name), name, **options)


def typed(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["NA", "None", "Mild", "?"], ["Mild", "NA", "None"]),
        (["1", "1.0", "0", "0.0"], [0, 1]),
        (["1.0", "0.0"], [0.0, 1.0]),
        (["Yes", "Yes", "yes", " YES", "No"], ["No", "Yes"]),
        (["007", "07", "7", "010"], ["007", "010", "07", "7"]),
        (["+1", "-1"], ["-1", "+1"]),
        (["0", "1", "NA"], [0, 1]),
        (["0", "1", "other"], ["0", "1", "other"]),
        (["=1+1", "=SUM(1,2)"], ["=1+1", "=SUM(1,2)"]),
        (["<b>no</b> &amp;", "<script>"], ["<b>no</b> &amp;", "<script>"]),
    ],
)
def test_labels_come_back_as_written(tmp_path, cells, classes):
    assert typed(target_of(tmp_path, cells * 10).classes) == typed(classes)


@pytest.mark.parametrize("labels", [[False, True], [3, 7], [0.0, 1.0], ["1", "2"], [2**60, 2**60 + 1]])
@pytest.mark.parametrize("dtype", [None, "category"])
def test_labels_from_a_frame_keep_their_type(labels, dtype):
    table = read_table(pd.DataFrame({"y": pd.Series(labels * 5, dtype=dtype)}), ReadOptions(), target="y")
    target = make_target(table, "y")
    assert typed(target.classes) == typed(labels)
    assert target.values.tolist() == [0, 1] * 5


def test_rows_without_a_target_are_left_out_and_counted(tmp_path):
    table = read_column(tmp_path, ["1.5", "", "2.5", "n/a", "-999", "3.5"], target="x")
    assert (table.rows_read, table.row_numbers.tolist()) == (6, [1, 3, 6])
    assert "Left out 3 rows" in said(table)
    assert make_target(table, "x").values.tolist() == [1.5, 2.5, 3.5]


def test_a_class_of_one_row_is_kept(tmp_path):
    assert np.bincount(target_of(tmp_path, ["a", "b"] * 30 + ["rare"]).values).tolist() == [30, 30, 1]


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", RANDOM.integers(0, 10, 900), "classification"),
        ("y", np.arange(990) % 11, "classification"),
        ("y", np.arange(400) % 40, "classification"),
        ("y", RANDOM.choice([1, 2, 3], 200, p=[0.7, 0.2, 0.1]), "classification"),
        ("y", np.repeat([1, 2, 3, 5, 6, 7], [70, 76, 17, 13, 9, 29]), "classification"),
        ("y", np.repeat([1, 2, 3, 4, 5], [4900, 330, 28, 88, 115]), "classification"),
        ("Cover_Type", RANDOM.poisson(3, 900), "classification"),
        ("y", RANDOM.poisson(10, 4000), "regression"),
        ("y", RANDOM.poisson(1.5, 240), "regression"),
        ("y", RANDOM.normal(6, 0.9, 2000).round(), "regression"),
        ("y", RANDOM.integers(0, 100, 900), "regression"),
        ("y", RANDOM.integers(18, 30, 900), "regression"),
        ("y", np.arange(12), "regression"),
        ("y", RANDOM.choice([0.5, 1.5, 2.5], 90), "regression"),
        ("y", np.repeat(range(9), [2100, 1500, 2300, 1400, 800, 380, 200, 100, 160]), "regression"),
        ("visits", RANDOM.integers(0, 6, 900), "regression"),
    ],
)
def test_whole_numbers_are_classes_or_quantities(name, values, task):
    assert make_target(read_table({name: values}, ReadOptions(), target=name), name).task == task


def test_the_task_can_be_chosen(tmp_path):
    assert target_of(tmp_path, ["01", "02"] * 5, task="regression").values[:2].tolist() == [1, 2]
    assert target_of(tmp_path, ["0.5", "1.5", "2.5"] * 5, task="classification").classes == (0.5, 1.5, 2.5)


@pytest.mark.parametrize(
    ("common", "rare", "asked", "positive"),
    [
        ("Yes", "No", None, "Yes"),
        ("1", "0", None, 1),
        ("good", "bad", None, "bad"),
        ("spam", "not spam", None, "spam"),
        ("1", "2", None, 2),
        ("M", "F", None, "F"),
        ("good", "bad", "GOOD", "good"),
        ("1", "0", "0.0", 0),
    ],
)
def test_the_positive_label(tmp_path, common, rare, asked, positive):
    target = target_of(tmp_path, [common, common, rare] * 5, positive=asked)
    assert target.classes[target.positive] == positive


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["yes", "Yes"], {}, "only one class"),
        (["", ""], {}, "has no values"),
        ([f"id{place}" for place in range(50)], {}, "50 classes"),
        ([f"id{place}" for place in range(501)] * 3, {}, "limit is 500"),
        (["2024-01-01", "2024-01-02"], {}, "holds dates"),
        (["a", "b"], {"task": "regression"}, "row 1 of 'x' is 'a'"),
        (["a", "b"], {"positive": "c"}, "no label 'c'"),
        (["a", "b", "c"], {"positive": "c"}, "two classes"),
    ],
)
def test_targets_that_cannot_be_learned_are_refused(tmp_path, cells, options, cause):
    with pytest.raises(InputError, match=cause):
        target_of(tmp_path, cells, **options)


@pytest.mark.parametrize(("weight", "cause"), [("-1", "is -1 in row 2"), ("", "missing in row 2"), ("0", "two values")])
def test_bad_weights_are_refused(tmp_path, weight, cause):
    with pytest.raises(InputError, match=cause):
        make_target(read(tmp_path, f"w,y\n2,a\n{weight},b\n1,a\n", "y"), "y", weight="w")


def test_a_mistyped_target_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'Churn'"):
        read(tmp_path, "a,Churn\n1,2\n", "Chrun")
    with pytest.raises(InputError, match="column_1 to column_2"):
        read(tmp_path, "7,3\n1,2\n", "y")


def test_later_labels_are_matched_by_value(tmp_path):
    words, numbers = (read_column(tmp_path, cells, target="x") for cells in (["NO", "yes.", "eh"], ["1.0", "-1", "5"]))
    assert encode_labels(words, "x", ("No", "Yes")).tolist() == [0, 1, -1]
    assert encode_labels(numbers, "x", ("-1", "+1")).tolist() == [1, 0, -1]
