"""Further candidates for a blend's members whose best value lies on the edge of their grid."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from foldwise.ensemble.training_data import family_part, preparation_part
from foldwise.families.base import Effort, Params
from foldwise.search.inner import CandidateRef
from foldwise.search.plan import CandidatePath, SearchPlan, paths_of
from foldwise.search.portfolio import ALLOWANCES

WIDENINGS: dict[Effort, int] = {"quick": 0, "normal": 2, "thorough": 3}  # how often a grid may be widened
_LEAST_WEIGHT = 0.1  # in the blend, of a member that is widened and is not the heaviest


def wider_paths(
    plan: SearchPlan, members: dict[CandidateRef, float], seen: list[CandidatePath]
) -> Iterator[CandidatePath]:
    """The paths that continue the heavy members', as far as the effort can pay for them."""
    least = min(_LEAST_WEIGHT, max(members.values(), default=0.0))
    for (path, at), weight in members.items():
        if weight >= least and not (path.fixed or path.final_only):
            for wider in paths_of(path.family, plan.families[path.family], beyond(plan, (path, at), seen)):
                if plan.nested_seconds(wider) <= ALLOWANCES[plan.effort].seconds:
                    yield replace(wider, lean=path.lean)


def beyond(plan: SearchPlan, pick: CandidateRef, seen: Iterable[CandidatePath]) -> list[Params]:
    """The candidates just past the edge on which the pick lies, unless they have been seen."""
    path, at = pick
    tried = [family_part(params) for other in seen if other.family == path.family for params in other.candidates]
    further = plan.families[path.family].beyond(family_part(path.candidates[at]), tried)
    return [params | preparation_part(path.candidates[at]) for params in further if params not in tried]
