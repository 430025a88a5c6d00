"""A stream's scaler, learnt afresh from its pool at each review, and the model carried across."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gapmeans.blocks.local import LocalBlocks
from gapmeans.blocks.rows import Rows
from gapmeans.data.schema import Schema
from gapmeans.stream.kernels.rows import NINES, ColumnMap
from gapmeans.stream.learning.intake import as_rows
from gapmeans.stream.learning.state import AnyFit, AnySettings
from gapmeans.transforms import fences
from gapmeans.transforms.scaling import Scaler, fit_scaler

_FAR = 5.0
"""In units of a column's usual deviation."""
_REGIME_SHARE = 0.1


def without_faults(x: NDArray) -> NDArray:
    """Blank the values that a faulty sensor repeats, which the fences would take for a group.

    One is a run of nines far outside a column's other values, or repeated where those are not.
    The other is any far value that repeats exactly in a varied column, unless a tenth of the rows
    have it, as they would if a machine were switched off.
    """
    x, nines = x.copy(), np.isin(x, NINES)
    middle, usual = fences.middles(np.where(nines, np.nan, x))
    far = np.abs(x - middle) > _FAR * usual
    for j in np.flatnonzero((far | nines).any(axis=0)):
        column = x[:, j]
        values, counts = np.unique(column[column == column], return_counts=True)
        coded, varied = np.isin(values, NINES), len(values) > 10
        if coded.all():
            if len(x) > counts.sum() / _REGIME_SHARE:  # Nothing but rare spikes.
                column[:] = np.nan
            continue
        rest, away = values[~coded], np.abs(values - middle[j]) > _FAR * usual[j]
        beyond = (values < rest[0] - usual[j]) | (values > rest[-1] + usual[j])
        faulty = coded & (beyond | ((counts > 1) & varied & (counts[~coded].max() == 1)))
        faulty |= varied & away & (counts > 1) & (counts < _REGIME_SHARE * counts.sum())
        column[np.isin(column, values[faulty])] = np.nan
    return x


def _known(met: Schema, table: NDArray, old: AnyFit | None) -> Schema:
    """The schema without the categories that are yet to come in the present batch."""
    before = old.schema.categories if old else ()
    categories = list(met.categories)
    for j, values in met.categorical.items():
        size = int(np.fmax.reduce(table[:, j], initial=-1)) + 1
        size = max(size, len(before[j] or ()) if j < len(before) else 0)
        categories[j] = values[:size] or None
    return Schema.of(met.names, categories)


def _carried(schema: Schema, scaler: Scaler, old: AnyFit) -> Scaler:
    """Keep what the pool no longer shows: columns gone quiet, and the range of idle clusters."""
    was, names = old.scaler, ("used", "offset", "spread", "low", "high", "least", "most", "typical")
    arrays = {name: getattr(scaler, name).copy() for name in names}
    now = np.searchsorted(schema.numeric, np.array(old.schema.numeric, np.intp)[was.used])
    quiet = ~scaler.used[now]
    for name in names:
        arrays[name][now[quiet]] = getattr(was, name)[was.used][quiet]
    for name in ("offset", "spread"):  # A log scale is in these units.
        arrays[name][now[old.logged]] = getattr(was, name)[was.used][old.logged]
    centres, margins = old.extents()
    centres, margins = was.restore(centres)[:, was.used], margins * was.spread[was.used]
    low, high = arrays["low"][now], arrays["high"][now]
    lowest = np.where(centres < low, centres - margins, np.inf).min(axis=0)
    highest = np.where(centres > high, centres + margins, -np.inf).max(axis=0)
    arrays["low"][now] = np.minimum(low, np.maximum(lowest, was.low[was.used]))
    arrays["high"][now] = np.maximum(high, np.minimum(highest, was.high[was.used]))
    entered = np.array(list(old.schema.categorical), np.intp)[was.sizes > 0]
    sizes = np.where(np.isin(list(schema.categorical), entered), schema.sizes, scaler.sizes)
    return replace(scaler, **arrays, sizes=sizes)


