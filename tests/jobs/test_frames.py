"""Typed sources come back whole: their widths, types, categories, cells and indexes."""

import uuid
from datetime import date, datetime
from decimal import Decimal

import narwhals as nw
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import blobs, hide

import gapmeans as gm
from gapmeans.jobs.folders import parquet
from gapmeans.tables import read_table

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

N, GAPS = 40, [2, 7]
TRUTH = np.arange(N) % 2
X = np.random.default_rng(0).normal(size=(N, 3)) + 20 * TRUTH[:, None]
QUICK = {"method": "pds-fcm", "n_init": 1, "m": 2}
BIG = 2**53 + 1


def frame(**columns):
    return pd.DataFrame(X, columns=list("abc")).assign(**columns)


def by_cluster(first, second, gaps=GAPS):
    return [None if i in gaps else (first, second)[t] for i, t in enumerate(TRUTH)]


def in_folder(path, *parts):
    path.mkdir()
    for i, part in enumerate(parts):
        part.to_parquet(path / f"part-{i}.parquet")
    return path


def saved(table, path):
    {".csv": table.to_csv, ".xlsx": table.to_excel, ".parquet": table.to_parquet}[path.suffix](
        path, index=False
    )
    return path


SOURCES = {
    "pandas": lambda table, _: table,
    "polars": lambda table, _: pl.from_pandas(table),
    "lazy": lambda table, _: pl.from_pandas(table).lazy(),
    "arrow": lambda table, _: pa.Table.from_pandas(table),
    "array": lambda table, _: table.to_numpy(),
    "csv": lambda table, at: saved(table, at / "wide.csv"),
    "excel": lambda table, at: saved(table, at / "wide.xlsx"),
    "parquet": lambda table, at: saved(table, at / "wide.parquet"),
    "folder": lambda table, at: in_folder(at / "wide", table[:5], table[5:]),
}


@pytest.mark.parametrize(("kind", "width"), [*((kind, 1001) for kind in SOURCES), ("arrow", 2000)])
def test_a_table_of_over_1000_columns_comes_back_whole(kind, width, tmp_path):
    x = hide(blobs(12, width, 2)[0], 0.05).round(6)
    source = SOURCES[kind](pd.DataFrame(x).add_prefix("g"), tmp_path)
    result = gm.cluster(source, 2, out=tmp_path / "out" if kind == "folder" else None, **QUICK)
    filled = result.filled.collect() if kind == "folder" else result.filled
    filled = pl.DataFrame(filled).to_numpy()
    assert filled.shape == x.shape
    assert not np.isnan(filled).any()
    np.testing.assert_array_equal(filled[x == x], x[x == x])


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_an_estimator_masks_and_fills_over_1000_columns(kind):
    x = blobs(12, 1010, 2)[0]
    masked = gm.mask_at_random(SOURCES[kind](pd.DataFrame(x).add_prefix("g"), None), 0.1, 0)
    filled = gm.FuzzyCMeans(2, m=2, n_init=1, random_state=0).fit(masked).impute(masked)
    assert (pl.DataFrame(filled).to_numpy() == x).sum() == 0.9 * x.size


def arrow(values, kind=None):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, kind)))


def categorical(categories, dtype=None):
    """A column of the last two categories; the first is never used."""
    known = pd.Index(categories, dtype=dtype)
    return lambda cells: pd.Series(pd.Categorical(cells, known, ordered=True)), *categories[1:]


