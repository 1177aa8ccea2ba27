"""Fitting chosen candidates again on other rows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from foldwise.arrays import Rows
from foldwise.ensemble.ensemble import Ensemble, Member
from foldwise.ensemble.target_range import TargetRange
from foldwise.ensemble.training_data import Candidate, TrainingData
from foldwise.splits.layout import Split


def fitted_members(candidates: Iterable[Candidate], data: TrainingData, rows: Rows) -> list[Member]:
    members = []
    for candidate in candidates:
        family = data.families[candidate.family]
        prepared = data.prepared(Split(rows, rows[:0]), family, candidate.params)
        with np.errstate(all="ignore"):
            members.append(Member.fit(candidate.family, family, candidate.params, prepared))
    return members


def refitted(ensemble: Ensemble, data: TrainingData, rows: Rows) -> Ensemble:
    """The same candidates and post-processor, with the members and the target's range fitted on these rows."""
    candidates = [Candidate(member.name, member.params) for member in ensemble.members]
    postprocessor = ensemble.postprocessor
    if not data.target.n_classes:
        postprocessor = replace(postprocessor, limits=TargetRange.of_target(data.target.take(rows)))
    return Ensemble(fitted_members(candidates, data, rows), postprocessor)