def rescale(
    met: Schema,
    table: NDArray,
    settings: AnySettings,
    old: AnyFit | None,
    limits: NDArray | None = None,
) -> tuple[Schema, Scaler, Rows, float]:
    """From some rows: the schema, the scaler, those rows scaled, and the share with wild cells.

    Such rows are left out, unless there are no others. `limits` has the cells' intervals.
    """
    schema = _known(met, table, old)
    rows, guarded = as_rows(schema, table), settings.safeguards
    raw = rows.x
    if guarded and settings.scale != "rows":
        clean = rows._replace(x=without_faults(raw))
        rows = clean if clean.observed().any() else rows
    sample = LocalBlocks.of(rows), rows, schema.sizes, settings.scale
    scaler = fit_scaler(*sample, guarded)[0]
    if settings.scale in ("standard", "minmax"):  # A column has no unit until it varies.
        scaler = replace(scaler, used=scaler.most > scaler.least)
    if (faults := (raw == raw) & (rows.x != rows.x)).any():  # Fence them off, where that can be.
        above = np.where(faults & (raw > scaler.most), raw, np.inf).min(axis=0)
        below = np.where(faults & (raw < scaler.least), raw, -np.inf).max(axis=0)
        low, high = np.nextafter(below, np.inf), np.nextafter(above, -np.inf)
        low = np.where(scaler.used, np.maximum(scaler.low, low), scaler.low)
        high = np.where(scaler.used, np.minimum(scaler.high, high), scaler.high)
        scaler = replace(scaler, low=low, high=high)
    if old and not is_flat(old):
        scaler = _carried(schema, scaler, old)
    if not (scaler.used.any() or scaler.sizes.any()):  # Nothing varies yet.
        scaler = replace(scaler, used=scaler.typical == scaler.typical, sizes=schema.sizes)
    if limits is not None:
        bounded = as_rows(schema, table, limits)
        rows = bounded._replace(x=np.where(bounded.bounded(), np.nan, rows.x))
    scaled = scaler.transform(rows, fitting=True)
    if not scaled.observed().any():
        scaled = scaler.transform(rows)
    wild_rows, kept = scaler.wild_cells(raw).any(axis=1), scaled.observed() > 0
    if (kept & ~wild_rows).any():
        kept &= ~wild_rows
    return schema, scaler, scaled.take(kept), wild_rows.mean()


def is_flat(model: AnyFit) -> bool:
    """Whether no column had varied when the model was last reviewed."""
    return not ((model.scaler.most > model.scaler.least).any() or (model.scaler.sizes > 1).any())


def column_map(schema: Schema, scaler: Scaler, width: int) -> ColumnMap:
    """The scaler as the row loop takes it, for rows that have `width` columns by now."""
    numeric, coded = np.array(schema.numeric, np.intp), np.array(list(schema.categorical), np.intp)
    used, left_out = numeric[scaler.used], ~scaler.used & (scaler.typical == scaler.typical)
    low, high, fenced = np.full(width, np.inf), np.full(width, -np.inf), np.zeros(width, bool)
    low[used], high[used], fenced[used] = scaler.low[scaler.used], scaler.high[scaler.used], True
    low[numeric[left_out]] = high[numeric[left_out]] = scaler.typical[left_out]
    low[coded], high[coded] = 0, schema.sizes - 1
    indicators = int(scaler.sizes.sum())
    return ColumnMap(
        low,
        high,
        fenced,
        np.concatenate([used, np.repeat(coded, scaler.sizes)]),
        np.concatenate([np.full(len(used), -1), *map(np.arange, scaler.sizes)]),
        np.concatenate([scaler.offset[scaler.used], np.zeros(indicators)]),
        np.concatenate([scaler.spread[scaler.used], np.full(indicators, math.sqrt(2))]),
    )


def origins(new: ColumnMap, old: ColumnMap) -> NDArray:
    """For each of the model's columns, its place in the old map; −1 if it has just entered."""
    places = {key: e for e, key in enumerate(zip(old.source, old.level, strict=True))}
    return np.array([places.get(key, -1) for key in zip(new.source, new.level, strict=True)])


def carry(centres: NDArray, new: ColumnMap, old: ColumnMap) -> NDArray:
    """Centres in the new units; NaN in a column that has just entered."""
    was = origins(new, old)
    moved = centres[:, was] * (old.spread[was] / new.spread)
    return np.where(was >= 0, moved + (old.offset[was] - new.offset) / new.spread, np.nan)
