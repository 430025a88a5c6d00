"""The result of a comparison: its tables, its text and its files."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl
from scipy.special import stdtrit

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
    "nmi": pl.Float64,
    "error_rate": pl.Float64,
    "misclassified": pl.Int64,
    "scored": pl.Int64,
    "fill_rmse": pl.Float64,
    "uses_labels": pl.Boolean,
    "seconds": pl.Float64,
    "problem": pl.String,
}
_SHOWN = {
    "ari": ("ARI", 3),
    "nmi": ("NMI", 3),
    "error_rate": ("Error %", 1),
    "fill_rmse": ("Fill RMSE", 3),
}
_BLOCK = ["missing", "labelled"]
_KEY = (
    "Means ± standard errors. ARI, NMI and error are of the unlabelled rows; the fill error is of\n"
    "the hidden numeric cells, in standard deviations. The difference from the best is taken\n"
    "trial by trial, and has a 95% interval."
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
        """Each score's mean and standard error (`_se`), over the trials that ran (`trials`).

        `best` marks the highest ARI at each rate and share. `difference` is the mean of a method's
        ARI less the best one's in the same trial, and has a 95% interval (`_low`, `_high`).
        """
        scores = [pl.col(name) for name in (*_SHOWN, "misclassified")]
        errors = [(score.std() / score.count().sqrt()).name.suffix("_se") for score in scores]
        means = self.trials.group_by("method", *_BLOCK, maintain_order=True).agg(
            *(score.mean() for score in scores),
            *errors,
            trials=pl.col("ari").count(),
            uses_labels=pl.col("uses_labels").any(),
        )
        return means.join(self._differences(means), ["method", *_BLOCK], maintain_order="left")

    def _differences(self, means: pl.DataFrame) -> pl.DataFrame:
        """A method that ran on fewer draws than another is not the best: they may be the easy."""
        ranked = means.sort("trials", "ari", descending=True, maintain_order=True)
        best = ranked.unique(_BLOCK, keep="first").select("method", *_BLOCK)
        paired = self.trials.join(
            self.trials.join(best, best.columns),
            [*_BLOCK, "trial"],
            suffix="_best",
            maintain_order="left",
        )
        lead = pl.col("ari") - pl.col("ari_best")
        found = paired.group_by("method", *_BLOCK).agg(
            best=((pl.col("method") == pl.col("method_best")) & lead.is_not_null()).any(),
            difference=lead.mean(),
            error=lead.std() / lead.count().sqrt(),
            pairs=lead.count().cast(pl.Float64),
        )
        half = found["error"] * stdtrit(found["pairs"].to_numpy() - 1, 0.975)
        return found.drop("error", "pairs").with_columns(
            difference_low=pl.col("difference") - half, difference_high=pl.col("difference") + half
        )

    def summary(self) -> str:
        """The text that `gapmeans compare` prints."""
        planned, means = self.trials["trial"].n_unique(), self.means
        heads = (head for head, _ in _SHOWN.values())
        rows = [["Labelled", "Hidden", "Method", *heads, "ARI less the best", "Trials"]]
        for _, block in means.group_by("labelled", "missing", maintain_order=True):
            for line in block.iter_rows(named=True):
                shares = (f"{100 * line[name]:g}%" for name in ("labelled", "missing"))
                name = line["method"] + "*" * line["uses_labels"]
                scores = (_mean(line[s], line[f"{s}_se"], _SHOWN[s][1]) for s in _SHOWN)
                rows.append([*shares, name, *scores, _lead(line), f"{line['trials']} of {planned}"])
            rows.append([""] * len(rows[0]))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(map(str.format, ("{:>{}}", "{:>{}}", "{:{}}", *["{:>{}}"] * 6), row, widths))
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


def _lead(line: dict[str, Any]) -> str:
    mean, low, high = (line[f"difference{end}"] for end in ("", "_low", "_high"))
    if line["best"] or mean is None:
        return "best" if line["best"] else "-"
    return f"{mean:z.3f}" + ("" if low is None else f" ({low:z.3f}, {high:z.3f})")


def _mean(mean: float | None, error: float | None, digits: int) -> str:
    if mean is None:
        return "-"
    return f"{mean:z.{digits}f}" + ("" if error is None else f" ± {error:.{digits}f}")