TYPES = {
    "float categories": categorical([3.0, 2.0, 1.0]),
    "fraction categories": categorical([0.25, 2.0, 1.5]),
    "whole categories": categorical([9, BIG, 4]),
    "Boolean categories": (lambda cells: pd.Series(cells, dtype="category"), True, False),
    "string categories": categorical(["z", "y", "x"], "string"),
    "Arrow categories": categorical(["z", "y", "x"], pd.ArrowDtype(pa.string())),
    "numeral categories": categorical(["3.0", "2.0", "1.0"]),
    "interval categories": categorical(list(pd.interval_range(0, 3))),
    "string": (lambda cells: pd.Series(cells, dtype="string"), "x", "y"),
    "object": (lambda cells: pd.Series(cells, dtype=object), "x", "y"),
    "boolean": (lambda cells: pd.Series(cells, dtype="boolean"), True, False),
    "Int8": (lambda cells: pd.Series(cells, dtype="Int8"), 3, 90),
    "Float32": (lambda cells: pd.Series(cells, dtype="Float32"), 0.5, 7.25),
    "float32": (lambda cells: pd.Series(cells, dtype="float32"), 0.5, 7.25),
    "Arrow string": (arrow, "x", "y"),
    "Arrow Boolean": (arrow, True, False),
    "Arrow integer": (arrow, 3, 90),
    "Arrow decimal": (arrow, Decimal("0.10"), Decimal("7.35")),
    "Arrow dictionary": (lambda cells: arrow(pa.array(cells).dictionary_encode()), "y", "x"),
    "Arrow dictionary of floats": (lambda c: arrow(pa.array(c).dictionary_encode()), 2.0, 1.0),
}


def fill_by_job(table):
    return gm.cluster(table, 2, **QUICK).filled


def fill_by_estimator(table):
    return gm.FuzzyCMeans(2, m=2, n_init=1, random_state=0).fit(table).impute(table)


FILLERS = pytest.mark.parametrize("fill", [fill_by_job, fill_by_estimator])


@FILLERS
@pytest.mark.parametrize("kind", TYPES)
def test_a_pandas_column_keeps_its_type_and_its_cells(kind, fill):
    make, *values = TYPES[kind]
    table = frame(own=make(by_cluster(*values)))
    before, filled = table.copy(), fill(table)
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(filled.drop(GAPS), table.drop(GAPS), check_exact=True)
    for row in GAPS:
        cell, right = filled["own"][row], values[TRUTH[row]]
        assert cell == right or abs(cell - right) < abs(values[0] - values[1]) / 4


@FILLERS
@pytest.mark.parametrize("library", ["arrow", "polars"])
@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (pa.string(), "xy"),
        (pa.string_view(), "xy"),
        (pa.dictionary(pa.int8(), pa.string()), ("2.0", "1.0")),
        (pa.bool_(), (True, False)),
        (pa.uint8(), (3, 200)),
        (pa.float32(), (0.1, 7.3)),
        (pa.decimal128(30, 20), (Decimal("0.12345678901234567891"), Decimal(7))),
    ],
    ids=str,
)
def test_an_arrow_or_polars_column_keeps_its_type_and_its_cells(kind, values, library, fill):
    table = pa.table({**frame(), "own": pa.array(by_cluster(*values), kind)})
    table = pl.from_arrow(table) if library == "polars" else table
    filled = fill(table)
    assert filled.schema == table.schema
    before, after = (pl.DataFrame(each)["own"].to_list() for each in (table, filled))
    assert None not in after
    assert [None if i in GAPS else cell for i, cell in enumerate(after)] == before
    assert not isinstance(values[0], str) or set(after) == set(values)


@FILLERS
@pytest.mark.parametrize(("dtype", "start"), [("Int64", BIG), ("UInt64", 2**63 + 1)])
def test_long_whole_numbers_stay_beside_fills(dtype, start, fill):
    cells = [None if i in GAPS else start + 10**13 * (i % 7) for i in range(N)]
    filled = fill(frame(own=pd.array(cells, dtype)))["own"]
    assert filled.dtype == dtype
    assert filled.drop(GAPS).tolist() == [cell for cell in cells if cell]
    assert all(start < cell < start + 10**14 for cell in filled[GAPS])


