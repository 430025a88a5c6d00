"""Judge the numbers that could stand for a gap, such as −200 or 9999.

A code lies apart from the body of its column. How far is measured in widths of that body, and what
the distance means depends on the body: measurements, a rating scale, or a short list of set values
such as prices, among which any further value could be real.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np

_NINES = re.compile(r"-?9+(?:\.9+)?")
_BESIDE_NINES = re.compile(r"-?(?:9+[678]|7+|8+)")
_APART, _FAR = 1, 3
"""In widths of the body."""
_VARIED = 12
"""With fewer different values, which repeat, a column is a scale or a list."""
_MOST_CODES = 6
_CHANCE = 0.01
"""A heap less likely than this is no accident."""
_CONVENTIONAL_SCALES = (5, 7)
"""Ratings with these top marks start at 1."""


class Judgement(IntEnum):
    """What a number that lies apart is, and how much that weighs."""

    HINT = 0
    """A value, though the user may know better."""
    SUSPECT = 2
    """The same, unless other columns agree."""
    DOUBT = 3
    CODE = 6
    """As sure as two doubts that agree, or three suspicions."""


class _Body:
    """A column's sorted distinct values, without the suspects."""

    def __init__(self, values: np.ndarray, counts: np.ndarray) -> None:
        self.low, self.high = float(values[0]), float(values[-1])
        # A narrow body, 95 to 96 say, does not make 99 far.
        self.width = max(self.high - self.low, abs(self.high) / 2, abs(self.low) / 2) or 1.0
        steps = np.diff(values) if len(values) > 1 else np.ones(1)
        self.step, self.finest = float(np.median(steps)), float(steps.min())
        whole = bool((values % 1 == 0).all())
        dense = 2 * len(values) > self.high - self.low + 1 > 1
        self.is_scale = whole and dense and -1 <= self.low < self.high <= 10
        few = len(values) < 3 or (len(values) < _VARIED and counts.mean() >= 2)
        self.is_list = few and not self.is_scale
        # −1 is never taken for a code, but often stands beside one.
        self.is_positive = bool(((values >= 0) | (values == -1)).all())
        self.is_prices = np.mean([f"{value:.15g}"[-1] == "9" for value in values[-20:]]) > 0.6

    def gap(self, number: float) -> float:
        return max(number - self.high, self.low - number)

    def widths(self, number: float) -> float:
        return self.gap(number) / self.width

    def is_heap(self, nearest: float, repeats: int) -> bool:
        """Whether a tail would hardly repeat itself so often, and skip every value on its way."""
        if self.gap(nearest) <= 2 * self.step:
            return False
        return repeats * math.log(self.gap(nearest) / self.finest) > -math.log(_CHANCE)


def judge_numbers(columns: Mapping[str, np.ndarray]) -> dict[str, dict[float, Judgement]]:
    """Return the verdicts on each column's suspect numbers. Known gaps are NaN.

    Each column is judged by its own cells. Only a negative number that is already suspect there
    can be settled by other columns, since a table's authors use one code throughout.
    """
    counted = {name: _count(cells) for name, cells in columns.items() if _is_suspect(cells)}
    verdicts = {name: _judge(*counts) for name, counts in counted.items()}
    weights: Counter[float] = Counter()
    for found in verdicts.values():
        weights.update({number: verdict for number, verdict in found.items() if number < -1})
    settled = {number for number, weight in weights.items() if weight >= Judgement.CODE}
    for found in verdicts.values():
        if not settled.isdisjoint(found):  # −5 goes with −4
            settled |= {number for number, verdict in found.items() if number < -1 and verdict}
    if settled:
        for name, cells in columns.items():
            if np.fmin.reduce(cells, initial=np.inf) in settled:
                found = _judge_settled(*(counted.get(name) or _count(cells)), settled)
                verdicts[name] = verdicts.get(name, {}) | found
    return {name: found for name, found in verdicts.items() if found}


def off_the_scale(codes: Sequence[float]) -> list[float]:
    """Return the codes of ordered levels that are cut off from the rest, as gap codes are."""
    values = np.unique(codes)
    scale = max(np.split(values, np.flatnonzero(np.diff(values) > 1) + 1), key=len)
    if len(scale) < 3 or scale[0] < 0:
        return []
    return [v for v in values.tolist() if v < 0 or (v > scale[-1] and _has_code_form(v))]


def _is_nines(number: float) -> bool:
    return bool(_NINES.fullmatch(f"{number:.15g}"))


def _has_code_form(number: float) -> bool:
    round_negative = bool(number < 0 and number % 100 == 0)
    return round_negative or _is_nines(number) or bool(_BESIDE_NINES.fullmatch(f"{number:.15g}"))


def _is_suspect(cells: np.ndarray) -> bool:
    """A test of the extremes, which spares most columns a sort."""
    low = float(np.fmin.reduce(cells, initial=np.inf))
    high = float(np.fmax.reduce(cells, initial=-np.inf))
    if low >= high:
        return False
    repeated = low <= 0 and np.count_nonzero(cells == low) > 1
    return bool(repeated) or _has_code_form(low) or _has_code_form(high)


