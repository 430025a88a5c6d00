"""Run the papers' experiments again, and test their claims.

  weighted       the four methods with feature weights against ocs-fcm, on real numeric tables as
                 they are, with ten noise columns and with heavy-tailed noise; and on simulated
                 ones whose clusters overlap, or lie in one column
  ssfcm-cmeans   Tables 2 to 5: SSFCM1, SSFCM2 and SSKFCM as published, and SSFCM_ID as published
                 (in file order, where it leaks the classes, and shuffled) and with safeguards
  ssfcm-mixture  the SSFCM_ID cells of those tables, by FuzzyMixture(supervision="clamp")
  online         the online paper's six validity indices and ARI, with and without outliers

--data is as for accuracy.py: it has the folders pool, more and labelled. The last three parts use
iris, wine, wisconsin and, from the labelled folder, seeds, which is in no package.
"""

import sys
from argparse import Namespace

import datasets
import harness
import online_paper
import ssfcm_paper
import weighted_paper
from published import COUNTS

PARTS = ("weighted", "ssfcm-cmeans", "ssfcm-mixture", "online")


def papers_tables(options: Namespace) -> datasets.Tables:
    """The tables of the SSFCM paper that were asked for and can be found."""
    folder = options.data
    if folder and (folder / "labelled").is_dir():
        folder /= "labelled"
    names, known = harness.chosen(options.tables, COUNTS), datasets.load(folder)
    known["wisconsin"] = known["breast_cancer_original"]
    if "seeds" in names and "seeds" not in known:
        print("Seeds is skipped. Give a folder that holds seeds.csv with --data.", file=sys.stderr)
    return {name: known[name] for name in names if name in known}


def reproduce(parts: list[str], tables: datasets.Tables, options: Namespace) -> None:
    """The parts of the SSFCM paper and the online paper."""
    measured = []
    for part in (part for part in parts if part.startswith("ssfcm") and tables):
        measured.append(ssfcm_paper.measure(tables, part, options.trials, options.jobs))
        harness.save(measured[-1], options.out, part)
    if measured:
        ssfcm_paper.report(measured)
    own = {name: tables[name] for name in online_paper.TABLES if name in tables}
    if "online" in parts and own:
        results = online_paper.measure(own, options.trials, options.jobs)
        harness.save(results, options.out, "online")
        online_paper.report(results)


def main() -> None:
    parser = harness.parser(__doc__, PARTS)
    parser.add_argument("--trials", type=harness.positive, default=20, help="of the papers' tables")
    parser.add_argument("--seeds", type=harness.positive, default=3, help="of the weighted part")
    options = parser.parse_args()
    try:
        parts = harness.chosen(options.parts, PARTS)
        sets = weighted_paper.sets(options.data, options.tables) if "weighted" in parts else {}
        tables = papers_tables(options) if parts != ["weighted"] else {}
    except (ValueError, OSError) as error:
        parser.error(str(error))
    if sets:
        results = weighted_paper.measure(sets, options.seeds, options.jobs)
        harness.save(results, options.out, "weighted")
        weighted_paper.report(results)
    reproduce(parts, tables, options)


if __name__ == "__main__":
    main()
