"""A long table, from the command to the report and a later table."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
BY_MONTH = {"id": "who", "pivot": "month"}
MEANS = np.array([[50, 50, 50, 50], [70, 55, 40, 25]])


def study(n=160, seed=0):
    """Two classes by turns, at loose times. Many of those who score under 45 leave."""
    rng = np.random.default_rng(seed)
    scores = MEANS[np.arange(n) % 2] + rng.normal(0, 4, (n, 1)) + rng.normal(0, 1.5, (n, 4))
    stays = (scores > 45) | (rng.random((n, 4)) < 0.6)
    who, visit = np.nonzero(np.c_[np.ones(n), stays[:, :-1].cumprod(axis=1)])
    lines = {"who": [f"P{i}" for i in who], "site": np.array(["a", "b", "c"])[who % 3]}
    lines["month"] = (3 * visit + rng.uniform(-0.5, 0.5, len(who))).round(2)
    return pl.DataFrame(lines | {"score": scores[who, visit].round(1)})


@pytest.fixture(scope="module")
def fitted():
    return gm.cluster(study(), 2, describe="site", **BY_MONTH)


def test_visits_cluster_as_their_wide_twin_does(run):
    options = "--id", "patient_id", "--pivot", "month", "-k", 3
    done = run("fit", FAULTS / "long_visits.csv", *options, "-o", "out", "--xlsx")
    assert done.code == 0 and "Pivoted 600 lines by 'month' into 100 rows" in done.err
    rows, wide = pl.read_csv("out/rows.csv"), gm.cluster(FAULTS / "wide_visits_control.csv", 3)
    assert rows["cluster"].equals(wide.rows["cluster"])
    page = Path("out/report.html").read_text("utf-8")
    assert 'id="courses"' in page and shlex.join(options[:4]) in page
    assert run("apply", "out/model.json", FAULTS / "long_visits.csv", "-o", "again").code == 0
    assert pl.read_csv("again/rows.csv").equals(rows)
    done = run("stream", FAULTS / "long_visits.csv", "--model", "out/model.json")
    assert done.code == 2 and "use `gapmeans apply`" in done.err and not done.out


def test_without_a_pivot_the_summary_says_that_the_table_is_long():
    summary = gm.cluster(FAULTS / "long_visits.csv", 2).summary()
    assert "Hint: The table is long" in summary and "--id patient_id and --pivot month" in summary


def test_non_detects_of_a_long_table_are_filled_below_their_limit():
    result = gm.cluster(FAULTS / "long_lab.csv", 2, id="sample_id", pivot="analyte")
    assert result.fills["column"].to_list() == ["arsenic"] * 21
    assert 0 <= result.fills["value"].min() <= result.fills["value"].max() <= 2.83
    assert result.columns.filter(column="unit")["reason"].item() == "qualifies 'result'"
    with pytest.raises(ValueError, match="No number was measured at several visits"):
        gm.plot.trajectories(result)


def test_the_picture_has_each_course_and_its_interval(fitted):
    assert adjusted_rand_score(np.arange(160) % 2, fitted.rows["cluster"]) == 1
    ax = gm.plot.trajectories(fitted, Figure().add_subplot(), measure="score")
    courses = [line for line in ax.lines if line.get_linewidth() == 2]
    for cluster, truth in zip(fitted.rows["cluster"][:2], MEANS, strict=True):
        assert courses[cluster].get_xdata() == pytest.approx([0, 3, 6, 9], abs=0.1)
        assert courses[cluster].get_ydata() == pytest.approx(truth, abs=1.5)
        band = ax.collections[cluster].get_paths()[0].vertices[:, 1]
        own = fitted.profile.filter(cluster=cluster)
        assert set(band) == {*own["low"], *own["high"]}
    with pytest.raises(ValueError, match="Did you mean 'score'"):
        gm.plot.trajectories(fitted, measure="scores")


def test_a_measure_of_few_numbers_is_drawn_by_its_means():
    long = study()
    draws = np.random.default_rng(0).integers(0, 4, long.height)
    long = long.with_columns(state=1 + 2 * (draws > 2), grade=draws)
    result = gm.cluster(long, 2, use="score,state", describe="grade", **BY_MONTH)
    for measure in ("state", "grade"):
        ax = gm.plot.trajectories(result, Figure().add_subplot(), measure=measure)
        means = [line.get_ydata() for line in ax.lines if line.get_linewidth() == 2]
        assert np.array(means) == pytest.approx(np.full((2, 4), 1.5), abs=0.4)


def test_a_saved_model_scores_subjects_by_their_first_visits(fitted, tmp_path):
    model = gm.load(fitted.model.save(tmp_path / "model.json"))
    later = study(40, seed=1).filter(pl.col("month") < 1)
    result = model.apply(later, describe="site")
    sure = np.abs(later["score"].to_numpy() - 60) > 5  # Halfway between the classes.
    assert result.rows["cluster"].filter(sure).equals(fitted.rows["cluster"][:40].filter(sure))
    expected = later["score"].to_numpy() + (MEANS[:, 3] - MEANS[:, 0])[np.arange(40) % 2]
    assert result.filled["score_9"].to_numpy()[sure] == pytest.approx(expected[sure], abs=3)
    assert result.findings.identifier.name == "who"
    assert np.array_equal(model.predict(later.to_dicts()), result.rows["cluster"])
    (subject,) = model.impute(later[:1].to_dicts())
    assert subject["score_9"] == pytest.approx(result.filled["score_9"][0])
    assert np.array_equal(model.predict(result.rows[:, :6]), result.rows["cluster"])


def test_a_model_whose_pivot_is_damaged_is_refused(fitted, tmp_path):
    fields = json.loads(fitted.model.to_json())
    fields["pivot"]["columns"][0]["levels"] = [9]
    (path := tmp_path / "model.json").write_text(json.dumps(fields))
    with pytest.raises(gm.InputError, match="damaged"):
        gm.load(path)


def test_a_pandas_frame_gives_a_row_for_each_subject(fitted):
    result = gm.cluster(study().to_pandas(), 2, describe="site", draws=1, **BY_MONTH)
    assert isinstance(result.rows, pd.DataFrame)
    assert result.rows[["who", "cluster"]].values.tolist() == [
        list(row) for row in fitted.rows["who", "cluster"].rows()
    ]
    assert result.filled.notna().all(axis=None) and result.draws.shape == (160, 7)


def test_a_visit_that_few_made_has_no_levels_and_options_take_the_measures_name():
    long = study().with_columns(pl.col("score").round())
    late = pl.DataFrame({"who": ["P0", "P2", "P4"], "site": None, "month": 12.0})
    late = late.with_columns(score=pl.Series([50.0, 50, 52]))
    long = pl.concat(
        [long.with_columns((pl.col("month") / 3).round() * 3), late], how="vertical_relaxed"
    )
    result = gm.cluster(long, 2, gaps={"score": "random"}, **BY_MONTH)
    assert result.columns.filter(column="score_12")["kind"].item() == "count"
    assert set(result.model.estimator.gaps) == {f"score_{month}" for month in range(0, 15, 3)}
    assert "describe='site'" in result.findings.hints[0]


def test_like_needs_the_same_rows(fitted):
    assert (
        gm.cluster(study(seed=2), like=fitted.model, ignore="site", **BY_MONTH)
        .agreement["verdict"]
        .to_list()
        == ["came back"] * 2
    )
    with pytest.raises(gm.InputError, match="makes other rows of this table"):
        gm.cluster(study(), like=fitted.model)


def test_a_folder_is_not_pivoted(tmp_path):
    study().write_parquet(tmp_path / "part.parquet")
    with pytest.raises(gm.InputError, match="A folder cannot be pivoted"):
        gm.cluster(tmp_path, 2, **BY_MONTH)
