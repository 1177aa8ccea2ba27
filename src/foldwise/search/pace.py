"""Keeping to a time limit: what can still be started, given the fits that must follow."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median_low

from foldwise.search.board import Board, Need
from foldwise.search.plan import Path

_CAUTION = 1.3  # for a family that has not been timed yet
_CHOOSING = 0.06  # scoring and blending, as a share of the fitting time


class Pace:
    def __init__(self, board: Board) -> None:
        self.board = board
        self.owed: list[Need] = []  # refits that any admitted path may yet need, if it is chosen

    def seconds(self, needs: Iterable[Need]) -> float:
        """Wall time for the missing fits, from guesses corrected by the times measured so far."""
        ratios: dict[object, list[float]] = defaultdict(list)
        for need, fit in self.board.fits.items():
            for key in (need[0], need[0].family):
                ratios[key].append(fit["seconds"] / self.board.guess(need))
        # The low median, since a family's first fits also wait for its imports and compilation.
        ratio = {key: median_low(each) for key, each in ratios.items()}

        def corrected(need: Need) -> float:
            return self.board.guess(need) * ratio.get(need[0], ratio.get(need[0].family, _CAUTION))

        each = [corrected(need) for need in set(needs) if need not in self.board.fits]
        return (1 + _CHOOSING) * max(sum(each) / min(self.board.session.cores, max(len(each), 1)), *each, 0.0)

    def affordable(self, wishes: dict[Path, tuple[list[Need], list[Need]]], share: float = 1.0) -> list[Path]:
        """The first paths whose (search, refit) needs fit in the time left, stopping once `share` of it is used."""
        left = self.board.session.seconds_left()
        if self.board.session.deadline is None:
            return list(wishes)
        taken: list[Path] = []
        searching: list[Need] = []
        refitting = list(self.owed)
        for path, (search, refit) in wishes.items():
            if self.seconds(searching) > share * left:
                break
            if self.seconds(searching + search) + self.seconds(refitting + refit) <= left:
                taken.append(path)
                searching, refitting = searching + search, refitting + refit
        return taken

    def stop_at(self, refits: Iterable[Need] = ()) -> float | None:
        deadline = self.board.session.deadline
        return None if deadline is None else deadline - self.seconds([*self.owed, *refits])
