"""Fitting chosen candidates again on other rows."""

from collections.abc import Iterable
from dataclasses import replace

from foldwise.arrays import Rows
from foldwise.ensemble.ensemble import Ensemble, Member
from foldwise.ensemble.training_data import TrainingData
from foldwise.search.jobs import Job, fit_members
from foldwise.search.outcome import Candidate
from foldwise.splits.layout import Split


def fitted_members(candidates: Iterable[Candidate], data: TrainingData, rows: Rows) -> list[Member]:
    members = []
    for candidate in candidates:
        job = Job(Split(rows, rows[:0]), candidate.family, [[candidate.params]])
        (fit,) = fit_members(data, job, lambda: None)
        assert fit is not None
        if "error" in fit:
            raise ValueError(f"{candidate.family} could not be fitted on {len(rows):,} rows: {fit['error']}")
        members.append(Member.from_state(fit["member"], data.families[candidate.family]))
    return members


def refitted(ensemble: Ensemble, data: TrainingData, rows: Rows) -> Ensemble:
    candidates = [Candidate(member.name, member.params) for member in ensemble.members]
    return replace(ensemble, members=fitted_members(candidates, data, rows))