def _count(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(cells[~np.isnan(cells)], return_counts=True)


def _judge(values: np.ndarray, counts: np.ndarray) -> dict[float, Judgement]:
    count = dict(zip(values[:_MOST_CODES].tolist(), counts.tolist(), strict=False))
    count |= zip(values[-_MOST_CODES:].tolist(), counts[-_MOST_CODES:].tolist(), strict=True)
    start, stop = _body_range(values, counts)
    body, verdicts = _Body(values[start:stop], counts[start:stop]), {}
    above, below = values[stop:].tolist(), values[:start].tolist()
    for number in above:
        common = count[number] > counts.sum() / 4
        verdicts[number] = _judge_high(number, count[number], common, body)
    if Judgement.CODE in verdicts.values():  # 97 and 98 go with 99
        verdicts |= {number: Judgement.CODE for number in above if body.widths(number) > _FAR}
    elif verdicts.get(9) is Judgement.DOUBT:  # and 7 and 8 with 9
        verdicts = dict.fromkeys(above, Judgement.DOUBT)
    repeats = sum(count[number] - 1 for number in below)
    heap = bool(below) and body.is_positive and body.is_heap(below[-1], repeats)
    for number in below:
        verdicts[number] = _judge_low(number, count[number], heap, body)
    if body.low in (0, -1) and _stands_apart(values[start:stop], counts[start:stop]):
        verdicts[body.low] = Judgement.HINT
    return {number: verdict for number, verdict in verdicts.items() if verdict is not None}


def _body_range(values: np.ndarray, counts: np.ndarray) -> tuple[int, int]:
    """Peel the suspects off both ends, and give back those that adjoin the rest."""
    start, stop = 0, len(values)
    while start < min(_MOST_CODES, stop - 1) and values[start] < -1:
        if not (_has_code_form(values[start]) or (counts[start] > 1 and values[start] % 1 == 0)):
            break
        start += 1
    while stop > max(len(values) - _MOST_CODES, start + 1) and values[stop - 1] > 0:
        if not _has_code_form(values[stop - 1]):
            break
        stop -= 1
    while True:
        body = _Body(values[start:stop], counts[start:stop])
        near = 2 * body.step if body.is_scale else _APART * body.width
        if stop < len(values) and body.gap(values[stop]) <= near:
            stop += 1
        elif start and body.gap(values[start - 1]) <= (2 * body.step if body.is_positive else near):
            if body.low >= 0 and values[start - 1] <= -99 and _is_nines(values[start - 1]):
                return start, stop
            start -= 1
        else:
            return start, stop


def _judge_high(number: float, count: int, common: bool, body: _Body) -> Judgement | None:
    widths, nines = body.widths(number), _is_nines(number) and number > 9
    if body.is_prices:
        return None
    # A fee of 99.99, or a price that a quarter of the rows share, is as likely as a code.
    could_be_price = f"{number:.15g}".endswith(".99") or common or body.is_list
    if nines and (widths > _FAR if body.is_scale else widths > 2 * _FAR and not could_be_price):
        return Judgement.CODE
    if body.is_scale:
        return Judgement.DOUBT if number >= 9 and body.is_heap(number, count - 1) else None
    if not nines:
        return None
    doubtful = count > 1 and widths > (2 * _FAR if body.is_list else 2 * _APART)
    return Judgement.DOUBT if doubtful else Judgement.HINT


def _judge_low(number: float, count: int, heap: bool, body: _Body) -> Judgement | None:
    """`heap` says that the column's only negative numbers are a few that repeat."""
    widths = body.widths(number)
    if _is_nines(number) and number <= -99:
        return Judgement.CODE if count > 1 or not body.is_list else Judgement.HINT
    far_heap = count > 1 and widths > _FAR
    if not (heap or far_heap):
        return None
    if body.is_list:
        return Judgement.HINT
    if (heap and number == -9 and not body.is_scale) or (far_heap and number % 100 == 0):
        return Judgement.CODE
    # Small whole numbers with one below zero could be offsets, or changes.
    return Judgement.SUSPECT if body.is_scale and not far_heap else Judgement.DOUBT


def _judge_settled(
    values: np.ndarray, counts: np.ndarray, codes: set[float]
) -> dict[float, Judgement]:
    """Judge a column's least numbers, which are codes in other columns."""
    start = next((i for i, value in enumerate(values) if value not in codes), len(values))
    if start == len(values):
        return dict.fromkeys(values.tolist(), Judgement.CODE)
    body, verdicts = _Body(values[start:], counts[start:]), {}
    for number in values[:start].tolist():
        alone = body.is_positive and (number <= -99 or body.gap(number) > 2 * body.step)
        if alone or body.widths(number) > _APART:
            verdicts[number] = Judgement.DOUBT if body.is_list and number > -99 else Judgement.CODE
    return verdicts


def _stands_apart(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the least value, 0 or −1, repeats and is no natural end of the others."""
    if len(values) < 3 or counts[0] < 2 or values[1] < 0:
        return False
    rest = _Body(values[1:], counts[1:])
    if rest.is_scale and rest.gap(values[0]) == 1:
        rating = rest.low == 1 and rest.high in _CONVENTIONAL_SCALES
        return bool(rating and counts[0] <= counts[1:].mean() and counts[-1] >= counts[0] / 2)
    spread = math.sqrt(np.cov(values[1:], fweights=counts[1:], ddof=0))
    apart = rest.gap(values[0]) > (rest.step if values[0] < 0 else max(spread, 2 * rest.step))
    return bool(apart and not rest.is_list)
