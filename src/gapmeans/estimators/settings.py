"""Checks of an estimator's settings, made when fitting starts."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from gapmeans.data.schema import Schema
from gapmeans.errors import InputError, nearest
from gapmeans.messages import Option

MOST_CLUSTERS = 5000


def check_choice(name: str, value: Any, options: tuple) -> None:
    """Refuse a value that is not one of the options."""
    if not (value is None or isinstance(value, str | bool)) or value not in options:
        hint = nearest(str(value), [option for option in options if isinstance(option, str)])
        listed = ", ".join(map(repr, options))
        raise InputError(f"{name}={value!r} is not one of {listed}.{hint}")


def check_number(
    name: str, value: Any, above: float, *, inclusive: bool = False, also: tuple = ()
) -> None:
    """Refuse anything but a finite number above a bound, or one of the values `also`."""
    if (value is None or isinstance(value, str | float)) and value in also:
        return
    number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not (number and (value > above or (inclusive and value == above))):
        bound = f"of at least {above}" if inclusive else f"above {above}"
        others = "".join(f" or {option!r}" for option in also)
        raise InputError(f"{name}={value!r} must be a number {bound}{others}.")


def check_count(name: str, value: Any, also: tuple = ()) -> None:
    """Refuse anything but a whole number from 1, or one of the values `also`."""
    if (value is None or isinstance(value, str)) and value in also:
        return
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        others = "".join(f" or {option!r}" for option in also)
        raise InputError(f"{name}={value!r} must be a whole number of at least 1{others}.")


def several_counts(value: Any) -> Sequence[int]:
    """The counts to compare, in order, if `n_clusters` is a range or a list."""
    if isinstance(value, range):
        return value[:: 1 if value.step > 0 else -1]
    return sorted(set(value)) if isinstance(value, list | tuple | np.ndarray) else ()


def check_counts(value: Any) -> None:
    """Refuse an `n_clusters` that is neither "auto", a count, nor a range or a list of counts."""
    several = isinstance(value, range | list | tuple | np.ndarray) and len(value)
    for count in value[: MOST_CLUSTERS + 1] if several else [value]:
        check_count("n_clusters", count, () if several else ("auto",))


def check_columns(name: str, value: Any) -> None:
    """Refuse anything but "auto", False or some columns."""
    is_list = isinstance(value, Collection) and not isinstance(value, str)
    if not (is_list or value is False or value == "auto"):
        raise InputError(f"{name}={value!r} must be 'auto', False or a list of columns.")


def column_keys(schema: Schema) -> Sequence:
    """What settings call the columns."""
    return schema.names or range(len(schema.categories))


def places_of(setting: str, columns: Iterable[Any], schema: Schema) -> list[int]:
    """The places of the columns that a setting names."""
    places = {str(name): j for j, name in enumerate(column_keys(schema))}
    for name in (name for name in columns if str(name) not in places):
        hint = nearest(str(name), places)
        raise InputError(f"`{setting}` names {name!r}, which is not a column.{hint}")
    return [places[str(name)] for name in columns]


def by_place(setting: str, given: Mapping[Any, Any], schema: Schema) -> dict[int, Any]:
    """A setting that maps columns to values."""
    return dict(zip(places_of(setting, given, schema), given.values(), strict=True))


def check_common(params: dict[str, Any]) -> None:
    """Check the settings that every estimator has. `n_clusters` has a valid form already."""
    count, n_jobs = params["n_clusters"], params["n_jobs"]
    check_choice("scale", params["scale"], ("standard", "minmax", "rows", None))
    check_count("n_init", params["n_init"])
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs)):
        raise InputError(f"n_jobs={n_jobs!r} must be None or a whole number other than 0.")
    if count != "auto" and (count := max(several_counts(count) or [count])) > MOST_CLUSTERS:
        raise InputError(
            Option("n_clusters", int(count)), f" is past the limit of {MOST_CLUSTERS}."
        )
