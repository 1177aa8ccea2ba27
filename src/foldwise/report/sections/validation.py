"""How the score was made: a picture of the folds, with the methods paragraph."""

from foldwise.report import charts
from foldwise.report.blocks import Card, Figure, Json, Section
from foldwise.report.sections import names
from foldwise.report.sections.methods import methods
from foldwise.report.wording import capital, count, number
from foldwise.results import RunResult, SplitSummary

_ROLES = {
    "train": ("Train", charts.PALE_BLUE, ""),
    "tune": ("Tune", charts.ORANGE, ""),
    "score": ("Score", charts.BLUE, ""),
    "sealed": ("Sealed", charts.GREEN, "/"),
}


def validation_section(result: RunResult, chart_data: Json) -> Section:
    picture = chart_data.get("folds")
    cards = [Card("This run's folds", _caption(picture, result.split), _picture(picture), wide=True)] if picture else []
    cards.append(Card("Methods", "Ready to paste into a paper.", text=methods(result, chart_data), wide=True))
    lead = "Each model was prepared and tuned without the rows that scored it, so the estimate includes that cost."
    grid = result.best_grid_score
    if grid and grid.overstated_by > 0 and number(grid.value) != number(grid.nested):
        lead += (
            f" A plain grid search would have claimed {number(grid.value)}, where the outer folds averaged "
            f"{number(grid.nested)}."
        )
    return Section("Validation", "How it was validated", cards, lead)


def _caption(picture: Json, split: SplitSummary) -> str:
    order = "in time order" if "ticks" in picture else "sorted by fold"
    sentences = [
        f"Each bar is all the rows used, {order}. Rows marked Tune choose the settings, "
        "and those marked Score give the estimate."
    ]
    if picture["outer_folds"] > 1:
        sentences.append(f"Every outer fold has its own inner folds; those of fold {picture['opened']} are shown.")
    if "groups" in picture:
        lines = ", between thin lines," if picture["group_edges"] else ""
        unit = names.unit(str(split.group))
        sentences.append(
            f"No {unit}{lines} is both trained on and scored in one split; there are {picture['groups']:,}."
        )
    if len(picture["outer"]) < picture["outer_folds"]:
        sentences.append(f"These are {len(picture['outer'])} of {picture['outer_folds']:,} outer folds.")
    if len(picture["inner"]) < picture["inner_folds"]:
        sentences.append(f"{len(picture['inner'])} of its {picture['inner_folds']:,} inner folds are drawn.")
    if picture["repeats"] > 1:
        sentences.append(f"This is the first of {picture['repeats']} repeats.")
    return " ".join(sentences) + names.steps_note(split)


def _picture(picture: Json) -> Figure:
    bands = []
    for outer in picture["outer"]:
        bands.append((f"Outer {outer['number']}", 0.78, outer["parts"]))
        if outer["number"] == picture["opened"]:
            bands += [(f"inner {inner['number']}", 0.42, inner["parts"]) for inner in picture["inner"]]
    bands.append(("Final model", 0.78, picture["final"]))
    traces = []
    for role, (name, shade, pattern) in _ROLES.items():
        pieces = [
            (row, width, start, end - start, f"{capital(label)}\n{name}: {count(part['rows'], 'row')}")
            for row, (label, width, parts) in enumerate(bands)
            for part in parts
            if part["role"] == role
            for start, end in part["spans"]
        ]
        if pieces:
            y, widths, starts, lengths, texts = zip(*pieces, strict=True)
            bar = {"type": "bar", "orientation": "h", "name": name, "x": lengths, "y": y, "base": starts}
            marker = {"color": shade, "pattern": {"shape": pattern}, "line": {"width": 0}}
            traces.append(bar | {"width": widths, "marker": marker} | charts.tips(texts))
    x: Json = {"range": [0, 1], "showgrid": False, "tickformat": ".0%", "title": "Share of the rows"}
    if "ticks" in picture:
        x |= {"title": "", "tickvals": picture["ticks"]["at"], "ticks": "outside"}
        x["ticktext"] = [
            time.replace(" ", "\n") if isinstance(time, str) else f"{time:g}" for time in picture["ticks"]["times"]
        ]
    edge = {"type": "line", "y0": 0, "y1": 1, "yref": "paper", "line": {"color": charts.CARD, "width": 1}}
    shapes = [edge | {"x0": at, "x1": at} for at in picture.get("group_edges", ())]
    y_axis = charts.row_axis([label for label, _, _ in bands])
    return charts.figure(traces, x, y_axis, 110 + 23 * len(bands), barmode="overlay", shapes=shapes)
