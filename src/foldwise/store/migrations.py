"""Bringing the state in an older model file up to date as it is read, one format at a time."""

from collections.abc import Callable
from typing import Any

State = dict[str, Any]


def _from_format_1(kind: str, state: State) -> State:
    """Format 1 kept the target and its classes only in the result."""
    if kind == "subsets":
        models = {value: _from_format_1("model", model) for value, model in state["models"].items()}
        return state | {"models": models, "classes": state["result"]["classes"] or []}
    if kind != "model":
        return state
    result = state["result"]
    classes = result["classes"] or []
    positive = classes.index(result["positive"]) if len(classes) == 2 else None
    return state | {"target": {"name": result["target"], "classes": classes, "positive": positive}, "own_families": []}


MIGRATIONS: dict[int, Callable[[str, State], State]] = {1: _from_format_1}
