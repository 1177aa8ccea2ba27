"""Jobs that are too late, and clusters that fail."""

import threading
import time

import dask
import pytest
from distributed import Client, LocalCluster
from made import FAST, labelled

import foldwise
from foldwise.api.signatures import checked_call
from foldwise.api.train import TrainCall, train_with
from foldwise.search import dask_executor
from foldwise.search.context import Progress
from foldwise.search.executor import Threads

LOCAL = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def test_a_job_without_checkpoints_is_left_behind_and_gives_up_its_slot():
    threads, free = Threads(1), threading.Event()
    assert not list(threads.run(lambda *_: free.wait(), None, [0, 1], until=time.time() + 0.2))
    assert list(threads.run(lambda _, job, checkpoint: job + 1, None, [1])) == [(1, 2)]
    free.set()


class AtFirstFit(Progress):
    def __init__(self, action):
        self.actions = [action]

    def advance(self, work):
        if self.actions:
            self.actions.pop()()


def train(progress=None, **keywords):
    return train_with(checked_call(TrainCall, {"data": labelled(), "target": "target", **FAST, **keywords}), progress)


@pytest.mark.parametrize("lost", ["scheduler", "workers"])
def test_a_lost_cluster_is_an_error_from_which_the_run_resumes(lost, tmp_path, monkeypatch):
    monkeypatch.setattr(dask_executor, "_WORKERLESS_SECONDS", 0.5)
    monkeypatch.setattr(dask_executor, "_CONNECT_SECONDS", 2)
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "2s"})  # closing looks for the scheduler
    with impatient, LocalCluster(processes=False, protocol="tcp", **LOCAL) as cluster:
        end = cluster.scheduler.close if lost == "scheduler" else cluster.workers[0].close
        with pytest.raises(ConnectionError, match="lost"):
            train(AtFirstFit(lambda: cluster.sync(end)), scheduler=cluster.scheduler_address, out=tmp_path)
    assert train(out=tmp_path).validation.equals(train().validation)


def test_a_worker_of_another_version_is_refused_from_the_start_or_later():
    def install(number):
        import foldwise.version

        foldwise.version.__version__ = number

    with LocalCluster(**LOCAL) as cluster, Client(cluster) as client:
        with pytest.raises(foldwise.InputError, match=r"has Foldwise 0\.0\.9"):
            train(AtFirstFit(lambda: client.run(install, "0.0.9")), scheduler=client)
        with pytest.raises(foldwise.InputError, match=r"has Foldwise 0\.0\.9"):
            dask_executor.Dask(client)
