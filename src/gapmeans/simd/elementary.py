"""exp, log, erfcx and powers of vectors, as inlined polynomials: the library's are scalar calls."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.polynomial import chebyshev
from scipy import special

from gapmeans.simd.compiling import part
from gapmeans.simd.lanes import constant, in_bits, lanewise

_LN2 = math.log(2)
_FUSE = ["contract"]
# Adding this rounds to a whole number and leaves it, with the exponent's bias, in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
# (2^r − 1)/r for |r| ≤ ½, interpolated at Chebyshev's nodes: the relative error is under 1e-11.
_NODES = np.cos(np.pi * (np.arange(8) + 0.5) / 8) / 2
_EXP2 = np.polyfit(_NODES, np.expm1(_NODES * _LN2) / _NODES, 7)[::-1].tolist()
# ln((1+s)/(1−s))/s in powers of s².
_LOG = [2 / (2 * k + 1) for k in range(9)]
# (1 + 2t)·erfcx(t) in powers of (t − 3)/(t + 3), interpolated likewise: good to 1e-11.
_ERFCX = chebyshev.cheb2poly(
    chebyshev.chebinterpolate(
        lambda u: (7 + 5 * u) / (1 - u) * special.erfcx(3 * (1 + u) / (1 - u)), 17
    )
).tolist()


def _fma(b: Any, left: Any, right: Any, addend: Any) -> Any:
    return b.fadd(b.fmul(left, right, flags=_FUSE), addend, flags=_FUSE)


def _polynomial(b: Any, x: Any, coefficients: Sequence[float]) -> Any:
    value = constant(x, coefficients[-1])
    for term in coefficients[-2::-1]:
        value = _fma(b, value, x, constant(x, term))
    return value


def _bits(b: Any, x: Any) -> Any:
    return b.bitcast(x, ir.VectorType(ir.IntType(64), x.type.count))


def _exp2_parts(b: Any, x: Any) -> tuple[Any, Any, Any]:
    """Return s, t, q with 2^x = s + t·q. Below 2^−1022.5, s and t are exactly 0."""
    floor = constant(x, -1023.0)
    x = b.select(b.fcmp_ordered(">", x, floor), x, floor)
    rounded = b.fadd(x, constant(x, _ROUNDER))
    rest = b.fsub(x, b.fsub(rounded, constant(x, _ROUNDER)))
    whole = _bits(b, rounded)
    scale = b.bitcast(b.shl(whole, constant(whole, 52)), x.type)
    return scale, b.fmul(scale, rest), _polynomial(b, rest, _EXP2)


def _exp2(b: Any, x: Any) -> Any:
    """2^x, for x below 1023."""
    scale, step, series = _exp2_parts(b, x)
    return _fma(b, step, series, scale)


def _saturation(b: Any, x: Any) -> Any:
    """1 − 2^x, accurate for x near 0."""
    scale, step, series = _exp2_parts(b, x)
    return _fma(b, b.fneg(step), series, b.fsub(constant(x, 1.0), scale))


def _log(b: Any, x: Any) -> Any:
    """The natural logarithm of a positive x; 0 gives about −709."""
    bits = _bits(b, x)
    # The offset makes the mantissa fall in [√½, √2), where the series is short.
    root_half = 0x3FE6A09E667F3BCD
    moved = b.add(bits, constant(bits, 0x3FF0000000000000 - root_half))
    exponent = b.or_(b.lshr(moved, constant(bits, 52)), constant(bits, 0x4330000000000000))
    whole = b.fsub(b.bitcast(exponent, x.type), constant(x, 2.0**52 + 1023))
    mantissa = b.add(b.and_(moved, constant(bits, 2**52 - 1)), constant(bits, root_half))
    f, one = b.bitcast(mantissa, x.type), constant(x, 1.0)
    s = b.fdiv(b.fsub(f, one), b.fadd(f, one))
    return _fma(b, s, _polynomial(b, b.fmul(s, s), _LOG), b.fmul(whole, constant(x, _LN2)))


def _sqrt(b: Any, x: Any) -> Any:
    name = f"llvm.sqrt.v{x.type.count}{x.type.element.intrinsic_name}"
    root = cgutils.get_or_insert_function(b.module, ir.FunctionType(x.type, [x.type]), name)
    return b.call(root, [x])


def _erfcx(b: Any, t: Any) -> Any:
    """exp(t²)·erfc(t), for t from 0 up."""
    u = b.fdiv(b.fsub(t, constant(t, 3.0)), b.fadd(t, constant(t, 3.0)))
    return b.fdiv(_polynomial(b, u, _ERFCX), _fma(b, t, constant(t, 2.0), constant(t, 1.0)))


def _in_doubles(emit: Callable[[Any, Any], Any]) -> Any:
    """The result is rounded to the operand's precision."""

    @wraps(emit)
    def rounded(b: Any, x: Any) -> Any:
        bits = 64 if isinstance(x.type.element, ir.DoubleType) else 32
        return in_bits(b, emit(b, in_bits(b, x, 64)), bits)

    return lanewise(rounded)


exp2, saturation, log, erfcx = map(_in_doubles, (_exp2, _saturation, _log, _erfcx))
sqrt = lanewise(_sqrt)
LOG2_E = 1 / _LN2


@part
def power(base: Any, exponent: float, whole: Any) -> Any:
    """base^exponent for base in [0, 1]. `whole` is the exponent if it is a whole number, else 0."""
    if whole == 0:
        return exp2(log(base) * (exponent * LOG2_E))
    result = base
    whole -= 1
    while whole > 0:
        if whole & 1:
            result *= base
        base *= base
        whole >>= 1
    return result
