"""The model file, the run folder and the journal."""
