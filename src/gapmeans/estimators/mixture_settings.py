"""The mixture's settings that name columns: from the table's terms to the model's, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.task import Task
from gapmeans.errors import InputError
from gapmeans.estimators.settings import by_place, column_keys, places_of
from gapmeans.mixture.covariances import matrices
from gapmeans.mixture.model import Mixture
from gapmeans.preprocessing.chain import Preprocessing


def is_open(setting: Any) -> bool:
    """Whether a setting leaves its choice to the fit."""
    return isinstance(setting, str) and setting == "auto"


def _usual_origin(cells: NDArray, least: float, most: float) -> float:
    """0 for a positive column; otherwise one step below its least, as in ln(count + 1)."""
    steps, span = cells - least, most - least
    return 0.0 if least > 0 else least - steps[steps > 1e-9 * span].min(initial=span)


def origins(setting: Any, chain: Preprocessing, task: Task) -> bool | dict[int, float]:
    """`log_columns`, as a `Request` has it."""
    if is_open(setting) or setting is False:
        return is_open(setting)
    scaler, numeric, schema = chain.scaler, chain.coding.inner.numeric, chain.schema
    if isinstance(setting, Mapping):
        given = by_place("log_columns", setting, schema)
    else:
        given = dict.fromkeys(places_of("log_columns", setting, schema))
    found, cells = {}, scaler.restore(task.sample.at_limits().x)
    for place, origin in given.items():
        if place not in numeric or schema.categories[place] is not None:
            raise InputError(f"`log_columns` names {schema.label(place)}, which is no measurement.")
        if scaler.used[j := list(numeric).index(place)]:
            if origin is None:
                origin = _usual_origin(cells[:, j], scaler.least[j], scaler.most[j])
            found[int(scaler.used[:j].sum())] = (origin - scaler.offset[j]) / scaler.spread[j]
    return found


def stated_origins(model: Mixture, chain: Preprocessing) -> dict[Any, float]:
    """By column, the origin of each of a model's logarithms, in the table's units."""
    scaler, keys, places = chain.scaler, column_keys(chain.schema), chain.used_places()
    offset, spread = scaler.offset[scaler.used], scaler.spread[scaler.used]
    found = {}
    for j, origin in model.transform.log_scale.origins().items():
        origin = float(offset[j] + spread[j] * origin)
        found[keys[places[j]]] = 0.0 if abs(origin) < 1e-9 * spread[j] else origin
    return found


def selected(setting: Any, chain: Preprocessing) -> bool | NDArray:
    """`select_columns`, as a `Request` has it."""
    if is_open(setting) or setting is False:
        return is_open(setting)
    kept = np.isin(chain.used_places(), places_of("select_columns", setting, chain.schema))
    if not kept.any():
        raise InputError("`select_columns` must name a column that varies.")
    return kept


def stated_selection(model: Mixture, chain: Preprocessing) -> list[Any] | bool:
    """The columns in which a model's clusters differ; False if that is all."""
    keys, places = column_keys(chain.schema), np.array(chain.used_places())
    return bool(model.rest) and [keys[j] for j in sorted(places[model.relevant].tolist())]


def covariances(model: Mixture, chain: Preprocessing) -> NDArray:
    """See `FuzzyMixture.covariances_`."""
    scaler, log_scale, params = chain.scaler, model.transform.log_scale, model.params
    units = scaler.spread[scaler.used].copy()
    units[log_scale.columns] = log_scale.spread * log_scale.sign
    width, relevant = len(chain.schema.columns), model.relevant[: len(units)]
    places = np.array(chain.used_places()[: len(units)], np.intp)
    found = np.full((len(params.shares), width, width), np.nan)
    found[:, places[:, None], places] = 0.0
    for part, own in ((params, relevant), (model.rest, ~relevant)):
        if part:
            factors = np.outer(units[own], units[own]) * part.dof / (part.dof - 2)
            found[:, places[own, None], places[own]] = matrices(part.scales) * factors
    if params.clusters is not None:
        apart = (params.centres - params.by_cluster(params.centres)[params.clusters]) * units[
            relevant
        ]
        found[:, places[relevant, None], places[relevant]] += apart[:, :, None] * apart[:, None]
    return params.by_cluster(found)
