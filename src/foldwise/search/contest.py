"""Working through a plan: heats, all splits for what survives them, and wider grids where the best is on an edge."""

from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from foldwise.search.board import Board, Need
from foldwise.search.level import Level, Pick
from foldwise.search.pace import Pace
from foldwise.search.plan import BUDGET, WIDENINGS, Path, paths_of
from foldwise.search.problem import family_part, preparation_part
from foldwise.search.race import heats_of, hopeful

Result = TypeVar("Result")

_SCOUTS = 2  # paths that are raced before a family can be dropped whole
_WAVE = 0.25  # of the time left: small waves let measured times correct the guesses
_WIDENING_SHARE = 0.2  # of the effort's budget, for one new path


class Contest:
    def __init__(self, board: Board, outer: list[Level], final: Level, outer_sets: list[int]) -> None:
        self.board, self.final, self.levels = board, final, [*outer, final]
        self.refit_set = dict(zip(self.levels, [*outer_sets, board.whole], strict=True))
        self.heats = dict(zip(self.levels, heats_of(self.levels), strict=True))
        self.pace = Pace(board)
        self.cut: list[Path] = []
        self._widened: dict[str, Path] = {}

    def each_level(self, work: Callable[[Level], Result]) -> list[Result]:
        with ThreadPoolExecutor(min(self.board.session.executor.workers, 8)) as pool:
            return list(pool.map(work, self.levels))

    def run(self) -> None:
        waiting = list(self.board.plan.paths)
        # Whatever the clock says, every level must have a model to offer.
        while waiting and self.board.session.deadline is not None and not all(map(Level.leaders, self.levels)):
            self._complete(self._open_to(waiting[:1]), cuttable=False)
            del waiting[0]
        later = _after_scouts(self.board.plan.paths)
        self._work_through([path for path in waiting if path not in later], later)
        self._work_through([path for path in waiting if path in later], [])
        for _ in range(WIDENINGS[self.board.plan.effort]):
            self._complete(self._wider(), reported=False)

    def _work_through(self, waiting: list[Path], later: list[Path]) -> None:
        while wave := self.pace.affordable(self._wishes(self._open_to(waiting)), _WAVE):
            self._expect(self._open_to([*waiting, *later]))
            waiting = [path for path in waiting if path not in wave]
            entries = self._race(wave)
            self._expect(entries | self._open_to([*waiting, *later]))
            self._complete(entries)
        self.cut += waiting

    def _open_to(self, paths: Iterable[Path]) -> dict[Path, list[Level]]:
        """The levels that may try each path. One that dropped all of a family's scouts tries no more of it."""
        given_up = {}
        for level, heat in self.heats.items():
            dropped = Counter(path.family for path in heat.standings if not path.final_only)
            going = {path.family for path in level.standings}
            given_up[level] = {name for name, count in dropped.items() if count >= _SCOUTS} - going
        return {
            path: [
                level
                for level in ([self.final] if path.final_only else self.levels)
                if not (path.raced and path.family in given_up[level])
            ]
            for path in paths
        }

    def _wishes(self, entries: dict[Path, list[Level]]) -> dict[Path, tuple[list[Need], list[Need]]]:
        wishes = {}
        for path, levels in entries.items():
            search = dict.fromkeys(need for level in levels for need in level.needs(path))
            refits = [(path, self.refit_set[level]) for level in levels]
            wishes[path] = list(search), [need for need in refits if need not in search]
        return wishes

    def _expect(self, entries: dict[Path, list[Level]]) -> None:
        self.board.expect(need for search, _ in self._wishes(entries).values() for need in search)

    def _race(self, wave: list[Path]) -> dict[Path, list[Level]]:
        """The levels at which each path goes on."""
        entries = self._open_to(wave)
        if not any(path.raced for path in wave) or all(len(level.splits) == 1 for level in self.levels):
            return entries
        needs = [need for path, levels in entries.items() for level in levels for need in self.heats[level].needs(path)]
        self.board.run(needs, self.pace.stop_at())
        late = {path for path, position in needs if (path, position) not in self.board.fits}
        self.cut += [path for path in wave if path in late]

        def survivors(level: Level) -> set[Path]:
            for path in [*level.standings, *(path for path in wave if level in entries[path])]:
                self.heats[level].admit(path)
            return hopeful(self.heats[level])

        alive = dict(zip(self.levels, self.each_level(survivors), strict=True))
        return {
            path: [level for level in levels if not path.raced or path in alive[level]]
            for path, levels in entries.items()
            if path not in late
        }

    def _complete(self, entries: dict[Path, list[Level]], cuttable: bool = True, reported: bool = True) -> None:
        wishes = self._wishes(entries)
        started = self.pace.affordable(wishes) if cuttable else list(wishes)
        stop_at = self.pace.stop_at(need for path in started for need in wishes[path][1]) if cuttable else None
        self.board.run((need for path in started for need in wishes[path][0]), stop_at)
        done = [path for path in started if all(need in self.board.fits for need in wishes[path][0])]
        self.cut += [path for path in entries if path not in done and reported]
        self.pace.owed += [need for path in done for need in wishes[path][1]]

        def admit(level: Level) -> None:
            for path in done:
                if level in entries[path]:
                    level.admit(path)

        if done:
            self.each_level(admit)

    def _wider(self) -> dict[Path, list[Level]]:
        plan = self.board.plan
        entries: dict[Path, list[Level]] = {}
        for level in self.levels:
            best = level.best(list(level.standings))
            if best is None or best[0].fixed or best[0].final_only:
                continue
            for path in paths_of(best[0].family, plan.families[best[0].family], self.beyond(level, best)):
                if plan.nested_seconds(path) <= _WIDENING_SHARE * BUDGET[plan.effort]:
                    shared = self._widened.setdefault(path.key, path)
                    entries.setdefault(shared, []).append(level)
        return entries

    def beyond(self, level: Level, pick: Pick) -> list[dict[str, object]]:
        """Untried candidates just past the edge on which this level's pick lies."""
        path, at = pick
        preparation = preparation_part(path.candidates[at])
        seen = [other for other in [*self.board.plan.paths, *level.standings] if other.family == path.family]
        tried = [family_part(params) for other in seen for params in other.candidates]
        further = self.board.plan.families[path.family].beyond(family_part(path.candidates[at]), tried)
        return [params | preparation for params in further if params not in tried]


def _after_scouts(paths: list[Path]) -> list[Path]:
    seen: Counter[str] = Counter()
    later = []
    for path in paths:
        seen[path.family] += path.raced
        if path.raced and seen[path.family] > _SCOUTS:
            later.append(path)
    return later
