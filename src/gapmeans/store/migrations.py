"""From the JSON of an older model file to that of the next version.

A migration may fail in any way on a damaged file; the caller reports that as damage.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]

_SAMPLED_ROWS, _SEARCHED_ROWS = 10_000, 4096
"""The most rows that versions 1 and 2 took their references from, and their search."""
_NUMBER: Json = {"name": "number", "whole": False, "floor": None, "ceiling": None}
_CATEGORY: Json = {"name": "category", "levels": []}
_RENAMED = {
    "lens": "transform",
    "odds": "probabilities",
    "tail": "dof",
    "tail_mass": "tau_mass",
    "warp": "log_scale",
}


def columns_of_version_1(columns: list[Json]) -> list[Json]:
    """Version 1 marked the columns in which a later table was searched for gap codes."""
    return [{k: v for k, v in column.items() if k != "find_gap_codes"} for column in columns]


def _scales(array: Json | None) -> Json | None:
    """Version 1 told the form of a scale matrix by its number of axes."""
    return array and {"variances" if len(array["shape"]) == 2 else "matrices": array}


def _mixture_params(old: Json) -> Json:
    new = old | {"scales": _scales(old["scales"])}
    new["background"] = new.pop("stray")
    return new


def _array(dtype: str, shape: list[int], data: list[Any]) -> Json:
    return {"dtype": dtype, "shape": shape, "data": data}


def _read(array: Json) -> NDArray:
    return np.array(array["data"], np.float64).reshape(array["shape"])


def _floats(array: NDArray) -> Json:
    return _array("float64", list(array.shape), array.ravel().tolist())


def _low_rank(old: Json) -> Json:
    """Version 1 clustered a wide table's factor scores, which a ridge had shrunk.

    The same clusters are a low-rank mixture of the columns, in which each has factors of its own.
    """
    loadings, ridge = _read(old["factors"]["loadings"]), _read(old["factors"]["ridge"])
    unit, noise = (loadings**2).sum(axis=1), 1 / np.mean(1 / ridge)
    grown, scales = 1 + ridge / unit, _read(old["params"]["scales"])
    if scales.ndim == 2:
        scales = scales[:, :, None] * np.eye(len(ridge))
    lengths, axes = np.linalg.eigh(scales * np.outer(grown, grown) - np.diag(noise / unit))
    factors = axes * np.maximum(lengths, 1e-6)[:, None] @ axes.transpose(0, 2, 1)
    width, centres = loadings.shape[1], _read(old["params"]["centres"]) * grown @ loadings
    parts = {"loadings": loadings.T, "noise": np.full(width, noise), "factors": factors}
    new = {"centres": _floats(centres), "scales": {k: _floats(part) for k, part in parts.items()}}
    # A usual row's squared distance is its number of cells, and the fence is thrice as far.
    cutoffs = _floats(np.full(len(centres), 9.0 * width))
    return {"params": _mixture_params(old["params"]) | new, "cutoffs": cutoffs}


def _mixture(old: Json) -> Json:
    """Version 1 used every column, and filled gaps as random ones on the columns' own scales."""
    places, none = _array("int64", [0], []), _array("float64", [0], [])
    warped, width = len(old["warp"]["columns"]["data"]), len(old["stretch"]["data"])
    random = {"columns": places, "cut": none, "blur": none, "floor": none}
    warp = old["warp"] | {"sign": _array("float64", [warped], [1.0] * warped)}
    warp["most"] = _array("float64", [warped], [1e100] * warped)
    filling = {
        "lens": {"warp": dict.fromkeys(warp, none) | {"columns": places}, "low_gaps": random},
        "models": [*map(_mixture_params, old["fillers"])],
        "stretch": old["stretch"],
        "support": {
            "limits": _array("float64", [2, width], ["-inf"] * width + ["inf"] * width),
            "heaps": _array("float64", [2, width], ["nan"] * 2 * width),
        },
    }
    columns = width + len(old["params"]["sizes"]["data"])
    return {
        "structure": old["structure"],
        "lens": {"warp": warp, "low_gaps": random},
        "importances": _floats(np.full(columns, 1 / columns)),
        "params": _mixture_params(old["params"]),
        "rest": None,
        "temperature": 1.0,
        "cutoffs": old["cutoffs"],
        "filling": filling,
        "surprise": None,
    } | (_low_rank(old) if old["factors"]["ridge"]["data"] else {})


def _coding(encoding: Json) -> Json:
    """Version 1 knew plain numbers and categories."""
    kinds = [
        _NUMBER
        if values is None
        else {"name": "binary" if len(values) == 2 else "category", "levels": []}
        for values in encoding["categories"]
    ]
    return {"encoding": encoding, "kinds": kinds}


def _model_from_version_1(old: Json) -> Json:
    shared = (
        "kind",
        "settings",
        "encoding",
        "classes",
        "scaler",
        "objective",
        "n_iter",
        "converged",
    )
    model = {name: part for name, part in old["estimator"].items() if name not in shared}
    if old["estimator"]["kind"] == "mixture":
        model = _mixture(model)
    else:
        params = model["params"] = model["params"].copy()
        params["covariances"] = _scales(params["covariances"])
        params["bandwidths"] = params.pop("reach")
    estimator = {name: old["estimator"][name] for name in shared}
    estimator["coding"] = _coding(estimator.pop("encoding"))
    estimator["settings"] = estimator["settings"] | {"gaps": "random"}
    return old | {
        "columns": columns_of_version_1(old["columns"]),
        "baseline": None,
        "references": {name: r | {"count": None} for name, r in old["references"].items()},
        "estimator": estimator
        | {"unseen": None, "model": model, "completer": None, "shapes": None},
    }


