"""Checks of an estimator's settings, made when fitting starts."""

import math
from numbers import Integral, Real
from typing import Any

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
    if (value is None or isinstance(value, str)) and value in also:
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


def check_common(params: dict[str, Any]) -> None:
    """Check the settings that every estimator has. `n_clusters` is a count already, or "auto"."""
    count, n_jobs = params["n_clusters"], params["n_jobs"]
    check_choice("scale", params["scale"], ("standard", "minmax", "rows", None))
    check_count("n_init", params["n_init"])
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs)):
        raise InputError(f"n_jobs={n_jobs!r} must be None or a whole number other than 0.")
    if count != "auto" and count > MOST_CLUSTERS:
        raise InputError(
            Option("n_clusters", int(count)), f" is past the limit of {MOST_CLUSTERS}."
        )
