"""The operations that a term can be run with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Generic, TypeVar

from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms.node import Op

if TYPE_CHECKING:
    from attnproof.models.terms.program import Program

V = TypeVar("V")


class Scalars(ABC, Generic[V]):
    """Numbers and conditions of one kind. The operations mirror `Op`."""

    @abstractmethod
    def constant(self, value: Rational) -> V: ...
    @abstractmethod
    def truth(self, value: bool) -> V: ...
    @abstractmethod
    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[V]
    ) -> V: ...
    @abstractmethod
    def product(self, xs: Sequence[V]) -> V: ...
    @abstractmethod
    def mod(self, x: V, modulus: Rational) -> V: ...
    @abstractmethod
    def reciprocal(self, x: V) -> V: ...
    @abstractmethod
    def function(self, op: Op, x: V) -> V:
        """EXP, LOG, SQRT, ERF, SIN or COS."""

    @abstractmethod
    def pi(self) -> V: ...
    @abstractmethod
    def choose(self, condition: V, then: V, otherwise: V) -> V: ...
    @abstractmethod
    def is_zero(self, x: V) -> V: ...
    @abstractmethod
    def positive(self, x: V) -> V: ...
    @abstractmethod
    def negate(self, condition: V) -> V: ...
    @abstractmethod
    def conjoin(self, conditions: Sequence[V]) -> V: ...

    def primitive(self, name: str, x: V, definition: Program) -> V:
        """By its definition, unless a domain knows better."""
        return definition.call(self, [x])[0]

    def total(self, xs: Sequence[V]) -> V:
        return self.linear(0, (1,) * len(xs), xs)

    def subtract(self, a: V, b: V) -> V:
        return self.linear(0, (1, -1), (a, b))

    def indicator(self, condition: V) -> V:
        return self.choose(condition, self.constant(1), self.constant(0))

    def sign(self, x: V) -> V:
        above, below = self.positive(x), self.positive(self.linear(0, (-1,), (x,)))
        return self.subtract(self.indicator(above), self.indicator(below))

    def relu(self, x: V) -> V:
        return self.choose(self.positive(x), x, self.constant(0))

    def inv_rms(self, xs: Sequence[V], eps: Rational) -> V:
        squares = [self.product((x, x)) for x in xs]
        mean = self.linear(eps, (ratio(1, len(xs)),) * len(xs), squares)
        return self.reciprocal(self.function(Op.SQRT, mean))

    def disjoin(self, conditions: Sequence[V]) -> V:
        return self.negate(self.conjoin([self.negate(condition) for condition in conditions]))

    def iff(self, a: V, b: V) -> V:
        return self.disjoin([self.conjoin([a, b]), self.negate(self.disjoin([a, b]))])
