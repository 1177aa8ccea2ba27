from datetime import datetime
from hashlib import blake2b
from struct import pack

import numpy as np
import polars as pl
from typed_tables import typed_table

from foldwise.assess.rowhash import row_hashes


def test_hashes_follow_their_definition_so_that_saved_ones_stay_valid():
    def digest(text):
        return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little")

    def mixed(bits):
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return bits ^ bits >> 31

    cells = {"x": int.from_bytes(pack("<d", 1.5), "little"), "town": digest("Köln"), "day": 86_400_000_000}
    table = typed_table(x=[1.5], town=["Köln"], day=[datetime(1970, 1, 2)])
    assert row_hashes(table, list(cells)).tolist() == [
        sum(mixed(bits ^ digest(name)) for name, bits in cells.items()) % 2**64
    ]


def test_rows_hash_alike_exactly_when_they_are_alike():
    rng = np.random.default_rng(0)
    a, b = rng.choice([0.0, -0.0, 1.0, np.nan], (2, 500))
    table = typed_table(a=a, b=b, c=rng.choice(["", "x", None], 500).tolist())
    hashes = row_hashes(table, ["a", "b", "c"]).tolist()
    assert len(set(zip(hashes, table.values.rows(), strict=True))) == len(set(hashes)) == 27


def test_a_row_hashes_the_same_alone_and_in_any_column_order():
    table = typed_table(a=[1, 2, 3], b=pl.Series(["x", None, "z"]))
    assert [row_hashes(table.take(np.array([row])), ["b", "a"])[0] for row in range(3)] == list(
        row_hashes(table, ["a", "b"])
    )
