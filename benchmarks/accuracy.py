"""The default model beside its peers, on real and simulated tables whose truth is known.

For each real table and seed, the rows are shuffled and at most 1,500 kept, and constant columns
are dropped. Then 20% of the cells are hidden, unless over 2% are missing already or the table is
one of shapes. Peers get z-scores and indicator columns, and the mixture gets the frame as it is.
Scores are averaged within a table, then over tables.

--data has a folder for each of the sets pool, more, labelled, mixed and shapes, with CSV files
whose last column is `class`. Without it, the labelled set has only the tables that come from
packages, as the held-out and the fresh set do.

On each set of real tables:
  count          ARI, with the number of classes given
  auto           ARI, with the number of clusters left to the method
  fills          RMSE of the hidden numbers in standard deviations, the coverage of their 90%
                 intervals, and the share of categories and 0/1 cells that are filled wrongly
  labels         share of the unlabelled rows that are wrong, with 10% of each class labelled
On some of the labelled set:
  outliers       Iris and Wine with 10% gaps, before and after 10% gross outliers are added
  conditions     ARI on nine tables with skew, zeros, ratings, detection limits or noise columns
  censoring      fills and intervals of their lowest 30%, with the limits given and not
  false-low      how often gaps that are not low are called so, and what that costs
On the labelled set, and on tables with no clusters:
  restated       what one more column, which restates others, changes
On the pool:
  reruns         how often another seed on 90% of the rows bears out "firm" and "clear, stable"
On the shapes of three columns:
  shape-gaps     ARI before and after 10% of the cells are hidden
On the file of --ubiquitin:
  ubiquitin      the filled fold change of proteins that are absent from the controls
On simulated tables:
  latent         latent classes of 0/1 items, beside StepMix
  structureless  how often a table with no clusters is said to have none
  calibration    the mean top membership, beside the share of rows placed rightly
  wide           fills of a 2,000 × 1,000 table of factors
  rare           a cluster of 200 rows in 200,000

Results go to --out. The peers' lines there are kept until they are measured again, and
--no-peers shows them beside a new run of the mixture.
"""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import datasets
import harness
import pandas as pd
import targets
from parts import believed, changed, invented, real, report
from parts.trial import PLACE, Trial, lines

PACKAGED = ("labelled", "held-out", "fresh")
SETS = (*real.FOLDERS, *PACKAGED[1:])


def real_sets(options: Namespace) -> dict[str, datasets.Tables]:
    """The sets and tables that were asked for."""

    def load(group: str) -> datasets.Tables:
        if group not in real.FOLDERS:
            return datasets.held_out(datasets.FRESH if group == "fresh" else datasets.HELD_OUT)
        return datasets.folder(options.data / group) if options.data else datasets.load()

    asked = harness.chosen(options.sets, SETS if options.data else PACKAGED)
    sets = {group: load(group) for group in asked}
    names = harness.chosen(options.tables, [name for tables in sets.values() for name in tables])
    return {group: {n: t[n] for n in t if n in names} for group, t in sets.items()}


def trials(parts: list[str], options: Namespace) -> Iterator[Trial]:
    """The trials of these parts."""
    if options.parts and "ubiquitin" in parts and not options.ubiquitin:
        raise ValueError("Give the file of the ubiquitin part with --ubiquitin.")
    sets = real_sets(options)
    labelled = sets.get("labelled", {})
    for seed in range(options.seeds):
        if shared := [part for part in parts if part in real.PEERS]:
            yield from real.hidden(sets, shared, seed)
        if "outliers" in parts:
            yield from real.outliers(labelled, seed)
        if "shape-gaps" in parts:
            yield from real.shape_gaps(sets.get("shapes", {}), seed)
        if "restated" in parts:
            yield from believed.restated(labelled, seed)
        if "reruns" in parts:
            yield from believed.reruns(sets, seed)
        if "conditions" in parts or "censoring" in parts:
            yield from changed.changed(labelled, parts, seed)
        if "false-low" in parts:
            yield from changed.false_low(labelled, seed)
        if "ubiquitin" in parts and options.ubiquitin:
            yield from changed.ubiquitin(options.ubiquitin, seed)
        for part in (part for part in parts if part in invented.PARTS):
            yield from invented.PARTS[part](seed)


def save(results: pd.DataFrame, folder: Path, name: str) -> pd.DataFrame:
    """Write a part's results, and return them with the peers' saved lines for the same trials.

    The file keeps its other sets, and the peers' lines that were not measured again.
    """
    joined = results
    if (path := folder / f"{name}.csv").exists():
        saved = pd.read_csv(path)
        stale = saved["method"].isin(real.ROBUST) & saved["set"].isin(results["set"])
        joined = pd.concat([results, saved[~stale]]).drop_duplicates([*PLACE, "method", "measure"])
    harness.save(joined, folder, name)
    return joined.merge(results[PLACE].drop_duplicates())


def main() -> None:
    parser = harness.parser(__doc__, targets.PARTS)
    parser.add_argument("--sets", help=f"any of {', '.join(SETS)}; by default all")
    parser.add_argument(
        "--ubiquitin",
        type=Path,
        metavar="FILE",
        help="log₂ intensities of UbiLength (R package DEP): an identifier, Ctrl_1 ... Ubi6_3",
    )
    parser.add_argument("--seeds", type=harness.positive, default=1, help="seeds 0 to N - 1")
    parser.add_argument("--no-peers", action="store_true", help="use the peers' saved results")
    options = parser.parse_args()
    try:
        parts = harness.chosen(options.parts, targets.PARTS)
        tasks = [(trial, not options.no_peers) for trial in trials(parts, options)]
    except (ValueError, OSError) as error:
        parser.error(str(error))
    if (results := harness.run(lines, tasks, options.jobs)).empty:
        parser.error("None of these parts applies to these tables.")
    report.show(
        {
            part: save(own.drop(columns="part"), options.out, f"accuracy-{part}")
            for part, own in results.groupby("part")
        }
    )


if __name__ == "__main__":
    main()
