"""Training on one table: pose the question, search, assess, and gather what the run folder holds."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise.api.provenance import Provenance, saved_settings
from foldwise.api.results import result_of, trials_of, validation_of
from foldwise.api.run import Run
from foldwise.api.side_scores import questions, side_score, with_scores
from foldwise.api.study import Study
from foldwise.assess.drift import summarise
from foldwise.assess.evidence import gather_evidence
from foldwise.assess.rowhash import row_hashes
from foldwise.assess.verdict import assess
from foldwise.findings import Finding
from foldwise.options import PrepareOptions
from foldwise.recipe.features import Features
from foldwise.recipe.novelty import describe_inputs
from foldwise.search.executor import single_threaded_libraries
from foldwise.search.grids import Request
from foldwise.search.level import Goal
from foldwise.search.nested import Searched, run_search
from foldwise.search.outcome import Candidate
from foldwise.search.plan import with_head_start
from foldwise.search.problem import PREPARATION_AXES, Problem
from foldwise.search.session import Session
from foldwise.search.sizing import sized
from foldwise.serve.explain import typical_values
from foldwise.serve.model import Memory, Model

_ANNOUNCED = ("groups", "time_order", "leak", "duplicates", "plan")
_SIDE_SHARE = 0.15  # of the time left, for each side score


@dataclass(frozen=True)
class Trained:
    run: Run
    study: Study
    problem: Problem
    searched: Searched


def fit_study(
    study: Study,
    request: Request,
    session: Session,
    provenance: Provenance,
    label: str = "",
    winners: Sequence[Candidate] = (),
) -> Trained:
    start = time.perf_counter()
    for finding in study.findings:
        if finding.code in _ANNOUNCED and finding.level != "passed" and not label:
            session.progress.notify(finding.message)
    options, layout = study.options, study.layout
    features = Features.from_table(study.table, study.inputs)
    prepare = PrepareOptions(**{axis: getattr(options, axis) for axis in PREPARATION_AXES})
    whole = Problem(
        features, study.target, layout.dependence, request.families, prepare, options.seed, session.memory, label=label
    )
    # Among many classes no threshold can make up for imbalance, so weights must.
    equal_classes = study.target.n_classes > 2 and study.metric in ("balanced_accuracy", "recall", "f1")
    request = replace(request, balanced=equal_classes)
    goal = Goal(study.metric, options.blend, options.one_se)
    # What follows the search grows with the table: assessing, hashing rows and writing files.
    closing = session.within(0.97, spare=0.2 + 6e-8 * len(study.table) * (len(study.inputs) + 40))
    with single_threaded_libraries():
        sides = [
            (question, side_score(question, study, whole, request, goal, closing.within(_SIDE_SHARE)))
            for question in questions(study)
        ]
        problem, plan = sized(whole, layout, request, options, closing)
        fixed = len(plan.paths) == 1 and len(plan.paths[0].candidates) == 1
        if session.deadline is not None:
            plan = with_head_start(plan, winners)
        searched = run_search(problem, layout, plan, replace(goal, own_boundary=fixed), closing.within(0.96))
        outcome = searched.outcome
        assessment, checks = assess(outcome, study.table, study.target, study.inputs, study.baselines)
        deadline = None if closing.deadline is None else time.monotonic() + closing.seconds_left()
        workers = min(session.executor.workers, provenance.cores)
        evidence = gather_evidence(
            outcome, study.table, features, study.target, workers=workers, deadline=deadline, baselines=study.baselines
        )
    if study.known_share < 1:
        accuracy = assessment["test"]["accuracy"]
        assessment["test"]["accuracy"] = {name: study.known_share * value for name, value in accuracy.items()}
    findings = [*with_scores(study.findings, sides, study.metric), *searched.findings, *_thinning(problem), *checks]
    scores = [score for _, score in sides if "value" in score]
    result = result_of(study, searched, assessment, findings, scores, provenance)
    result["seconds"] = round(time.perf_counter() - start, 3)
    model = Model(
        searched.ensemble,
        study.source.columns,
        {name: study.table.columns[name].kind for name in study.inputs},
        study.forecast,
        _memory(study, features, evidence),
        result,
        saved_settings(provenance.options),
    )
    run = Run(model, evidence, validation_of(study, outcome), trials_of(outcome))
    return Trained(run, study, problem, searched)


def _thinning(problem: Problem) -> list[Finding]:
    if problem.most_rows is None:
        return []
    message = f"To meet the time limit, each model was fitted on a random {problem.most_rows:,} of its training rows."
    return [Finding("time_limit", "warning", message)]


def _memory(study: Study, features: Features, evidence: dict[str, Any]) -> Memory:
    rows, source = study.layout.development, study.source
    everything = len(rows) == len(study.table)
    trained = study.table if everything else study.table.take(rows)
    sealed = study.table.row_numbers[study.layout.sealed]
    seen = source.take(np.flatnonzero(~np.isin(source.row_numbers, sealed))) if len(sealed) else source
    hashed = list(dict.fromkeys([*(study.forecast.columns if study.forecast else study.inputs), study.target.name]))
    important = [entry["column"] for entry in (evidence.get("importance") or {}).get("columns", [])]
    return Memory(
        novelty=describe_inputs(features if everything else features.take(rows)),
        summary=summarise(trained, study.inputs),
        hashed=hashed,
        hashes=np.sort(row_hashes(seen, hashed)),
        typical=typical_values(trained, list(dict.fromkeys([*important, *study.inputs]))),
        recent=_recent(study),
    )


def _recent(study: Study) -> dict[str, Any] | None:
    if study.forecast is None:
        return None
    from foldwise.serve.recent import recent_rows

    return recent_rows(study.forecast, study.source)
