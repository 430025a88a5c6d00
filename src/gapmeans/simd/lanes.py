"""Short vectors for Numba, so that a kernel states its own vectorisation.

A vector is an LLVM `<n x double>` or `<n x float>`, which becomes AVX, NEON or plain SSE as the
processor allows. Arithmetic and comparisons work lane by lane. A scalar operand goes to every lane,
in the vector's precision, and floats that meet doubles become doubles. Whole numbers of 32 bits
are loaded as floats, and stored from them.
"""

import math
import operator
from collections.abc import Callable
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic as _intrinsic
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

WIDE = 8
"""Lanes of `load` and `spread`: the c-means kernels take this many rows at a time."""
LONG = 32
"""Lanes of `load_long` and `spread_long`: enough work to hide the wait for a polynomial."""
QUAD = 4
"""Lanes of `load_quad` and `spread_quad`. All these are doubles, whatever the array holds."""
TILE = 16
"""Lanes of `load_tile` and `tile_like`, in the array's own precision: the mixture's rows."""
_ASKED = vars(config)["CPU_FEATURES"]
_FEATURES = codegen.get_host_cpu_features() if _ASKED is None else _ASKED
REGISTER_BITS = 512 if "+avx512f" in _FEATURES else 256
"""Of `load_full` and `full_like`, in the array's own precision."""


# Numba's own hints count the typing context among an intrinsic's arguments.
intrinsic: Callable[[Any], Any] = _intrinsic


class Vector(types.Type):
    """Numba's type for `width` numbers of so many `bits`; truth values have 1."""

    def __init__(self, width: int, bits: int = 64) -> None:
        self.width, self.bits = width, bits
        super().__init__(name=f"vector{width}x{bits}")


def _element(bits: int) -> Any:
    return {1: ir.IntType(1), 32: ir.FloatType(), 64: ir.DoubleType()}[bits]


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(_element(kind.bits), kind.width))


def constant(like: Any, value: float) -> Any:
    """Emit `value` in every lane of a vector shaped as `like`."""
    return ir.Constant(like.type, [value] * like.type.count)


def shuffle(builder: Any, vector: Any, lanes: list[int], more: Any = None) -> Any:
    """Emit a choice of lanes. Those of `more` are numbered on from the vector's."""
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector if more is None else more, order)


def in_bits(builder: Any, vector: Any, bits: int) -> Any:
    """Emit the vector in another precision."""
    convert = builder.fpext if bits == 64 else builder.fptrunc
    if isinstance(vector.type.element, ir.IntType):
        convert = builder.sitofp
    return convert(vector, ir.VectorType(_element(bits), vector.type.count))


def _widen(context: Any, builder: Any, value: Any, kind: Any, to: Vector) -> Any:
    if isinstance(kind, Vector):
        return value if kind.bits == 1 else in_bits(builder, value, to.bits)
    scalar = context.cast(builder, value, kind, types.float64 if to.bits == 64 else types.float32)
    blank = ir.Constant(ir.VectorType(scalar.type, to.width), ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return shuffle(builder, first, [0] * to.width)


def _common(*kinds: Any) -> Any:
    """The type in which some operands meet, if any is a vector."""
    if not (vectors := [kind for kind in kinds if isinstance(kind, Vector)]):
        return None
    return Vector(vectors[0].width, max((v.bits for v in vectors if v.bits > 1), default=64))


def _lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to = _common(signature.return_type, *signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair, to) for pair in pairs))

    return generate


def _define(function: Any, emit: Callable[..., Any], mask: bool = False) -> None:
    """Teach Numba a two-operand function of vectors, or of a vector and a scalar."""

    def typer(left: Any, right: Any) -> Any:
        result = _common(left, right)
        return Vector(result.width, 1) if result and mask else result

    type_callable(function)(lambda _: typer)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(_lowered(emit))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


def _choice(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, "i" + _name), _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _comparison(_sign), mask=True)


def lanewise(emit: Callable[..., Any]) -> Any:
    """Make a compiled function of one vector from what emits its instructions."""

    def typer(_: Any, vector: Any) -> Any:
        return vector(vector), _lowered(emit)

    typer.__name__ = emit.__name__
    return intrinsic(typer)


def _pairwise(emit: Callable[..., Any]) -> Any:
    def typer(_: Any, left: Any, right: Any) -> Any:
        return _common(left, right)(left, right), _lowered(emit)

    return intrinsic(typer)


def _reduction(emit: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) > 0:
            low, high = list(range(half)), list(range(half, 2 * half))
            vector = emit(builder, shuffle(builder, vector, low), shuffle(builder, vector, high))
        return builder.extract_element(in_bits(builder, vector, 64), ir.IntType(32)(0))

    return intrinsic(lambda _, vector: (types.float64(vector), generate))


minimum, maximum = _pairwise(_choice("<")), _pairwise(_choice(">"))
total, largest = _reduction(_arithmetic("fadd")), _reduction(_choice(">"))


@intrinsic
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane."""
    return _common(mask, yes, no)(mask, yes, no), _lowered(lambda b, *values: b.select(*values))


@intrinsic
def only(_: Any, mask: Any, value: Any) -> Any:
    """The value in the mask's lanes, and 0 in the others."""
    emit = _lowered(lambda b, kept, vector: b.select(kept, vector, constant(vector, 0.0)))
    return _common(mask, value)(mask, value), emit


