"""Texts that never repeat are inputs if they have words, in any script."""

import polars as pl
import pytest

from foldwise.dependence.identifiers import _is_label


@pytest.mark.parametrize("phrase", ["a good book", "यह किताब अच्छी है", "இது நல்ல புத்தகம்", "这本书很好", "សៀវភៅល្អ"])
def test_phrases_are_no_identifiers(phrase):
    assert not _is_label(pl.Series([f"{phrase} {letter}" for letter in "abcdefghijkl"]))
    assert _is_label(pl.Series([f"{phrase} {number}" for number in range(12)]))
