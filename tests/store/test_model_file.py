"""Model files: old ones load, and damaged or newer ones are refused."""

import json
from collections import defaultdict
from contextlib import suppress
from itertools import product

import numpy as np
import polars as pl
import pytest
from fixtures.saved_files import SAVED, table_of
from fixtures.tables import PENGUINS, flowers, some_names

import gapmeans as gm
from gapmeans.store import model_file
from gapmeans.tables import read_like

MODELS = sorted(SAVED.glob("v*/penguins-*.model.json"))
MIXTURE = SAVED / "v1" / "penguins-mixture.model.json"
EXTREMES = {
    float: [1e300, -1e300, 1e-300, 1.7e308, 5e-324, 1e40],
    int: [2**31 - 1, 2**63, -(2**31)],
}


def load_changed(tmp_path, change, original=MIXTURE):
    document = json.loads(original.read_text())
    change(document)
    (tmp_path / "model.json").write_text(json.dumps(document))
    return gm.load(tmp_path)


def test_a_file_is_strict_json_and_does_not_grow_with_the_rows():
    x = np.random.default_rng(0).normal(size=(3000, 3))
    small, large = (gm.cluster(rows, 2, m=2, n_init=1).model.to_json() for rows in (x[:50], x))
    assert (
        json.loads(large, parse_constant=pytest.fail)["format_version"] == model_file.FORMAT_VERSION
    )
    assert len(large) < 1.1 * len(small)


def test_a_newer_file_is_refused(tmp_path):
    with pytest.raises(gm.InputError, match=r"format_version 99.*newer.*Upgrade"):
        load_changed(tmp_path, lambda document: document.update(format_version=99))


@pytest.mark.parametrize("content", [b"", b"[]", b"\x80\x04K\x01.", b"[" * 100_000, b'{"a": 1}'])
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(gm.InputError, match="not a gapmeans model"):
        gm.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("field", "value", "problem"),
    [
        ("centres", "nan", "centres: must be finite"),
        ("centres", float("nan"), "damaged"),
        ("centres", "1.5", "centres"),
        ("scales", -1.0, "positive"),
        ("shares", 0.99, "sum to 1"),
        ("sizes", 40, "does not match"),
    ],
)
def test_a_wrong_number_is_refused(field, value, problem, tmp_path):
    def change(document):
        document["estimator"]["params"][field]["data"][0] = value

    with pytest.raises(gm.InputError, match=problem):
        load_changed(tmp_path, change)


def places(node, path=()):
    """Every field, and the first entry of every list."""
    keys = node if isinstance(node, dict) else [0] if isinstance(node, list) and node else []
    for key in keys:
        yield (*path, key)
        yield from places(node[key], (*path, key))


@pytest.mark.parametrize("original", MODELS, ids=lambda path: path.name)
def test_any_part_removed_is_refused_or_harmless(original, tmp_path):
    values = read_like(PENGUINS, gm.load(original).manifest.columns).values[:30]
    expected = gm.load(original).estimator.predict_proba(values)
    for *parents, last in places(json.loads(original.read_text())):

        def remove(node, parents=parents, last=last):
            for key in parents:
                node = node[key]
            del node[last]

        try:
            model = load_changed(tmp_path, remove, original)
        except gm.InputError:
            continue
        assert np.array_equal(model.estimator.predict_proba(values), expected), (parents, last)


@pytest.mark.parametrize("labels", [None, "kind"])
def test_any_field_emptied_is_refused_or_harmless(labels, tmp_path):
    table = flowers().with_columns(some_names())[::4]
    original = gm.cluster(table, 3, labels=labels).model.save(tmp_path / "whole.json")
    fields = [path for path in places(json.loads(original.read_text())) if len(path) <= 3]
    for (*parents, last), empty in product(fields, ([], {}, "", None, 0)):

        def damage(node, parents=parents, last=last, empty=empty):
            for key in parents:
                node = node[key]
            node[last] = empty

        with suppress(gm.InputError):
            assert "38 rows" in load_changed(tmp_path, damage, original).apply(table).summary()


def numbers(node, path=()):
    """The place and the value of every number."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from numbers(node[key], (*path, key))
    elif type(node) in (int, float):
        yield path, node


def load_with(tmp_path, name, place, value):
    def change(node):
        for key in place[:-1]:
            node = node[key]
        node[place[-1]] = value

    return load_changed(tmp_path, change, SAVED / "v2" / f"{name}.model.json")


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("logged", ("estimator", "scaler", "offset", "data", 0), 1e300),
        ("noise-fcm", ("estimator", "scaler", "spread", "data", 1), 1e300),
        ("logged", ("estimator", "model", "params", "tail"), 1.7e308),
        ("low-rank", ("estimator", "model", "params", "scales", "noise", "data", 0), 1e-300),
        ("penguins-ocs-wkfcm", ("estimator", "model", "choices", "sigma"), 1e-300),
        ("logged", ("baseline", "n_counted"), 2**63),
    ],
)
def test_a_number_out_of_all_proportion_is_damage(tmp_path, name, place, value):
    with pytest.raises(gm.InputError, match="damaged"):
        load_with(tmp_path, name, place, value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["limits-and-heaps", "low-rank", "gustafson-kessel", "penguins-ocs-wkfcm"]
)
def test_any_extreme_number_gives_a_result_or_a_refusal(tmp_path, name):
    rng, fields = np.random.default_rng(0), defaultdict(list)
    pl.read_csv(table_of(name), infer_schema=False)[:20].write_csv(table := tmp_path / "t.csv")
    for place, value in numbers(json.loads((SAVED / "v2" / f"{name}.model.json").read_text())):
        names = [key for key in place if isinstance(key, str)]
        fields[place[0], *names[-2:][place[0] != "estimator" :]].append((place, value))
    for found in fields.values():
        place, value = found[rng.integers(len(found))]
        extremes = EXTREMES[type(value)]
        with suppress(gm.InputError):
            model = load_with(tmp_path, name, place, extremes[rng.integers(len(extremes))])
            result = model.apply(table)
            shares = result.rows.filter(pl.col("status") != "empty")["membership_0"]
            assert shares.is_finite().fill_null(False).all() and "20 rows" in result.summary(), (
                place
            )


def test_an_empty_list_of_cluster_names_is_refused(tmp_path):
    with pytest.raises(gm.InputError, match=r"damaged.*cluster_names"):
        load_changed(tmp_path, lambda document: document.update(cluster_names=[]))