@pytest.mark.parametrize("kind", ["pandas", "arrow", "parquet", "csv"])
def test_saved_files_hold_the_observed_cells(kind, tmp_path):
    long = [None if i in GAPS else BIG + 10**13 * (i % 7) for i in range(N)]
    table = frame(
        long=pd.array(long, "Int64"),
        single=np.array(by_cluster(0.1, 7.3), np.float32),
        price=by_cluster(Decimal("1.10"), Decimal("25.35")),
        day=date(2024, 2, 29),
        moment=pd.Timestamp("2024-02-29 01:02:03.123456789", tz="Europe/Oslo"),
    )
    result = gm.cluster(SOURCES[kind](table, tmp_path), 2, out=tmp_path / "o", xlsx=True, **QUICK)
    assert result.filled["long"][1] in (long[1], pa.scalar(long[1]))
    text = pl.read_csv(tmp_path / "o" / "filled.csv", infer_schema=False).row(0, named=True)
    assert [text[name] for name in ("long", "single", "price")] == [str(BIG), "0.1", "1.10"]
    assert (text["day"], pd.Timestamp(text["moment"])) == ("2024-02-29", table["moment"][0])
    sheet = openpyxl.load_workbook(tmp_path / "o" / "result.xlsx")["filled"]
    assert [cell.value for cell in sheet[2]][3:6] == [str(BIG), 0.1, 1.1]


def test_the_list_of_fills_agrees_with_a_column_of_whole_numbers():
    result = gm.cluster(frame(n=pd.array(by_cluster(3, 90), "Int64")), 2, **QUICK)
    assert result.fills["value"].tolist() == result.filled["n"][GAPS].tolist()


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("dtype", ["Int8", object])
def test_a_later_column_that_cannot_hold_its_fills_is_widened(dtype, library):
    model = gm.cluster(frame(n=by_cluster(4000, 5000)), 2, **QUICK).model
    later = library(frame(n=pd.Series([None] * N, dtype=dtype)))
    for filled in (model.impute(later), model.estimator.impute(later)):
        np.testing.assert_allclose(np.array(filled["n"], float), 4000 + 1000 * TRUTH, atol=100)


@pytest.mark.parametrize("values", [(2.0, 1.0), (True, False), ("x", "y")])
def test_a_later_categorical_gains_the_category_that_it_lacks(values):
    model = gm.cluster(frame(own=pd.Categorical(by_cluster(*values))), 2, **QUICK).model
    later = frame(own=pd.Categorical(by_cluster(values[0], None)))
    assert model.impute(later)["own"].tolist() == by_cluster(*values, gaps=())


INDEXES = {
    "numbers": pd.Index(np.random.default_rng(0).normal(size=N).round(3), name="depth"),
    "range": pd.RangeIndex(100, 100 + 7 * N, 7, name="week"),
    "levels": pd.MultiIndex.from_arrays([list("pq") * 20, TRUTH * 5 + 1], names=["site", "plot"]),
    "unnamed text": pd.Index(["north", "south"] * 20),
}


