"""From a table to clusters: prepare, choose k, fit on every row, describe."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.arrays import Array
from foldwise.discover.clusters.choice import SAMPLE_ROWS, STABLE, Judge, Trial
from foldwise.discover.clusters.model import ClusterModel
from foldwise.discover.clusters.options import ClusterOptions
from foldwise.discover.clusters.profile import agreement, describe, known_labels, trait_table
from foldwise.discover.clusters.reference import Parts
from foldwise.discover.clusters.result import ClustersResult, ClusterSummary, CountChoice, TriedCount
from foldwise.discover.inputs import choose_inputs
from foldwise.errors import InputError
from foldwise.findings import Finding, ranked
from foldwise.limits import MAX_CLUSTERS
from foldwise.options import PrepareOptions
from foldwise.recipe.features import Features
from foldwise.recipe.fit import check_options, fit_recipe
from foldwise.recipe.kmeans import fit_centres, nearest
from foldwise.recipe.novelty import describe_inputs
from foldwise.recipe.reduction import Components
from foldwise.results import RowCounts
from foldwise.tables.sampling import sample_rows
from foldwise.tables.table import Table

FEWEST_ROWS = 6
WEAK, APART = 0.25, 0.5  # silhouettes
WIDE = 300  # prepared columns past which k is chosen on the leading components
WIDE_COMPONENTS = 50
ABOVE_NOISE = 2.0  # times their median variance


@dataclass(frozen=True)
class Clustering:
    model: ClusterModel
    labels: Array  # from 1
    result: ClustersResult
    picture: dict[str, Any]  # the sample on its first two principal components


def check_counts(options: ClusterOptions) -> None:
    check_options(PrepareOptions(scale=options.scale, pca=options.pca))
    for option, count in (("--k", options.k), ("--max-k", options.max_k)):
        if count is not None and not 2 <= count <= MAX_CLUSTERS:
            raise InputError(f"{option} must be from 2 to {MAX_CLUSTERS}, not {count}.")
    if options.seed < 0:
        raise InputError(f"--seed must be 0 or more, not {options.seed}.")


def find_clusters(table: Table, options: ClusterOptions) -> Clustering:
    if len(table) < FEWEST_ROWS:
        raise InputError(f"Clustering needs at least {FEWEST_ROWS} rows, and {table.name} has {len(table)}.")
    known = known_labels(table, options.label) if options.label else None
    inputs = choose_inputs(table, options, {options.label: "label"} if options.label else {})
    features = Features.from_table(table, inputs.used)
    recipe, prepared = fit_recipe(features, None, "scaled", PrepareOptions(scale=options.scale), options.seed)
    x = prepared
    if options.pca:
        components = Components.fit(prepared, options.pca, options.seed)
        recipe, x = replace(recipe, components=components), components.apply(prepared)
    rows = _sample(x, options)
    judge = _judge(x[rows], prepared[rows], Parts.of(recipe.encoding), options)
    trials = judge.try_counts(options.max_k, options.k)
    best = judge.best(trials)
    chosen = next(trial for trial in trials if trial.k == options.k) if options.k else best
    centres, labels = _fit_all(x, rows, chosen, options.seed)
    model = ClusterModel(
        {name: table.columns[name] for name in inputs.used}, recipe, centres, describe_inputs(features)
    )
    traits = trait_table(features, recipe.encoding, prepared, labels)
    findings = [*_judgement(trials, best, chosen, options), *inputs.findings]
    result = ClustersResult(
        source=table.name,
        rows=RowCounts(table.rows_read, len(table)),
        columns=inputs.columns,
        k=len(centres),
        real_clusters=chosen.real,
        verdict=_verdict(trials, chosen),
        silhouette=chosen.silhouette,
        reference_silhouette=chosen.reference,
        stability=chosen.stability,
        choice=CountChoice(
            len(rows), [TriedCount(t.k, t.real, t.silhouette, t.reference, t.stability) for t in trials]
        ),
        clusters=[
            ClusterSummary(at + 1, size, size / len(labels), describe(traits, at))
            for at, size in enumerate(np.bincount(labels).tolist())
        ],
        traits=traits,
        agreement=None if known is None else agreement(known, labels),
        findings=ranked(findings),
    )
    return Clustering(model, labels + 1, result, _picture(x[rows], labels[rows] + 1, options.seed))


def _sample(x: Array, options: ClusterOptions) -> Array:
    """The rows that choose k. Where nearly all rows are alike, it makes sure that the others are among them."""
    rows, needed = sample_rows(len(x), SAMPLE_ROWS, options.seed), options.k or 2
    if len(np.unique(x[rows], axis=0)) < needed:
        distinct = np.unique(x, axis=0, return_index=True)[1]
        if len(distinct) < needed:
            raise InputError(
                f"{needed} clusters need {needed} different rows, and the columns used give {len(distinct)}. "
                "Use more columns, or a smaller --k."
            )
        rows = np.union1d(rows, distinct[:needed])
    return rows


def _judge(sample: Array, prepared: Array, parts: Parts, options: ClusterOptions) -> Judge:
    sample, prepared = sample - sample.mean(axis=0, dtype=float), prepared.astype(float)
    if prepared.shape[1] <= WIDE:
        return Judge(sample, prepared, parts, options.pca, options.seed)
    sample = Components.fit(sample, WIDE_COMPONENTS, options.seed).apply(sample)
    variances = sample.var(axis=0)  # the many directions of mere noise would drown every silhouette
    sample = sample[:, : max(2, (variances > ABOVE_NOISE * np.median(variances)).sum())]
    return Judge(sample, sample, Parts(np.arange(sample.shape[1]), [], {}), None, options.seed)


def _fit_all(x: Array, rows: Array, chosen: Trial, seed: int) -> tuple[Array, Array]:
    """Refine the sample's clusters on every row. They are numbered by size, largest first."""
    start = np.array([x[rows[chosen.labels == label]].mean(axis=0) for label in np.unique(chosen.labels)])
    centres = fit_centres(x, len(start), seed, start=start)
    sizes = np.bincount(nearest(centres, x))
    centres = centres[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    return centres, nearest(centres, x)


def _verdict(trials: list[Trial], chosen: Trial) -> str:
    against = f"silhouette {chosen.silhouette:.2f}, where similar data with no clusters gets {chosen.reference:.2f}"
    if chosen.real:
        strength = "" if chosen.silhouette >= APART else ", but loose" if chosen.silhouette >= WEAK else ", but weak"
        return f"The rows form {chosen.k} real clusters{strength}: {against}."
    why = against if chosen.silhouette <= chosen.needed else "they change when the rows are resampled"
    if any(trial.real for trial in trials):
        return f"These {chosen.k} groups are not real clusters: {why}."
    return f"The data has no real clusters. These {chosen.k} groups are only a way to cut it up: {why}."


def _judgement(trials: list[Trial], best: Trial, chosen: Trial, options: ClusterOptions) -> list[Finding]:
    findings = []
    if not best.real:
        message = (
            f"No number of clusters from 2 to {trials[-1].k} is both stable and clearly better separated than data "
            "with no clusters. If few of the columns matter, name them with --feature, or try --pca."
        )
        findings.append(Finding("no_clusters", "warning", message))
    elif best is not chosen:
        message = f"{best.k} clusters fit the data better than the {chosen.k} asked for. Leave out --k to use them."
        findings.append(Finding("better_k", "info" if chosen.real else "warning", message))
    elif not options.k and best is trials[-1] and best.k > 2:
        findings.append(Finding("k_edge", "info", f"{best.k} is the most clusters tried. Raise --max-k to try more."))
    if chosen.stability < STABLE:
        message = f"Other rows from the same source would give other groups (stability {chosen.stability:.2f} of 1)."
        findings.append(Finding("unstable", "warning", message))
    return findings


def _picture(sample: Array, labels: Array, seed: int) -> dict[str, Any]:
    sample = sample.astype(float)
    places = Components.fit(sample, 2, seed).apply(sample)
    return {"places": places, "clusters": labels, "shares": places.var(axis=0) / sample.var(axis=0).sum()}