@intrinsic
def fold(_: Any, sums: Any, left: Any, right: Any) -> Any:
    """Add the products of two long vectors into a short one, which takes fewer registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result, add, multiply = values[0], _arithmetic("fadd"), _arithmetic("fmul")
        for first in range(0, left.width, sums.width):
            lanes = list(range(first, first + sums.width))
            factors = (shuffle(builder, vector, lanes) for vector in values[1:])
            result = add(builder, multiply(builder, *factors), result)
        return result

    return sums(sums, left, right), emit


def _address(context: Any, builder: Any, kinds: Any, values: Any, width: int) -> Any:
    """Point at `width` neighbours along the last axis. Nothing checks the bounds.

    An index may leave out a last axis that is one vector long, which makes its stride a constant.
    """
    array = context.make_array(kinds[0])(context, builder, values[0])
    if hasattr(kinds[1], "types"):
        pairs = list(zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True))
    else:
        pairs = [(values[1], kinds[1])]
    index = [context.cast(builder, value, kind, types.intp) for value, kind in pairs]
    shape = cgutils.unpack_tuple(builder, array.shape)
    if len(index) < len(shape):
        shape[-1] = context.get_constant(types.intp, width)
        index.append(context.get_constant(types.intp, 0))
    offset = index[0]
    for length, place in zip(shape[1:], index[1:], strict=True):
        offset = builder.add(builder.mul(offset, length, flags=["nsw"]), place, flags=["nsw"])
    start = builder.gep(array.data, [offset], inbounds=True)
    element = context.get_data_type(kinds[0].dtype)
    return builder.bitcast(start, ir.VectorType(element, width).as_pointer())


def _loader(kind_for: Callable[[Any], Vector]) -> Any:
    def read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        address = _address(context, builder, signature.args, values, kind.width)
        return in_bits(builder, builder.load(address, align=4), kind.bits)

    def load(_: Any, array: Any, index: Any) -> Any:
        return (kind_for(array)(array, index), read) if array.layout == "C" else None

    return intrinsic(load)


def _of_doubles(width: int) -> tuple[Any, Any]:
    def spread(_: Any, scalar: Any) -> Any:
        return Vector(width)(scalar), _lowered(lambda builder, vector: vector)

    return _loader(lambda _: Vector(width)), intrinsic(spread)


def _of_own_precision(kind_for: Callable[[Any], Vector]) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[1], signature.args[1], signature.return_type)

    def like(_: Any, array: Any, scalar: Any) -> Any:
        return kind_for(array)(array, scalar), emit

    return _loader(kind_for), intrinsic(like)


def register(dtype: DTypeLike) -> int:
    """The lanes of `load_full`."""
    return REGISTER_BITS // 8 // np.dtype(dtype).itemsize


def _whole_register(array: Any) -> Vector:
    return Vector(register(array.dtype.name), array.dtype.bitwidth)


load, spread = _of_doubles(WIDE)
load_long, spread_long = _of_doubles(LONG)
load_quad, spread_quad = _of_doubles(QUAD)
load_tile, tile_like = _of_own_precision(lambda array: Vector(TILE, array.dtype.bitwidth))
load_full, full_like = _of_own_precision(_whole_register)


@intrinsic
def full_width(_: Any, array: Any) -> Any:
    """The lanes of `load_full`."""
    width = _whole_register(array).width
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, width)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector into a C-ordered array, from `index` along the last axis."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, values, vector.width)
        cells = in_bits(builder, values[2], array.dtype.bitwidth)
        if isinstance(array.dtype, types.Integer):
            cells = builder.fptosi(cells, ir.VectorType(ir.IntType(32), vector.width))
        builder.store(cells, address, align=4)

    return (types.void(array, index, vector), write) if array.layout == "C" else None


@intrinsic
def gather(_: Any, array: Any, places: Any) -> Any:
    """A tile's lanes, from the cells of a C-ordered array that a line of `places` numbers.

    It takes them one by one, since many processors' own instruction for this is slower.
    """
    kind = Vector(TILE, array.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        cells, line = (context.make_array(own)(context, builder, v).data for own, v in pairs)
        vector = ir.Constant(context.get_value_type(kind), ir.Undefined)
        for lane in map(ir.IntType(32), range(TILE)):
            place = builder.zext(builder.load(builder.gep(line, [lane], True)), ir.IntType(64))
            cell = builder.load(builder.gep(cells, [place], True))
            vector = builder.insert_element(vector, cell, lane)
        return vector

    return (kind(array, places), emit) if array.layout == places.layout == "C" else None


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest bit that is set. One must be."""
    return word(word), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def flat(_: Any, array: Any) -> Any:
    """A pointer to a C-ordered array's cells. Unlike `ravel`, it costs nothing."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return (types.CPointer(array.dtype)(array), emit) if array.layout == "C" else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line at `index`, without waiting for it."""

    def ask(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature.args, values, 1)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), word(0), word(2), word(1)])

    return types.void(array, index), ask


def aligned(*shape: int, dtype: DTypeLike = np.float64) -> NDArray:
    """An uninitialised array that starts on a cache line, as whole vectors should."""
    size = math.prod(shape)
    raw = np.empty(size + 16, dtype)
    start = -addressof(c_char.from_buffer(raw.data)) % 64 // raw.itemsize
    return raw[start : start + size].reshape(shape)


def padded(array: NDArray, multiple: int = QUAD, dtype: DTypeLike = np.float64) -> NDArray:
    """With zeros after the last axis, up to a multiple of so many."""
    out = aligned(*array.shape[:-1], -(-array.shape[-1] // multiple) * multiple, dtype=dtype)
    out[..., : array.shape[-1]], out[..., array.shape[-1] :] = array, 0.0
    return out
