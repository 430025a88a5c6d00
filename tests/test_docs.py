"""The manual's examples run as printed and give what it says, and its links lead somewhere.

Blocks marked `python` and `sh` are examples. Those marked `shell` install or benchmark.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

from gapmeans.estimators.methods import METHODS

ROOT = Path(__file__).parents[1]
INCLUDING = "index", "changelog"
"""Pages of the site that only include others. `make docs` checks them."""
PAGES = [ROOT / "README.md", *sorted(p for p in ROOT.glob("docs/*.md") if p.stem not in INCLUDING)]


def in_shell(script):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def by_line(script, run):
    """Our own commands run in this process, which spares each its start."""
    for line in script.replace("\\\n", "").splitlines():
        program, *words = shlex.split(line, comments=True)
        if program != "gapmeans" or {">>", "|"} & set(words):
            yield in_shell(line)
            continue
        target = words[-1] if words[-2:-1] == [">"] else None
        done = run(*(words[:-2] if target else words))
        assert done.code == 0, done.err
        if target:
            Path(target).write_text(done.out, "utf-8")
        yield done.out


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


EXAMPLES = [(page, kind) for page in PAGES for kind in ("sh", "python") if blocks(page, kind)]


def check_readme(folder, printed):
    pairs = pl.read_csv(folder / "out/rows.csv").select("Species", "cluster").unique()
    assert len(pairs) == pairs["cluster"].n_unique() == 3


def check_survey(folder, printed):
    counts = pl.read_csv(
        "\n".join(printed[printed.index("count,chosen") :].splitlines()[:5]).encode()
    )
    best = counts.sort("bic").row(0, named=True)
    assert (best["count"], best["chosen"]) == (3, True)
    assert best["relative_entropy"] == pytest.approx(0.9, abs=0.05)
    assert counts["blrt_p"][2] < 0.05 < counts["blrt_p"][3]
    assert pl.read_csv(folder / "classes/residuals.csv")["residual"].max() < 3.84
    assert pl.read_csv(folder / "classes/covariates.csv").filter(term="age")["high"].max() < 1
    cyclists = pl.read_csv(folder / "weighted/clusters.csv").filter(q_cycles_weekly="Yes")
    shares = cyclists.select("share", "weighted_share").row(0)
    assert shares == pytest.approx((1 / 3, 1 / 5), abs=0.04)


def check_lab_values(folder, printed):
    assert set(pl.read_csv(folder / "water/columns.csv").filter("used")["transform"]) == {"log"}
    depths = pl.read_csv(folder / "water/outcomes.csv")["mean"]
    arsenic = pl.read_csv(folder / "water/clusters.csv")["arsenic"]
    assert len(arsenic) == 3
    assert depths.arg_max() == arsenic.arg_max()


def check_proteins(folder, printed):
    assert "missing because they are low" in " ".join(printed.split())
    rows = pl.read_csv(folder / "shapes/rows.csv")
    assert rows["cluster"].drop_nulls().n_unique() == 4
    assert (rows["status"] == "clear").mean() > 0.9


def check_trajectories(folder, printed):
    rows, early = (pl.read_csv(folder / name / "rows.csv") for name in ("courses", "early"))
    assert rows["pain_20"].is_null().mean() == pytest.approx(1 / 3, abs=0.03)
    courses = pl.read_csv(folder / "courses/clusters.csv").sort("pain_20")
    fast, slow, back = courses.select("pain_0", "pain_8", "pain_20").rows()
    assert fast[1] < fast[0] / 2 and slow[0] > slow[1] > slow[2] and back[2] > 1.5 * back[1]
    assert (rows["cluster"] == early["cluster"]).mean() > 0.8
    forecasts = pl.read_csv(folder / "early/fills.csv").filter(column="pain_20")
    assert rows["pain_20"].is_between(forecasts["low"], forecasts["high"]).mean() > 0.8


def check_apply(folder, printed):
    assert pl.read_csv(folder / "scored/drift.csv")["drifted"].any()
    new = pl.read_csv(folder / "scored/rows.csv").filter(pl.col("Species").str.contains("Chin"))
    assert (new["status"] == "outlier").mean() > 0.5


def check_segments(folder, printed):
    centres = pl.read_csv(folder / "segments/clusters.csv")
    telling = "orders_per_year", "percent_on_discount", "days_since_order", "average_basket"
    assert [centres[name].arg_max() for name in telling] == [0, 1, 2, 3]
    rules, rows = (pl.read_csv(folder / f"segments/{name}.csv") for name in ("rules", "rows"))
    assert rules["fidelity"][0] == pytest.approx(0.97, abs=0.02) and rules["faithful"].all()
    assert rules["condition"].str.contains("days_since_order is at least 100").any()
    query = f"SELECT {(folder / 'segments/rules.sql').read_text()} FROM 'examples/customers.csv'"
    assert (
        pl.Series([name for (name,) in duckdb.sql(query).fetchall()]) == rows["cluster"]
    ).mean() > 0.95
    found = pl.read_csv(folder / "later/agreement.csv").select("cluster", "earlier", "verdict")
    kept = [(name, name, "came back") for name in ("Regulars", "Bargain hunters", "Big spenders")]
    assert found.rows() == [*kept, (None, "Lapsed", "gone")]


def check_from_the_papers(folder, printed):
    trials = pl.read_csv(folder / "all/compare.csv")
    papers = {name for name, row in METHODS.items() if re.match("Hath|Yang|doi|Bod", row.source)}
    assert set(trials["method"]) == papers
    assert trials["ari"].min() > 0.1 and not trials["ari"].has_nulls()
    assert (folder / "all/compare.png").exists()


CLAIMS = {
    ("from-the-papers", "sh"): check_from_the_papers,
    ("segments", "sh"): check_segments,
    ("README", "sh"): check_readme,
    ("survey", "sh"): check_survey,
    ("lab-values", "sh"): check_lab_values,
    ("proteins", "sh"): check_proteins,
    ("trajectories", "sh"): check_trajectories,
    ("apply", "sh"): check_apply,
}


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
@pytest.mark.parametrize(("page", "kind"), EXAMPLES, ids=lambda value: Path(value).name)
def test_examples_run_and_give_what_their_page_says(page, kind, tmp_path, run):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script, printed = "".join(blocks(page, kind)), ""
    if kind == "python":
        exec(script, {"__name__": "__main__"})
    else:
        printed = in_shell(script) if page.stem == "README" else "".join(by_line(script, run))
    if check := CLAIMS.get((page.stem, kind)):
        check(tmp_path, printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_blocks_are_marked(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r"^```(\w*)\n.*?^```", text, re.S | re.M)) <= {
        "sh",
        "python",
        "shell",
        "text",
    }
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
