"""Questions that were not asked."""

import numpy as np
import polars as pl
import pytest

from gapmeans.tables import SkipRule, read_like, read_table
from gapmeans.tables.unasked import find_skips, with_skips_found


def blanked(cells, blank):
    return pl.Series(cells).scatter(np.flatnonzero(blank), None)


def test_non_smokers_were_not_asked(faults):
    table = with_skips_found(read_table(faults / "skip_logic.csv"))
    assert table.skips == (
        SkipRule(column="cigarettes_a_day", gate="smokes", answers=("no",), usual="yes"),
    )
    assert np.array_equal(table.unasked()["cigarettes_a_day"], table.cells["smokes"] == "no")
    assert "'cigarettes_a_day' as not asked where 'smokes' is 'no'" in table.changes[-1]

    lines = {"smokes": ["no", "no", "yes", None], "cigarettes_a_day": [None, 3, None, None]}
    later = read_like(pl.DataFrame(lines), table.rules).with_skips(table.skips)
    assert later.unasked()["cigarettes_a_day"].tolist() == [True, False, False, False]


def test_nested_questions_numbered_answers_and_true_gaps():
    rng = np.random.default_rng(0)
    age, job, drives = rng.integers(10, 70, 400), rng.integers(1, 5, 400), rng.random(400) < 0.6
    unasked = {"drives": age < 18, "miles": (age < 18) | ~drives, "pay": job > 2}
    cells = {"drives": np.where(drives, "y", "n"), "miles": rng.gamma(9, size=400)}
    cells["pay"] = rng.gamma(9, size=400)
    gaps = {name: rng.random(400) < 0.05 * (name != "drives") for name in cells}
    columns = {name: blanked(cells[name], unasked[name] | gaps[name]) for name in cells}
    table = read_table(pl.DataFrame(columns | {"age": age, "job": job}))
    skips = [SkipRule.model_validate_json(rule.model_dump_json()) for rule in find_skips(table)]
    np.testing.assert_equal(table.with_skips(skips).unasked(), unasked)
    lines = {"age": [None, None], "drives": None, "miles": [5.0, None], "job": 1, "pay": 1}
    later = read_like(pl.DataFrame(lines), table.rules).with_skips(skips)
    fills = later.agreeing(later.values.with_columns(age=12.0, drives=pl.lit("n")))
    assert fills["age", "drives"].rows() == [(18, "y"), (12, "n")]
    assert {rule.column: rule.condition for rule in skips} == {
        "drives": "'age' is below 18",
        "miles": "'drives' is 'n' or not asked",
        "pay": "'job' is 3, 4",
    }


@pytest.mark.parametrize("share", [0.05, 0.3, 0.8])
def test_gaps_at_random_and_blocks_of_gaps_give_no_rule(share):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        left = rng.random(60) < 0.2
        answers = rng.choice(5, (12, 60), p=[0.5, 0.3, 0.1, 0.05, 0.05])
        columns = [blanked(own, left | (rng.random(60) < share)) for own in answers]
        frame = pl.DataFrame({f"q{j}": column for j, column in enumerate(columns)})
        assert not find_skips(read_table(frame))


def test_a_small_share_of_the_blanks_gives_no_rule():
    rng = np.random.default_rng(0)
    ill = np.arange(900) < 30
    score = blanked(rng.normal(size=900), ill | (rng.random(900) < 0.12))
    assert not find_skips(read_table(pl.DataFrame({"ill": ill, "score": score})))


def test_a_limit_is_an_answer(csv):
    site = ["up", "down"] * 30
    lead = ["<0.5" if where == "up" else 1 + i * 7 % 13 / 10 for i, where in enumerate(site)]
    assert not find_skips(read_table(csv(site=site, lead=lead)))


def test_dropout_is_no_skip():
    lines = [(i, t, i % 3 + t * (i % 5)) for i in range(90) for t in range(2 if i % 3 else 1)]
    long = pl.DataFrame(lines, ["id", "wave", "score"], orient="row")
    table = read_table(long, id="id", pivot="wave")
    assert not find_skips(table) and find_skips(read_table(table.values))
