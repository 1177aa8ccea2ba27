"""Time and memory limits, on a machine whose clock and memory only the families in these tests move."""

import re
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import polars as pl
import psutil
import pytest
from made import FAST, labelled

import foldwise
from foldwise.families.linear import Linear
from foldwise.search.context import Limits
from foldwise.training.enforcement import enforcing_limits

MB = 2**20


@pytest.fixture
def machine(monkeypatch):
    state = SimpleNamespace(now=time.time(), held=100 * MB, peak=0)
    for clock in ("time", "perf_counter", "monotonic"):
        monkeypatch.setattr(time, clock, lambda: state.now)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=state.held))
    return state


class Costly(Linear):
    """A linear model whose cost for each row is far above its own guess."""

    libraries = ()

    def __init__(self, name, machine, seconds=1e-5, size=0, refitting=1):
        super().__init__()
        self.name, self.machine, self.costs, self.refitting = name, machine, (seconds, size), refitting

    @contextmanager
    def spending(self, train, times=1):
        machine, before, (seconds, size) = self.machine, self.machine.held, self.costs
        try:
            for _ in range(len(train.y) * times // 10):
                machine.now, machine.held = machine.now + 10 * seconds, machine.held + 10 * size
                machine.peak = max(machine.peak, machine.held)
                try:
                    train.checkpoint()
                except BaseException:
                    machine.held = before
                    raise
            yield
        finally:
            machine.held = before

    def predict_grid(self, train, x, candidates):
        with self.spending(train):
            return list(super().predict_grid(train, x, candidates))

    def fit(self, train, params):
        with self.spending(train, self.refitting):
            return super().fit(train, params)


class Weak(Costly):
    def grid(self, shape, effort):
        return [{"alpha": 1e4}]


def train(machine, table, models, **keywords):
    """The run and the seconds that it took."""
    start = machine.now
    run = foldwise.train(table, "target", models=models, jobs=1, group="none", time="none", **keywords)
    return run, machine.now - start


def said(run, code):
    return " ".join(finding["message"] for finding in run.result["findings"] if finding["code"] == code)


def needed(refusal, option):
    return re.search(f"{option} (\\w+) or more", str(refusal.value))[1]


@pytest.mark.parametrize("limit", [20, 60, 200])
@pytest.mark.parametrize("folds", [None, 3])
def test_a_first_model_that_is_far_slower_than_guessed_is_made_smaller(limit, folds, machine):
    slow = Costly("slow", machine, seconds=0.003)
    run, seconds = train(machine, labelled(9000, kind="regression"), [slow], time_limit=limit, folds=folds)
    assert seconds <= 1.1 * limit
    assert run.result["estimate"]["r2"]["value"] > 0.8
    assert len(run.validation) == (9000 if folds else 1350)
    assert bool(said(run, "time_limit")) or (limit, folds) == (200, 3)


def test_too_short_a_limit_is_refused_early_with_one_that_is_enough(machine):
    table, slow, start = labelled(kind="regression"), Costly("slow", machine, seconds=0.01), machine.now
    with pytest.raises(foldwise.InputError, match="10s is too short") as refusal:
        train(machine, table, [slow], time_limit="10s")
    assert machine.now - start < 2
    limit = needed(refusal, "--time-limit")
    assert train(machine, table, [slow], time_limit=limit)[1] <= 1.1 * int(limit[:-1])


def test_a_winner_whose_refit_would_overrun_gives_way_in_every_fold(machine):
    table, weak = labelled(kind="regression"), Weak("a", machine)
    run, seconds = train(machine, table, [weak, Costly("b", machine, 1e-4, refitting=3000)], time_limit=30)
    assert 20 < seconds <= 33
    assert "b. The estimate" in said(run, "time_limit")
    assert run.validation.equals(train(machine, table, [weak])[0].validation)


def test_subsets_share_the_limit_or_are_refused_together(machine):
    table = labelled(600, kind="regression").with_columns(shop=np.arange(600) % 12)
    models = [Weak("a", machine, seconds=0.002), Costly("b", machine, seconds=0.05)]
    start = machine.now
    with pytest.raises(foldwise.InputError, match="the 12 subsets of 'shop'"):
        train(machine, table, models, by="shop", time_limit=5)
    assert machine.now - start <= 5.5
    run, seconds = train(machine, table, models, by="shop", time_limit=60)
    assert seconds <= 66
    assert all("estimate" in subset for subset in run.result["subsets"])


def test_a_family_that_outgrows_the_memory_is_stopped_and_cut(machine):
    models = [Weak("a", machine), Costly("b", machine, seconds=0.01, size=3 * MB)]
    run, _ = train(machine, labelled(kind="regression"), models, memory="400MB")
    assert machine.peak <= 440 * MB
    assert run.result["model"]["family"] == "a"
    assert "b. The estimate" in said(run, "memory_limit")


def test_a_first_model_that_outgrows_the_memory_gets_fewer_rows_or_is_refused(machine):
    hungry = Costly("hungry", machine, seconds=0.01, size=MB // 4)
    run, _ = train(machine, labelled(3000, kind="regression"), [hungry], memory="400MB")
    assert "of its training rows" in said(run, "memory_limit")
    with pytest.raises(foldwise.InputError, match=r"Give --memory \d+MB or more"):
        train(machine, labelled(kind="regression"), [Costly("b", machine, 0.01, 3 * MB)], memory="400MB")
    assert machine.peak <= 440 * MB


def test_outputs_that_cannot_fit_are_refused_before_any_fit(machine):
    table = labelled(20_000).with_columns(target=pl.format("class {}", pl.int_range(20_000) % 400))
    with pytest.raises(foldwise.InputError, match="500MB of memory is too little"):
        train(machine, table, [Costly("any", machine, size=1)], memory="500MB", folds=5)
    assert machine.peak == 0


def test_the_callers_own_memory_does_not_count(machine):
    machine.held = 8000 * MB
    assert not said(foldwise.train(labelled(), "target", memory="500MB", **FAST), "memory_limit")


@pytest.mark.parametrize(("moved", "option"), [("now", "--time-limit"), ("held", "--memory")])
def test_the_command_is_stopped_in_the_middle_of_a_step(moved, option, machine):
    limits, steps = Limits(machine.now, 10, 500 * MB, interrupts=True), 0
    with pytest.raises(foldwise.InputError, match=f"for reading. Give {option}"), enforcing_limits(limits, "reading"):
        setattr(machine, moved, getattr(machine, moved) + 500 * MB)
        while (steps := steps + 1) < 3000:
            threading.Event().wait(0.01)
    assert steps < 3000
