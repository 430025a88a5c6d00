"""The options of a fit, and the estimator and the command that they stand for."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from gapmeans.data.kinds import MOST_LEVELS
from gapmeans.errors import InputError, nearest
from gapmeans.estimators.base import Clusterer
from gapmeans.estimators.batch import BatchClusterer
from gapmeans.estimators.methods import METHODS, method
from gapmeans.estimators.mixture import FuzzyMixture
from gapmeans.jobs.fitted import FittedModel
from gapmeans.messages import Option, shell_line
from gapmeans.results.handover.naming import checked_names
from gapmeans.tables import ReadOptions, Table
from gapmeans.tables.options import as_names
from gapmeans.tables.pivot.naming import wide_names
from gapmeans.tables.text import find_columns

READING = tuple(option.name for option in fields(ReadOptions))
_FLAGGED = ("m", "scale", "gaps", "bootstrap")
"""The settings of an estimator that have a flag of their own."""
_MOST_DRAWS = 1000
_RANGE = re.compile(r"(\d{1,9}) *[-–] *(\d{1,9})")


def read_options(**given: Any) -> ReadOptions:
    """Reading options, of which the lists may also come as comma-separated text."""
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(given.get("missing_values"), str):
        given["missing_values"] = given["missing_values"].split(",")
    skipped = given.get("skip_rows", ())
    try:
        rows = skipped.split(",") if isinstance(skipped, str) else as_names(skipped)
        given["skip_rows"] = tuple(map(int, rows))
    except ValueError:
        raise InputError(Option("skip_rows"), f" takes row numbers, not {skipped!r}.") from None
    return ReadOptions(**given)


def take_reading(settings: dict[str, Any]) -> ReadOptions:
    """Remove the reading options from a call's other keywords."""
    return read_options(**{name: settings.pop(name) for name in READING if name in settings})


def check_weights(given: Any) -> None:
    """Refuse weights that are not a column's name."""
    if given is not None and not isinstance(given, str | Integral):
        raise InputError(Option("weights"), " takes a column's name. Add the weights to the table.")


def optional_tables(
    estimator: Clusterer,
    describe: Any = None,
    covariates: Any = None,
    draws: Any = None,
    applied: Any = False,
    like: Any = None,
) -> list[str]:
    """The tables that a run has beside the usual ones, by its method and its options."""
    reasons = {
        ("classification", "residuals"): isinstance(estimator, FuzzyMixture),
        ("outcomes", "contrasts"): describe,
        ("covariates",): covariates,
        ("draws",): draws,
        ("drift",): applied,
        ("agreement",): like,
    }
    return [name for names, reason in reasons.items() if reason for name in names]


