"""Keeping to a time limit: what can still be started, given the fits that must follow."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median_low

from foldwise.search.fit_cache import FitCache, FitKey
from foldwise.search.plan import CandidatePath

_CAUTION = 1.3  # for a family that has not been timed yet
_CHOOSING = 0.06  # scoring and blending, as a share of the fitting time


class TimeBudget:
    def __init__(self, cache: FitCache) -> None:
        self.cache = cache
        self.owed: list[FitKey] = []  # refits that any scored path may yet need, if it is chosen

    def seconds(self, keys: Iterable[FitKey]) -> float:
        """Wall time for the missing fits, from guesses corrected by the times measured so far."""
        ratios: dict[object, list[float]] = defaultdict(list)
        for key, fit in self.cache.fits.items():
            for scope in (key[0], key[0].family):
                ratios[scope].append(fit["seconds"] / self.cache.guess(key))
        # The low median, since a family's first fits also wait for its imports and compilation.
        ratio = {scope: median_low(each) for scope, each in ratios.items()}

        def corrected(key: FitKey) -> float:
            return self.cache.guess(key) * ratio.get(key[0], ratio.get(key[0].family, _CAUTION))

        each = [corrected(key) for key in set(keys) if key not in self.cache.fits]
        return (1 + _CHOOSING) * max(sum(each) / min(self.cache.context.cores, max(len(each), 1)), *each, 0.0)

    def affordable(
        self, needed: dict[CandidatePath, tuple[list[FitKey], list[FitKey]]], share: float = 1.0
    ) -> list[CandidatePath]:
        """The first paths whose (search, refit) needs fit in the time left, stopping once `share` of it is used."""
        left = self.cache.context.seconds_left()
        if self.cache.context.deadline is None:
            return list(needed)
        taken: list[CandidatePath] = []
        searching: list[FitKey] = []
        refitting = list(self.owed)
        for path, (search, refit) in needed.items():
            if self.seconds(searching) > share * left:
                break
            if self.seconds(searching + search) + self.seconds(refitting + refit) <= left:
                taken.append(path)
                searching, refitting = searching + search, refitting + refit
        return taken

    def stop_at(self, refits: Iterable[FitKey] = ()) -> float | None:
        deadline = self.cache.context.deadline
        return None if deadline is None else deadline - self.seconds([*self.owed, *refits])
