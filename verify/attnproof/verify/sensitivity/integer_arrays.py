"""Arrays of exact rationals, as integers over one denominator: machine words while they fit."""

from collections.abc import Sequence
from functools import reduce
from math import lcm
from typing import Any, NamedTuple, NoReturn

import numpy as np

from attnproof.models.domains.base import Domain
from attnproof.models.numbers import Rational
from attnproof.models.terms.node import TRANSCENDENTAL, Op
from attnproof.models.transformer.heads import Pooling

BEYOND_INTEGERS = TRANSCENDENTAL | {Op.SQRT, Op.INV_RMS, Op.RECIPROCAL}
INT64 = 2**62


def integer_type(bound: int) -> Any:
    return np.int32 if bound < 2**31 else np.int64 if bound < INT64 else object


class Scaled(NamedTuple):
    top: Any  # an array with at least one axis: numpy turns a scalar big integer into a float
    bound: int  # at least 1, and at least every |top|
    denominator: int = 1


class Whole(Domain[Any]):
    """Conditions are arrays of bools. `outgrew` tells whether Python's integers were needed.

    `measured` looks at the arrays when a bound gets large, as it soon does in a deep circuit.
    """

    def __init__(self, *, measured: bool = False) -> None:
        self._measured, self.outgrew = measured, False

    def _fitted(self, bound: int, x: Scaled) -> Any:
        self.outgrew |= bound >= INT64
        return x.top.astype(integer_type(bound), copy=False)

    def _scaled(self, top: Any, bound: int, denominator: int) -> Scaled:
        if self._measured and bound > 2**20:
            bound = max(1, int(abs(top).max()))
            if denominator > 1:
                common = int(np.gcd.reduce(np.append(top.astype(object), denominator)))
                top, denominator = top.astype(object) // common, denominator // common
                bound = max(1, bound // common)
        return Scaled(top, bound, denominator)

    def constant(self, value: Rational) -> Scaled:
        top = np.array([value.numerator], dtype=object)
        return Scaled(top, max(1, abs(value.numerator)), value.denominator)

    def truth(self, value: bool) -> Any:
        return np.array([value])

    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[Scaled]
    ) -> Scaled:
        if not xs:
            return self.constant(constant)
        below = [c.denominator * x.denominator for c, x in zip(coefficients, xs, strict=True)]
        common = lcm(constant.denominator, *below)
        shift = constant.numerator * (common // constant.denominator)
        factors = [c.numerator * (common // d) for c, d in zip(coefficients, below, strict=True)]
        bound = abs(shift) + sum(max(1, abs(f)) * x.bound for f, x in zip(factors, xs, strict=True))
        top = None
        for factor, x in zip(factors, xs, strict=True):
            part = self._fitted(bound, x)
            if top is not None and factor == -1:
                top = top - part
            else:
                part = part if factor == 1 else factor * part
                top = part if top is None else top + part
        return self._scaled(top + shift if shift else top, bound, common)  # type: ignore[operator]

    def product(self, xs: Sequence[Scaled]) -> Scaled:
        return reduce(self._multiply, xs) if xs else self.constant(1)

    def _multiply(self, a: Scaled, b: Scaled) -> Scaled:
        bound = a.bound * b.bound
        top = self._fitted(bound, a) * self._fitted(bound, b)
        return self._scaled(top, bound, a.denominator * b.denominator)

    def _aligned(self, a: Scaled, b: Scaled) -> tuple[Any, Any, int, int]:
        common = lcm(a.denominator, b.denominator)
        bound = max(x.bound * (common // x.denominator) for x in (a, b))
        first, second = (self._fitted(bound, x) * (common // x.denominator) for x in (a, b))
        return first, second, bound, common

    def relu(self, x: Scaled) -> Scaled:
        return x._replace(top=np.maximum(x.top, 0))

    def mod(self, x: Scaled, modulus: Rational) -> Scaled:
        top, step, bound, common = self._aligned(x, self.constant(modulus))
        return Scaled(top % step, bound, common)

    def choose(self, condition: Any, then: Scaled, otherwise: Scaled) -> Scaled:
        first, second, bound, common = self._aligned(then, otherwise)
        return Scaled(np.where(condition, first, second), bound, common)

    def is_zero(self, x: Scaled) -> Any:
        return x.top == 0

    def positive(self, x: Scaled) -> Any:
        return x.top > 0

    def negate(self, condition: Any) -> Any:
        return ~condition

    def conjoin(self, conditions: Sequence[Any]) -> Any:
        return reduce(np.logical_and, conditions)

    def reciprocal(self, x: Any) -> NoReturn:
        raise TypeError("check the operations against BEYOND_INTEGERS first")

    def function(self, op: Op, x: Any) -> NoReturn:
        self.reciprocal(x)

    def pi(self) -> NoReturn:
        self.reciprocal(None)

    def pool(
        self, pooling: Pooling, scores: Sequence[Any], columns: Sequence[Sequence[Any]]
    ) -> NoReturn:
        raise TypeError("a margin holds no attention")