def with_new_names(old: Any) -> Any:
    """The fields of a fitted model, at any depth, under their names in version 3."""
    if isinstance(old, list):
        return [*map(with_new_names, old)]
    if not isinstance(old, dict) or "dtype" in old:
        return old
    return {_RENAMED.get(name, name): with_new_names(part) for name, part in old.items()}


def column_specs(encoding: Json, kinds: list[Json] | None = None) -> list[Json]:
    """Version 2 had a list for each field of a column, and no kinds for plain ones."""
    categories = encoding["categories"]
    none = [None] * len(categories)
    kinds = kinds or [_NUMBER if own is None else _CATEGORY for own in categories]
    fields = encoding["names"] or none, categories, kinds, encoding.get("lowest") or none
    names = "name", "categories", "kind", "lowest"
    return [dict(zip(names, column, strict=True)) for column in zip(*fields, strict=True)]


def _with_preprocessing(old: Json) -> Json:
    """Version 2 had the transforms as fields of the estimator."""
    new = old | {name: with_new_names(old[name]) for name in ("model", "completer")}
    chain = {name: new.pop(name) for name in ("scaler", "completer", "shapes")}
    chain |= {
        "columns": column_specs(**new.pop("coding")),
        "takes_bounds": old["kind"] == "mixture",
    }
    return new | {"preprocessing": chain}


def _without_doubts(estimator: Json) -> Json:
    """Version 2 took each column's gaps to be either low or at random."""
    none = _floats(np.empty(0))
    curves = {"columns": _array("int64", [0], []), "cut": none, "blur": none, "floor": none}

    def sure(mixture: Json) -> Json:
        return mixture | {"filling": mixture["filling"] | {"doubts": curves, "reach": None}}

    model, completer = estimator["model"], estimator["completer"]
    return estimator | {
        "model": sure(model) if estimator["kind"] == "mixture" else model,
        "completer": completer and completer | {"mixture": sure(completer["mixture"])},
    }


def _split(count: int, cases: dict[str, int]) -> Json:
    parts = {name: [n / count, 1.0] for name, n in cases.items() if n}
    return {"count": count, "design_effect": 1.0, "parts": parts}


def _baseline(old: Json) -> Json:
    """Version 2 counted rows, whatever their weights and subjects."""
    n = old["n_counted"]
    columns = {
        name: {
            "cells": _split(n, {state: own[state] for state in ("missing", "censored")}),
            "levels": _split(sum(own["levels"].values()), own["levels"]),
        }
        for name, own in old["columns"].items()
    }
    return {
        "n_rows": old["n_rows"],
        "n_counted": n,
        "n_subjects": float(n),
        "follows_weights": False,
        "clusters": _split(n, {str(i): size for i, size in enumerate(old["sizes"])}),
        "outliers": _split(n, {"outliers": old["outliers"]}),
        "columns": columns,
    }


def _reference(old: Json, kurtosis: float) -> Json | None:
    """Version 2 trimmed far cells from its moments, though not from its range.

    The fourth powers of n cells' deviates sum to n times their kurtosis. Where an end of the range
    exceeds that sum alone, the moments are not the column's, and there is no reference.
    """
    least, most = old["least"], old["most"]
    reach = ((old["count"] or _SAMPLED_ROWS) * max(kurtosis, 3.0)) ** 0.25 * old["deviation"]
    if max(most - old["mean"], old["mean"] - least) > reach:
        return None
    return old | {
        "deviation": old["deviation"] if most > least else 0.0,
        "kurtosis": kurtosis,
        "design_effects": [1.0, 1.0],
        "smallest": [max(least, -most, 0.0)],
        "largest": [max(most, -least)],
    }


def _estimator(old: Json, n_rows: int | None) -> Json:
    """Version 2 knew no long tails, and did not say how many rows its mixtures had counted."""
    new = old | {"tails": None, "log_likelihood": "nan"}
    if old["kind"] == "mixture":
        counted = float(min(n_rows, _SEARCHED_ROWS)) if n_rows else None
        new["model"] = old["model"] | {"surprise_rows": counted}
    if completer := old["completer"]:
        new["completer"] = completer | {"mixture": completer["mixture"] | {"surprise_rows": None}}
    return new


def _model_from_version_2(old: Json) -> Json:
    baseline = old["baseline"]
    estimator = _estimator(old["estimator"], baseline and baseline["n_rows"])
    references = {
        name: _reference(own, baseline["columns"][name]["kurtosis"] if baseline else 0.0)
        for name, own in old["references"].items()
    }
    return old | {
        "references": {name: own for name, own in references.items() if own},
        "baseline": baseline and _baseline(baseline),
        "estimator": _with_preprocessing(_without_doubts(estimator)),
    }


MODEL_MIGRATIONS: dict[int, Callable[[Json], Json]] = {
    1: _model_from_version_1,
    2: _model_from_version_2,
}
"""For each older version, the function that turns its JSON into the next version's."""
