"""Running a plan: a first round, all splits for its survivors, and wider grids where the best is on an edge."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from foldwise.ensemble.training_data import family_part, preparation_part
from foldwise.search.first_round import first_rounds_of, survivors
from foldwise.search.fit_cache import FitCache, FitKey
from foldwise.search.inner import CandidateRef, InnerSearch
from foldwise.search.plan import BUDGET, WIDENINGS, CandidatePath, paths_of
from foldwise.search.time_budget import TimeBudget

Result = TypeVar("Result")

_PILOT_PATHS = 2  # paths that are raced before a family can be dropped whole
_WAVE = 0.25  # of the time left: small waves let measured times correct the guesses
_WIDENING_SHARE = 0.2  # of the effort's budget, for one new path


class RacingSearch:
    """Decides which fits to make next, for all the inner searches at once, so that they share training sets."""

    def __init__(self, cache: FitCache, outer: list[InnerSearch], final: InnerSearch, outer_sets: list[int]) -> None:
        self.cache, self.final, self.searches = cache, final, [*outer, final]
        self.refit_set = dict(zip(self.searches, [*outer_sets, cache.whole], strict=True))
        self.first_rounds = dict(zip(self.searches, first_rounds_of(self.searches), strict=True))
        self.time_budget = TimeBudget(cache)
        self.cut: list[CandidatePath] = []
        self._widened: dict[str, CandidatePath] = {}

    def for_each_search(self, work: Callable[[InnerSearch], Result]) -> list[Result]:
        with ThreadPoolExecutor(min(self.cache.context.executor.workers, 8)) as pool:
            return list(pool.map(work, self.searches))

    def run(self) -> None:
        waiting = list(self.cache.plan.paths)
        # Whatever the clock says, every search must have a model to offer.
        while waiting and self.cache.context.deadline is not None and not all(map(InnerSearch.leaders, self.searches)):
            self._complete(self._eligible(waiting[:1]), cuttable=False)
            del waiting[0]
        later = _after_pilots(self.cache.plan.paths)
        self._work_through([path for path in waiting if path not in later], later)
        self._work_through([path for path in waiting if path in later], [])
        for _ in range(WIDENINGS[self.cache.plan.effort]):
            self._complete(self._wider(), reported=False)

    def _work_through(self, waiting: list[CandidatePath], later: list[CandidatePath]) -> None:
        while wave := self.time_budget.affordable(self._fits_needed(self._eligible(waiting)), _WAVE):
            self._expect(self._eligible([*waiting, *later]))
            waiting = [path for path in waiting if path not in wave]
            entries = self._race(wave)
            self._expect(entries | self._eligible([*waiting, *later]))
            self._complete(entries)
        self.cut += [path for path in waiting if any(search.admits(path) for search in self.searches)]

    def _eligible(self, paths: Iterable[CandidatePath]) -> dict[CandidatePath, list[InnerSearch]]:
        """The searches that may try each path. One that dropped all of a family's pilot paths tries no more of it."""
        given_up = {}
        for search, first_round in self.first_rounds.items():
            dropped = Counter(path.family for path in first_round.path_scores if not path.final_only)
            going = {path.family for path in search.path_scores}
            given_up[search] = {name for name, count in dropped.items() if count >= _PILOT_PATHS} - going
        return {
            path: [
                search
                for search in ([self.final] if path.final_only else self.searches)
                if search.admits(path) and not (path.raced and path.family in given_up[search])
            ]
            for path in paths
        }

    def _fits_needed(
        self, entries: dict[CandidatePath, list[InnerSearch]]
    ) -> dict[CandidatePath, tuple[list[FitKey], list[FitKey]]]:
        """For each path, the fits that tuning needs, and those needed further if it is chosen."""
        needed = {}
        for path, searches in entries.items():
            tuning = dict.fromkeys(key for search in searches for key in search.keys(path))
            refits = [(path, self.refit_set[search]) for search in searches]
            needed[path] = list(tuning), [key for key in refits if key not in tuning]
        return needed

    def _expect(self, entries: dict[CandidatePath, list[InnerSearch]]) -> None:
        self.cache.expect(key for tuning, _ in self._fits_needed(entries).values() for key in tuning)

    def _race(self, wave: list[CandidatePath]) -> dict[CandidatePath, list[InnerSearch]]:
        """The searches in which each path survives the first round."""
        entries = self._eligible(wave)
        if not any(path.raced for path in wave) or all(len(search.splits) == 1 for search in self.searches):
            return entries
        keys = [
            key
            for path, searches in entries.items()
            for search in searches
            for key in self.first_rounds[search].keys(path)
        ]
        self.cache.run(keys, self.time_budget.stop_at())
        late = {path for path, position in keys if (path, position) not in self.cache.fits}
        self.cut += [path for path in wave if path in late]

        def advancing(search: InnerSearch) -> set[CandidatePath]:
            for path in [*search.path_scores, *(path for path in wave if search in entries[path])]:
                self.first_rounds[search].add_scores(path)
            return survivors(self.first_rounds[search])

        alive = dict(zip(self.searches, self.for_each_search(advancing), strict=True))
        return {
            path: [search for search in searches if not path.raced or path in alive[search]]
            for path, searches in entries.items()
            if path not in late
        }

    def _complete(
        self, entries: dict[CandidatePath, list[InnerSearch]], cuttable: bool = True, reported: bool = True
    ) -> None:
        needed = self._fits_needed(entries)
        started = self.time_budget.affordable(needed) if cuttable else list(needed)
        stop_at = self.time_budget.stop_at(key for path in started for key in needed[path][1]) if cuttable else None
        self.cache.run((key for path in started for key in needed[path][0]), stop_at)
        done = [path for path in started if all(key in self.cache.fits for key in needed[path][0])]
        self.cut += [path for path in entries if path not in done and reported]
        self.time_budget.owed += [key for path in done for key in needed[path][1]]

        def score_done(search: InnerSearch) -> None:
            for path in done:
                if search in entries[path]:
                    search.add_scores(path)

        if done:
            self.for_each_search(score_done)

    def _wider(self) -> dict[CandidatePath, list[InnerSearch]]:
        plan = self.cache.plan
        entries: dict[CandidatePath, list[InnerSearch]] = {}
        for search in self.searches:
            best = search.best(list(search.path_scores))
            if best is None or best[0].fixed or best[0].final_only:
                continue
            for path in paths_of(best[0].family, plan.families[best[0].family], self.beyond(search, best)):
                if plan.nested_seconds(path) <= _WIDENING_SHARE * BUDGET[plan.effort]:
                    shared = self._widened.setdefault(path.key, path)
                    entries.setdefault(shared, []).append(search)
        return entries

    def beyond(self, search: InnerSearch, pick: CandidateRef) -> list[dict[str, object]]:
        """Untried candidates just past the edge on which this search's pick lies."""
        path, at = pick
        preparation = preparation_part(path.candidates[at])
        seen = [other for other in [*self.cache.plan.paths, *search.path_scores] if other.family == path.family]
        tried = [family_part(params) for other in seen for params in other.candidates]
        further = self.cache.plan.families[path.family].beyond(family_part(path.candidates[at]), tried)
        return [params | preparation for params in further if params not in tried]


def _after_pilots(paths: list[CandidatePath]) -> list[CandidatePath]:
    seen: Counter[str] = Counter()
    later = []
    for path in paths:
        seen[path.family] += path.raced and not path.needs  # another form of a path shares its place
        if path.raced and seen[path.family] > _PILOT_PATHS:
            later.append(path)
    return later
