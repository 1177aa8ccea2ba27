"""Run the benchmarks that keep no results between runs and write nothing into the package: 45 minutes."""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "svm searches families interval_coverage honesty commands reading serving "
    "http_serving comparisons explore discover dask_overhead limits text"
)
PARTS = {"commands": ("start_up", "shapes", "python", "scale", "streaming")}

if __name__ == "__main__":
    for name in NAMES.split():
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py"), *PARTS.get(name, ())], check=True)
