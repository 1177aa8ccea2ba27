"""From a table to a result and a model: the task, the search, subsets and side scores."""
