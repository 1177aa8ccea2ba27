"""Charts as plain data for plotly.js.

Plotly reads markup in every label, so `figure` escapes all the text that it is given. Pass users' text as it is, and
break lines with a newline.
"""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise.assess.wording import apart, interval_texts
from foldwise.report.blocks import Figure, Json
from foldwise.report.wording import amount, count, distinct_labels, number, shorten
from foldwise.results import Interval


class _Verbatim(str):
    """A colour or a hover template, which must not be escaped."""


def _themed(name: str) -> str:
    """A colour of report.css, which differs between the light theme and the dark."""
    return _Verbatim(f"var(--{name})")


# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = _themed("blue"), "#e69f00", "#009e73", "#d55e00", "#cc79a7", _themed("sky")
INK, GREY, FAINT, PALE_BLUE, CARD = _themed("ink"), "#8793a0", _themed("faint"), _themed("pale-blue"), _themed("card")
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, INK, GREY)
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")
DASHES = ("solid", "dash", "dot")
BLUES = [[0, _themed("least")], [0.5, _themed("middling")], [1, _themed("most")]]
WORST_TO_BEST = [[0, "#5e3c99"], [0.4, "#2f7f9e"], [0.75, "#4fc078"], [1, "#fde725"]]  # no end is like a blank cell
DIVERGING = [[0, RED], [0.5, _themed("grid")], [1, BLUE]]

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": "<br>"})
_LEGEND_WIDTH = 42
_SIDE_WIDTH, _NARROW_SIDE_WIDTH = 36, 20  # letters in a line of a label beside a chart


def figure(traces: Sequence[Json], x: str | Json = "", y: str | Json = "", height: int = 300, **layout: Any) -> Figure:
    """`x` and `y` are axis titles, or plotly axes whose `title` is a text."""
    names = [trace["name"] for trace in traces if "name" in trace]
    legend = dict(zip(names, distinct_labels(names, _LEGEND_WIDTH), strict=True))
    traces = [trace | {"name": legend[trace["name"]]} if "name" in trace else trace for trace in traces]
    layout = {
        "height": height + _legend_height(names),
        "xaxis": _axis(x),
        "yaxis": _axis(y),
        "showlegend": len(names) > 1,
    } | layout
    return {"data": _plain(traces), "layout": _plain(layout)}


