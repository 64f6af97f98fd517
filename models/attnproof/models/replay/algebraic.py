"""Real algebraic numbers, so that an irrational counterexample can be replayed exactly."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from flint import arb, ctx, fmpq, fmpq_mat, fmpq_poly

from attnproof.models.errors import InputError, UndecidedError
from attnproof.models.numbers import Rational, format_number, number_text, ratio

MAX_DEGREE = 64


class Algebraic:
    """The real root number `index` (from 0, ascending) of an irreducible polynomial.

    It is never rational: arithmetic returns an `fmpq` whenever the result is.
    """

    def __init__(self, coefficients: Sequence[int], index: int) -> None:
        self.coefficients, self.index = tuple(coefficients), index  # constant term first

    def ball(self) -> Any:
        return _real_roots(fmpq_poly(list(self.coefficients)))[self.index]

    def __add__(self, other: Any) -> Any:
        return self._with(other, operator.add)

    def __mul__(self, other: Any) -> Any:
        return self._with(other, operator.mul)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / _exact(other))

    def __rtruediv__(self, other: Any) -> Any:
        return _root_of(fmpq_poly(list(self.coefficients[::-1])), lambda: 1 / self.ball()) * other

    def __abs__(self) -> Any:
        return self if self > 0 else -self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Algebraic) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.coefficients, self.index))

    def __gt__(self, other: Any) -> bool:
        if isinstance(other, arb):
            return bool(self.ball() > other)
        return bool(self != other and _settle(lambda: _sign(self.ball() - _ball(_exact(other)))))

    def __lt__(self, other: Any) -> bool:
        return (
            bool(self.ball() < other)
            if isinstance(other, arb)
            else self != other and not self > other
        )

    def __ge__(self, other: Any) -> bool:
        return bool(self == other or self > other)

    def __le__(self, other: Any) -> bool:
        return bool(self == other or self < other)

    def floor(self) -> Any:
        return fmpq(_settle(lambda: self.ball().floor().unique_fmpz()))

    def __float__(self) -> float:
        return float(self.ball().mid())

    def nearby(self) -> Rational:
        """A rational with some fifty bits in common, at any magnitude."""
        mantissa, exponent = map(int, self.ball().mid().man_exp())
        return ratio(mantissa * Fraction(2) ** exponent, 1)

    def __repr__(self) -> str:
        return f"{self.ball().mid().str(9, radius=False)}... (a root of {self._text()})"

    def _text(self) -> str:
        return str(fmpq_poly(list(self.coefficients)))

    def to_json(self) -> dict[str, Any]:
        return {
            "root_of": self._text(),
            "coefficients": [format_number(c) for c in self.coefficients],
            "index": self.index,
            "approx": float(self) if math.isfinite(float(self)) else number_text(self.nearby()),
        }

    def _with(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any:
        if isinstance(other, arb):
            return operation(self.ball(), other)
        # The eigenvalues of A (x) I and I (x) B combine just as the two numbers do.
        a, b = _companion(self), _companion(_exact(other))
        if len(a) * len(b) > MAX_DEGREE:
            raise UndecidedError(f"an algebraic number has a degree above {MAX_DEGREE}")
        places = [(i, k) for i in range(len(a)) for k in range(len(b))]
        left = fmpq_mat([[a[i][j] * int(k == m) for j, m in places] for i, k in places])
        right = fmpq_mat([[b[k][m] * int(i == j) for j, m in places] for i, k in places])
        polynomial = operation(left, right).charpoly()
        return _root_of(polynomial, lambda: operation(self.ball(), _ball(_exact(other))))


def real_root(coefficients: Sequence[Rational], index: int) -> Rational | Algebraic:
    """The distinct real root number `index` (from 0, ascending) of any rational polynomial."""
    polynomial = fmpq_poly([_exact(c) for c in coefficients])
    if not 0 < polynomial.degree() <= MAX_DEGREE or not 0 <= index < len(_real_roots(polynomial)):
        raise InputError(f"no such root of a polynomial of degree 1 to {MAX_DEGREE}")
    root = _root_of(polynomial, lambda: _real_roots(polynomial)[index])
    return root if isinstance(root, Algebraic) else ratio(int(root.p), int(root.q))


def _exact(x: Any) -> Any:
    return fmpq(x.numerator, x.denominator) if isinstance(x, Rational) else x


def _ball(x: Any) -> Any:
    return x.ball() if isinstance(x, Algebraic) else arb(x)


def _sign(ball: Any) -> bool | None:
    return True if ball > 0 else False if ball < 0 else None


def _companion(x: Any) -> list[list[Any]]:
    if not isinstance(x, Algebraic):
        return [[x]]
    *lower, leading = x.coefficients
    shift = range(len(lower))
    return [[*(fmpq(int(i == j + 1)) for j in shift[:-1]), fmpq(-lower[i], leading)] for i in shift]


def _real_roots(polynomial: Any) -> list[Any]:
    # FLINT isolates the roots, and gives real ones an imaginary part of exactly 0.
    roots = [root.real for root, _ in polynomial.numer().complex_roots() if root.imag.is_zero()]
    return sorted(roots, key=lambda root: root.mid())


def _root_of(polynomial: Any, enclose: Callable[[], Any]) -> Any:
    """The root of the polynomial that `enclose` bounds ever more tightly."""
    factors = [factor for factor, _ in polynomial.numer().factor()[1]]

    def candidates() -> Iterator[Any]:
        target = enclose()
        for factor in factors:
            own = [int(c) for c in factor.coeffs()]
            for index, root in enumerate(_real_roots(fmpq_poly(own))):
                if root.overlaps(target):
                    yield fmpq(-own[0], own[1]) if len(own) == 2 else Algebraic(own, index)

    return _settle(lambda: found[0] if len(found := list(candidates())) == 1 else None)


def _settle(attempt: Callable[[], Any]) -> Any:
    for bits in (64, 256, 2048, 65536):
        with ctx.workprec(bits):
            if (answer := attempt()) is not None:
                return answer
    raise UndecidedError("two algebraic numbers are too close to separate")
