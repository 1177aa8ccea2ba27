"""Keeping to the limits: what can still be started, by the clock and the process's real size."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median_low

from foldwise.search.fit_cache import FitCache, FitKey
from foldwise.search.plan import CandidatePath

Needs = tuple[list[FitKey], list[FitKey]]  # a path's fits for tuning, and its further ones if it is chosen

START_SECONDS = 1.0  # that the first fit of a process may spend on loading kernels

_CAUTION = 1.3  # for a family that has not been timed yet
_MOST_PACE = 8.0


class Overrun(Exception):
    """Not even a first model fits the limits. `seconds` is what it would take, or None if memory ran out."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds


@dataclass(frozen=True)
class _Work:
    """Fits that can run side by side."""

    total: float = 0.0
    longest: float = 0.0

    def __add__(self, other: "_Work") -> "_Work":
        return _Work(self.total + other.total, max(self.longest, other.longest))

    def seconds(self, cores: float) -> float:
        return max(self.total / cores, self.longest)


class Budget:
    def __init__(self, cache: FitCache) -> None:
        self.cache, self.costs, self.context = cache, cache.costs, cache.context
        self.scored: dict[CandidatePath, list[FitKey]] = {}  # with the refits that each needs, if it is chosen
        self._scoring_paces: list[float] = []
        self._ratios: dict[object, float] = {}
        self._timed = 0
        everything = [(path, split) for path in cache.plan.paths for split in cache.sets]
        whole_plan = self.costs.search_bytes(everything, cache.plan.paths)
        self.short_of_memory = 2 * whole_plan > self.context.limits.free_memory() * self.context.share

    @property
    def pace(self) -> float:
        """How many times longer than guessed work on held-out rows takes, on this machine as it is now."""
        return min(max(median_low(self._scoring_paces or [1.0]), 1.0), _MOST_PACE)

    def record(self, scored: dict[CandidatePath, list[FitKey]], seconds: float) -> None:
        """These paths were scored in so many seconds."""
        self.scored |= scored
        self._scoring_paces.append(seconds / (0.02 + sum(map(self.costs.scoring_seconds, scored))))

    def seconds(self, keys: Iterable[FitKey]) -> float:
        """Wall time for the missing fits, from guesses corrected by the times measured so far."""
        return self._work(keys).seconds(self.context.cores)

    def _work(self, keys: Iterable[FitKey]) -> _Work:
        if self._timed != len(self.cache.fits):
            measured: dict[object, list[float]] = defaultdict(list)
            for key, fit in self.cache.fits.items():
                for scope in (key[0], key[0].family):
                    measured[scope].append(fit["seconds"] / self.cache.guess(key))
            # The low median, since a family's first fits also wait for its imports and compilation.
            self._ratios = {scope: median_low(each) for scope, each in measured.items()}
            self._timed = len(self.cache.fits)
        untimed = _CAUTION * self.pace
        each = [
            self.cache.guess(key) * self._ratios.get(key[0], self._ratios.get(key[0].family, untimed))
            for key in set(keys)
            if key not in self.cache.fits
        ]
        return _Work(sum(each), max(each, default=0.0))

    def closing_seconds(self) -> float:
        """For all that follows the last fit."""
        return self.pace * (self.costs.assessing_seconds() + self.costs.writing_seconds())

    def seconds_after(self, started: dict[CandidatePath, Needs]) -> float:
        """What must follow the tuning fits of these paths: scoring, choosing, refits and closing."""
        refits = self.scored | {path: further for path, (_, further) in started.items()}
        judging = sum(map(self.costs.scoring_seconds, started)) + sum(map(self.costs.choosing_seconds, refits))
        refitting = self.seconds(key for keys in refits.values() for key in keys)
        return refitting + self.pace * judging + self.closing_seconds()

    def stop_at(self, started: dict[CandidatePath, Needs]) -> float | None:
        """When these paths' tuning fits must be over."""
        return None if self.context.deadline is None else self.context.deadline - self.seconds_after(started)

    def affordable(self, needed: dict[CandidatePath, Needs], share: float = math.inf) -> list[CandidatePath]:
        """The first paths that fit the time and memory left, stopping once `share` of that time is used."""
        if self.context.deadline is None and not self.short_of_memory:
            return list(needed)
        cores, taken = self.context.cores, dict[CandidatePath, list[FitKey]]()
        tuning, refits = _Work(), self._work(key for keys in self.scored.values() for key in keys)
        left = self.context.seconds_left() - self.seconds_after({}) + refits.seconds(cores)
        for path, (search, refit) in needed.items():
            # Short of memory, paths go one at a time, so that each meets the real size of those before it.
            if taken and (tuning.seconds(cores) > share * left or (self.short_of_memory and share < math.inf)):
                break
            judging = self.pace * (self.costs.scoring_seconds(path) + self.costs.choosing_seconds(path))
            more, further = tuning + self._work(search), refits + self._work(refit)
            loading = self.costs.loading_seconds([*taken, path])
            if loading + more.seconds(cores) + further.seconds(cores) + judging > left:
                continue
            if self.short_of_memory and not self._has_room(taken | {path: [*search, *refit]}):
                self.cache.too_large.add(path)
                continue
            taken[path], tuning, refits, left = [*search, *refit], more, further, left - judging
        return list(taken)

    def _has_room(self, fits: dict[CandidatePath, list[FitKey]]) -> bool:
        wanted = self._bytes(fits)
        return wanted <= self.cache.free_memory(wanted)

    def _bytes(self, fits: dict[CandidatePath, list[FitKey]]) -> int:
        missing = {key for keys in fits.values() for key in keys} - self.cache.fits.keys()
        return self.costs.search_bytes([(path, self.cache.sets[at]) for path, at in missing], {*self.scored, *fits})

    def choosers(self) -> int:
        """How many inner searches may score or blend at once."""
        room = self.context.limits.free_memory() * self.context.share / self.costs.choosing_bytes(len(self.scored))
        return int(max(1, min(self.context.executor.workers, 8, room)))
