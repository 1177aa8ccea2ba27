"""The parts of a run's report. Each is built from the result and the evidence, and copes with what they lack."""
