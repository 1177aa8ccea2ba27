import importlib.util
import os
import sys
import threading

import pytest
from filelock import FileLock
from numba.core.errors import TypingError

from foldwise.resources import COMPILATION_LISTENERS

SOURCE = "from foldwise.solvers.jit import kernel\n\n@kernel()\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Makes the kernel as a new process would: with nothing compiled, but with the same files."""
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (tmp_path / "doubling.py").write_text(SOURCE)

    def load():
        spec = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        monkeypatch.setitem(sys.modules, "doubling", module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.double

    return load


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cut_cache_file_is_rebuilt(ending, share, fresh_kernel, tmp_path):
    assert fresh_kernel()(2) == 4
    (path,) = tmp_path.rglob(f"*.{ending}")
    os.truncate(path, int(share * path.stat().st_size))
    rebuilt, later = fresh_kernel(), fresh_kernel()
    assert (rebuilt(3), later(4)) == (6, 8)
    assert not rebuilt.stats.cache_hits and later.stats.cache_hits


def test_a_full_disk_only_leaves_the_kernel_uncached(fresh_kernel, tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", no_space)
    assert fresh_kernel()(2) == 4
    assert not list(tmp_path.rglob("*.nb?"))


def test_a_kernel_that_another_process_is_compiling_is_waited_for(fresh_kernel, tmp_path):
    assert fresh_kernel()(2) == 4
    (index,), waiting, missed = tmp_path.rglob("*.nbi"), fresh_kernel(), threading.Event()
    unfinished, caller = index.rename(tmp_path / "unfinished"), threading.Thread(target=waiting, args=(3,))
    COMPILATION_LISTENERS.add(missed.set)
    with FileLock(index.with_name("doubling.double.lock")):
        caller.start()
        assert missed.wait(30)
        caller.join(0.3)
        unfinished.rename(index)
    caller.join()
    COMPILATION_LISTENERS.discard(missed.set)
    assert waiting.stats.cache_hits and not waiting.stats.cache_misses


def test_no_lock_outlasts_a_compilation(fresh_kernel, tmp_path):
    double = fresh_kernel()
    with pytest.raises(TypingError):
        double(None)
    with FileLock(tmp_path / "__pycache__/doubling.double.lock", timeout=0):
        pass
    assert double(2) == 4
    with FileLock(tmp_path / "__pycache__/doubling.double.lock", timeout=0):
        pass
