"""Two arithmetics for one set of kernels: doubles, and pairs of doubles.

A pair is kept as a complex number, and stands for its real part plus its far smaller imaginary
part. With u = 2^-53, each operation on pairs is off by a relative 16u^2 at most, and 64u^2 is
allowed. Underflow aside, both are then floating-point systems with a known unit of rounding.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, overload

from attnproof.models.jit import compiled
from attnproof.verify.bounds.kernel import F, clamped_exp

_ERF_GRID, _ERF_END = 128, 9
_ERF_TERMS = (6, 12)  # for doubles, and for pairs
_EXP_RANGE = 280.0
_LANES = 8


def kernel(function: F) -> F:
    return compiled(function, error_model="numpy")


def inlined(function: F) -> F:
    return cast(F, njit(forceinline=True, error_model="numpy")(function))


def _pair_of(x: Fraction) -> complex:
    return complex(float(x), float(x - Fraction(float(x))))


def _from_arb(x: Any) -> Fraction:
    mantissa, exponent = x.mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


@dataclass(frozen=True)
class Precision:
    name: str
    dtype: type
    unit: float  # bounds the relative error of one operation, and of entering a number
    series: float  # bounds the relative error of `exp`, and the absolute error of `erf`
    erf_terms: int

    def number(self, x: Fraction) -> Any:
        return float(x) if self.dtype is np.float64 else _pair_of(x)

    def root(self, x: Fraction) -> Any:
        scaled = math.isqrt((x.numerator * x.denominator) << 400)
        return self.number(Fraction(scaled, x.denominator << 200))

    @cached_property
    def tanh_scale(self) -> Any:
        """2 sqrt(2 / pi)"""
        from flint import arb, ctx

        with ctx.workprec(256):
            return self.number(_from_arb((8 / arb.pi()).sqrt()))

    @cached_property
    def erf_table(self) -> Any:
        """Taylor coefficients at each grid point, the highest first."""
        from flint import arb, ctx

        rows = []
        with ctx.workprec(256):
            for place in range(_ERF_END * _ERF_GRID + 1):
                x = arb(place) / _ERF_GRID
                series = [x.erf(), 2 / arb.pi().sqrt() * (-x * x).exp()]
                for n in range(self.erf_terms - 2):  # from erf'' = -2x erf'
                    step = 2 * (n + 1) * x * series[n + 1] + 2 * n * series[n]
                    series.append(-step / ((n + 1) * (n + 2)))
                rows.append([complex(float(c), float(c - float(c))) for c in reversed(series)])
        table = np.array(rows).ravel()
        return table.real.copy() if self.dtype is np.float64 else table


DOUBLES = Precision("doubles", np.float64, 2.0**-53, 2.0**-46, _ERF_TERMS[0])
PAIRS = Precision("pairs of doubles", np.complex128, 2.0**-100, 2.0**-90, _ERF_TERMS[1])

_LN2 = _pair_of(sum((Fraction(2, k * 3**k) for k in range(1, 100, 2)), Fraction(0)))
_EXP_SERIES = tuple(_pair_of(Fraction(1, math.factorial(k))) for k in range(23, -1, -1))


def _instruction(name: str, *flags: str) -> Any:
    def typed(_: Any, a: Any, b: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, operands: Any) -> Any:
            return getattr(builder, name)(*operands, flags=flags)

        return types.float64(types.float64, types.float64), emit

    return intrinsic(typed)


# Fusing only removes a rounding. Only `accumulate` may be reordered, as the bounds on sums allow.
_fusable_sum, _fusable_product = _instruction("fadd", "contract"), _instruction("fmul", "contract")
_unordered_sum = _instruction("fadd", "contract", "reassoc")


@intrinsic  # type: ignore[untyped-decorator,unused-ignore]
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, operands: Any) -> Any:
        return builder.fma(*operands)

    return types.float64(types.float64, types.float64, types.float64), emit


@inlined
def _two_sum(a: float, b: float) -> complex:
    total = a + b
    part = total - a
    return complex(total, (a - (total - part)) + (b - part))


@inlined
def _ordered_sum(large: float, small: float) -> complex:
    total = large + small
    return complex(total, small - (total - large))


def _or_on_pairs(on_doubles: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """The decorated function is used where an operand is a pair."""

    def register(on_pairs: Callable[..., Any]) -> Any:
        def choose(*operands: Any) -> Any:
            pairs = any(getattr(x, "dtype", x) == types.complex128 for x in operands)
            return on_pairs if pairs else on_doubles

        options = {"forceinline": True, "error_model": "numpy"}
        overload(on_pairs, jit_options=options, strict=False)(choose)
        return on_pairs

    return register


@_or_on_pairs(lambda a, b: _fusable_sum(a, b))
def add(a: Any, b: Any) -> Any:
    high, low = _two_sum(a.real, b.real), _two_sum(a.imag, b.imag)
    rough = _ordered_sum(high.real, high.imag + low.real)
    return _ordered_sum(rough.real, low.imag + rough.imag)


@_or_on_pairs(lambda a, b: _unordered_sum(a, b))
def accumulate(a: Any, b: Any) -> Any:
    return add(a, b)


@_or_on_pairs(lambda a, b: _fusable_product(a, b))
def times(a: Any, b: Any) -> Any:
    high = a.real * b.real
    cross = _fma(a.imag, b.real, a.real * b.imag)
    return _ordered_sum(high, _fma(a.real, b.real, -high) + cross)


@_or_on_pairs(lambda a: 1 / a)
def reciprocal(a: Any) -> Any:
    guess = 1 / a.real
    return _ordered_sum(guess, guess * add(-times(a, guess), 1.0).real)


@_or_on_pairs(lambda a: np.sqrt(a))
def root(a: Any) -> Any:
    guess = np.sqrt(a.real)
    return _ordered_sum(guess, add(a, -times(complex(guess), guess)).real / (2 * guess))


@_or_on_pairs(lambda x: clamped_exp(x))
def exp(x: Any) -> Any:
    """After x is clamped to the range. For pairs, with U = 2^-100: r = x - k ln 2 is off by 562U
    at most, the series' tail is below U, and Horner's rule adds 47U e^|r|, or 95U e^r."""
    x = x if x.real > -_EXP_RANGE else complex(-_EXP_RANGE)
    x = x if x.real < _EXP_RANGE else complex(_EXP_RANGE)
    k = np.floor(x.real * 1.4426950408889634 + 0.5)
    r, total = add(x, times(_LN2, -k)), 0j
    for coefficient in _EXP_SERIES:
        total = add(times(total, r), coefficient)
    power = np.int64((np.int64(k) + 1023) << 52).view(np.float64)
    return complex(total.real * power, total.imag * power)


@_or_on_pairs(lambda x: _ERF_TERMS[0])
def _erf_terms(x: Any) -> int:
    return _ERF_TERMS[1]


@_or_on_pairs(lambda x: abs(x))
def magnitude(x: Any) -> Any:
    return x if x.real >= 0 else -x


@inlined
def erf_of_size(size: Any, table: Any) -> Any:
    """For size >= 0, to an absolute 32 units. Within 1/256 of a grid point the tail is below 4
    units (Cramér's bound on Hermite polynomials), and Horner's rule adds 25 times a sum below 1.01.
    """
    size = size if size.real < _ERF_END else float(_ERF_END)
    place = np.int64(size.real * _ERF_GRID + 0.5)
    first = np.uint64(place * _erf_terms(size))
    step, total = add(size, -(place / _ERF_GRID)), table[first]
    for k in range(1, _erf_terms(size)):
        total = add(times(total, step), table[first + np.uint64(k)])
    return total


def _lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """A pointer to `_LANES` doubles of a contiguous array."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, ir.VectorType(ir.DoubleType(), _LANES).as_pointer())


@intrinsic  # type: ignore[untyped-decorator,unused-ignore]
def _lane_dot(_: Any, x: Any, i: Any, y: Any, j: Any) -> Any:
    def emit(context: Any, builder: Any, __: Any, operands: Any) -> Any:
        a = builder.load(_lanes(context, builder, x, *operands[:2]), align=8)
        b = builder.load(_lanes(context, builder, y, *operands[2:]), align=8)
        terms, count = builder.fmul(a, b), _LANES
        while count := count // 2:
            masks = (
                ir.Constant(ir.VectorType(ir.IntType(32), count), [*range(k, k + count)])
                for k in (0, count)
            )
            terms = builder.fadd(*(builder.shuffle_vector(terms, terms, mask) for mask in masks))
        return builder.extract_element(terms, ir.IntType(32)(0))

    return types.float64(x, types.int64, y, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator,unused-ignore]
def _lane_add(_: Any, x: Any, i: Any, y: Any, j: Any, weight: Any) -> Any:
    def emit(context: Any, builder: Any, __: Any, operands: Any) -> Any:
        target = _lanes(context, builder, x, *operands[:2])
        spread = row = builder.load(_lanes(context, builder, y, *operands[2:4]), align=8)
        for k in range(_LANES):
            spread = builder.insert_element(spread, operands[4], ir.IntType(32)(k))
        total = builder.fadd(builder.load(target, align=8), builder.fmul(spread, row))
        builder.store(total, target, align=8)

    return types.void(x, types.int64, y, types.int64, types.float64), emit


@inlined
def _dot_by_entry(x: Any, i: int, y: Any, j: int, count: int) -> Any:
    x, y = x.flat, y.flat
    total = times(x[i], y[j])
    for k in range(1, count):
        total = accumulate(total, times(x[np.uint64(i + k)], y[np.uint64(j + k)]))
    return total


@inlined
def _add_by_entry(x: Any, i: int, y: Any, j: int, weight: Any, count: int) -> None:
    x, y = x.flat, y.flat
    for k in range(count):
        x[np.uint64(i + k)] = add(x[np.uint64(i + k)], times(weight, y[np.uint64(j + k)]))


# A head is often as narrow as one vector register, where the compiler's own loops do badly.
def _dot_of_doubles(x: Any, i: int, y: Any, j: int, count: int) -> Any:
    return _lane_dot(x, i, y, j) if count == _LANES else _dot_by_entry(x, i, y, j, count)


def _add_of_doubles(x: Any, i: int, y: Any, j: int, weight: Any, count: int) -> None:
    if count == _LANES:
        _lane_add(x, i, y, j, weight)
    else:
        _add_by_entry(x, i, y, j, weight, count)


@_or_on_pairs(_dot_of_doubles)
def dot(x: Any, i: int, y: Any, j: int, count: int) -> Any:
    """Of `count` entries of two contiguous arrays, from these flat indices."""
    return _dot_by_entry(x, i, y, j, count)


@_or_on_pairs(_add_of_doubles)
def add_scaled(x: Any, i: int, y: Any, j: int, weight: Any, count: int) -> None:
    _add_by_entry(x, i, y, j, weight, count)
