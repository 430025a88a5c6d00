"""Run the experiments of papers B and C again.

  b-cmeans   paper B's Tables 2 to 5: SSFCM1, SSFCM2 and SSKFCM as published, and SSFCM_ID as
             published (in file order, where it leaks the classes, and shuffled) and with safeguards
  b-mixture  the SSFCM_ID cells of those tables, by FuzzyMixture(supervision="clamp")
  c          paper C's six validity indices and ARI, with and without outliers

The tables are iris, seeds, wine and wisconsin. Seeds is in no package: give a folder that holds
seeds.csv with --data.
"""

import sys

import datasets
import harness
import paper_b
import paper_c
from published import COUNTS

PARTS = ("b-cmeans", "b-mixture", "c")


def main() -> None:
    parser = harness.parser(__doc__, PARTS)
    parser.add_argument("--trials", type=harness.positive, default=20)
    options = parser.parse_args()
    try:
        parts, names = harness.chosen(options.parts, PARTS), harness.chosen(options.tables, COUNTS)
        known = datasets.load(options.data)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    known["wisconsin"] = known["breast_cancer_original"]
    if "seeds" in names and "seeds" not in known and parts != ["c"]:
        print("Seeds is skipped. Give a folder that holds seeds.csv with --data.", file=sys.stderr)
    tables = {name: known[name] for name in names if name in known}

    measured = []
    for part in (part for part in parts if part != "c" and tables):
        measured.append(paper_b.measure(tables, part, options.trials, options.jobs))
        harness.save(measured[-1], options.out, f"paper-{part}")
    if measured:
        paper_b.report(measured)
    own = {name: tables[name] for name in paper_c.TABLES if name in tables}
    if "c" in parts and own:
        results = paper_c.measure(own, options.trials, options.jobs)
        harness.save(results, options.out, "paper-c")
        paper_c.report(results)


if __name__ == "__main__":
    main()
