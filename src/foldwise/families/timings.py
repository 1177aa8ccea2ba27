"""One core's seconds for a unit of each kind of work, by family. `benchmarks/timings.py` fits them."""

import json
from pathlib import Path

TIMINGS: dict[str, dict[str, float]] = json.loads(Path(__file__).with_suffix(".json").read_text())
