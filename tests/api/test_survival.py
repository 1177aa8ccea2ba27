"""Runs that are killed, and runs on a Dask cluster."""

import os
import shutil

import numpy as np
import pytest
from killing import OPTIONS, act, killed, quantities
from made import labelled, without_timings

import foldwise
from foldwise.api import train
from foldwise.api.signatures import checked_call
from foldwise.search import fit_cache as board
from foldwise.search.context import Progress
from foldwise.store.journal import FileJournal


def train_with(data, keywords, progress):
    return train.train_with(checked_call(train.TrainCall, keywords | {"data": data}), progress)


def outputs(folder):
    run = foldwise.load(folder)
    result = without_timings(run.result)
    return result, (folder / "validation.csv").read_bytes(), run.predict(labelled(30, seed=2)).rows()


@pytest.mark.parametrize("action", ["train", "retrain"])
def test_a_kill_at_twenty_points_loses_nothing(action, tmp_path, monkeypatch):
    earlier = tmp_path / "earlier"
    foldwise.train(quantities(300, seed=3), "target", out=earlier, **OPTIONS)
    shutil.copytree(earlier, tmp_path / "whole")
    steps, fits = killed(action, tmp_path / "whole", 0)
    old, new = outputs(earlier), outputs(tmp_path / "whole")
    rng = np.random.default_rng(0)
    points = [*rng.choice(np.arange(1, fits + 1), 10, False), *rng.choice(np.arange(fits + 1, steps + 1), 10, False)]
    fresh, put = [], FileJournal.put
    monkeypatch.setattr(FileJournal, "put", lambda *arguments: (fresh.append(1), put(*arguments)))
    for point in points:
        folder = shutil.copytree(earlier, tmp_path / f"killed-{point}")
        _, finished = killed(action, folder, int(point))
        assert outputs(folder)[2] in (old[2], new[2])
        fresh.clear()
        act(action, folder)
        assert outputs(folder) == new
        assert point > fits or len(fresh) == fits - finished
        assert not (folder / ".unfinished").exists()
        if action == "retrain":
            assert outputs(folder / "history/1") == old
        shutil.rmtree(folder)


class Interrupt(Progress):
    def __init__(self, after, action):
        self.after, self.action = after, action

    def advance(self, work):
        self.after -= 1
        if self.after == 0:
            self.action()


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.parametrize("change", [{"data": labelled(seed=1)}, {"seed": 1}, {"scale": "unit"}, {}])
def test_only_the_same_data_and_options_reuse_interrupted_work(change, tmp_path):
    keywords = {"target": "target", **OPTIONS}
    with pytest.raises(KeyboardInterrupt):
        train_with(labelled(), keywords | {"out": tmp_path / "run"}, Interrupt(8, press_ctrl_c))
    keywords |= {"data": labelled(), **change}
    assert foldwise.train(out=tmp_path / "run", **keywords).validation.equals(foldwise.train(**keywords).validation)


def test_a_full_disk_is_resumed(tmp_path, monkeypatch):
    def no_space(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", no_space)
        with pytest.raises(OSError, match="No space"):
            foldwise.train(labelled(), "target", out=tmp_path / "run", **OPTIONS)
    expected = foldwise.train(labelled(), "target", **OPTIONS)
    monkeypatch.setattr(board, "_work", None)  # every fit must come from the journal
    assert foldwise.train(labelled(), "target", out=tmp_path / "run", **OPTIONS).validation.equals(expected.validation)


def test_a_damaged_journal_is_only_work_to_do_again(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train_with(labelled(), {"target": "target", "out": tmp_path, **OPTIONS}, Interrupt(8, press_ctrl_c))
    (journal,) = (tmp_path / ".unfinished").glob("journal-*")
    journal.write_bytes(b"scrambled" * 1000)
    resumed = foldwise.train(labelled(), "target", out=tmp_path, **OPTIONS)
    assert resumed.validation.equals(foldwise.train(labelled(), "target", **OPTIONS).validation)


def test_interrupted_work_is_no_leave_to_overwrite(tmp_path):
    foldwise.train(labelled(seed=1), "target", out=tmp_path, **OPTIONS)
    keywords = {"target": "target", "out": tmp_path, **OPTIONS}
    with pytest.raises(KeyboardInterrupt):
        train_with(labelled(), keywords | {"overwrite": True}, Interrupt(8, press_ctrl_c))
    with pytest.raises(foldwise.InputError, match="--overwrite"):
        foldwise.train(labelled(), **keywords)


def test_dask_agrees_with_threads_even_when_a_worker_is_killed():
    from distributed import Client, LocalCluster

    keywords = {"target": "target", "models": "linear,knn,svm", "effort": "quick"}
    expected = foldwise.train(labelled(), **keywords)
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster) as client:
        by_address = foldwise.train(labelled(), scheduler=cluster.scheduler_address, **keywords)
        victim = min(client.run(os.getpid).values())
        kill = Interrupt(5, lambda: os.kill(victim, 9))
        after_a_kill = train_with(labelled(), keywords | {"scheduler": client}, kill)
        assert kill.after < 0
    for run in (by_address, after_a_kill):
        assert without_timings(run.result) == without_timings(expected.result)
        assert run.predict(labelled()).equals(expected.predict(labelled()))
