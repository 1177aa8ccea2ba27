"""Small runs that the report's tests share. Each is trained once in a process."""

import base64
import html
import re
import zlib
from functools import cache

import numpy as np
import polars as pl
from made import labelled, walk

import foldwise

NAME = "<img src=x onerror=alert(1)> & <b>n</b> %{x}"
YES, NO = "<i>y</i>&amp;", "</script><a href='//a'>n"
LEVEL = "<b>red</b>"
FILE = "&lt;b&gt; it's.csv"  # Windows allows no angle brackets in a file's name


def marked_up(rows=240):
    return labelled(rows).select(
        pl.col("x1").alias(NAME),
        "x2",
        pl.col("colour").replace("red", LEVEL),
        pl.col("target").replace({"yes": YES, "no": NO}).alias("<u>t</u>"),
    )


@cache
def trained(kind):
    data, target, options = {
        "binary": (labelled(), "target", {"models": "linear,svm", "test": 0.2}),
        "multiclass": (labelled(kind="multiclass"), "target", {"repeats": 2}),
        "regression": (labelled(kind="regression"), "target", {"ratios": "60/20/20"}),
        "noise": (labelled(kind="noise"), "target", {}),
        "grouped": (labelled().with_columns(subject=np.arange(240) // 12), "target", {"group": "subject"}),
        "forecast": (walk(300), "close", {"horizon": 1, "test": 0.2}),
        "loo": (labelled(30), "target", {"folds": "loo", "inner_folds": 2}),
        "by": (marked_up(300), "<u>t</u>", {"by": "colour"}),
        "markup": (marked_up(), "<u>t</u>", {"positive": YES}),
    }[kind]
    return foldwise.train(data, target, **{"models": "linear", "effort": "quick", "jobs": 1} | options)


def subset_pages(page):
    """The HTML of each subset in a page."""
    return [zlib.decompress(base64.b64decode(each)).decode() for each in re.findall('data-page="([^"]+)"', page)]


def words(page, part="body"):
    """The text of the first such element."""
    inside = re.search(f"<{part}>(.*?)(</{part}>|<script>)", page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inside)).split())
