"""The inverse transforms: imputations, intervals and draws as values that the columns can hold."""

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.rows import Rows
from gapmeans.blocks.scores import LEVEL, Columns, Scores
from gapmeans.mixture.model import Filling
from gapmeans.preprocessing.chain import Preprocessing, Stages


def _within_bounds(x: NDArray, coded: Rows) -> NDArray:
    return x if coded.bounds is None else np.clip(x, *np.moveaxis(coded.bounds, 2, 0))


def _in_gaps(rows: Rows, numbers: Columns, codes: NDArray) -> Columns:
    """The rows' own cells, and these values only where they have none."""
    gaps = rows.x != rows.x
    found = {name: np.where(gaps, x, rows.x).astype(rows.x.dtype) for name, x in numbers.items()}
    return found | {"codes": np.where(rows.codes < 0, codes, rows.codes)}


def fills(
    chain: Preprocessing,
    rows: Rows,
    stages: Stages,
    scores: Scores,
    unseen: NDArray | None,
    low_columns: list[int],
    intervals: bool,
) -> Columns:
    """The rows completed: `x`, `codes` and perhaps `low` and `high`.

    `unseen` marks the clusters × columns in which the fit had no cell. The gaps of `low_columns`
    are low. Rows that `stages` calls empty get the typical values.
    """
    assert scores.x is not None and scores.codes is not None
    scaler, coding, (coded, completed, _, _, empty) = chain.scaler, chain.coding, stages

    def held(x: NDArray) -> NDArray:
        return _within_bounds(scaler.plausible(x), coded)

    def restored(z: NDArray, otherwise: NDArray) -> NDArray:
        x = scaler.restore(z, completed.x)
        x[empty], x[:, ~scaler.used] = otherwise, otherwise[~scaler.used]
        return held(np.where(completed.x == completed.x, completed.x, x))

    x = coding.hold(restored(scores.x, np.nan_to_num(scaler.typical)), coded.bounds)
    codes = np.where(empty[:, None], scaler.modes, scaler.restore_codes(scores.codes))
    numbers, categories = coding.decode(x, codes, rows)
    found, ends = {"x": numbers}, []
    if chain.completer and intervals:  # The model itself has seen no gap.
        ends = [held(end.astype(np.float64)) for end in chain.completer.ends(coded)]
    elif scores.low is not None and scores.high is not None:
        unknown = np.full(len(scaler.used), np.nan)
        ends = [restored(scores.low, unknown), restored(scores.high, unknown)]
    if ends:
        if unseen is not None:  # A row may be in a cluster that never showed a column.
            blind = scores.memberships @ unseen[:, coding.inner.numeric] > 1 - LEVEL
            blind &= (coded.x != coded.x) & ~empty[:, None]
            upwards = blind & ~np.isin(coding.inner.numeric, low_columns)
            scaler.widen(ends[0], ends[1], blind, upwards)
            ends = [held(end) for end in ends]
        coding.hold_intervals(*ends)
        sure = np.ones(codes.shape, bool)
        sure[:, scaler.sizes > 0] = scores.certainty is not None and scores.certainty >= LEVEL
        codes[empty] = -1
        low, high = coding.decode_intervals(ends[0], ends[1], codes, sure, rows)
        found |= {"low": np.minimum(low, numbers), "high": np.maximum(high, numbers)}
    return _in_gaps(rows, found, categories)


def draw(
    chain: Preprocessing, filling: Filling, seed: int, number: int, label_penalty: float, rows: Rows
) -> Columns:
    """One random completion of the rows, which `seed` and its `number` decide."""
    scaler, coding, completer = chain.scaler, chain.coding, chain.completer
    coded, rng = coding.encode(rows), np.random.default_rng([seed, number, rows.start])
    completed = completer.draw(coded, number, rng) if completer else chain.completed(coded)
    drawn = filling.draw(scaler.transform(completed), number, rng, label_penalty)
    z = chain.shapes.redraw(drawn.x, completed.x, scaler, rng) if chain.shapes else drawn.x
    x = np.where(completed.x == completed.x, completed.x, scaler.restore(z, completed.x))
    x = _within_bounds(np.nan_to_num(scaler.plausible(x)), coded)
    x, codes = coding.hold(x, coded.bounds), scaler.restore_codes(drawn.codes)
    x, codes = coding.decode(x, codes, rows, rng)
    return _in_gaps(rows, {"x": x}, codes)
