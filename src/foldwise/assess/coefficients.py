"""A linear model's coefficients in the columns' own units.

They are measured, by giving rows each other's values of one column, so they hold whatever the scaling, encoding, blend
and calibration.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from foldwise.arrays import Array, Rows
from foldwise.assess.chart_data.summaries import FEWEST_ROWS_SHOWN, spaced
from foldwise.assess.evaluation import finite
from foldwise.assess.glm import GlmFit, fit_glm, reference_class
from foldwise.ensemble.ensemble import Ensemble
from foldwise.ensemble.target_range import TargetRange
from foldwise.ensemble.training_data import family_part
from foldwise.errors import some
from foldwise.metrics.heldout import HeldOut
from foldwise.metrics.sampling import Sampling, t_quantile
from foldwise.recipe.features import Features
from foldwise.results import Coefficient
from foldwise.splits.layout import Dependence, Layout
from foldwise.tables.sampling import sample_rows
from foldwise.tables.table import Table
from foldwise.target import Target

_MOST_LEVELS = 30  # of one category; the rarer ones share a term
_PROBED_CELLS, _PROBED_ROWS, _MOST_COLUMNS = 200_000, (9, 400), (20, 200)
_MOST_REFITTED, _FEWEST_ROWS = 400, 2_000  # coefficients; rows of a sample
_STRAIGHT = 1e-3  # of a column's effect, which a line may leave over
_UNEVEN = 1.15  # a robust standard error this many times the classical one shows that the latter does not hold
_LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class _Terms:
    """One column as terms of a regression, for the rows that the model was trained on."""

    column: str
    names: list[str]
    values: Array  # (rows, terms)


@np.errstate(all="ignore")  # a column near the ends of the floats' range overflows, and gets no interval
def coefficients_of(
    ensemble: Ensemble, table: Table, features: Features, target: Target, layout: Layout, cells: float
) -> tuple[list[Coefficient], str] | None:
    """The coefficients and a note on how to read them; None unless the model is linear in the table's columns.

    Where the rows times the terms are more than `cells`, a sample of the rows is used.
    """
    if layout.dependence.horizon or (strengths := _strengths(ensemble)) is None:
        return None
    inputs = features.named("number", "date", "category")
    most = int(np.clip(_PROBED_CELLS // len(features.names), *_MOST_COLUMNS))
    used = [name for name in inputs if strengths[name] or strengths[""]]
    kept = set(sorted(used, key=lambda name: -strengths[name])[:most])
    width = sum(
        min(table.values[name].n_unique(), _MOST_LEVELS) if features.kinds[name] == "category" else 1 for name in kept
    )
    everything, most_rows = (
        layout.development,
        max(int(cells / max(width, 1) / max(target.n_classes - 1, 1)), _FEWEST_ROWS),
    )
    rows = everything[sample_rows(len(everything), most_rows)]
    terms = [_terms(table.values[name].gather(rows)) for name in used if name in kept]
    if not (terms := [each for each in terms if each.names]):
        return None
    design = np.column_stack([np.ones(len(rows)), *(each.values for each in terms)])
    values, nonlinear = _measured(_on_linear_scale(ensemble, target), features.take(rows), terms, design)
    complete = len(kept) == len(used)
    affordable = values.size <= min(_MOST_REFITTED, len(rows) / 2)
    refit = fit_glm(design, target.take(rows)) if complete and affordable else None
    left_out = [name for name in features.names if name not in kept and (strengths[name] or strengths[""])]
    # Principal components constrain the coefficients as a penalty does.
    penalised = bool(strengths[""]) or any(
        member.family.is_penalised(family_part(member.params), target.n_classes) for member in ensemble.members
    )
    names = ["(intercept)", *(name for each in terms for name in each.names)]
    is_refit = not (penalised or left_out) and len(rows) == len(everything)
    listed = _listed(names, values, refit, is_refit, target.take(rows), layout.dependence.take(rows))
    note = _note(target, layout, penalised, 0 if refit is None else len(rows), nonlinear, left_out)
    return [each for each in listed if complete or each.term != "(intercept)"], note


def _strengths(ensemble: Ensemble) -> Counter[str] | None:
    """The summed size of each column's coefficients on the prepared inputs; None unless every member is linear."""
    strengths: Counter[str] = Counter()
    for member in ensemble.members:
        sizes = member.family.coefficient_sizes(member.state)
        if sizes is None or member.recipe.centres is not None:
            return None
        for source, size in zip(member.recipe.sources, sizes.tolist(), strict=True):
            strengths[source] += size
    return strengths


def _terms(cells: pl.Series) -> _Terms:
    columns: dict[str, Array] = {}
    if cells.dtype == pl.String:
        counts = cells.alias("level").drop_nulls().value_counts().sort("count", "level", descending=[True, False])
        levels = sorted(counts.filter(pl.col("count") >= FEWEST_ROWS_SHOWN)["level"][:_MOST_LEVELS])
        for level in levels[1:]:
            columns[f"{cells.name} = {level} (against {levels[0]})"] = (cells == level).fill_null(False).to_numpy()
        if len(counts) > len(levels) > 0:
            columns[f"{cells.name} = a rarer value (against {levels[0]})"] = (
                (~cells.is_in(levels)).fill_null(False).to_numpy()
            )
    elif cells.min() != cells.max():
        numbers = cells.dt.epoch("s") / 86_400 if cells.dtype.is_temporal() else cells
        name = f"{cells.name} (per day)" if cells.dtype.is_temporal() else cells.name
        columns[name] = numbers.fill_null(numbers.median()).to_numpy()
    if 0 < cells.null_count() < len(cells):
        columns[f"{cells.name} is missing"] = cells.is_null().to_numpy()
    return _Terms(cells.name, list(columns), np.array(list(columns.values()), float).T)


