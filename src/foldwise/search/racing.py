"""Running a plan: a first round, all splits for its survivors, and wider grids where the best is on an edge."""

import functools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from foldwise.search.budget import START_SECONDS, Budget, Needs, Overrun
from foldwise.search.first_round import first_rounds_of, survivors
from foldwise.search.fit_cache import FitCache
from foldwise.search.inner import InnerSearch
from foldwise.search.plan import CandidatePath
from foldwise.search.widening import WIDENINGS, wider_paths

Result = TypeVar("Result")

_PILOT_PATHS = 2  # paths that are raced before a family can be dropped whole
_WAVE = 0.25  # of the time left: small waves let measured times correct the guesses
_FIRST_WAIT, _LONGEST_WAIT = 0.3, 0.5  # of the time left, for the very first fits, before the search is made smaller


class RacingSearch:
    """Decides which fits to make next, for all the inner searches at once, so that they share training sets."""

    def __init__(self, cache: FitCache, outer: list[InnerSearch], final: InnerSearch, outer_sets: list[int]) -> None:
        self.cache, self.final, self.searches = cache, final, [*outer, final]
        self.refit_set = dict(zip(self.searches, [*outer_sets, cache.whole], strict=True))
        self.first_rounds = dict(zip(self.searches, first_rounds_of(self.searches), strict=True))
        self.budget = Budget(cache)
        self.secured: list[CandidatePath] = []  # fitted first and never cut, so that there is a model
        self.cut: list[CandidatePath] = []
        self._kept = functools.cache(cache.plan.for_keeping)
        self._widened: dict[str, CandidatePath] = {}

    def for_each_search(self, work: Callable[[InnerSearch], Result]) -> list[Result]:
        with ThreadPoolExecutor(self.budget.choosers()) as pool:
            return list(pool.map(work, self.searches))

    def run(self, can_shrink: bool) -> None:
        """Raises Overrun if not even a first model fits the limits; early, where the search `can_shrink`."""
        waiting = list(self.cache.plan.paths)
        limited = self.cache.context.deadline is not None or self.budget.short_of_memory
        while waiting and limited and not all(map(InnerSearch.leaders, self.searches)):
            self._secure(waiting.pop(0), can_shrink)
        later = _after_pilots(self.cache.plan.paths)
        self._work_through([path for path in waiting if path not in later], later)
        self._work_through([path for path in waiting if path in later], [])
        for _ in range(WIDENINGS[self.cache.plan.effort].times):
            self._complete(self._wider(), reported=False)

    def _secure(self, path: CandidatePath, can_shrink: bool) -> None:
        """Fit and score a path in rounds of growing size, each of which times the rest."""
        cache, budget, context = self.cache, self.budget, self.cache.context
        entries = self._eligible([path])
        needed = self._fits_needed(entries)
        (tuning, refits), cores = needed[path], math.ceil(context.cores)
        guessed = sum(map(cache.guess, [*tuning, *refits]))

        def seconds_left() -> float:
            return context.seconds_left() if can_shrink else context.last_moment() - time.time()

        for turn, keys in enumerate(filter(None, [tuning[:cores], tuning[cores : 2 * cores], tuning[2 * cores :]])):
            share = sum(map(cache.guess, keys)) / guessed
            patience = min(max(share, _FIRST_WAIT), _LONGEST_WAIT) if can_shrink and not turn else 1.0
            spent = context.limits.spent
            while any(key not in cache.fits for key in keys):
                compiled, allowed = context.limits.compiling, patience * (seconds_left() - budget.closing_seconds())
                cache.run(keys, None if context.deadline is None else time.time() + allowed)
                if path in cache.too_large:
                    raise Overrun(None)
                if context.limits.compiling == compiled and any(key not in cache.fits for key in keys):
                    raise Overrun(1.5 * (context.limits.spent - spent) / share + budget.seconds_after(needed))
            rest, is_last = budget.seconds(tuning) + budget.seconds_after(needed), keys[-1] == tuning[-1]
            if not turn and context.limits.spent - spent < START_SECONDS:
                continue  # it may have gone on loading kernels
            if rest * (1.0 if turn else 0.7) > seconds_left() and (can_shrink or not turn or not is_last):
                raise Overrun(rest + sum(fit["seconds"] for fit in cache.fits.values()) / context.cores)
        self._score(entries, needed)
        self.secured.append(path)

    def _work_through(self, waiting: list[CandidatePath], later: list[CandidatePath]) -> None:
        while wave := self.budget.affordable(self._fits_needed(self._eligible(waiting)), _WAVE):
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

    def _fits_needed(self, entries: dict[CandidatePath, list[InnerSearch]]) -> dict[CandidatePath, Needs]:
        """For each path, the fits that tuning needs, and those needed further if it is chosen."""
        needed = {}
        for path, searches in entries.items():
            tuning = dict.fromkeys(key for search in searches for key in search.keys(path))
            kept = self._kept(path, len(path.candidates) - 1) if path.lean else path
            refits = [(kept if search is self.final else path, self.refit_set[search]) for search in searches]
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
        self.cache.run(keys, self.budget.stop_at({}))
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

    def _complete(self, entries: dict[CandidatePath, list[InnerSearch]], reported: bool = True) -> None:
        needed = self._fits_needed(entries)
        started = {path: needed[path] for path in self.budget.affordable(needed)}
        self.cache.run((key for tuning, _ in started.values() for key in tuning), self.budget.stop_at(started))
        done = {path: needs for path, needs in started.items() if all(key in self.cache.fits for key in needs[0])}
        self.cut += [path for path in entries if path not in done and reported]
        if done:
            self._score(entries, done)

    def _score(self, entries: dict[CandidatePath, list[InnerSearch]], done: dict[CandidatePath, Needs]) -> None:
        def score(search: InnerSearch) -> None:
            for path in done:
                if search in entries[path]:
                    search.add_scores(path)

        start = time.perf_counter()
        self.for_each_search(score)
        self.budget.record({path: refits for path, (_, refits) in done.items()}, time.perf_counter() - start)

    def withdraw(self, paths: Iterable[CandidatePath]) -> None:
        """Cut these paths from every search, although they have been scored."""
        for path in paths:
            self.cut.append(path)
            for search in [*self.searches, *self.first_rounds.values()]:
                search.path_scores.pop(path, None)

    def _wider(self) -> dict[CandidatePath, list[InnerSearch]]:
        entries: dict[CandidatePath, list[InnerSearch]] = {}
        for search, members in zip(self.searches, self.for_each_search(InnerSearch.members), strict=True):
            for wider in wider_paths(self.cache.plan, members, self.seen_by(search), search.lead):
                entries.setdefault(self._widened.setdefault(wider.key, wider), []).append(search)
        return entries

    def seen_by(self, search: InnerSearch) -> list[CandidatePath]:
        """The paths that were planned for this search, or widened in it."""
        planned = [path for path in self.cache.plan.paths if search is self.final or not path.final_only]
        return [*planned, *search.path_scores]


def _after_pilots(paths: list[CandidatePath]) -> list[CandidatePath]:
    seen: Counter[str] = Counter()
    later = []
    for path in paths:
        seen[path.family] += path.raced and not path.needs  # another form of a path shares its place
        if path.raced and seen[path.family] > _PILOT_PATHS:
            later.append(path)
    return later
