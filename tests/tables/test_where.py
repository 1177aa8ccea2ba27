"""Filtering any source with an SQL condition."""

import pytest
from table_files import read, save

from foldwise.errors import InputError
from foldwise.options import ReadOptions
from foldwise.tables.read import iter_cells, read_cells

TEXT = """price;home town;day;ok;zip
1.200,5;Leeds;25/01/2024;true;007
9,5;york;01/02/2024;false;010
;York;02/02/2024;true;007
30;O'Hare;03/02/2024;false;120
"""


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("price > 10", [1, 4]),
        ("PRICE is null or price < '10'", [2, 3]),
        ("\"home town\" = 'YORK'", [2, 3]),
        ("`home town` in ('Leeds', 'O''Hare') and not ok", [4]),
        ("[home town] like 'y%' and ok = 'true'", [3]),
        ("day between '2024-02-01 00:00' and DATE '2024-02-02'", [2, 3]),
        ("strftime('%m', day) = '01'", [1]),
        ("zip = '007'", [1, 3]),
    ],
)
def test_conditions_compare_cleaned_values(tmp_path, condition, rows):
    assert read(tmp_path, TEXT, where=condition).row_numbers.tolist() == rows
    batches = iter_cells(tmp_path / "table.csv", ReadOptions(where=condition), 2)
    assert [row for cells in batches for row in cells.row_numbers] == rows


def test_cells_stay_as_written_and_keep_what_other_rows_showed(tmp_path):
    assert read_cells(save(tmp_path, TEXT), ReadOptions(where="price < 10")).frame["price"].to_list() == ["9,5"]
    assert read(tmp_path, TEXT, where="price < 10").values["day"][0].month == 2


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ('"prise" > 10', "Did you mean 'price'"),
        ("zip = Leeds", "single quotes"),
        ("price >", "Cannot use --where"),
        ("price > 1e9", "None of the 4 rows"),
        ("day > '01/02/2024'", "year first"),
        ("max(price) > 0", "condition on one row"),
    ],
)
def test_bad_conditions_name_the_cause(tmp_path, condition, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, TEXT, where=condition)


@pytest.mark.parametrize(
    "condition",
    [
        "price in (select price from read_csv('{folder}/table.csv'))",
        "readfile('{folder}/table.csv') is not null",
        "writefile('{folder}/new', 'x')",
        "1) then 1 end from t; attach '{folder}/new' as other; --",
        "exists (select * from pragma_database_list)",
        "exists (with recursive r(n) as (select 1 union all select n from r) select count(*) from r)",
    ],
)
def test_a_condition_reaches_nothing_but_the_table(tmp_path, condition):
    with pytest.raises(InputError, match="Cannot use --where"):
        read(tmp_path, TEXT, where=condition.format(folder=tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
