"""The options that commands share, and the text of their values as Python values."""

import ast
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from gapmeans.errors import InputError


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    """An option that takes a value, and whose default goes without saying."""
    return Option(*names, metavar=metavar, help=text, show_default=False, **more)


def _split(lists: list[str] | None) -> list[str] | None:
    return ",".join(lists).split(",") if lists else None


def _one_or_each(entries: list[str] | None) -> list[str] | None:
    return entries if not entries or entries[1:] else entries[0].split(",")


Text = str | None
Texts = list[str] | None

Count = Annotated[
    Text,
    option(
        "N|A-B",
        "The number of clusters, or a range to compare. By default it is found.",
        "-k",
        "--clusters",
    ),
]
Method = Annotated[Text, option("NAME", "One of `gapmeans methods`.", "--method")]
Labels = Annotated[Text, option("COL", "Known classes; an empty cell is unlabelled.", "--labels")]
Use = Annotated[Texts, option("COLS", "Cluster on these columns only.", "--use")]
Ignore = Annotated[Texts, option("COLS", "Leave these columns out.", "--ignore")]
Id = Annotated[Text, option("COL", "Names the rows in the report; not clustered.", "--id")]
Pivot = Annotated[
    Texts, option("COL", "A long table's visit, time or analyte: cluster each --id.", "--pivot")
]
Weights = Annotated[Text, option("COL", "Survey weights of the rows.", "--weights")]
Describe = Annotated[
    Texts, option("COLS", "Compare these between the clusters; not clustered.", "--describe")
]
Covariates = Annotated[
    Texts, option("COLS", "Predict the cluster from these, as odds ratios.", "--covariates")
]
Bootstrap = Annotated[
    Text, option("N", "Test each count against one fewer, on N drawn tables.", "--bootstrap")
]
Draws = Annotated[
    int | None, option("N", "Random completions, for multiple imputation.", "--draws")
]
Names = Annotated[
    Texts, option("A,B,C", "A name for each cluster, in their order.", callback=_one_or_each)
]
Like = Annotated[
    Text, option("MODEL", "Fit afresh; number and name the clusters as this model does.", "--like")
]
Transpose = Annotated[bool, Option("--transpose", help="Cluster the columns, not the rows.")]
Fuzzifier = Annotated[Text, option("M|auto", "The fuzzifier of c-means, above 1.", "--m")]
Scale = Annotated[Text, option("HOW", "standard, minmax, rows (profiles) or none.", "--scale")]
_GAPS = "Why cells are missing: auto (the default), random or low; COLS=low for some columns."
Gaps = Annotated[Texts, option("WHY", _GAPS)]
Published = Annotated[
    bool, Option("--published", help="The method as in its paper: m=2, no scaling or safeguards.")
]
MaxMissing = Annotated[
    float | None, option("SHARE", "Do not learn from rows that lack more than this.")
]
Settings = Annotated[Texts, option("NAME=VALUE", "Any setting of the estimator.", "--set")]
Seed = Annotated[int, Option("--seed", metavar="N", help="The same seed gives the same result.")]

Out = Annotated[Path | None, option("DIR", "Save the results in this folder.", "-o", "--out")]
Xlsx = Annotated[bool, Option("--xlsx", help="Also save the tables as an Excel workbook.")]
Scheduler = Annotated[Text, option("ADDRESS", "For a folder: a Dask scheduler to run on.")]
_FILE = "A text, Excel, Parquet, SPSS, Stata, SAS or ARFF file, or a folder of Parquet files."
File = Annotated[str, Argument(metavar="FILE", help=_FILE)]

_READING = {
    "sep": Annotated[Text, option("CHAR", "The separator, or tab, semicolon or bar.")],
    "decimal": Annotated[Text, option("MARK", "The decimal mark: '.' or ','.")],
    "encoding": Annotated[Text, option("NAME", "Such as utf-8, utf-16 or cp1252.")],
    "header_row": Annotated[int | None, option("N", "The row of column names; 0 for none.")],
    "sheet": Annotated[Text, option("NAME", "A workbook's sheet, by name or number.")],
    "missing_values": Annotated[
        Texts, option("WORDS", "Further spellings of a gap: -200, or bmi=0.", callback=_split)
    ],
    "categorical": Annotated[Texts, option("COLS", "Read these as categories.")],
    "ordinal": Annotated[Texts, option("COLS", "Read these as levels in order.")],
    "order": Annotated[Texts, option("COLS=A<B<C", "A scale's levels, from the lowest.")],
    "continuous": Annotated[Texts, option("COLS", "Read these as plain measurements.")],
    "as_typed": Annotated[Texts, option("COLS", "Infer no gaps and merge no spellings in these.")],
    "skip_rows": Annotated[Text, option("ROWS", "Rows to leave unread, such as totals.")],
}
_WORDS = {"true": True, "false": False, "none": None}


def reads_a_table(*without: str) -> Callable[[Any], Any]:
    """Give a command the reading options, but for those named, as its `**reading`."""

    def declare(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in _READING.items()
            if name not in without
        ]
        command.__signature__ = inspect.Signature([*own, *added])
        return command

    return declare


def _value_of(text: str) -> Any:
    """A number, a list, true, false or none as such, and anything else as text."""
    try:
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError):
        return text


def values_of(value: Any) -> Any:
    """Text with commas as a list of values."""
    is_list = isinstance(value, str) and "," in value
    return [_value_of(part.strip()) for part in value.split(",")] if is_list else value


def _gaps_of(entries: list[str]) -> str | dict[str, str]:
    """One word for the whole table, or a word for each list of columns."""
    pairs = [entry.rpartition("=") for entry in entries]
    stated = {columns or "*": why.strip() for columns, _, why in pairs}
    return stated if any(columns for columns, _, _ in pairs) else stated["*"]


def settings_of(pairs: Texts, gaps: Texts = None, **named: Text) -> dict[str, Any]:
    """An estimator's settings, from `--set` and from the options that stand for one."""
    texts = {name: text for name, text in named.items() if text is not None}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, such as n_init=20, not {pair!r}.")
        texts[name.strip().replace("-", "_")] = text
    settings = {name: _value_of(text.strip()) for name, text in texts.items()}
    return ({"gaps": _gaps_of(gaps)} if gaps else {}) | settings