@dataclass(frozen=True, eq=False, kw_only=True)
class FitOptions:
    """The arguments of `gapmeans.cluster`, which describes them."""

    method: str | None = None
    labels: Any = None
    use: Any = None
    ignore: Any = None
    seed: int = 0
    published: bool = False
    max_missing: float | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The estimator's own, such as `n_clusters`, `m` and `scale`."""
    id: str | int | None = None
    pivot: Any = None
    weights: str | int | None = None
    describe: Any = None
    covariates: Any = None
    draws: int | None = None
    names: Any = None
    like: FittedModel | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**32):
            raise InputError(
                Option("seed"), f" takes a whole number from 0 to 2³² − 1, not {self.seed!r}."
            )
        share = self.max_missing
        if share is not None and not (isinstance(share, Real) and 0 <= share <= 1):
            raise InputError(
                Option("max_missing"), f" takes a share from 0 to 1, such as 0.5, not {share!r}."
            )
        if self.draws is not None and not (
            isinstance(self.draws, Integral) and 1 <= self.draws <= _MOST_DRAWS
        ):
            said = f" takes a whole number from 1 to {_MOST_DRAWS:,}, not {self.draws!r}."
            raise InputError(Option("draws"), said)
        check_weights(self.weights)
        if self.like is not None and self.labels is not None:
            said = " both say what the clusters are called. Leave one out."
            raise InputError(Option("like"), " and ", Option("labels"), said)
        if self.names is not None:
            count = self.estimator_settings.get("n_clusters")
            names = checked_names(self.names, int(count) if isinstance(count, Integral) else None)
            object.__setattr__(self, "names", names)

    @property
    def profiles(self) -> bool:
        """Whether each row is standardised on its own."""
        return self.settings.get("scale") == "rows"

    @property
    def method_name(self) -> str:
        """The method that was named, or else the one that the settings call for."""
        if self.method is not None:
            return str(self.method).strip().lower()
        return "pds-fcm" if self.profiles or "m" in self.settings else "mixture"

    @property
    def label_column(self) -> str | None:
        """The name of the column of labels, unless they are absent or given row by row."""
        return str(self.labels) if isinstance(self.labels, str | Integral) else None

    @property
    def estimator_settings(self) -> dict[str, Any]:
        """`settings` as an estimator takes them."""
        settings = dict(self.settings)
        if self.like is not None:
            settings.setdefault("n_clusters", self.like.estimator.n_clusters_)
        if settings.get("scale") == "none":
            settings["scale"] = None
        if isinstance(counts := settings.get("n_clusters"), str) and (
            ends := _RANGE.fullmatch(counts)
        ):
            first, last = sorted(map(int, ends.groups()))
            settings["n_clusters"] = range(first, last + 1)
        return settings

    def category_columns(self, names: list[str]) -> list[str]:
        """The columns that are to be read as categories, whatever they hold."""
        labels = find_columns([self.label_column or ""], names, Option("labels"))
        return labels + find_columns(self.reading.categorical, names, Option("categorical"))

    def estimator(self) -> Clusterer:
        """The unfitted estimator."""
        name, settings = self.method_name, {"random_state": self.seed, **self.estimator_settings}
        for option in ("labels", "weights") if name in METHODS and METHODS[name].online else ():
            if getattr(self, option) is not None:
                said = f"{name} takes no {option}. Use a batch method, or leave out "
                raise InputError(said, Option(option), ".")
        if self.like is not None and name in METHODS and METHODS[name].online:
            said = f"{name} keeps its clusters in their order. Use a batch method, or leave out "
            raise InputError(said, Option("like"), ".")
        is_mixture = name in METHODS and METHODS[name].estimator == "FuzzyMixture"
        for option, given in (("draws", self.draws), ("bootstrap", settings.get("bootstrap"))):
            if given and name in METHODS and not is_mixture:
                said = f" needs a model of chances, and {name} is none. Give "
                raise InputError(Option(option), said, Option("method", "mixture"), ".")
        if "m" in settings and is_mixture:
            raise InputError(
                "The mixture has no fuzzifier. Leave out ", Option("m"), ", or use pds-fcm."
            )
        estimator = method(name, published=self.published)
        known = estimator.get_params()
        if unknown := [key for key in settings if key not in known]:
            hint = nearest(unknown[0], [*known, *READING, *(part.name for part in fields(self))])
            raise InputError(f"{name} has no setting {unknown[0]!r}.{hint}")
        estimator.set_params(**settings)
        supervision = estimator.get_params().get("supervision")
        if supervision and self.labels is None:
            raise InputError(
                f"{name} with supervision={supervision!r} learns from labels. "
                "Name their column with ",
                Option("labels"),
                ".",
            )
        if settings.get("bootstrap") and self.weights is not None:
            said = " draws independent rows of equal weight, so its test does not hold under "
            raise InputError(Option("bootstrap"), said, Option("weights"), ". Go by the BIC.")
        if self.labels is not None and not supervision:
            estimator.set_params(supervision="clamp")
        return estimator

    def command(self, path: str | None) -> str:
        """What repeats the run: a shell command if there is one, and else a Python call."""
        by_row = self.labels is not None and self.label_column is None
        given = {
            "k": self.settings.get("n_clusters"),
            "method": self.method,
            "labels": "labels" if by_row else self.labels,
            "use": as_names(self.use) or None,
            "ignore": as_names(self.ignore) or None,
            "id": self.id,
            "pivot": as_names(self.pivot) or None,
            "weights": self.weights,
            "describe": as_names(self.describe) or None,
            "covariates": as_names(self.covariates) or None,
            "draws": self.draws,
            "names": self.names and names_argument(self.names),
            "like": self.like and _model_argument(self.like.path),
            "seed": self.seed or None,
            "published": self.published or None,
            "max_missing": self.max_missing,
        }
        given = {name: _plain(value) for name, value in given.items() if value is not None}
        given |= reading_arguments(self.reading)
        settings = {k: _plain(value) for k, value in self.settings.items() if k != "n_clusters"}
        if path is None or by_row:
            call = {name: repr(value) for name, value in (given | settings).items()}
            call |= {"labels": "labels"} if by_row else {}
            words = [repr(path) if path else "table", *map("=".join, call.items())]
            return f"gapmeans.cluster({', '.join(words)})"
        if isinstance(counts := given.get("k"), range | list | tuple):
            is_range = isinstance(counts, range) and counts.step == 1
            given["k"] = f"{counts[0]}-{counts[-1]}" if is_range else str(list(counts))
        if isinstance(settings.get("gaps"), Mapping):
            given["gaps"] = settings.pop("gaps")
        given |= {k: str(settings.pop(k)).lower() for k in _FLAGGED if k in settings}
        own = [Option(name, str(value), is_setting=True) for name, value in settings.items()]
        return shell_command(["fit", path], given, *own)


