"""Kinds, scales, low gaps, relevance and low-rank laws are saved whole, and checked on loading."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from surveys import GROUP, LIMITS, TABLE, with_low_gaps

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")

NOISE = np.random.default_rng(1).normal(size=450)
SURVEY = TABLE.assign(
    lead=TABLE["lead"].astype("string").fillna("<" + LIMITS["lead"].astype("string")),
    noise=NOISE[: len(TABLE)],
    group=pd.Series(np.array(["a", "b"])[GROUP]).where(np.arange(len(TABLE)) % 7 == 0),
)
LOW = pd.DataFrame(with_low_gaps()[1]).add_prefix("t")
FITS = {
    "survey": (SURVEY, 2, {"labels": "group"}),
    "low": (LOW, 3, {"structure": "low-rank"}),
    "profiles": (LOW, 3, {"scale": "rows"}),
}


@pytest.fixture(scope="module")
def models():
    return {
        name: gm.cluster(table, count, n_init=2, **options).model
        for name, (table, count, options) in FITS.items()
    }


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_model_gives_the_same_answers(models, name, tmp_path):
    model, table = models[name], FITS[name][0]
    loaded = gm.load(model.save(tmp_path / "model.json"))
    assert loaded.to_json() == model.to_json()
    for said in ("kinds_", "transforms_", "heaps_", "gaps_", "low_gap_columns_"):
        assert getattr(loaded, said) == getattr(model, said), said
    if name != "profiles":  # These go to c-means, and a mixture only completes them.
        assert loaded.structure_ == model.structure_
        assert_array_equal(loaded.feature_importances_, model.feature_importances_)
    assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))
    assert loaded.apply(table).fills.equals(model.apply(table).fills)


DAMAGE = [
    ("survey", "preprocessing.columns.0.kind.name", "rank"),
    ("survey", "preprocessing.columns.3.kind.floor.limit", "nan"),
    ("survey", "preprocessing.columns.5.kind.levels", [3.0, 1.0, 2.0]),
    ("survey", "preprocessing.columns.6.kind.levels", [0.0, 1.0]),
    ("survey", "preprocessing.columns.7.kind.levels", [1.0]),
    ("survey", "model.importances.data.0", 0.0),
    ("survey", "model.rest", None),
    ("survey", "model.temperature", 0.0),
    ("survey", "model.transform.log_scale.columns.data.0", 99),
    ("survey", "model.transform.log_scale.origin.data.0", 1e9),
    ("survey", "model.transform.log_scale.sign.data.0", 0.0),
    ("survey", "model.filling.support.limits.data.0", "inf"),
    ("low", "model.transform.low_gaps.columns.data.0", 6),
    ("low", "model.transform.low_gaps.cut.data.0", "nan"),
    ("low", "model.transform.low_gaps.blur.data.0", 0.0),
    ("low", "model.transform.low_gaps.floor.data.0", 1.0),
    ("low", "model.params.scales.loadings.data.0", "inf"),
    ("low", "model.params.scales.noise.data.0", 0.0),
    ("low", "model.params.scales.factors.data.0", -1.0),
    ("profiles", "preprocessing.completer.scaler.spread.data.0", 0.0),
    ("profiles", "preprocessing.completer.mixture.transform.low_gaps.columns.data.0", -1),
]


@pytest.mark.parametrize(("name", "field", "value"), DAMAGE)
def test_a_damaged_field_is_refused(models, name, field, value, tmp_path):
    document = json.loads(models[name].to_json())
    *parents, last = (int(key) if key.isdigit() else key for key in field.split("."))
    node = document["estimator"]
    for key in parents:
        node = node[key]
    assert node[last] not in (value, None)
    node[last] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(gm.InputError, match="damaged"):
        gm.load(tmp_path / "model.json")
