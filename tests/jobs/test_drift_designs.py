"""Drift's figures are the true ones, and its tests allow for the columns' laws and the design."""

import json

import numpy as np
import polars as pl
import pytest
from fixtures.saved_files import SAVED, table_of

import gapmeans as gm
from gapmeans.results.diagnostics.design import Design

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
QUICK = {"k": 2, "n_init": 1, "tune_fills": False}


def claims(rng, n_subjects, visits=1):
    """Awkward columns, whose rows are alike within a subject; and weights that go with `flag`."""
    subject = np.arange(n_subjects).repeat(visits)

    def latent():
        return 0.85 * rng.normal(size=n_subjects)[subject] + 0.53 * rng.normal(size=len(subject))

    group, rare = rng.integers(2, size=n_subjects)[subject], latent() > 1.5
    return pl.DataFrame(
        {
            "a": latent() + 6 * group,
            "b": latent() - 6 * group,
            "paid": rare * np.exp(6 + latent()),
            "income": np.exp(1.5 * latent()),
            "lead": [f"{v:.3f}" if v > 2.3 else "<2.3" for v in np.exp(latent())],
            "town": rng.choice([*"abcdefghijklmnopqrstuvwx"], n_subjects)[subject],
            "flag": np.where(rare, "yes", "no"),
            "weight": rng.lognormal(0, 0.5, n_subjects)[subject] * np.where(rare, 8, 1),
            "patient": [f"p{i}" for i in subject],
        }
    )


def fit(table, **design):
    unused = [name for name in ("weight", "patient") if name not in design.values()]
    return gm.cluster(table.drop(unused), **QUICK, **design).model


def line(result, measure, column):
    return result.drift.filter(measure=measure, column=column).row(0, named=True)


@pytest.mark.parametrize(
    ("subjects", "visits", "fitted", "applied"),
    [
        (60, 1, {}, {}),
        (600, 1, {}, {}),
        (600, 1, {"weights": "weight"}, {"weights": "weight"}),
        (100, 6, {"id": "patient"}, {"id": "patient"}),
        (100, 6, {"id": "patient"}, {}),
        (100, 6, {}, {"id": "patient"}),
    ],
    ids=str,
)
def test_like_batches_neither_drift_nor_are_refused(subjects, visits, fitted, applied):
    rng = np.random.default_rng(subjects)
    model = fit(claims(rng, subjects, visits), **fitted)
    for n in (5, 20, 60, 150) * 3:
        assert not model.apply(claims(rng, n, visits), **applied).drift["drifted"].any()
    moved = claims(rng, 200, visits).with_columns(pl.col("a") + 4)
    assert line(model.apply(moved, **applied), "mean", "a")["drifted"]


@pytest.mark.parametrize("design", [{}, {"weights": "weight"}], ids=str)
def test_then_and_now_are_the_means_of_the_tables(design):
    rng = np.random.default_rng(0)
    tables = claims(rng, 1000), claims(rng, 400)
    result = fit(tables[0], **design).apply(tables[1], **design)
    for when, table in zip(("then", "now"), tables, strict=True):
        weights = table["weight"] if design else None
        for name in ("paid", "income"):
            mean = np.average(table[name], weights=weights)
            assert line(result, "mean", name)[when] == pytest.approx(mean)
        share = np.average(table["flag"] == "yes", weights=weights)
        assert result.drift.filter(level="yes")[when].item() == pytest.approx(share)
    measures = result.drift.filter(column="lead")["measure"].to_list()
    assert measures == ["observed mean", "observed deviation", "missing", "censored"]


def test_a_wild_cell_is_left_out_of_a_mean_but_a_column_that_has_moved_is_not():
    rng = np.random.default_rng(1)
    model, later = fit(claims(rng, 300)), claims(rng, 100)
    slip = model.apply(later.with_columns(later["a"].clone().scatter(0, 1e6)))
    assert slip.rows["status"][0] == "outlier"
    assert line(slip, "mean", "a")["now"] == pytest.approx(later["a"][1:].mean())
    moved = line(model.apply(later.with_columns(pl.col("a") + 500)), "mean", "a")
    assert moved["drifted"] and moved["now"] == pytest.approx(later["a"].mean() + 500)


def test_a_design_effect_is_the_variance_that_the_design_adds():
    rng, subjects = np.random.default_rng(0), np.arange(4000).repeat(5)
    terms = rng.normal(size=4000)[subjects] + rng.normal(size=20_000)
    design = Design(np.ones(20_000), subjects).among(terms == terms)[0]
    assert design.effect_on_mean(terms) == pytest.approx(1 + 4 * 0.5, rel=0.05)
    rare = rng.random(20_000) < 0.02
    design = Design(np.where(rare, 10.0, 1.0), None).among(terms == terms)[0]
    effect = design.shares(rare.astype(int), 2)[1][1]
    assert effect == pytest.approx(design.effect_on_mean(1.0 * rare)) and effect > 7


def test_an_older_model_does_not_compare_moments_that_it_trimmed(tmp_path):
    saved = json.loads((SAVED / "v2/penguins-mixture.model.json").read_text())
    saved["references"]["Body Mass (g)"] |= {"mean": 2800.0, "deviation": 50.0}
    (tmp_path / "model.json").write_text(json.dumps(saved))
    result = gm.load(tmp_path / "model.json").apply(table_of("penguins-mixture"))
    assert line(result, "mean", "Body Mass (g)")["then"] is None
    kept = line(result, "mean", "Flipper Length (mm)")
    assert kept["then"] == pytest.approx(kept["now"]) and not result.drift["drifted"].any()
