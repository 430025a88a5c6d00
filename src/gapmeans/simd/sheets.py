"""Several vectors end to end, as one: a *sheet*, which stays in registers during a product.

A sheet's lines lie in memory at `places`: a tuple of offsets from cell `at` of a C-ordered array.
A tuple's length is part of its type, so tuples also stand for sizes that the compiler must know.
"""

from itertools import chain
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gapmeans.simd.compiling import part
from gapmeans.simd.lanes import REGISTER_BITS, Vector, in_bits, intrinsic, shuffle

LINES = 8
"""Enough sums at once to keep the multipliers busy, and few enough for the registers."""
WIDEST = 2 if REGISTER_BITS == 512 else 1
"""The most registers in a line. Processors with wide registers also have twice as many."""
_EIGHT = (0,) * LINES


@intrinsic
def spaced_like(_: Any, like: Any, step: Any, last: Any) -> Any:
    """As many places as `like` has items, a step apart. After number `last`, that one repeats."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        step, last = (
            context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2)
        )
        numbers = map(last.type, range(len(like)))
        held = (builder.select(builder.icmp_signed("<", i, last), i, last) for i in numbers)
        places = [builder.mul(number, step, flags=["nsw"]) for number in held]
        return context.make_tuple(builder, signature.return_type, places)

    return types.UniTuple(types.intp, len(like))(like, step, last), emit


@part
def spaced(step: int, last: int = LINES) -> Any:
    """The places of a sheet's eight lines."""
    return spaced_like(_EIGHT, step, last)


def _addresses(context: Any, builder: Any, kinds: Any, values: Any, width: int) -> list[Any]:
    """The arguments begin with the array, the offset of its cell, and the places."""
    assert kinds[0].layout == "C"
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    start = builder.gep(data, [context.cast(builder, values[1], kinds[1], types.intp)], True)
    line = ir.VectorType(context.get_data_type(kinds[0].dtype), width).as_pointer()
    places = cgutils.unpack_tuple(builder, values[2])
    return [builder.bitcast(builder.gep(start, [place], True), line) for place in places]


def _joined(builder: Any, lines: list[Any]) -> Any:
    while len(lines) > 1:
        lanes = list(range(2 * lines[0].type.count))
        lines = [shuffle(builder, lines[i], lanes, lines[i + 1]) for i in range(0, len(lines), 2)]
    return lines[0]


def _cut(builder: Any, sheet: Any, count: int) -> list[Any]:
    width = sheet.type.count // count
    return [shuffle(builder, sheet, list(range(i * width, (i + 1) * width))) for i in range(count)]


def _nothing(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return ir.Constant(context.get_value_type(signature.return_type), None)


@intrinsic
def zeros(_: Any, array: Any, across: Any, run: Any) -> Any:
    """A vector in the array's precision, with a lane for each pair of the two tuples' items."""
    kind = Vector(len(across) * len(run), array.dtype.bitwidth)
    return kind(array, across, run), _nothing


@intrinsic
def blank(_: Any, line: Any) -> Any:
    """A sheet of zeros, with eight lines like this one."""
    return Vector(LINES * line.width, line.bits)(line), _nothing


@intrinsic
def load_sheet(_: Any, array: Any, at: Any, places: Any, like: Any) -> Any:
    """A vector of the size and precision of `like`, with an equal part from each place."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = _addresses(context, builder, signature.args, values, like.width // len(places))
        lines = [in_bits(builder, builder.load(line, align=4), like.bits) for line in found]
        return _joined(builder, lines)

    return like(array, at, places, like), emit


@intrinsic
def store_sheet(_: Any, array: Any, at: Any, places: Any, sheet: Any) -> Any:
    """The inverse of `load_sheet`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        found = _addresses(context, builder, signature.args, values, sheet.width // len(places))
        for line, address in zip(_cut(builder, values[3], len(places)), found, strict=True):
            builder.store(in_bits(builder, line, array.dtype.bitwidth), address, align=4)

    return types.void(array, at, places, sheet), emit


@part
def add_sheet(array: NDArray, at: int, places: Any, sheet: Any) -> None:
    """Add it to what is there."""
    store_sheet(array, at, places, load_sheet(array, at, places, sheet) + sheet)


@intrinsic
def add_multiples(
    _: Any, array: Any, at: Any, places: Any, run: Any, vector: Any, sheet: Any
) -> Any:
    """Each line of the sheet, plus the vector times the cell at that line's place.

    If the tuple `run` has several items, so many neighbouring cells take the lanes by turns.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = _addresses(context, builder, signature.args, values, len(run))
        turns, lines = list(range(len(run))) * (vector.width // len(run)), []
        for line, address in zip(_cut(builder, values[5], len(places)), found, strict=True):
            cells = in_bits(builder, builder.load(address, align=4), vector.bits)
            product = builder.fmul(shuffle(builder, cells, turns), values[4], flags=["contract"])
            lines.append(builder.fadd(product, line, flags=["contract"]))
        return _joined(builder, lines)

    return sheet(array, at, places, run, vector, sheet), emit


def _turner(back: bool) -> Any:
    def turn(_: Any, sheet: Any, run: Any) -> Any:
        width, k = sheet.width // LINES, len(run)
        weave = [i + h * width + b for i in range(0, width, k) for h in (0, 1) for b in range(k)]
        order = [weave.index(lane) for lane in range(2 * width)] if back else weave

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            lines, half = _cut(builder, values[0], LINES), LINES // 2
            for _ in range(3):  # Three perfect shuffles transpose eight lines.
                pairs = [lines[2 * i : 2 * i + 2] if back else lines[i::half] for i in range(half)]
                mixed = [_cut(builder, shuffle(builder, a, order, b), 2) for a, b in pairs]
                lines = list(chain(*zip(*mixed, strict=True) if back else mixed))
            return _joined(builder, lines)

        return sheet(sheet, run), emit

    return intrinsic(turn)


turned, turned_back = _turner(False), _turner(True)
"""A sheet's transpose, in which as many lanes as `run` has items stay together; and the inverse."""


@intrinsic
def dealt(_: Any, vector: Any, run: Any) -> Any:
    """The lanes, dealt by turns into as many vectors as `run` has items."""
    k = len(run)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        hands = [shuffle(builder, values[0], list(range(b, vector.width, k))) for b in range(k)]
        return context.make_tuple(builder, signature.return_type, hands)

    return types.UniTuple(Vector(vector.width // k, vector.bits), k)(vector, run), emit
