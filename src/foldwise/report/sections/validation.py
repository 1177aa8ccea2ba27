"""How the score was made: a picture of the folds, and a methods paragraph."""

from foldwise.metrics.registry import metric_of
from foldwise.report import charts
from foldwise.report.blocks import Card, Figure, Json, Section
from foldwise.report.sections import names
from foldwise.report.sections.names import quoted
from foldwise.report.wording import capital, count, listed, number
from foldwise.results import RunResult, SplitSummary
from foldwise.version import __version__

_ROLES = {
    "train": ("Train", "#b9d7ea", ""),
    "tune": ("Tune", charts.ORANGE, ""),
    "score": ("Score", charts.BLUE, ""),
    "sealed": ("Sealed", charts.GREEN, "/"),
}


def validation_section(result: RunResult, chart_data: Json) -> Section:
    picture = chart_data.get("folds")
    cards = [Card("This run's folds", _caption(picture, result.split), _picture(picture), wide=True)] if picture else []
    cards.append(Card("Methods", "Ready to paste into a paper.", text=methods(result, chart_data), wide=True))
    lead = "Every choice was made without the rows that then scored it, so the estimate includes the cost of choosing."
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
        f"Each bar is the whole table, with its rows {order}. Orange rows choose the settings, "
        "and dark blue rows give the score."
    ]
    if picture["outer_folds"] > 1:
        sentences.append(f"Every outer fold has its own inner folds; those of fold {picture['opened']} are shown.")
    if "groups" in picture:
        lines = ", between thin lines," if picture["group_edges"] else ""
        sentences.append(f"The {picture['groups']:,} values of {quoted(split.group)}{lines} are never split.")
    if len(picture["outer"]) < picture["outer_folds"]:
        sentences.append(f"These are {len(picture['outer'])} of {picture['outer_folds']:,} outer folds.")
    if picture["repeats"] > 1:
        sentences.append(f"This is the first of {picture['repeats']} repeats.")
    return " ".join(sentences)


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
    edge = {"type": "line", "y0": 0, "y1": 1, "yref": "paper", "line": {"color": "#fff", "width": 1}}
    shapes = [edge | {"x0": at, "x1": at} for at in picture.get("group_edges", ())]
    y_axis = charts.row_axis([label for label, _, _ in bands])
    return charts.figure(traces, x, y_axis, 110 + 23 * len(bands), barmode="overlay", shapes=shapes)


def methods(result: RunResult, chart_data: Json) -> str:
    metric, model = metric_of(result), result.model
    label = metric.label
    sentences = [
        f"We modelled {quoted(result.target)} ({result.task}) on {count(result.rows.used, 'row')} "
        f"with Foldwise {__version__}."
    ]
    if horizon := result.split.horizon:
        sentences.append(f"Each value was forecast {count(horizon, 'step')} ahead, from what was known at the time.")
    if picture := chart_data.get("folds"):
        sentences += _design(picture, result.split)
    if views := chart_data.get("tuning"):
        tried = count(sum(view["candidates"] for view in views), "candidate")
        sentences.append(
            f"Preprocessing was fitted on each training set alone, and the choice among {tried} "
            f"({listed([names.family_name(view['family']) for view in views], 12)}) was made by {label} on the inner "
            "splits only."
        )
    if found := result.estimate.get(metric.name):
        baseline = names.baseline_score(result.baseline, metric)
        against = "" if baseline is None else f", against {number(baseline)} for {result.baseline.phrase}"
        sentences.append(f"The held-out {label} was {number(found.value)} (95% interval {names.span(found)}){against}.")
    members = model.members
    kinds = listed(list(dict.fromkeys(names.family_name(member.family) for member in members)))
    described = f"a weighted blend of {len(members)} models: {kinds}" if len(members) > 1 else kinds
    described += f"; {names.settings(model.params)}" if len(members) == 1 and model.params else ""
    sentences.append(f"The final model ({described}) was chosen in the same way and refitted.")
    if found := (result.test or {}).get(metric.name):
        rows = f"{picture['sealed_rows']:,} rows" if picture else "Further rows"
        sentences.append(
            f"On {rows.lower()} that had been sealed until then, its {label} was {number(found.value)} "
            f"(95% interval {names.span(found)})."
        )
    sentences.append(f"The random seed was {result.reproduce.seed}.")
    return " ".join(sentences)


def _design(picture: Json, split: SplitSummary) -> list[str]:
    outer, inner = picture["outer_folds"], picture["inner_folds"]
    if outer == 1 and inner == 1:
        sizes = {
            part["role"]: part["rows"] for band in (*picture["outer"], *picture["inner"]) for part in band["parts"]
        }
        design = (
            f"a split into training, validation and test rows ({sizes['train']:,}, {sizes['tune']:,} and "
            f"{sizes['score']:,})"
        )
    else:
        repeated = f", repeated {picture['repeats']} times" if picture["repeats"] > 1 else ""
        design = f"nested cross-validation with {outer:,} outer and {count(inner, 'inner fold')}{repeated}"
    sentences = [f"Performance was estimated by {design}."]
    if split.kind == "stratified":
        sentences.append("Splits were stratified by the target.")
    if split.group:
        sentences.append(f"Rows that share a value of {quoted(split.group)} were never split apart.")
    if split.time:
        sentences.append(f"Splits followed {quoted(split.time)}, so that training rows always preceded scored rows.")
    return sentences
