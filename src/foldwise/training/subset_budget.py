"""Sharing one time limit and one memory limit among the subsets of `--by`."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import median

from foldwise.resources import TimeTooShort
from foldwise.search.context import SearchContext

AT_ONCE = 2  # enough that one subset's fits fill the gaps in another's

_WRITING_SECONDS = 0.03  # for a subset's part of the report, and its files
_LEAST_SECONDS = 0.25  # of a turn, until some have been timed
_FIXED_ROWS = 2000  # what a subset costs whatever its size, in rows
_OVERRUN = 1.5  # times its share: a turn that takes longer did no more than it had to
_TIMED = 4  # turns, from which the rest are foretold


class SubsetBudget:
    """Gives each subset the least time that a turn takes, and its share by size of what is left beyond that."""

    def __init__(self, context: SearchContext, rows: dict[str, int], by: str) -> None:
        self._work = f"the {len(rows):,} subsets of {by!r}"
        self._at_once = max(1, min(AT_ONCE, len(rows)))
        self._writing = _WRITING_SECONDS * len(rows)
        context = context.within(1.0, spare=self._writing)
        self._context = replace(context, share=1 / self._at_once, memory=context.memory // AT_ONCE)
        self._waiting = {value: count + _FIXED_ROWS for value, count in rows.items()}
        self._overran: list[float] = []  # the seconds of turns that could not be made as short as was asked
        self._lock = threading.Lock()

    @contextmanager
    def take(self, value: str) -> Iterator[SearchContext]:
        """The context for this subset. Raises TimeTooShort as soon as it is plain that not all will have a turn."""
        start, context = time.time(), self._context
        with self._lock:
            # The first turns also waited for libraries to load.
            timed = self._overran[self._at_once :][-2 * _TIMED :]
            least = median(timed) if len(timed) >= _TIMED else _LEAST_SECONDS
            needed = least * len(self._waiting) / self._at_once
            if len(timed) >= _TIMED and start + needed * min(timed) / least > context.last_moment():
                raise context.limits.too_little_time(self._work, needed + self._writing)
            share = min(1.0, self._at_once * self._waiting[value] / sum(self._waiting.values()))
            del self._waiting[value]
        if context.deadline is not None:
            seconds = least + share * (context.seconds_left() - needed)
            context = replace(context, deadline=min(start + seconds, context.deadline))
        try:
            yield context
        except TimeTooShort as refusal:
            further = (time.time() - start + least) * (1 + len(self._waiting)) / self._at_once
            raise context.limits.too_little_time(self._work, further + self._writing) from refusal
        if context.deadline is not None and time.time() - start > _OVERRUN * (context.deadline - start):
            with self._lock:
                self._overran.append(time.time() - start)
