"""What `apply` says has moved or is new, the reasons in rows.csv, and the time column."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from fixtures.saved_files import SAVED, table_of
from scipy.stats import fisher_exact
from streams import channels

import gapmeans as gm
from gapmeans.results.diagnostics.timeline import find_timeline
from gapmeans.tables import read_table

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
SHIFT = np.array(["day", "night"])[np.random.default_rng(0).integers(2, size=4400)]
TABLE = pl.DataFrame(channels(4400, 0), [*"abcdef"]).with_columns(shift=SHIFT)
LATER = TABLE[400:800]


@pytest.fixture(scope="module")
def model():
    return gm.cluster(TABLE[:400], 3).model


def drifted(result):
    return set(result.drift.filter("drifted")["measure", "column"].rows())


def test_tables_drawn_alike_have_not_drifted(model):
    results = [model.apply(TABLE[at : at + 400]) for at in range(400, 4400, 400)]
    assert not any(map(drifted, results))
    assert "No drift was found" in results[0].summary()
    assert not drifted(model.apply(LATER[:1]))


def test_a_stuck_channel_is_named_in_the_rows_the_summary_and_the_page(model, tmp_path):
    result = model.apply(LATER.with_columns(c=TABLE["c"].median()), out=tmp_path)
    assert drifted(result) - {("cluster", None)} == {("outliers", None), ("deviation", "c")}
    rows = pl.read_csv(tmp_path / "rows.csv")
    assert rows.columns[-3:] == ["status", "outlier_score", "outlier_reason"]
    odd = rows["status"] == "outlier"
    assert odd.equals(rows["outlier_score"] >= 1) and odd.equals(
        rows["outlier_reason"].is_not_null()
    )
    assert rows["outlier_reason"].str.starts_with("c is ").mean() > 0.9
    assert pl.read_csv(tmp_path / "drift.csv")["drifted"].equals(result.drift["drifted"])
    for text in (" ".join(result.summary().split()), (tmp_path / "report.html").read_text("utf-8")):
        assert "mostly because of c." in text and "c: the deviation fell from" in text


def test_gaps_shares_and_new_categories_are_counted(model):
    first = pl.int_range(pl.len()) < 100
    table = LATER.with_columns(
        a=pl.when(~first).then("a"), shift=pl.when(first).then(pl.lit("weekend")).otherwise("shift")
    )
    result = model.apply(table)
    lines = {(r["measure"], r["column"]): r for r in result.drift.rows(named=True)}
    assert {("missing", "a"), ("new level", "shift")} <= drifted(result)
    assert (lines["missing", "shift"]["now"], lines["new level", "shift"]["now"]) == (0, 0.25)
    assert lines["missing", "a"]["p_value"] == pytest.approx(
        fisher_exact([[0, 400], [100, 300]])[1]
    )
    assert lines["mean", "b"]["now"] == pytest.approx(table["b"].mean())
    assert "“weekend”, never seen before, in 25%" in result.summary()
    one = model.apply(LATER.filter(model.predict(LATER) == 1)).drift.filter(measure="cluster")
    assert one["now"].to_list() == [0, 1, 0] and one["drifted"].all()


def test_a_version_1_model_compares_what_it_knows():
    result = gm.load(SAVED / "v1/penguins-mixture.model.json").apply(table_of("penguins-mixture"))
    known = result.drift.filter(pl.col("then").is_not_null())["measure"]
    assert set(known) == {"mean", "deviation"}
    assert not drifted(result) and result.rows["outlier_score"].is_not_null().any()


MOMENTS = [datetime(2024, 3, 1) + timedelta(hours=7 * i) for i in range(30)]


@pytest.mark.parametrize(
    "forms",
    [
        {"when": None},
        {"when": "%Y-%m-%dT%H:%M:%S"},
        {"when": "%m/%d/%Y %I:%M %p"},
        {"when": "%d.%m.%y %H:%M"},
        {"Date": "%d/%m/%Y", "Time": "%H.%M.%S"},
    ],
    ids=str,
)
def test_a_time_column_is_read_however_it_is_written(forms):
    moments = pl.Series(MOMENTS)
    columns = {name: moments.dt.strftime(form) if form else moments for name, form in forms.items()}
    born = pl.Series([date(1950 + i, 1, 1) for i in range(30)])
    found = find_timeline(read_table(TABLE[:30].with_columns(born=born, **columns)))
    assert found.moments == pytest.approx(moments.dt.epoch("s").to_numpy() / 86400, abs=1e-6)


def test_the_page_draws_a_time_column_only_if_there_is_one(model, tmp_path):
    for table, drawn in (
        (LATER[:30], False),
        (LATER[:30].with_columns(at=pl.Series(MOMENTS)), True),
    ):
        model.apply(table, out=tmp_path)
        assert ('id="timeline"' in (tmp_path / "report.html").read_text("utf-8")) == drawn
