import subprocess
import sys

import psutil
import pytest

from foldwise.resources import COMPILATION_LISTENERS
from foldwise.training.compilation import compiling_beside

# The kernels' signatures after the fits that compile them, and again after real tables of several kinds.
SIGNATURES = """
import sys
import foldwise
from made import labelled
from foldwise.training.compilation import _SHARES, compile_family

def signatures():
    modules = [each for name, each in sys.modules.items() if "foldwise.solvers" in name and "linear" not in name]
    return {(name, str(own)) for each in modules for name, kernel in vars(each).items()
            if getattr(kernel, "targetoptions", {}).get("nogil") for own in kernel.signatures}

names = sum(_SHARES, ())
for name in names:
    compile_family(name)
ahead = signatures()
for task in ("regression", "multiclass"):
    table = labelled(60, 0, task)
    table = table.select(table.columns[0], "target") if task == "regression" else table
    foldwise.train(table, "target", models=",".join(names), effort="quick", folds=2, jobs=1)
assert len(ahead) > 4 and signatures() == ahead, signatures() - ahead
"""


def test_the_kernels_compiled_beside_a_run_are_those_that_runs_call(request):
    script = f"import sys; sys.path.append({str(request.config.rootpath / 'tests')!r})\n{SIGNATURES}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert not done.returncode, done.stderr


def compilers():
    return [child for child in psutil.Process().children() if "foldwise.training.compilation" in child.cmdline()]


@pytest.mark.parametrize(
    ("families", "cores", "memory", "started"),
    [(["svm", "mlp", "boost"], 2, 2**32, 2), (["svm"], 1, 2**32, 0), (["svm"], 2, 2**29, 0), (["linear"], 2, 2**32, 0)],
)
def test_compilers_start_at_the_first_missing_kernel_and_end_with_the_run(families, cores, memory, started):
    said = []
    with pytest.raises(KeyboardInterrupt), compiling_beside(families, cores, memory, said.append):
        assert not said and not compilers()
        for _ in range(2):
            for listener in list(COMPILATION_LISTENERS):
                listener()
        assert (len(said), len(compilers())) == (1, started)
        raise KeyboardInterrupt
    assert not compilers() and not COMPILATION_LISTENERS
