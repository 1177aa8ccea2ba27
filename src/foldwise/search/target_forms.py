"""Which candidates learn a quantity by its logarithm or through a log link.

A plan may not read the labels. So it lists a path in both forms, and each inner search admits the one that suits its
own training rows.
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from foldwise.arrays import Array
from foldwise.ensemble.target_transform import FORMS, LOGARITHMS, TARGET_FORM, allows
from foldwise.ensemble.training_data import family_part
from foldwise.metrics.base import Metric
from foldwise.search.plan import CandidatePath, SearchPlan
from foldwise.search.portfolio import ALLOWANCES
from foldwise.target import Target

_SKEWED = 0.7
_FEWEST_POSITIVE = 20
_EXTRA_SHARE = 0.15  # of the plan's seconds: the most that an added path may cost, unless the effort allows more


def suited_forms(values: Array, metric: Metric) -> frozenset[str]:
    """The forms worth trying on these training values: the metric's own, and all if they have a long upper tail."""
    deviations = values / (np.abs(values).max() or 1.0)
    deviations = deviations - deviations.mean()
    skewed = np.mean(deviations**3) > _SKEWED * np.mean(deviations**2) ** 1.5
    tried = FORMS if skewed and np.count_nonzero(values) >= _FEWEST_POSITIVE else [metric.target_form]
    return frozenset(form for form in tried if form and allows(form, values))


def with_target_forms(plan: SearchPlan, target: Target, metric: Metric) -> SearchPlan:
    """The plan with each path followed by its other forms, if it has any."""
    if target.n_classes or target.offset is not None:
        return plan
    room = max(ALLOWANCES[plan.effort].seconds, _EXTRA_SHARE * sum(map(plan.nested_seconds, plan.paths)))
    paths: list[CandidatePath] = []
    ranks: Counter[str] = Counter()
    for path in plan.paths:
        family = plan.families[path.family]
        if family.own_target or path.final_only or TARGET_FORM in path.candidates[0]:
            paths.append(path)
            continue
        rank = ranks[path.family]
        ranks[path.family] += 1
        linked = family.link_cost(family_part(path.candidates[0])) is not None
        own = metric.target_form if metric.target_form in LOGARITHMS or linked else None
        # A user's grid is tried as it was given, unless the metric has a form of its own.
        extra = () if rank or path.fixed else family.extra_forms
        instead = own or (None if path.fixed else family.skewed_forms[rank % len(family.skewed_forms)])
        if extra:
            others = [_in_form(path, form) for form in dict.fromkeys([own, *extra]) if form]
            paths += [path, *(each for each in others if each.needs == own or plan.nested_seconds(each) <= room)]
        elif instead:
            paths += [replace(path, unless=instead), _in_form(path, instead)]
        else:
            paths.append(path)
    return replace(plan, paths=paths)


def _in_form(path: CandidatePath, form: str) -> CandidatePath:
    return replace(path, candidates=tuple(params | {TARGET_FORM: form} for params in path.candidates), needs=form)
