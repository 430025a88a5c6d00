"""Every model and stream state that a release has saved opens, and gives the answers it gave."""

import json

import numpy as np
import pytest
from fixtures.saved_files import LOG, SAVED, copy_state, model_answers, stream, table_of

import gapmeans as gm


def named(path):
    return f"{path.parent.name}-{path.name.partition('.')[0]}"


def saved_answers(path):
    return json.loads(path.with_name(path.name.partition(".")[0] + ".answers.json").read_text())


def assert_alike(rows, expected):
    assert len(rows) == len(expected)
    for row, wanted in zip(rows, expected, strict=True):
        for cell, value in zip(row, wanted, strict=True):
            assert cell == value or float(cell) == pytest.approx(float(value), 1e-6, 1e-8), row


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*/*.model.json")), ids=named)
def test_a_model_gives_its_answers_and_can_be_saved_again(path, tmp_path):
    table, expected = table_of(path.name.partition(".")[0]), saved_answers(path)
    again = gm.load(path).save(tmp_path / "model.json")
    for model in (gm.load(path), gm.load(again)):
        answers = model_answers(model, table)
        if named(path) == "v1-wide":  # Its factor scores became a density of the cells themselves.
            pairs = zip(answers.pop("rows"), expected["rows"], strict=True)
            assert np.mean([list(row[:2]) == wanted[:2] for row, wanted in pairs]) >= 0.98
        for part, rows in answers.items():
            assert_alike(rows, expected[part])


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*/*.state.json")), ids=named)
def test_a_state_goes_on_as_it_would_have(path, tmp_path):
    copy_state(path, tmp_path / "s.json")
    assert_alike(stream(tmp_path, len(LOG)), saved_answers(path))
    assert gm.load(tmp_path / "s.json").n_rows_seen_ == len(LOG) - 1


def test_a_state_still_knows_the_model_file_that_it_began_with(tmp_path):
    copy_state(path := SAVED / "v2" / "from-a-model.state.json", tmp_path / "s.json")
    options = "--model", path.with_name("from-a-model.origin.json"), "--learn"
    assert_alike(stream(tmp_path, len(LOG), *options), saved_answers(path))