@pytest.mark.parametrize("kind", ["frame", "file", "folder"])
@pytest.mark.parametrize("index", INDEXES)
def test_an_index_is_written_and_never_clustered(index, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_CELLS", 8 * 9)
    table = source = frame().set_axis(INDEXES[index])
    if kind == "file":
        table.to_parquet(source := tmp_path / "table.parquet")
    elif kind == "folder":
        source = in_folder(tmp_path / "table", table[:25], table[25:])
    result = gm.cluster(source, 2, out=tmp_path / "out", **QUICK)
    assert list(result.model.feature_names_in_) == list("abc")
    for name in ("rows", "filled"):
        path = tmp_path / "out" / name
        written = (
            pl.read_parquet(f"{path}.parquet") if kind == "folder" else pl.read_csv(f"{path}.csv")
        )
        expected = table.reset_index()
        assert written[:, : expected.shape[1]].to_dict(as_series=False) == expected.to_dict("list")
    if kind == "frame":
        pd.testing.assert_frame_equal(result.filled, table)
        pd.testing.assert_frame_equal(result.rows[list("abc")], table)


def test_an_index_does_not_take_a_columns_name_and_row_numbers_are_no_index():
    table = read_table(frame().set_index("a", drop=False))
    assert (table.cells.columns, table.values.columns) == (["a_2", *"abc"], list("abc"))
    assert read_table(frame().sample(20, random_state=0)).cells.columns == list("abc")


def test_the_index_of_an_arrow_table_is_not_clustered():
    table = pa.Table.from_pandas(frame().set_axis(INDEXES["numbers"]))
    result = gm.cluster(table, 2, **QUICK)
    assert list(result.model.feature_names_in_) == list("abc")
    assert result.filled.equals(table)


@pytest.mark.parametrize(
    ("log", "given", "name"),
    [
        ("_delta_log/00000.json", "", "Delta Lake"),
        ("_delta_log/00000.json", "data", "Delta Lake"),
        ("data/_delta_log/00000.json", "", "Delta Lake"),
        ("metadata/v1.metadata.json", "", "Iceberg"),
        ("metadata/00001-a.metadata.json", "data", "Iceberg"),
        (".hoodie/hoodie.properties", "", "Hudi"),
    ],
)
def test_a_table_format_with_a_log_is_refused_by_name(log, given, name, tmp_path):
    in_folder(tmp_path / "data", frame())
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).write_text("{}")
    with pytest.raises(gm.InputError, match=name):
        gm.cluster(tmp_path / given, 2)


def with_extensions():
    table = pa.Table.from_pandas(
        frame(month=pd.period_range("2020", periods=N, freq="2M"), span=pd.interval_range(0, N))
    )
    keys = [uuid.UUID(int=i).bytes for i in range(N)]
    table = table.append_column("key", pa.array(keys, pa.uuid()))
    return table.append_column("note", pa.array([f'{{"n": {i}}}' for i in range(N)], pa.json_()))


@pytest.mark.parametrize("kind", ["arrow", "polars", "file", "folder"])
def test_extension_types_are_passed_through(kind, tmp_path):
    (tmp_path / "in").mkdir()
    pq.write_table(table := with_extensions(), path := tmp_path / "in" / "table.parquet")
    sources = {"arrow": table, "polars": pl.read_parquet(path), "file": path, "folder": path.parent}
    result = gm.cluster(sources[kind], 2, out=tmp_path / "out", **QUICK)
    assert list(result.model.feature_names_in_) == list("abc")
    assert list(result.findings.left_out) == ["month", "span", "key", "note"]


DAYS = pd.date_range("2024", periods=N)
NOT_FOR_ESTIMATORS = {
    "datetime64": frame(own=DAYS),
    "dates": frame(own=DAYS.date),
    "datetimes": frame(own=pd.Series([datetime(2024, 1, 2)] * N, dtype=object)),
    "durations": frame(own=DAYS - DAYS[0]),
    "complex numbers": frame(own=1j, word="x"),
    "periods": frame(own=DAYS.to_period()),
    "intervals": frame(own=pd.interval_range(0, N)),
    "polars dates": pl.from_pandas(frame(own=DAYS.date)),
    "array of objects": frame(own=DAYS).to_numpy(),
    "array of dates": np.array([DAYS, DAYS], "datetime64[D]").T,
    "Arrow periods": with_extensions().select(["a", "month"]),
    "Arrow keys": with_extensions().select(["a", "key"]),
    "polars periods": pl.from_arrow(with_extensions().select(["a", "month"])),
}


@pytest.mark.parametrize("estimator", [gm.FuzzyMixture, gm.OnlineFuzzyCMeans])
@pytest.mark.parametrize("kind", NOT_FOR_ESTIMATORS)
def test_an_estimator_refuses_dates_and_the_like(kind, estimator):
    with pytest.raises(gm.InputError, match="neither numbers nor categories"):
        estimator(2).fit(NOT_FOR_ESTIMATORS[kind])