def names_argument(names: tuple[str, ...]) -> str | tuple[str, ...]:
    """Names as one option, or as an option each if any holds a comma."""
    return names if any("," in name for name in names) else ",".join(names)


def _model_argument(path: Path | None) -> str:
    """A model's file, without the folders above the present one."""
    if path is None:
        return "model.json"
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def apply_command(model: Path | None, source: Any, reading: ReadOptions, **given: Any) -> str:
    """What repeats the application of a model: a shell command, or else a Python call."""
    given = {name: value for name, value in given.items() if value} | reading_arguments(reading)
    if isinstance(source, str | os.PathLike):
        saved = model.name if model else "model.json"
        return shell_command(["apply", saved, os.fspath(source)], given)
    return f"model.apply({', '.join(['table', *(f'{k}={v!r}' for k, v in given.items())])})"


def reading_arguments(reading: ReadOptions) -> dict[str, Any]:
    """The reading options that were set, as the command line takes them."""
    given = {name: getattr(reading, name) for name in READING}
    given = {name: value for name, value in given.items() if value != getattr(ReadOptions, name)}
    lists = (name for name in ("missing_values", "skip_rows") if name in given)
    return given | {name: ",".join(map(str, given[name])) for name in lists}


def shell_command(words: list[str], options: Mapping[str, Any], *settings: Option) -> str:
    """A gapmeans command line."""
    given = [*(Option(name, value) for name, value in options.items()), *settings]
    return shell_line(["gapmeans", *words, *(word for option in given for word in option.words())])


def _columns_in(given: Any, table: Table, option: str, patterns: bool) -> list[str]:
    """The used columns that an option names, or that were made from those that it names."""
    listed, made = list(as_names(given)), dict[str, list[str]]()
    for rule in table.rules:
        for name in {rule.name, rule.column}:
            made.setdefault(name, []).append(rule.name)
    if table.pivot:
        listed = wide_names(listed, table.pivot, table.left_out)
    found = find_columns(listed, list(made), Option(option), patterns)
    return list(dict.fromkeys(name for own in found for name in made[own]))


def stated_gaps(stated: Any, table: Table) -> dict[str, str]:
    """The columns of which `gaps` says why they are missing. A name wins over a pattern."""
    if not isinstance(stated, Mapping):
        return dict.fromkeys(table.values.columns if stated == "low" else (), "low")
    return {
        name: why
        for patterns in (True, False)
        for columns, why in stated.items()
        for name in _columns_in(str(columns), table, "gaps", patterns)
    }


def _thin_visits(table: Table) -> dict[str, str]:
    """The kinds of the visits that show only a few of a measure's numbers, which are no levels."""
    numbers = {cells.name: cells.to_numpy() for cells in table.values if cells.dtype.is_float()}
    kinds: dict[str, str] = {}
    for columns in table.pivot.trajectories().values() if table.pivot else ():
        cells = {column.name: numbers[column.name] for column in columns if column.name in numbers}
        seen = {name: np.unique(own[~np.isnan(own)]) for name, own in cells.items()}
        every = np.unique(np.concatenate([np.empty(0), *seen.values()]))
        kind = "count" if ((every % 1 == 0) & (every >= 0)).all() else "number"
        most = min(len(every) - 1, MOST_LEVELS)
        kinds |= {name: kind for name, own in seen.items() if len(own) <= most}
    return kinds


def settle_columns(estimator: Clusterer, table: Table, use: Any = None) -> None:
    """Pass on the kinds asked of number columns, and spell out the lists and patterns in `gaps`.

    The estimator's own `kinds` come first. A column that `use` has by its own name counts even if
    it restates others. The blanks of a skipped question say nothing that its gate has not said.
    """
    if not isinstance(estimator, BatchClusterer):
        return
    estimator.check_settings()
    numbers = [rule for rule in table.rules if rule.kind == "number"]
    if asked := _thin_visits(table) | {r.name: r.treat_as for r in numbers if r.treat_as}:
        estimator.set_params(kinds={**asked, **(estimator.kinds or {})})
    if use is not None and estimator.get_params().get("keep_restated") is False:
        estimator.set_params(keep_restated=_columns_in(use, table, "use", False) or False)
    if isinstance(estimator.gaps, Mapping) or (table.skips and estimator.gaps == "auto"):
        skipped = {rule.column: "random" for rule in table.skips}
        estimator.set_params(gaps=skipped | stated_gaps(estimator.gaps, table))
