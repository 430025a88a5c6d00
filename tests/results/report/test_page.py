import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest
from results.report.builder import awkward, build, complete

from gapmeans.results.report.page import fragment, render

pytestmark = pytest.mark.filterwarnings("error")


def sections(page):
    return set(re.findall(r'<section id="([^"]+)"', page))


def test_the_page_has_every_part():
    f = complete(build(levels=["a", "b", "c"]))
    page = render(f)
    parts = "clusters heatmap map fit gaps scores labels check columns left-out notices command"
    assert sections(page) == {
        *parts.split(),
        "classification",
        "counts",
        "covariates",
        "residuals",
        "outcomes",
        "items",
        "profile",
        "methods",
        "timeline",
    }
    assert "Xie-Beni" in render(replace(f, statistics={})) and "Xie-Beni" not in page
    for words in (
        "3 clear, stable clusters",
        "The clustering helped",
        "BIC of 130",
        "0.40 times",
    ):
        assert words in page
    assert page.count("<svg") == 7
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert "DejaVu" not in page  # most readers lack it, and would get a serif font


def test_the_same_findings_give_the_same_bytes_whatever_the_users_style():
    page = render(build())
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black", "text.usetex": True}):
        before = matplotlib.rcParams.copy()
        assert render(build()) == page
        assert dict.items(matplotlib.rcParams) == dict.items(before)


def only_categories():
    f = build(levels=["a", "b", "c"])
    return replace(
        f, **{part: getattr(f, part)[["kind"]] for part in ("values", "filled", "centres")}
    )


def nothing_observed():
    return build(
        n=2,
        gaps=1,
        levels=["a", "b", "c"],
        labels=np.full(2, -1),
        status=pl.Series(["empty"] * 2),
        applied=True,
    )


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: build(c=1, has_clusters=False), "No clear clusters"),
        (lambda: build(c=2, d=1, profiles=True), "Profiles by cluster"),
        (lambda: build(n=1, applied=True), "No rows of this table."),
        (lambda: build(gaps=0, source="caf\udce9.csv"), "caf?.csv"),
        (only_categories, "shaken"),
        (nothing_observed, "No row has a cluster."),
    ],
)
def test_unusual_findings_still_give_a_page(make, words):
    page = render(make())
    assert words in page
    assert not re.search(r"\bnan\b", page)


@pytest.mark.parametrize("shape", [(1_000_000, 3, 3), (600, 300, 2000)])
def test_the_page_stays_small(shape):
    assert len(render(complete(build(*shape, profiles=True))).encode()) < 3_000_000


def test_the_fragment_is_escaped_and_styles_only_itself():
    html = fragment(awkward())
    assert "&lt;script&gt;" in html
    assert not re.search("<(script|img|style|link|html|body)", html)
    assert "The 12 largest of 40 clusters" in fragment(build(c=40))


def test_the_page_loads_no_heavy_library():
    code = (
        "import sys; from builder import build; from gapmeans.results.report.page import render;"
        "render(build());"
        "print(sorted({'matplotlib.pyplot', 'sklearn', 'scipy', 'pandas'} & set(sys.modules)))"
    )
    folder = Path(__file__).parent
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder).strip() == b"[]"


def test_column_names_are_never_read_as_patterns():
    f = complete(build(columns=["*", "^x.*$", "count"], levels=["a", "b", "c"]))
    for frame in (f.values, f.filled, f.centres):
        frame.columns = ["*", "^x.*$", "count", "^kind$"]
    given = replace(f.given_labels, values=f.given_labels.values.rename("^class$"))
    page = render(replace(f, given_labels=given, identifier=f.identifier.rename("^id$")))
    assert "<b>High</b> ^x.*$" in page
    assert "<b>High</b> *" in page