@pytest.mark.parametrize("cell", [BIG, Decimal("0.12345678901234567891")])
def test_a_folder_whose_common_type_would_round_a_cell_is_refused(cell, tmp_path):
    folder = in_folder(tmp_path / "in", frame(own=0.5), frame(own=cell))
    with pytest.raises(gm.InputError, match=r"part-1.*would be rounded"):
        gm.cluster(folder, 2, **QUICK)


@pytest.mark.parametrize("name", ["_may.parquet", ".may.parquet"])
def test_a_skipped_parquet_file_is_named(name, tmp_path):
    frame().to_parquet(in_folder(tmp_path / "in", frame()) / name)
    assert name in " ".join(gm.cluster(tmp_path / "in", 2, **QUICK).notices)


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "csv"])
@pytest.mark.parametrize("values", [("x", "y", "z"), (1, 2, 7)])
def test_an_unseen_category_is_never_overwritten(values, kind, tmp_path):
    *known, new = values
    model = gm.cluster(frame(own=pd.Categorical(by_cluster(*known))), 2, **QUICK).model
    later = frame(own=pd.array([new, *by_cluster(*known)[1:]]))
    result = model.apply(SOURCES[kind](later, tmp_path))
    expected = [new, *by_cluster(*known, gaps=())[1:]]
    assert pl.DataFrame(result.filled)["own"].cast(pl.String).to_list() == [*map(str, expected)]
    assert pl.DataFrame(result.fills)["row"].to_list() == [row + 1 for row in GAPS]


@pytest.mark.parametrize("start", [BIG, -(2**60) - 1])
def test_masking_leaves_long_whole_numbers_as_they_are(start):
    table = frame(own=start + np.arange(N))
    kept = gm.mask_at_random(table, 0.3, random_state=0)["own"].dropna()
    assert len(kept) < N
    assert kept.tolist() == table["own"][kept.index].tolist()


@pytest.mark.parametrize(
    "table",
    [
        pl.DataFrame({"a": X[:, 0], "own": pl.Series(by_cluster(1, "x"), dtype=pl.Object)}),
        pl.DataFrame({"*": X[:, 0], "^a$": by_cluster(1.5, 9.5)}),
        pa.table({"a": X[:, 0], "own": pa.array(by_cluster(1, 9), pa.decimal256(50, 2))}),
    ],
    ids=["objects", "names like patterns", "wide decimals"],
)
def test_an_estimator_fills_unusual_columns(table):
    filled = fill_by_estimator(table)
    assert filled.schema == table.schema
    assert not any(column.null_count() for column in nw.from_native(filled).iter_columns())


@pytest.mark.parametrize("words", [("NA", "EU"), ("AA", "aa")])
def test_a_folder_stores_and_follows_the_rules_that_its_file_would(words, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_CELLS", 8 * 3)
    table = frame(word=by_cluster(*words), kind=by_cluster(*words, gaps=range(10, N)))
    table.loc[[4, 5, 11, 30], "b"] = -9999
    parts = in_folder(tmp_path / "in", table[:1], table[1:])
    whole, parted = (
        gm.cluster(source, labels="kind", out=tmp_path / name, **QUICK)
        for name, source in (("whole", saved(table, tmp_path / "t.parquet")), ("parted", parts))
    )
    model = gm.load(tmp_path / "parted")
    assert model.manifest.columns == whole.model.manifest.columns
    assert sorted(model.classes_) == sorted(words)
    for result in (parted, model.apply(parts, out=tmp_path / "again")):
        filled = result.filled.collect()
        assert filled["word"].to_list() == by_cluster(*words, gaps=())
        assert filled["b"].min() > -10
        assert result.rows.collect()["cluster"].to_list() == by_cluster(*words, gaps=())


def test_a_word_declared_a_gap_for_a_later_table_is_filled():
    model = gm.cluster(frame(own=by_cluster("x", "y")), 2, **QUICK).model
    later = frame(own=["refused", *by_cluster("x", "y")[1:]])
    assert model.apply(later, missing_values=["refused"]).filled["own"][0] == "x"
