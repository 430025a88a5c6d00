"""The result of a comparison: its tables, its text and its files."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from gapmeans.jobs.destination import write_results
from gapmeans.tables import write_csv
from gapmeans.tables.writing.atomic import Content, PathLike

TABLE, PLOT = "compare.csv", "compare.png"
COLUMNS = {
    "method": pl.String,
    "missing": pl.Float64,
    "labelled": pl.Float64,
    "trial": pl.Int64,
    "ari": pl.Float64,
    "error_rate": pl.Float64,
    "misclassified": pl.Int64,
    "scored": pl.Int64,
    "fill_rmse": pl.Float64,
    "uses_labels": pl.Boolean,
    "seconds": pl.Float64,
    "problem": pl.String,
}
_SHOWN = {"ari": ("ARI", 3), "error_rate": ("Error %", 1), "fill_rmse": ("Fill RMSE", 3)}
_KEY = (
    "Means ± standard errors. ARI and error are of the unlabelled rows; the fill error is of the\n"
    "hidden numeric cells, in standard deviations."
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `gapmeans.compare` gives. Its tables are polars frames.

    Attributes
    ----------
    trials : a line for each method, missing rate, labelled share and trial
    notices : what was decided on the user's behalf, and which methods could not run
    """

    trials: pl.DataFrame
    notices: list[str]
    path: Path | None = None
    """The file that was read, which no result may replace."""

    @cached_property
    def means(self) -> pl.DataFrame:
        """Each score's mean and standard error (`_se`), over the trials that ran (`trials`)."""
        scores = [pl.col(name) for name in (*_SHOWN, "misclassified")]
        errors = [(score.std() / score.count().sqrt()).name.suffix("_se") for score in scores]
        return self.trials.group_by("method", "missing", "labelled", maintain_order=True).agg(
            *(score.mean() for score in scores),
            *errors,
            trials=pl.col("ari").count(),
            uses_labels=pl.col("uses_labels").any(),
        )

    def summary(self) -> str:
        """The text that `gapmeans compare` prints."""
        planned, means = self.trials["trial"].n_unique(), self.means
        rows = [["Labelled", "Hidden", "Method", *(head for head, _ in _SHOWN.values()), "Trials"]]
        for _, block in means.group_by("labelled", "missing", maintain_order=True):
            for line in block.iter_rows(named=True):
                shares = (f"{100 * line[name]:g}%" for name in ("labelled", "missing"))
                name = line["method"] + "*" * line["uses_labels"]
                scores = (_mean(line[s], line[f"{s}_se"], _SHOWN[s][1]) for s in _SHOWN)
                rows.append([*shares, name, *scores, f"{line['trials']} of {planned}"])
            rows.append([""] * len(rows[0]))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(map(str.format, ("{:>{}}", "{:>{}}", "{:{}}", *["{:>{}}"] * 4), row, widths))
            for row in rows
        ]
        star = " * learns from the labelled rows." * means["uses_labels"].any()
        return "\n".join([*map(str.rstrip, lines), _KEY + star])

    def save(self, directory: PathLike) -> list[Path]:
        """Write the trials and the plot of their ARI, both or neither, and return their paths."""
        from gapmeans.results.report.plots.compare import comparison_figure

        files: dict[str, Content] = {
            # Without the timings, a run repeats to the byte.
            TABLE: partial(write_csv, self.trials.drop("seconds")),
            PLOT: comparison_figure(self.trials).savefig,
        }
        return write_results(Path(directory).expanduser(), files, [*filter(None, [self.path])])

    def __repr__(self) -> str:
        return self.summary()


def _mean(mean: float | None, error: float | None, digits: int) -> str:
    if mean is None:
        return "-"
    return f"{mean:z.{digits}f}" + ("" if error is None else f" ± {error:.{digits}f}")
