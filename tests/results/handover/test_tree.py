"""Trees with round thresholds."""

import numpy as np
import pytest

from gapmeans.results.handover.tree import Grower, answers, cut_between


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (1.9, 3.0, 2.5),
        (37_412, 44_980, 40_000),
        (-3, 2, 0),
        (0.1234, 0.1291, 0.125),
        (-8, -7, -7.5),
    ],
)
def test_the_roundest_number(low, high, expected):
    assert cut_between(low, high) == expected


def test_a_threshold_parts_any_two_numbers():
    rng = np.random.default_rng(0)
    for low in rng.normal(size=200) * 10.0 ** rng.integers(-300, 300, 200):
        for high in (np.nextafter(low, np.inf), low + abs(low) * rng.exponential()):
            assert low < cut_between(low, high) <= high


def grown(x, y, levels=None, ordered=()):
    return Grower(x, y, np.ones(len(y)), levels or [0] * x.shape[1], ordered).by_size(6)


@pytest.mark.parametrize(("factor", "origin"), [(1, 0), (1e150, 0), (1e-150, 0), (1, 1e9)])
def test_a_known_tree_is_found_in_any_units(factor, origin):
    x = np.random.default_rng(0).uniform(0, 100, (600, 3))
    y = np.where(x[:, 0] < 40, 0, np.where(x[:, 2] < 75, 1, 2))
    rules = grown(x * factor + origin, y)[-1]
    ends = {end for rule in rules for own in rule.conditions for end in (own.low, own.high)}
    assert sorted((end - origin) / factor for end in ends) == pytest.approx(
        [-np.inf, 40, 75, np.inf]
    )


def test_one_split_takes_any_levels_and_a_gap_can_be_a_rule():
    level, cell = np.arange(600) % 6, np.where(np.arange(600) % 5, 1.0, np.nan)
    y = np.where(np.isin(level, (0, 3, 4)), 0, np.where(np.isnan(cell), 1, 2))
    rules = grown(x := np.c_[level, cell], y, [6, 0])[-1]
    assert len(rules) == 3 and (answers(rules, x) == y).all()
    in_order = grown(x, y, [6, 0], ordered={0})[-1]
    for levels in (own.levels for rule in in_order for own in rule.conditions if own.levels):
        assert levels == set(range(min(levels), max(levels) + 1))


@pytest.mark.parametrize("seed", range(5))
def test_every_row_meets_exactly_one_rule(seed):
    rng = np.random.default_rng(seed)
    x = np.c_[rng.normal(size=400), rng.integers(4, size=400), rng.integers(7, size=400)]
    x[rng.random(x.shape) < 0.2] = np.nan
    for size, rules in enumerate(grown(x[:60], rng.integers(3, size=60), [0, 0, 9]), 1):
        met = [np.all([c.holds(x) for c in rule.conditions], axis=0) for rule in rules]
        assert len(rules) <= size and (np.sum(met, axis=0) == 1).all()
