"""Long tables become wide ones."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from gapmeans.errors import InputError
from gapmeans.tables import Pivot, ReadOptions, limits, read_like, read_table

BY_MONTH = {"id": "who", "pivot": "month"}
BY_ANALYTE = {"id": "sample", "pivot": "analyte"}


def visits(seed=0, jitter=0.0, n=40):
    """Shuffled lines, with dropout."""
    rng = np.random.default_rng(seed)
    lines = [
        (f"P{i}", 3 * v + round(rng.uniform(-jitter, jitter), 2), "fm"[i % 2], *rng.normal(size=2))
        for i in range(n)
        for v in range(4 - (i % 4 == 3) * 2)
    ]
    frame = pl.DataFrame(lines, ["who", "month", "sex", "score", "pulse"], orient="row")
    return frame[rng.permutation(len(lines))]


def saved(table):
    return Pivot.model_validate_json(table.pivot.model_dump_json())


def lab(write, *lines, header="sample,analyte,result,unit"):
    starts = {"lead": 1, "zinc": 20}
    usual = [f"S{i},{a},{i * 7 % 5 + starts[a]}.{i},mg/L" for i in range(2, 8) for a in starts]
    padding = "," * (header.count(",") - 3)
    return write("\n".join([header, *lines, *(line + padding for line in usual)]))


def test_visits_give_their_wide_twin(faults):
    table = read_table(faults / "long_visits.csv", id="patient_id", pivot="month")
    assert table.values.rows() == read_table(faults / "wide_visits_control.csv").values.rows()
    (course,) = table.pivot.trajectories().values()
    assert [(c.name, c.measure, c.time) for c in course] == [
        (f"score_{month}", "score", month) for month in range(0, 18, 3)
    ]
    assert not table.hints


@pytest.mark.parametrize("seed", range(3))
def test_against_pandas(seed):
    long = visits(seed)
    table = read_table(long, **BY_MONTH)
    wide = long.to_pandas().pivot(index=["who", "sex"], columns="month").reset_index(level="sex")
    wide = wide.loc[table.cells["who"].to_list()]
    assert table.values["sex"].to_list() == wide["sex"].tolist()
    assert np.array_equal(table.values[:, 1:].to_numpy(), wide.iloc[:, 1:], equal_nan=True)


def test_a_schedule_that_is_loosely_kept_gives_its_visits():
    long = visits(jitter=0.8)
    table = read_table(long, **BY_MONTH)
    exact = read_table(long.with_columns((pl.col("month") / 3).round() * 3), **BY_MONTH)
    assert table.values.equals(exact.values)
    assert "into 4 windows, called 0, 3, 6, 9" in table.changes[1]


def test_of_two_lines_in_a_window_the_nearer_is_read():
    long = visits(jitter=0.8)
    extra = pl.DataFrame(
        [("N", 3.9, "f", 1.0, 1.0), ("N", 3.1, "f", 2.0, None)], long.schema, orient="row"
    )
    table = read_table(pl.concat([long, extra]), **BY_MONTH)
    assert table.values.select("score_3", "pulse_3").row(-1) == (2, 1)
    assert any("1 of the lines unread" in text for text in table.changes)


@pytest.mark.parametrize("jitter", [0, 0.8])
def test_a_later_table_of_first_visits(jitter):
    table = read_table(visits(jitter=jitter), **BY_MONTH)
    lines = {"Month": [0.2, 3, 0, 40], "who": list("aabb"), "score": [1, 2, 3, 4], "sex": "f"}
    later = read_like(pl.DataFrame(lines), table.rules, pivot=saved(table))
    assert later.cells["who"].to_list() == ["a", "b"]
    assert later.values[:, :5].rows() == [("f", 1, 2, None, None), ("f", 3, None, None, None)]
    assert later.absent == [f"pulse_{month}" for month in (0, 3, 6, 9)]
    assert any("Left out 1 of the lines" in text for text in later.changes)
    assert read_like(table.cells, table.rules, pivot=table.pivot).values.equals(table.values)
    with pytest.raises(InputError, match="lacks 'month'"):
        read_like(pl.DataFrame(lines).drop("Month"), table.rules, pivot=table.pivot)


DATE_FORMS = {
    "typed": lambda dates: dates,
    "text": lambda dates: dates.dt.strftime("%d.%m.%Y"),
    "digits": lambda dates: dates.dt.strftime("%Y%m%d").cast(int),
    "spreadsheet": lambda dates: dates.cast(int) + 25_569,
    "seconds": lambda dates: dates.dt.epoch("s"),
    "milliseconds": lambda dates: dates.dt.epoch("ms"),
}


@pytest.mark.parametrize("form", DATE_FORMS)
def test_dates_count_from_each_subjects_first(form):
    long = visits()
    days = [date(2024, 1, 1) + timedelta(int(w[1:]) * 5 + 30 * m) for w, m in long[:, :2].rows()]
    dated = long.drop("month").with_columns(DATE_FORMS[form](pl.Series("date", days)))
    table = read_table(dated, id="who", pivot="date")
    assert table.values.rows() == read_table(long, **BY_MONTH).values.rows()
    assert table.pivot.axes[0].times == (0, 90, 180, 270)


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (["Baseline", "V2", "V9", "V10"], ()),
        (["pre", "mid", "post", "late"], "month=pre<mid<post<late"),
    ],
)
def test_named_visits_are_in_order(names, order):
    long = visits().with_columns(pl.col("month").replace_strict([0, 3, 6, 9], names))
    table = read_table(long, ReadOptions(order=order), **BY_MONTH)
    assert [column.visit for column in table.pivot.trajectories()["score"]] == names


@pytest.mark.parametrize("jitter", [0, 0.8])
def test_a_faulty_time_or_a_line_of_totals_is_refused(write, jitter):
    long = visits(jitter=jitter)
    with pytest.raises(InputError, match="column 'month': 'about 3' is not a number"):
        read_table(write(long.write_csv() + "P99,about 3,f,1,1"), **BY_MONTH)
    totals = f"Total,{long['month'].sum()},,{long['score'].sum()},"
    with pytest.raises(InputError, match="looks like a totals row"):
        read_table(write(long.write_csv() + totals), **BY_MONTH)


def test_a_faulty_date_is_refused(write):
    long = visits().with_columns(month=pl.date(2024, pl.col("month").cast(int) + 1, 1))
    text = long.write_csv() + "".join(f"N,2025-01-{day},f,1,1\n" for day in (11, 12, 32))
    with pytest.raises(InputError, match="'2025-01-32' is not a date"):
        read_table(write(text), **BY_MONTH)


def test_a_word_among_times_and_another_spelling_of_a_constant():
    month = pl.col("month").cast(int).cast(str).replace("0", "baseline")
    sex = pl.when(pl.col("month") == 3).then(pl.col("sex").str.to_uppercase()).otherwise("sex")
    table = read_table(visits().with_columns(month, sex), **BY_MONTH)
    assert table.pivot.axes[0].levels == ("baseline", "3", "6", "9")
    assert table.pivot.single == ("sex",)


def test_what_only_tells_the_time_is_left_out():
    long = visits().with_columns(
        age=pl.col("who").str.slice(1).cast(int) + 50 + pl.col("month") / 12,
        visit=pl.col("month") / 3 + 1,
        line_id=pl.int_range(pl.len()),
    )
    table = read_table(long, **BY_MONTH)
    assert set(table.pivot.trajectories()) == {"score", "pulse"}
    assert table.left_out["age"] == table.left_out["visit"] == "goes with 'month'"
    assert table.left_out["line_id"] == "looks like an identifier"


def test_options_name_the_long_columns():
    long = visits().with_columns(pl.col("score").clip(lower_bound=-1), w=pl.lit(2.0))
    options = ReadOptions(missing_values="score=-1")
    table = read_table(long, options, use="score", describe="pulse", weights="w", **BY_MONTH)
    assert table.values.columns == [f"score_{month}" for month in (0, 3, 6, 9)]
    assert np.nanmin(table.values.to_numpy()) > -1 and table.aside["describe"].values.width == 4
    assert table.weights.tolist() == [2] * 40
    assert read_table(long, ignore="pulse,score_9", **BY_MONTH).values.width == 4
    with pytest.raises(InputError, match="`labels` names 'pulse', which differs"):
        read_table(long, labels="pulse", **BY_MONTH)


def test_a_measure_that_few_have_late_is_no_tick_box():
    state = pl.when(pl.col("month") == 9).then(pl.lit("ill")).otherwise("sex")
    table = read_table(visits().with_columns(state=state), **BY_MONTH)
    assert table.left_out["state_9"] == "is constant"


def test_analytes_keep_their_non_detects(faults):
    long = pd.read_csv(faults / "long_lab.csv")
    table = read_table(faults / "long_lab.csv", id="sample_id", pivot="analyte")
    wide = long.pivot(index="sample_id", columns="analyte", values="result")
    assert table.values.columns == list(wide) and not table.pivot.trajectories()
    assert np.array_equal(table.values.to_numpy(), wide, equal_nan=True)
    assert table.high["arsenic"].drop_nulls().to_list() == [wide["arsenic"].min()] * 21
    assert [column.unit for column in table.pivot.columns] == ["ug/l", "mg/l", "uS/cm", "mg/l"]


def test_limits_in_the_cell_or_beside_it(write):
    lines = "S0,lead,<0.5,mg/L,,", "S0,zinc,,mg/l,Not detected,0.2", "S1,lead,0.3,mg/L,<,"
    path = lab(write, *lines, "S1,Zinc ,90,mg/L,>,", header="sample,analyte,result,unit,flag,MDL")
    table = read_table(path, **BY_ANALYTE)
    assert table.cells[:2].rows() == [("S0", "<0.5", "<0.2"), ("S1", "<0.3", ">90")]
    assert read_like(path, table.rules, pivot=saved(table)).high.equals(table.high)


def test_analytes_at_several_visits():
    long = visits().unpivot(["score", "pulse"], index=["who", "month", "sex"])
    table = read_table(long, id="who", pivot="month,variable")
    wide = read_table(visits(), **BY_MONTH)
    assert table.values.select(wide.values.columns).equals(wide.values)
    assert set(table.pivot.trajectories()) == {"score", "pulse"}
    with pytest.raises(InputError, match=r"two results.*add it to `pivot`"):
        read_table(long, **BY_MONTH)


def test_two_results_are_named(write):
    message = "sample 'S2' at analyte 'lead' has '9' in row 2 and '5.2' in row 3"
    with pytest.raises(InputError, match=message):
        read_table(lab(write, "S2,lead,9,mg/L"), **BY_ANALYTE)
    for harmless in ("S2,lead,5.20,mg/L", "S2,lead,NA,mg/L"):
        assert read_table(lab(write, harmless), **BY_ANALYTE).values["lead"][0] == 5.2


def test_two_units_are_named(write):
    with pytest.raises(InputError, match=r"'lead' comes in .* 'µg/L' in row 2, 'mg/L' in row 3"):
        read_table(lab(write, "S1,lead,900,µg/L"), **BY_ANALYTE)
    table = read_table(lab(write), **BY_ANALYTE)
    later = write("sample,analyte,result,unit\nS9,zinc,900,ug/L\n")
    with pytest.raises(InputError, match=r"'zinc' comes in .* 'mg/L' at the fit, 'ug/L' in row 2"):
        read_like(later, table.rules, pivot=table.pivot)


def test_a_bad_cell_is_named_by_its_own_line(write):
    with pytest.raises(InputError, match=r"Row 3, column 'zinc': 'lost'.*skip_rows=\[3\]"):
        read_table(lab(write, "S1,lead,2,mg/L", "S1,zinc,lost,mg/L"), **BY_ANALYTE)


def test_lines_with_no_subject_or_no_place(write):
    with pytest.raises(InputError, match="no 'sample' belongs to no subject: row 2"):
        read_table(lab(write, ",lead,2,mg/L"), **BY_ANALYTE)
    table = read_table(lab(write, "S2,,2,mg/L"), **BY_ANALYTE)
    assert "Left out the lines with no 'analyte': row 2." in table.changes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pivot": "month"}, "`pivot` needs `id`"),
        ({"id": "who", "pivot": "moth"}, "Did you mean 'month'"),
        ({"id": "score", "pivot": "month"}, "No two lines share their 'score'"),
        ({"id": "who", "pivot": "sex"}, "two results"),
    ],
)
def test_wrong_columns_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        read_table(visits(), **options)


@pytest.mark.parametrize(("most", "key"), [(100, "code"), (7, "month")])
def test_too_many_columns_are_refused(monkeypatch, most, key):
    monkeypatch.setattr(limits, "MAX_COLUMNS", most)
    long = visits().with_columns(code="c" + pl.int_range(pl.len()).cast(str))
    with pytest.raises(InputError, match=f"Column '{key}' has .* and the limit is {most}"):
        read_table(long, id="who", pivot=key)


def test_a_damaged_pivot_is_refused():
    fields = read_table(visits(), **BY_MONTH).pivot.model_dump()
    fields["axes"][0]["edges"] = (0, 1)
    with pytest.raises(ValueError, match="do not match its levels"):
        Pivot.model_validate(fields)


def test_a_long_table_with_no_pivot_says_so(faults):
    (hint,) = read_table(faults / "long_visits.csv").hints
    assert "is long" in hint and "id='patient_id' and pivot='month'" in hint
    for long in (visits(), visits(jitter=0.8).sort("who")):
        assert "pivot='month'" in read_table(long, id="who").hints[0]
    assert not read_table(visits().drop("month"), id="who").hints


def test_mixed_analytes_stop_the_run(faults):
    with pytest.raises(InputError, match=r"'result' mixes .*id='sample_id' and pivot='analyte'"):
        read_table(faults / "long_lab.csv")
    lines = [(f"W{i}", s, (i + 5) * size) for i in range(40) for s, size in (("pH", 1), ("Ca", 90))]
    long = pl.DataFrame(lines, ["Brunnen", "Stoff", "Wert"], orient="row")
    with pytest.raises(InputError, match="'Wert' mixes the results for 'pH', 'Ca'"):
        read_table(long)
    assert read_table(long, use=["Stoff", "Wert"]).values.height == 80
