"""Arrays of intervals in double precision: `x[0]` holds lower ends and `x[1]` upper ones.

Every result is widened by more than its rounding can be, in any rounding mode, in any order of
summation, and whether or not tiny numbers are flushed to zero. A condition is 0 or 1.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from attnproof.models.numbers import Rational
from attnproof.models.programs.frames import Array
from attnproof.models.terms.node import Op
from attnproof.models.terms.scalars import Scalars
from attnproof.verify.runtime.limits import NotApplicableError

_ULP = 2.0**-52
_TINY = 1e-200
_HUGE = 1e90  # so that neither a product nor a flushed factor escapes the widening
_LN2 = 0.6931471805599453
_LEAST_EXPONENT = -400.0
# Reducing the argument errs by under 400 * 2**-51, the series by 10**-18, its rounding by 2**-46.
_EXP_ERROR = 2.0**-41


class UnboundedError(Exception):
    """A value may be undefined, or is too large. Fewer words may do better."""


def widened(x: Array, error: Array) -> Array:
    """`error` must also cover the rounding of this step itself."""
    error = error + _TINY
    return _checked(np.array([x[0] - error, x[1] + error]))


def _checked(x: Array) -> Array:
    if not (x.max(initial=0) < _HUGE and x.min(initial=0) > -_HUGE):
        raise UnboundedError("a value may be too large to bound")
    return x


def rounded(x: Array) -> Array:
    """For ends that each came from one operation."""
    step = np.abs(x) * (4 * _ULP) + _TINY
    step[0] *= -1
    return _checked(x + step)


def floats(numbers: Sequence[Rational]) -> Array:
    """The nearest floats."""
    try:
        found = np.array([float(x) for x in numbers])
    except OverflowError:
        found = np.array([math.inf])
    if not np.abs(found).max(initial=0) < _HUGE:
        raise NotApplicableError("a constant is too large for double precision")
    return found


def enclosing(numbers: Sequence[Rational]) -> Array:
    return rounded(np.array([floats(numbers)] * 2))


def add(a: Array, b: Array) -> Array:
    return rounded(a + b)


def multiply(a: Array, b: Array) -> Array:
    low, high = a[0] * b, a[1] * b
    return rounded(np.array([np.minimum(low, high).min(0), np.maximum(low, high).max(0)]))


def exp(x: Array) -> Array:
    """By a series, since numpy promises no accuracy for its own."""
    if x.max(initial=0) > 200:
        raise UnboundedError("an exponential may be too large to bound")
    clipped = np.maximum(x, _LEAST_EXPONENT)
    twos = np.rint(clipped / _LN2)
    rest, series = clipped - twos * _LN2, np.ones_like(clipped)
    for k in range(14, 0, -1):
        series = 1 + series * rest / k
    low, high = np.ldexp(series, twos.astype(int))
    low = np.where(x[0] < _LEAST_EXPONENT, 0, low)
    return np.array([low * (1 - _EXP_ERROR), high * (1 + _EXP_ERROR)])


def inner_products(left: Array, right: Array) -> Array:
    """From arrays of shapes (2, a, d) and (2, b, d), one of shape (2, a, b)."""
    (a, a_radius), (b, b_radius) = _balls(left), _balls(right)
    a_size, b_size = np.abs(a) + a_radius, np.abs(b) + b_radius
    slack = (left.shape[2] + 8) * 2 * _ULP
    radius = a_size @ (b_radius + slack * b_size).T + a_radius @ b_size.T
    return widened(np.array([a @ b.T] * 2), radius * (1 + slack))


def _balls(x: Array) -> tuple[Array, Array]:
    middle = (x[0] + x[1]) / 2
    return middle, np.maximum(x[1] - middle, middle - x[0]) * (1 + 4 * _ULP) + _TINY


def hull(x: Array, groups: Array, count: int) -> Array:
    """The hull of each group of rows. A group without rows gets 0."""
    width = math.prod(x.shape[2:])
    places = groups if x.ndim == 2 else (groups[:, None] * width + np.arange(width)).ravel()
    found = np.array([np.full(count * width, math.inf), np.full(count * width, -math.inf)])
    np.minimum.at(found[0], places, x[0].ravel())
    np.maximum.at(found[1], places, x[1].ravel())
    found[np.isinf(found)] = 0
    return found.reshape(2, count, *x.shape[2:])


class Spans(Scalars[Array]):
    """Values have `rank` axes after the first, and broadcast along them."""

    def __init__(self, rank: int = 1) -> None:
        self._shape = (2,) + (1,) * rank

    def constant(self, value: Rational) -> Array:
        if type(value) is int and abs(value) < 2**53:
            return np.full(self._shape, float(value))
        return enclosing([value]).reshape(self._shape)

    def truth(self, value: bool) -> Array:
        return self.constant(int(value))

    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[Array]
    ) -> Array:
        if len({x.shape for x in xs}) > 1:
            xs = np.broadcast_arrays(*xs)
        numbers = floats([constant, *coefficients])
        weights = numbers[1:]
        ends = np.array([x if c > 0 else x[::-1] for x, c in zip(xs, weights, strict=True)])
        flat = ends.reshape(len(xs), -1)
        total = (weights @ flat + numbers[0]).reshape(ends.shape[1:])
        size = (np.abs(weights) @ np.abs(flat)).reshape(total.shape).max(0) + abs(numbers[0])
        return widened(total, size * ((len(xs) + 6) * 2 * _ULP))

    def product(self, xs: Sequence[Array]) -> Array:
        return reduce(multiply, xs)

    def relu(self, x: Array) -> Array:
        result: Array = np.maximum(x, 0)
        return result

    def reciprocal(self, x: Array) -> Array:
        if not ((x[0] > _TINY) | (x[1] < -_TINY)).all():
            raise UnboundedError("a divisor may be 0")
        return rounded(1 / x[::-1])

    def function(self, op: Op, x: Array) -> Array:
        if op is Op.EXP:
            return rounded(exp(x))
        if op is not Op.SQRT:
            raise NotApplicableError(f"the model uses {op.name.lower()}")
        if (x[0] < 0).any():
            raise UnboundedError("a root may be of a negative number")
        return rounded(np.sqrt(x))

    def mod(self, x: Array, modulus: Rational) -> Array:
        raise NotApplicableError("the model takes a remainder")

    def pi(self) -> Array:
        return rounded(np.full(self._shape, math.pi))

    def choose(self, condition: Array, then: Array, otherwise: Array) -> Array:
        first = np.where(condition[1] > 0, then, otherwise)
        second = np.where(condition[0] > 0, then, otherwise)
        return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])

    def is_zero(self, x: Array) -> Array:
        return np.array([(x[0] == 0) & (x[1] == 0), (x[0] <= 0) & (x[1] >= 0)], float)

    def positive(self, x: Array) -> Array:
        return np.array(x > 0, float)

    def negate(self, condition: Array) -> Array:
        return 1 - condition[::-1]

    def conjoin(self, conditions: Sequence[Array]) -> Any:
        return reduce(np.minimum, conditions)
