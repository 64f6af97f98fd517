"""Double precision. It shows what a model roughly does, and never proves or refutes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from attnproof.models.domains.base import Domain
from attnproof.models.numbers import Rational
from attnproof.models.terms.node import Op
from attnproof.models.terms.primitives import CORE

if TYPE_CHECKING:
    from attnproof.models.transformer.heads import Pooling

_FUNCTIONS: dict[Op, Callable[[float], float]] = {op: getattr(math, op.name.lower()) for op in CORE}


class Floats(Domain[float]):
    """An undefined value is NaN and an overflow is infinite, as in IEEE arithmetic."""

    def constant(self, value: Rational) -> float:
        try:
            return float(value)
        except OverflowError:
            return math.inf if value > 0 else -math.inf

    def truth(self, value: bool) -> float:
        return value

    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[float]
    ) -> float:
        products = (self.constant(c) * x for c, x in zip(coefficients, xs, strict=True))
        return sum(products, self.constant(constant))

    def product(self, xs: Sequence[float]) -> float:
        return math.prod(xs)

    def mod(self, x: float, modulus: Rational) -> float:
        return x % self.constant(modulus)

    def reciprocal(self, x: float) -> float:
        return 1 / x if x else math.nan

    def function(self, op: Op, x: float) -> float:
        try:
            return _FUNCTIONS[op](x)
        except ValueError:
            return math.nan
        except OverflowError:
            return math.inf

    def pi(self) -> float:
        return math.pi

    def relu(self, x: float) -> float:
        return 0.0 if x <= 0 else x

    def choose(self, condition: float, then: float, otherwise: float) -> float:
        return then if condition else otherwise

    def is_zero(self, x: float) -> float:
        return x == 0

    def positive(self, x: float) -> float:
        return x > 0

    def negate(self, condition: float) -> float:
        return not condition

    def conjoin(self, conditions: Sequence[float]) -> float:
        return all(conditions)

    def pool(
        self, pooling: Pooling, scores: Sequence[float], columns: Sequence[Sequence[float]]
    ) -> list[float]:
        if any(map(math.isnan, scores)):
            return [math.nan] * len(columns)
        weights = attention_weights(pooling, scores)
        combine = math.prod if pooling == "product" else sum
        return [
            combine(w * x for w, x in zip(weights, column, strict=True) if w) for column in columns
        ]


def attention_weights(pooling: Pooling, scores: Sequence[float]) -> list[float]:
    """The share of each key."""
    top = max(scores)
    if pooling == "softmax":
        weights = [math.exp(score - top) for score in scores]
    else:
        best = [j for j, score in enumerate(scores) if score == top]
        chosen = {*{"leftmost": best[:1], "rightmost": best[-1:]}.get(pooling, best)}
        weights = [float(j in chosen) for j in range(len(scores))]
    total = sum(weights) or math.nan
    return [weight / total for weight in weights]