def _legend_height(names: Sequence[Any]) -> int:
    """Further pixels for a legend that needs more than one line, even on a phone."""
    return 19 * (sum(min(len(str(name)), _LEGEND_WIDTH) + 9 for name in names) // 50) if len(names) > 1 else 0


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def hover(x: str, y: str, name: str = "") -> Json:
    """Trace settings for a tooltip that gives a point's two values under these titles."""
    heading = f"{_escape(name)}<br>" if name else ""
    return {"hovertemplate": _Verbatim(f"{heading}{_escape(x)}: %{{x}}<br>{_escape(y)}: %{{y}}<extra></extra>")}


def tips(texts: Sequence[Any]) -> Json:
    """Trace settings for one tooltip text for each point."""
    return {"hovertext": texts, "hoverinfo": "text"}


def tip_label(label: Any) -> str:
    """A name in full, in lines that fit a phone."""
    return textwrap.fill(shorten(label, 200), 44)


def named_axis(labels: Sequence[Any], title: str = "", most: int = 24, lines: int = 1, **axis: Any) -> Json:
    """An axis whose positions 0, 1, ... carry these labels, which plotly would otherwise merge or read as numbers."""
    ticks = {"tickvals": list(range(len(labels))), "ticktext": tick_labels(labels, most, lines)}
    return {"title": title, "showgrid": False, **ticks, **axis}


def tick_labels(labels: Sequence[Any], width: int, lines: int = 1) -> list[str]:
    """Distinct labels in up to this many lines of `width` letters, broken between words where that fits."""
    ticks = []
    for label in distinct_labels(labels, width * lines):
        parts = textwrap.wrap(label, width) if lines > 1 else [label]
        if len(parts) > lines:
            parts = [label[start : start + width] for start in range(0, len(label), width)]
        ticks.append("\n".join(parts))
    return ticks


def row_axis(labels: Sequence[Any], title: str = "", lines: int = 1) -> Json:
    """Labels down the side. The page's script takes `narrow`, with its shorter labels, for a narrow chart."""
    narrow = {"ticktext": tick_labels(labels, _NARROW_SIDE_WIDTH, lines)}
    return named_axis(
        labels, title, _SIDE_WIDTH, lines, range=[len(labels) - 0.5, -0.5], fixedrange=True, narrow=narrow
    )


def row_height(labels: Sequence[Any], least: int = 24) -> int:
    """Pixels for each row of a `row_axis` with two lines."""
    return max(least, 32) if any(len(str(label)) > _NARROW_SIDE_WIDTH for label in labels) else least


def line(x: Any, y: Any, name: str = "", position: int = 0, **trace: Any) -> Json:
    """A line in the colour and dash of its `position` among the chart's series."""
    style = {"color": colour(position), "width": 2, "dash": DASHES[position // len(COLOURS) % len(DASHES)]}
    named = {"name": str(name)} if name else {"showlegend": False}
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "line": style, **named, **trace}


def guide(x: Any, y: Any, name: str = "") -> Json:
    """A dotted line to judge the data against."""
    return line(x, y, name, line={"color": GREY, "width": 1.5, "dash": "dot"}, hoverinfo="skip")


def points(x: Any, y: Any, name: str = "", position: int = 0, **trace: Any) -> Json:
    few = len(x) < 300
    marker = {"color": colour(position), "symbol": SYMBOLS[position % len(SYMBOLS)]}
    marker_size = {"size": 7 if few else 5, "opacity": 0.8 if few else 0.5}
    return line(x, y, name, position, **{"mode": "markers", "marker": marker | marker_size, **trace})


def bars(
    labels: Sequence[Any],
    values: Any,
    title: str = "",
    texts: Sequence[str] = (),
    axis: Json | None = None,
    **trace: Any,
) -> Figure:
    """Horizontal bars, the first on top. `texts` are the values as tooltips give them."""
    texts = texts or [number(value) for value in values]
    bar = {"type": "bar", "orientation": "h", "x": values, "y": list(range(len(labels))), "marker": {"color": BLUE}}
    tooltips = tips([f"{tip_label(label)}\n{text}" for label, text in zip(labels, texts, strict=True)])
    x = {"title": title, "zeroline": True, **(axis or {})}
    return figure(
        [bar | tooltips | trace],
        x,
        row_axis(labels, lines=2),
        64 + row_height(labels) * max(len(labels), 3),
        bargap=0.3,
    )


def intervals(labels: Sequence[Any], spans: Sequence[Interval], title: str, over: Sequence[Json] = ()) -> Figure:
    """A dot and whiskers for each interval, the first on top, with the traces `over` beside them."""
    texts = [
        "{}\n{} ({})".format(tip_label(label), *interval_texts(span, number))
        for label, span in zip(labels, spans, strict=True)
    ]
    values, rows = [span.value for span in spans], list(range(len(spans)))
    traces = [points(values, rows, marker={"color": BLUE, "size": 10}, error_x=whiskers(spans, BLUE), **tips(texts))]
    return figure([*over, *traces], title, row_axis(labels, lines=2), 70 + 32 * max(len(labels), 2))


def whiskers(spans: Sequence[Interval], shade: str = INK) -> Json:
    above, below = [span.high - span.value for span in spans], [span.value - span.low for span in spans]
    return {"array": above, "arrayminus": below, "color": shade, "thickness": 1.5, "width": 3}


def histogram(edges: Sequence[float], counts: Sequence[int], title: str = "", height: int = 300) -> Figure:
    low, high = np.array(edges[:-1]), np.array(edges[1:])
    inset = 0.5 if (low % 1 == 0.5).all() else 0  # bars of whole numbers start and end between them
    written = apart([*(low + inset), *(high - inset)], amount)
    ranges = (dict.fromkeys(ends) for ends in zip(written[: len(low)], written[len(low) :], strict=True))
    texts = [f"{' to '.join(ends)}\n{count(rows, 'row')}" for ends, rows in zip(ranges, counts, strict=True)]
    ticks = {"dtick": 1} if inset and high[-1] - low[0] < 8 else {}
    bar = {"type": "bar", "x": low / 2 + high / 2, "y": counts, "width": (high - low) * 0.92, "marker": {"color": BLUE}}
    return figure([bar | tips(texts)], {"title": title, "showgrid": False, **ticks}, "Rows", height)


def heat_map(
    values: Any, x: Json, y: Json, texts: Any, height: int = 340, over: Sequence[Json] = (), **trace: Any
) -> Figure:
    """`values` and tooltip `texts` are lists of rows; `over` are traces to draw on top."""
    cells = {"type": "heatmap", "z": values, "colorscale": BLUES, "xgap": 1, "ygap": 1, "hoverongaps": False}
    scale = {"colorbar": {"thickness": 10, "outlinewidth": 0}}
    return figure([cells | scale | tips(texts) | trace, *over], x, y, height, showlegend=False)


def cell_labels(labels: Sequence[Sequence[str]]) -> Json:
    """Trace settings that write a label in each cell of a heat map."""
    return {"text": labels, "texttemplate": _Verbatim("%{text}")}


def _axis(axis: str | Json) -> Json:
    settings = {"title": axis} if isinstance(axis, str) else axis
    title = settings.get("title")
    return settings | {
        "title": {"text": tick_labels([title], 40, 2)[0]} if title else {"standoff": 0, "font": {"size": 1}}
    }


def _escape(text: str) -> str:
    return text.translate(_ESCAPES).replace("%{", "%&#123;").replace("var(--", "var&#40;--")


def _plain(value: Any) -> Any:
    """Escaped text and JSON numbers, with null for what is not finite."""
    if isinstance(value, float):
        return float(f"{value:.12g}") if math.isfinite(value) else None
    if isinstance(value, str):
        return value if isinstance(value, _Verbatim) else _escape(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _plain(value.tolist()) if isinstance(value, np.ndarray | np.generic) else value
