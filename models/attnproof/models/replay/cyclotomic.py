"""Balls that remember an exact value, so that ties between sines, cosines and roots are seen.

The sine and cosine of a rational multiple of pi, and the root of a small rational, are rational
combinations of roots of unity. Sums, products and quotients of such numbers are too, and any that
is rational becomes an `fmpq`. This costs time, so it starts only once the first precision fails.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import lcm
from typing import Any

from flint import arb, ctx, fmpq, fmpq_poly, fmpz, fmpz_poly

from attnproof.models.replay.algebraic import Algebraic

_FIRST_PRECISION = 128
_HIGHEST_ORDER = 1_000
_LONGEST_BITS = 4_096


class _Turns(arb):  # type: ignore[misc,unused-ignore]
    """Pi times the rational `of`."""

    of: Any

    def __add__(self, other: Any) -> Any:
        if isinstance(other, _Turns):
            return _turns(self.of + other.of)
        return self if _is_rational(other) and other == 0 else arb(self) + other

    def __mul__(self, other: Any) -> Any:
        return _turns(self.of * other) if _is_rational(other) else arb(self) * other

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Any:
        return _turns(self.of / other) if _is_rational(other) else arb(self) / other


class _Sum(arb):  # type: ignore[misc,unused-ignore]
    """The real, irrational value of the reduced polynomial `of` at exp(2 pi i / order)."""

    of: Any
    order: int

    def __add__(self, other: Any) -> Any:
        if _is_rational(other):
            return _made(self.of + other, self.order, arb(self) + other)
        return self._with(other, lambda a, b: a + b)

    def __mul__(self, other: Any) -> Any:
        if _is_rational(other):
            return _made(self.of * other, self.order, arb(self) * other)
        return self._with(other, lambda a, b: a * b)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (fmpq(1) / other)

    def __rtruediv__(self, other: Any) -> Any:
        unit, inverse, _ = self.of.xgcd(_minimal(self.order))
        return _made(inverse / unit[0], self.order, 1 / arb(self)) * other

    def _with(self, other: Any, operation: Callable[[Any, Any], Any]) -> Any:
        if not isinstance(other, _Sum):
            return operation(arb(self), other)
        ball, order = operation(arb(self), arb(other)), lcm(self.order, other.order)
        if order > _HIGHEST_ORDER:
            return ball
        a, b = (x.of if x.order == order else x.of(_power(order // x.order)) for x in (self, other))
        return _made(operation(a, b) % _minimal(order), order, ball)


def _is_rational(x: Any) -> bool:
    return isinstance(x, fmpq | int)


def _turns(of: Any) -> Any:
    if of == 0:
        return fmpq(0)
    result = _Turns(arb.pi() * of)
    result.of = of
    return result


def _made(of: Any, order: int, ball: Any) -> Any:
    if of.degree() < 1:
        return of[0]
    if of.numer().height_bits() > _LONGEST_BITS:
        return ball
    result = _Sum(ball)
    result.of, result.order = of, order
    return result


@lru_cache(maxsize=256)
def _minimal(order: int) -> Any:
    return fmpq_poly(fmpz_poly.cyclotomic(order))


@lru_cache(maxsize=1024)
def _power(exponent: int) -> Any:
    return fmpq_poly([0] * exponent + [1])


def _is_on() -> bool:
    return bool(ctx.prec > _FIRST_PRECISION)


def _ball(x: Any) -> Any:
    return x.ball() if isinstance(x, Algebraic) else arb(x)


def pi() -> Any:
    return _turns(fmpq(1)) if _is_on() else arb.pi()


def _cos_of_turns(half_turns: Any) -> Any:
    share, ball = half_turns / 2, arb.cos_pi_fmpq(half_turns)
    if share.q > _HIGHEST_ORDER:
        return ball
    k, order = int(share.p), int(share.q)
    return _made((_power(k % order) + _power(-k % order)) / 2 % _minimal(order), order, ball)


def cos(x: Any) -> Any:
    if isinstance(x, _Turns):
        return _cos_of_turns(x.of)
    return fmpq(1) if x == 0 else _ball(x).cos()


def sin(x: Any) -> Any:
    return _cos_of_turns(x.of - fmpq(1, 2)) if isinstance(x, _Turns) else _ball(x).sin()


def sqrt(x: Any) -> Any:
    """Of a positive rational."""
    if not _is_on() or x.height_bits() > 32:
        return arb(x).sqrt()
    result = fmpq(1, x.q)
    for prime, count in fmpz(x.p * x.q).factor():
        result = result * fmpq(prime ** (count // 2))
        if count % 2:
            result = result * _root_of_prime(int(prime), ctx.prec)
    return result


@lru_cache(maxsize=256)
def _root_of_prime(prime: int, bits: int) -> Any:
    """Gauss: the cosines of 2 pi k^2 / n over k < n add up to sqrt(n), if 4 divides n."""
    order, ball = 4 * prime, arb(prime).sqrt()
    if order > _HIGHEST_ORDER:
        return ball
    both = sum(_power(k * k % order) + _power(-k * k % order) for k in range(order))
    return _made(both / 4 % _minimal(order), order, ball)
