"""The options of a stream: those given now, held against those that its state began with."""

import json
from collections.abc import Mapping
from typing import Any

from gapmeans.errors import InputError
from gapmeans.estimators.methods import METHODS
from gapmeans.jobs.options import READING, FitOptions, read_options
from gapmeans.messages import Message, Option
from gapmeans.stream.estimators.base import OnlineClusterer
from gapmeans.stream.estimators.cmeans import OnlineFuzzyCMeans
from gapmeans.stream.estimators.mixture import OnlineFuzzyMixture

_OWN = {"method": None, "published": False, "use": None, "ignore": None, "names": None}
_OF_ONE_INPUT = ("sep", "encoding", "header_row", "skip_rows")
_NAMED = (*_OWN, *READING, "m", "scale", "forget", "grow", "n_clusters", "random_state")
ANOTHER_STREAM = Message("start another stream with a new ", Option("state"), " file.")


class StreamOptions(FitOptions):
    """The options of a fit whose method is online."""

    @property
    def method_name(self) -> str:
        """The method that was named, or else the mixture, unless a setting is one of c-means."""
        if self.method is not None:
            return super().method_name
        own = OnlineFuzzyCMeans().get_params().keys() - OnlineFuzzyMixture().get_params().keys()
        return "online-pds" if self.published or own & self.settings.keys() else "online-mixture"

    def learner(self) -> OnlineClusterer:
        """The unfitted estimator."""
        estimator = self.estimator()
        assert isinstance(estimator, OnlineClusterer)
        return estimator


def flag(name: str) -> Option:
    """An option as the command spells it."""
    return Option(name, is_setting=name not in _NAMED)


def fit_options(options: Mapping[str, Any]) -> StreamOptions:
    """A stream's flat options, sorted into those of the reader and of the estimator."""
    settings = {k: v for k, v in options.items() if k not in _OWN and k not in READING}
    reading = read_options(**{name: options.get(name) for name in READING})
    own = {name: options.get(name, default) for name, default in _OWN.items()}
    return StreamOptions(
        **own, seed=settings.pop("random_state", 0), reading=reading, settings=settings
    )


def _complete(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the options, and spell out every default, so that they can be compared."""
    chosen = fit_options(given)
    online = [name for name, row in METHODS.items() if row.online]
    if chosen.method_name not in online:
        raise InputError(
            "A stream's ", Option("method"), f" is one of {', '.join(online)}; not {chosen.method}."
        )
    if given.get("n_clusters", "auto") == "auto":
        needs = "A new stream needs its number of clusters, such as "
        raise InputError(needs, Option("k", 3), ". With ", Option("grow"), " it adds more.")
    estimator = chosen.learner()
    estimator.check_settings()
    params = estimator.get_params()
    options = {"method": chosen.method_name, "published": chosen.published} | params
    options |= {name: getattr(chosen.reading, name) for name in READING}
    for name in ("use", "ignore", "names"):
        options[name] = getattr(chosen, name) or None
    return json.loads(json.dumps(options))


def _comparable(name: str, value: Any) -> Any:
    if name in ("use", "ignore", "categorical", "as_typed", "missing_values") and value is not None:
        return {part.strip().casefold() for entry in value for part in entry.split(",")}
    return value


def _contradiction(name: str, saved: Any, given: Any) -> InputError:
    began = f" contradicts the state: it began with {name}={saved!r}, not {given!r}."
    return InputError(flag(name), began, " Leave the option out, or ", ANOTHER_STREAM)


def settle(
    given: Mapping[str, Any], saved: Mapping[str, Any] | None, bound: bool
) -> dict[str, Any]:
    """The options of this run. Once the state is `bound` by a model, none may contradict it."""
    if saved is None:
        return _complete(given)
    if not bound and ("n_clusters" in given or "method" in given):
        kept = {name: saved[name] for name in ("n_clusters", "method")}
        if fit_options(given).method_name != "online-mixture":  # The settings call for c-means.
            kept["method"] = saved["method"].replace("mixture", "pds")
        return _complete({**kept, **given})
    saved = {**_complete(saved), **saved}  # An option that is newer than the state has its default.
    if bound and fit_options({"method": saved["method"], **given}).method_name != saved["method"]:
        raise _contradiction("method", saved["method"], given["method"])
    options = _complete({**saved, **given})
    for name in (name for name in given if bound and name not in (*_OF_ONE_INPUT, "n_jobs")):
        if _comparable(name, options[name]) != _comparable(name, saved[name]):
            raise _contradiction(name, saved[name], options[name])
    return {**saved, **{name: options[name] for name in _OF_ONE_INPUT}} if bound else options
