"""A column in other units is refused, and one that has moved is scored."""

import numpy as np
import polars as pl
import pytest
from fixtures.tables import MEASURES, flowers

import gapmeans as gm


def patients(seed, n=200):
    rng, group = np.random.default_rng(seed), np.arange(n) % 2
    return pl.DataFrame(
        {
            "height": 162 + 14 * group + rng.normal(0, 6, n),
            "weight": 60 + 22 * group + rng.normal(0, 8, n),
            "temperature": 79 + rng.normal(0, 0.3, n),
        }
    )


@pytest.fixture(scope="module")
def model():
    return gm.cluster(patients(0), 2).model


@pytest.mark.parametrize("shift", [-3.2, 60, -70])
def test_a_column_that_has_moved_is_scored(model, shift):
    later = patients(1).with_columns(pl.col("temperature") + shift)
    assert (model.apply(later).rows["status"] == "outlier").mean() > 0.9


@pytest.mark.parametrize("call", ["apply", "predict", "predict_proba", "transform", "impute"])
@pytest.mark.parametrize(("column", "factor"), [("height", 1 / 2.54), ("weight", 2.205)])
@pytest.mark.parametrize("n", [10, 200])
def test_one_factor_on_level_and_spread_is_refused(model, call, column, factor, n):
    later = patients(1, n).with_columns(pl.col(column) * factor)
    with pytest.raises(gm.InputError, match=f"'{column}' seems to be in other units"):
        getattr(model, call)(later)
    with pytest.warns(gm.Notice, match="other units"):
        getattr(model, call)(later, force=True)


@pytest.mark.parametrize("column", MEASURES)
def test_inches_are_found_in_columns_of_wide_range(column):
    with pytest.raises(gm.InputError, match=f"'{column}' seems"):
        gm.cluster(flowers(), 3).model.predict(flowers().with_columns(pl.col(column) / 2.54))


def test_chance_among_many_columns_is_not_other_units():
    x = np.random.default_rng(0).lognormal(size=(60, 1500))
    assert len(gm.cluster(x[:12], 2, m=2, n_init=1).model.predict(x[12:])) == 48


@pytest.mark.parametrize(("before", "now"), [("${}", "€{}"), ("{}%", "{}‰")])
def test_a_changed_unit_sign_is_refused(before, now):
    def typed(form):
        cells = [form.format(round(weight, 1)) for weight in patients(0)["weight"]]
        return patients(0).with_columns(weight=pl.Series(cells))

    model = gm.cluster(typed(before), 2).model
    with pytest.raises(gm.InputError, match="'weight' is in other units"):
        model.predict(typed(now)[:1])
    assert np.array_equal(model.predict(typed("{}")), model.predict(typed(before)))


def households(seed, n):
    """Columns whose slices look like the whole in other units, and some slips of a thousand."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=n)
    return pl.DataFrame(
        {
            "income": np.abs(rng.normal(35_000 + 35_000 * group, 15_000)),
            "spend": rng.lognormal(3 + 3 * group, 0.7),
            "change": rng.normal(size=n),
            "claims": (rng.random(n) < 0.1) * rng.lognormal(6, 1, n),
            "rooms": rng.normal(5, 1, n) * np.where(np.arange(n) < 6, 1000, 1),
        }
    )


@pytest.mark.parametrize(
    ("n", "options"), [(300, {}), (300, {"scale": "rows"}), (12_000, {"method": "pds-fcm"})]
)
def test_no_selection_of_the_training_rows_is_refused(n, options):
    table, rng = households(n, n), np.random.default_rng(0)
    model = gm.cluster(table, 2, n_init=1, **options).model
    labels, selections = model.predict(table), []
    for column in table:
        for order in (np.argsort(column), np.argsort(column.abs())):
            sizes = 3, 6, 30, n // 5
            selections += [order[:size] for size in sizes] + [order[-size:] for size in sizes]
    selections += [np.flatnonzero(labels == i) for i in range(2)]
    selections += [rng.choice(n, 3, replace=False) for _ in range(10)]
    for rows in selections:
        assert np.array_equal(model.predict(table[rows]), labels[rows])
    # Profiles have no fences, so the slips stay in their spread.
    for name in ("income",) if "scale" in options else ("income", "rooms"):
        with pytest.raises(gm.InputError, match=f"'{name}' seems"):
            model.predict(households(1, 200)[6:].with_columns(pl.col(name) * 17))


def test_the_lowest_rows_of_a_like_table_are_scored():
    model = gm.cluster(households(0, 2000), 2, n_init=1).model
    for seed in range(1, 6):
        assert len(model.predict(households(seed, 2000).bottom_k(30, by="income"))) == 30