def _on_linear_scale(ensemble: Ensemble, target: Target) -> Callable[[Features], Array]:
    """The model as (rows, outputs): quantities, or the log odds of each class against the reference class."""

    unbounded = replace(ensemble, postprocessor=replace(ensemble.postprocessor, limits=TargetRange()))

    def outputs(features: Features) -> Array:
        values = unbounded.values(features)
        if not target.classes:
            return values[:, None]
        logs, reference = np.log(np.maximum(values, np.finfo(float).tiny)), reference_class(target)
        return np.delete(logs - logs[:, [reference]], reference, axis=1)

    return outputs


def _measured(
    model: Callable[[Features], Array], features: Features, terms: list[_Terms], design: Array
) -> tuple[Array, list[str]]:
    """The (outputs, terms) coefficients, the intercept first, and the columns whose effect is not a straight line."""
    sample = spaced(len(design), int(np.clip(_PROBED_CELLS // len(features.names), *_PROBED_ROWS)))
    outputs, slopes, nonlinear = model(features.take(sample)), [], []
    intact: dict[bytes, Array] = {}  # by rows, which are the same for most columns
    for each in terms:
        rows = np.random.default_rng(0).permutation(_with_every_term(each, sample))
        own, donors = features.take(rows), np.roll(np.arange(len(rows)), 1)
        if (key := rows.tobytes()) not in intact:
            intact[key] = model(own)
        change = each.values[rows[donors]] - each.values[rows]
        effect = model(own.with_column(each.column, donors)) - intact[key]
        size = np.abs(change).max(axis=0)
        slopes.append(np.linalg.lstsq(change / size, effect)[0] / size[:, None])
        if np.abs(effect - change @ slopes[-1]).max() > _STRAIGHT * np.abs(effect).max() + 1e-6 * np.abs(outputs).max():
            nonlinear.append(each.column)
    stacked = np.concatenate(slopes)
    return np.vstack([(outputs - design[sample, 1:] @ stacked).mean(axis=0), stacked]).T, nonlinear


def _with_every_term(terms: _Terms, sample: Rows) -> Rows:
    """The sampled rows, and where they lack it a row with another value of each term and of all terms together."""
    lines = [*terms.values.T, (terms.values != 0).any(axis=1)]
    return np.union1d(
        sample, [np.argmax(line != line[sample[0]]) for line in lines if np.ptp(line[sample].astype(float)) == 0]
    ).astype(np.intp)


def _listed(
    names: list[str], values: Array, refit: GlmFit | None, is_refit: bool, target: Target, dependence: Dependence
) -> Iterator[Coefficient]:
    """Each coefficient with its interval. If the model `is_refit`, the values are that fit's, before calibration."""
    rows = np.arange(len(target.values))
    sampling = Sampling.of(HeldOut(rows, np.zeros(len(rows), int), target, rows), dependence, sealed=True)
    labels = [label for code, label in enumerate(target.classes) if code != reference_class(target)]
    for position, value in enumerate(values.ravel().tolist()):
        plain = low = high = None
        if refit is not None and np.isfinite(refit.standard_errors[position]):
            plain, margin = float(refit.coefficients[position]), _margin(refit, position, sampling, target)
            value = plain if is_refit else value
            low, high = min(plain - margin, value), max(plain + margin, value)
        yield Coefficient(
            term=names[position % len(names)],
            value=value,
            low=low,
            high=high,
            unpenalised=plain,
            odds_ratio=finite(np.exp(min(value, _LARGEST_EXPONENT))) if labels else None,
            label=labels[position // len(names)] if len(labels) > 1 else None,
        )


def _margin(refit: GlmFit, position: int, sampling: Sampling, target: Target) -> float:
    """The classical margin where it holds, and otherwise the one robust to groups, time and uneven errors."""
    classical, rows = (
        t_quantile(0.975, refit.degrees_of_freedom) * float(refit.standard_errors[position]),
        len(sampling.fold),
    )
    robust = sampling.margin(refit.influence(position)) * np.sqrt((rows - 1) / min(refit.degrees_of_freedom, rows - 1))
    assumed = len(sampling.clusterings) == 1 and target.weights is None
    return classical if assumed and robust < _UNEVEN * classical else float(robust)


def _note(
    target: Target, layout: Layout, penalised: bool, refitted: int, nonlinear: list[str], left_out: list[str]
) -> str:
    what = repr(target.name)
    if target.classes:
        which = "each class" if target.positive is None else repr(target.classes[target.positive])
        what = f"the log odds of {which} against {target.classes[reference_class(target)]!r}"
    sentences = [f"Each value is the change in {what} for one unit more, with the other columns held still."]
    if penalised:
        sentences.append("The model is penalised to predict better, which shrinks its values towards zero.")
    if not refitted:
        sentences.append("There are no intervals: the terms are too many for an unpenalised fit to these rows.")
    else:
        allowed = [repr(name) for name in (layout.dependence.group, layout.dependence.time) if name]
        allowing = f", allowing for {' and '.join(allowed)}" if allowed else ""
        sample = f" to a sample of {refitted:,} rows" if refitted < len(layout.development) else ""
        widened = ", and is widened where need be to hold the model's value" if penalised else ""
        sentences.append(f"Each 95% interval is from an unpenalised fit of these terms{sample}{allowing}{widened}.")
    if nonlinear:
        sentences.append(
            f"The model's effect of {some(nonlinear, 4)} is not a straight line, "
            "so the value is the slope of one fitted to it."
        )
    if left_out:
        sentences.append(f"The model also uses {some(left_out, 4)}, which no interval allows for.")
    return " ".join(sentences)
