"""Grids of settings: a list stands for each of its values in turn."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from gapmeans.errors import InputError

_LISTS = (list, tuple, range, np.ndarray)
_OF_COLUMNS = ("log_columns", "select_columns", "heaps", "keep_restated")


def _is_grid(name: str, value: Any) -> bool:
    """Centres and lists of columns are single values, so their grids are lists of such."""
    if not isinstance(value, _LISTS):
        return False
    if name in _OF_COLUMNS:
        return any(isinstance(own, (bool, *_LISTS)) for own in value)
    if name.rpartition("__")[2].endswith("init") and not name.endswith("n_init"):
        return any(isinstance(own, str) or np.ndim(own) == 2 for own in value)
    return True


def _steps(name: str, values: Any) -> list[tuple[Any, str]]:
    """Each distinct value, with the words that it adds to a method's name."""
    if not len(values):
        raise InputError(f"{name} is an empty list. Give it a value, or several to compare.")
    shown = {}
    for place, value in enumerate(values, 1):
        text = str(value) if value is None or np.isscalar(value) else f"#{place}"
        shown[f" {name}={text}"] = value
    return [(value, text) for text, value in shown.items()]


def points(settings: Mapping[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each combination of the settings' values, and the words that tell it from the others."""
    steps = [_steps(*own) if _is_grid(*own) else [(own[1], "")] for own in settings.items()]
    for point in product(*steps):
        values = (value for value, _ in point)
        yield dict(zip(settings, values, strict=True)), "".join(text for _, text in point)
