"""Fitting chosen candidates again on other rows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from foldwise.arrays import Rows
from foldwise.ensemble.ensemble import Ensemble, Member
from foldwise.ensemble.target_range import TargetRange
from foldwise.ensemble.target_transform import TARGET_FORM, allows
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
    """The same candidates and post-processor, with the members and the target's range fitted on these rows.

    A member whose form these values rule out, as a 0 does a logarithm, is fitted by squared error.
    """
    target, postprocessor = data.target.take(rows), ensemble.postprocessor
    candidates, kept = [], []
    for member in ensemble.members:
        form = member.params.get(TARGET_FORM)
        kept.append(not form or allows(form, target.values))
        candidates.append(Candidate(member.name, member.params if kept[-1] else member.params | {TARGET_FORM: None}))
    if not target.n_classes:
        factors = None if postprocessor.factors is None else np.where(kept, postprocessor.factors, 1.0)
        postprocessor = replace(postprocessor, factors=factors, limits=TargetRange.of_target(target))
    return Ensemble(fitted_members(candidates, data, rows), postprocessor)
