"""Interval arithmetic over many lanes at once. All rounding is accounted for in this file.

It assumes IEEE 754 doubles rounded to nearest, and calls no maths library. Below, u = 2^-53.
A lane is *spoilt* once a value may be undefined or reaches `HUGE`; its results then mean nothing.
In the other lanes, operands and weights are below `HUGE`, so nothing overflows or is NaN.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from attnproof.models.jit import compiled

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
F = TypeVar("F", bound=Callable[..., Any])

# A condition is a number that is 0 or 1.
LOOKUP = 0  # a table over two variables; parameters: its lower bounds, then its upper bounds
LINEAR = 1  # parameters: bounds on the constant, then the double nearest to each weight
DOT = 2  # a * b + c * d + ...
SQUARE = 3
RECIPROCAL = 4
SQRT = 5
EXP = 6
ERF = 7  # parameters: `ERF_TERMS` Taylor coefficients at each multiple of 1 / ERF_GRID
SHARE = 8  # a / (a + b), where a, b >= 0 and a + b > 0 are known. From here on, nothing grows.
MAX = 9
MIN = 10
FLOOR = 11
NOT = 12
ABOVE = 13  # x > the parameter
WITHIN = 14  # |x| <= the parameter
SELECT = 15  # condition, value, condition, value, ...; exactly one condition holds
ARGMAX = 16  # the index of an operand that no other exceeds

# The columns of an instruction.
OP, TARGET, FIRST_ARG, END_ARG, FIRST_PARAMETER, ROW_VARIABLE, COLUMN_VARIABLE = range(7)

HUGE = 2.0**400
TINY = 2.0**-400  # covers every underflow, and keeps products clear of slow subnormal numbers
ERF_GRID, ERF_END, ERF_TERMS = 8, 6, 12

_SLACK = 2.0**-51  # 4u
_SERIES_SLACK = 2.0**-46  # 128u
_EXP_RANGE = 280.0  # exp(-280) < TINY, and exp(280) > HUGE
_LN2_HIGH = float.fromhex("0x1.62e42fee00000p-1")  # 32 bits, so whole multiples are exact
_LN2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))


def _compiled(function: F) -> F:
    return compiled(function, error_model="numpy")


def _inlined(function: F) -> F:
    return cast(F, numba.njit(forceinline=True, error_model="numpy")(function))


@_inlined
def _down(x: float, term: float) -> float:
    """Below a true value that is within 2u|x| + 3u|term| of x."""
    return x - ((abs(x) + abs(term)) * _SLACK + TINY)


@_inlined
def _up(x: float, term: float) -> float:
    return x + ((abs(x) + abs(term)) * _SLACK + TINY)


@_inlined
def _exp(x: float) -> float:
    """To a relative 64u, after x is clamped to the range.

    With x = k ln 2 + r and |r| < 0.35, r is off by at most u and the series' tail is below u.
    Horner's rule and the rounded coefficients add 27u e^|r|, which is at most 55u e^r.
    """
    x = x if x > -_EXP_RANGE else -_EXP_RANGE
    x = x if x < _EXP_RANGE else _EXP_RANGE
    k = np.floor(x * 1.4426950408889634 + 0.5)
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    total = 0.0
    for coefficient in _EXP_SERIES:
        total = total * r + coefficient
    return total * np.int64((np.int64(k) + 1023) << 52).view(np.float64)


clamped_exp = _exp  # the dense kernels use it too


@_inlined
def _erf(x: float, parameters: Floats, first: int) -> float:
    """To an absolute 32u.

    Within 1/16 of a grid point the tail is below u (Cramér's bound on Hermite polynomials), and
    Horner's rule adds 24u times a sum below 1.1. Past 6, erf moves by less than u.
    """
    size = abs(x) if abs(x) < ERF_END else float(ERF_END)
    place = int(size * ERF_GRID + 0.5)
    step, total = size - place / ERF_GRID, 0.0
    for k in range(ERF_TERMS):
        total = total * step + parameters[first + place * ERF_TERMS + k]
    return total if x >= 0 else -total


@_compiled
def run(
    code: Ints,
    args: Ints,
    parameters: Floats,
    interest: Floats,
    starts: Ints,
    digits: Ints,
    allowed: Flags,
    low: Floats,
    high: Floats,
    spoilt: Flags,
    doubt: Floats,
) -> None:
    """Carry out the instructions on the registers `low[register, lane]` and `high`.

    A lane is the point `digits[:, lane]` or, if `allowed` has rows, the box in which variable v
    may be a wherever `allowed[starts[v] + a, lane]`. No instruction writes to its own operands.
    `doubt` adds up widths times `interest`, and only steers the search.
    """
    lanes = low.shape[1]
    for line in range(len(code)):
        op, out = code[line, OP], code[line, TARGET]
        first, end, p = code[line, FIRST_ARG], code[line, END_ARG], code[line, FIRST_PARAMETER]
        x = args[first] if end > first else 0
        if op == LOOKUP:
            v, w = code[line, ROW_VARIABLE], code[line, COLUMN_VARIABLE]
            rows, columns = starts[v + 1] - starts[v], starts[w + 1] - starts[w]
            size = rows * columns
            if size == 1:
                a, b = parameters[p], parameters[p + 1]
                for i in range(lanes):
                    low[out, i], high[out, i] = a, b
            elif len(allowed) == 0:
                for i in range(lanes):
                    entry = p + digits[v, i] * columns + digits[w, i]
                    low[out, i] = parameters[np.uint64(entry)]
                    high[out, i] = parameters[np.uint64(entry + size)]
            else:
                for i in range(lanes):
                    low[out, i], high[out, i] = np.inf, -np.inf
                for entry in range(size):
                    row, column = starts[v] + entry // columns, starts[w] + entry % columns
                    a, b = parameters[p + entry], parameters[p + entry + size]
                    for i in range(lanes):
                        inside = allowed[row, i] & allowed[column, i]
                        low[out, i] = min(low[out, i], a if inside else np.inf)
                        high[out, i] = max(high[out, i], b if inside else -np.inf)
        elif op == LINEAR:
            a, b = parameters[p], parameters[p + 1]
            for i in range(lanes):
                low[out, i], high[out, i] = a, b
            for k in range(first, end):
                x, weight = args[k], parameters[p + 2 + k - first]
                for i in range(lanes):
                    c, d = weight * low[x, i], weight * high[x, i]
                    a, b = min(c, d), max(c, d)
                    low[out, i], high[out, i] = _down(low[out, i] + a, a), _up(high[out, i] + b, b)
        elif op == DOT:
            for i in range(lanes):
                low[out, i], high[out, i] = 0.0, 0.0
            for k in range(first, end, 2):
                x, y = args[k], args[k + 1]
                for i in range(lanes):
                    c, d = low[x, i] * low[y, i], low[x, i] * high[y, i]
                    e, f = high[x, i] * low[y, i], high[x, i] * high[y, i]
                    a, b = min(min(c, d), min(e, f)), max(max(c, d), max(e, f))
                    low[out, i], high[out, i] = _down(low[out, i] + a, a), _up(high[out, i] + b, b)
        elif op == SQUARE:
            for i in range(lanes):
                a, b = max(max(low[x, i], -high[x, i]), 0.0), max(-low[x, i], high[x, i])
                low[out, i], high[out, i] = max(_down(a * a, 0.0), 0.0), _up(b * b, 0.0)
        elif op == RECIPROCAL:
            for i in range(lanes):
                a, b = low[x, i], high[x, i]
                low[out, i] = _down(1 / b, 0.0) if (a > 0) | (b < 0) else -np.inf
                high[out, i] = _up(1 / a, 0.0)
        elif op == SQRT:
            for i in range(lanes):
                a, b = low[x, i], high[x, i]
                low[out, i] = max(_down(np.sqrt(a), 0.0), 0.0) if a >= 0 else -np.inf
                high[out, i] = _up(np.sqrt(b), 0.0)
        elif op == EXP:
            for i in range(lanes):
                low[out, i] = max(_exp(low[x, i]) * (1 - _SERIES_SLACK) - TINY, 0.0)
                high[out, i] = _exp(high[x, i]) * (1 + _SERIES_SLACK)
        elif op == ERF:
            for i in range(lanes):
                low[out, i] = _erf(low[x, i], parameters, p) - _SERIES_SLACK
                high[out, i] = _erf(high[x, i], parameters, p) + _SERIES_SLACK
        elif op == SHARE:
            y = args[first + 1]
            for i in range(lanes):
                # The share rises with a and falls with b. `TINY` only moves it outward.
                a, b = max(low[x, i], 0.0), max(high[x, i], TINY)
                c, d = a / (a + max(high[y, i], TINY)), b / (b + max(low[y, i], 0.0))
                low[out, i], high[out, i] = max(_down(c, c), 0.0), min(_up(d, d), 1.0)
        elif op == MAX:
            for k in range(first + 1, end):
                y = args[k]
                for i in range(lanes):
                    low[out, i] = max(low[x, i], low[y, i])
                    high[out, i] = max(high[x, i], high[y, i])
                x = out
        elif op == MIN:
            for k in range(first + 1, end):
                y = args[k]
                for i in range(lanes):
                    low[out, i] = min(low[x, i], low[y, i])
                    high[out, i] = min(high[x, i], high[y, i])
                x = out
        elif op == FLOOR:
            for i in range(lanes):
                low[out, i], high[out, i] = np.floor(low[x, i]), np.floor(high[x, i])
        elif op == NOT:
            for i in range(lanes):
                low[out, i], high[out, i] = 1 - high[x, i], 1 - low[x, i]
        elif op == ABOVE:
            a = parameters[p]
            for i in range(lanes):
                low[out, i], high[out, i] = low[x, i] > a, high[x, i] > a
        elif op == WITHIN:
            a = parameters[p]
            for i in range(lanes):
                low[out, i] = (low[x, i] >= -a) & (high[x, i] <= a)
                high[out, i] = (low[x, i] <= a) & (high[x, i] >= -a)
        elif op == SELECT:
            for i in range(lanes):
                low[out, i], high[out, i] = np.inf, -np.inf
            for k in range(first, end, 2):
                x, y = args[k], args[k + 1]
                for i in range(lanes):
                    a, b, possible = low[y, i], high[y, i], high[x, i] > 0
                    low[out, i] = min(low[out, i], a if possible else np.inf)
                    high[out, i] = max(high[out, i], b if possible else -np.inf)
        elif op == ARGMAX:
            for i in range(lanes):
                a, b, c = -np.inf, np.inf, -np.inf
                for k in range(first, end):
                    a = max(a, low[args[k], i])
                for k in range(first, end):
                    if high[args[k], i] >= a:
                        b, c = min(b, float(k - first)), float(k - first)
                low[out, i], high[out, i] = b, c
        if op < SHARE:
            for i in range(lanes):
                spoilt[i] |= not ((low[out, i] > -HUGE) & (high[out, i] < HUGE))
        if len(allowed) and interest[line]:
            a = interest[line]
            for i in range(lanes):
                doubt[i] += a * (high[out, i] - low[out, i])


@_compiled
def settle(low: Floats, high: Floats, spoilt: Flags, grid: float) -> tuple[float, float]:
    """Finish a table, and return bounds on all of it. Spoilt entries become unbounded.

    `grid` is 0, or a power of two that makes every true value whole.
    """
    least, most = np.inf, -np.inf
    for i in range(len(low)):
        if spoilt[i]:
            low[i], high[i] = -np.inf, np.inf
        elif grid:
            low[i], high[i] = np.ceil(low[i] * grid) / grid, np.floor(high[i] * grid) / grid
        least, most = min(least, low[i]), max(most, high[i])
    return least, most


@_compiled
def allocate(code: Ints, args: Ints, last_use: Ints, register: Ints, free: Ints) -> int:
    """Give a register to each line that is needed, and return how many registers that takes.

    `args` are line numbers. `last_use` comes in as -1, or as `len(code)` for a wanted line, and
    stays -1 for lines that nothing needs. `free` is scratch space.
    """
    for line in range(len(code) - 1, -1, -1):
        if last_use[line] >= 0:
            for k in range(code[line, FIRST_ARG], code[line, END_ARG]):
                last_use[args[k]] = max(last_use[args[k]], line)
    count = spare = 0
    for line in range(len(code)):
        if last_use[line] >= 0:
            if spare:
                spare -= 1
                register[line] = free[spare]
            else:
                register[line] = count
                count += 1
            for k in range(code[line, FIRST_ARG], code[line, END_ARG]):
                if last_use[args[k]] == line:
                    last_use[args[k]] = 0  # an operand that is listed twice is freed once
                    free[spare] = register[args[k]]
                    spare += 1
    return count
