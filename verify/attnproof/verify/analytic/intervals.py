"""Intervals with exact ends, which may be open or missing. Arb bounds the functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from flint import arb, ctx, fmpq

from attnproof.models.numbers import Rational, ratio

ZERO, ONE = fmpq(0), fmpq(1)
_FARTHEST = 4096  # ends beyond 2 to this power, or nearer to 0 than its inverse, move outward


def exact(x: Rational) -> Any:
    return fmpq(x.numerator, x.denominator)


def rational(x: Any) -> Rational:
    return ratio(int(x.p), int(x.q))


class Interval(NamedTuple):
    """An end is an `fmpq`, or None where there is no bound. It is never empty."""

    lo: Any = None
    hi: Any = None
    lo_open: bool = False
    hi_open: bool = False

    @property
    def is_point(self) -> bool:
        return self.is_bounded and self.lo == self.hi

    @property
    def is_bounded(self) -> bool:
        return self.lo is not None and self.hi is not None

    def above_zero(self, strict: bool) -> bool:
        lo = self.lo
        return lo is not None and (lo > 0 or (lo == 0 and (self.lo_open or not strict)))

    def below_zero(self, strict: bool) -> bool:
        hi = self.hi
        return hi is not None and (hi < 0 or (hi == 0 and (self.hi_open or not strict)))

    @property
    def avoids_zero(self) -> bool:
        return self.above_zero(True) or self.below_zero(True)

    def holds(self, x: Any) -> bool:
        return not combine(-x, (ONE,), (self,)).avoids_zero

    def __neg__(self) -> Interval:
        lo, hi, lo_open, hi_open = self
        return Interval(None if hi is None else -hi, None if lo is None else -lo, hi_open, lo_open)


REALS = Interval()


def point(x: Any) -> Interval:
    return Interval(x, x)


def _floor_of(ball: Any) -> Any:
    """A rational that no number in the ball is below."""
    if not ball.is_finite():
        return None
    mantissa, exponent = ball.lower().man_exp()
    size = exponent + mantissa.bit_length()
    if size > _FARTHEST:
        return fmpq(2) ** (_FARTHEST - 1) if mantissa > 0 else None
    if size < -_FARTHEST:
        return ZERO if mantissa > 0 else -(fmpq(2) ** -_FARTHEST)
    return fmpq(mantissa << exponent) if exponent >= 0 else fmpq(mantissa, 1 << -int(exponent))


def _ceiling_of(ball: Any) -> Any:
    end = _floor_of(-ball)
    return None if end is None else -end


def _short(lo: Any, hi: Any, lo_open: bool, hi_open: bool) -> Interval:
    longest = 4 * ctx.prec
    if lo is not None and lo.height_bits() > longest:
        lo = _floor_of(arb(lo))
    if hi is not None and hi.height_bits() > longest:
        hi = _ceiling_of(arb(hi))
    return Interval(lo, hi, lo_open, hi_open)


def combine(constant: Any, weights: Sequence[Any], xs: Sequence[Interval]) -> Interval:
    """For weights that are not 0."""
    lo = hi = constant
    lo_open = hi_open = False
    for weight, x in zip(weights, xs, strict=True):
        if weight > 0:
            a, b, a_open, b_open = x
        else:
            b, a, b_open, a_open = x
        lo = None if lo is None or a is None else lo + weight * a
        hi = None if hi is None or b is None else hi + weight * b
        lo_open, hi_open = lo_open or a_open, hi_open or b_open
    return _short(lo, hi, lo_open, hi_open)


def hull(xs: Iterable[Interval]) -> Interval:
    (lo, hi, lo_open, hi_open), *rest = xs
    for x in rest:
        if lo is not None and (x.lo is None or x.lo <= lo):
            lo, lo_open = x.lo, x.lo_open and (lo_open or x.lo != lo)
        if hi is not None and (x.hi is None or x.hi >= hi):
            hi, hi_open = x.hi, x.hi_open and (hi_open or x.hi != hi)
    return Interval(lo, hi, lo_open, hi_open)


def _sides(x: Interval) -> list[tuple[bool, Interval]]:
    """Its parts on either side of 0: whether each is the negative one, and its absolute values."""
    if x.lo is not None and x.lo >= 0:
        return [(False, x)]
    if x.hi is not None and x.hi <= 0:
        return [(True, -x)]
    return [(False, relu(x)), (True, relu(-x))]


def _times_nonnegative(a: Interval, b: Interval) -> Interval:
    if a.hi == 0 or b.hi == 0:
        return point(ZERO)
    lo = a.lo * b.lo
    lo_open = a.lo_open or b.lo_open if lo else a.above_zero(True) and b.above_zero(True)
    hi = None if a.hi is None or b.hi is None else a.hi * b.hi
    return _short(lo, hi, lo_open, a.hi_open or b.hi_open)


def times(a: Interval, b: Interval) -> Interval:
    if a.is_bounded and b.is_bounded and not (a.lo_open or a.hi_open or b.lo_open or b.hi_open):
        ends = a.lo * b.lo, a.lo * b.hi, a.hi * b.lo, a.hi * b.hi
        return _short(min(ends), max(ends), False, False)
    pieces = []
    for a_flipped, x in _sides(a):
        for b_flipped, y in _sides(b):
            piece = _times_nonnegative(x, y)
            pieces.append(piece if a_flipped == b_flipped else -piece)
    return pieces[0] if len(pieces) == 1 else hull(pieces)


def power(x: Interval, count: int) -> Interval:
    pieces = []
    for flipped, side in _sides(x):
        piece = side
        for _ in range(count - 1):
            piece = _times_nonnegative(piece, side)
        pieces.append(-piece if flipped and count % 2 else piece)
    return hull(pieces)


def relu(x: Interval) -> Interval:
    if x.above_zero(False):
        return x
    return point(ZERO) if x.below_zero(False) else Interval(ZERO, x.hi, False, x.hi_open)


def reciprocal(x: Interval) -> Interval:
    """Like `log` and `sqrt`, it covers the numbers at which the function is defined."""
    if x.hi is not None and x.hi <= 0 and x.lo != 0:
        return -reciprocal(-x)
    if not x.above_zero(False) or x.hi == 0:
        return REALS
    lo, lo_open = (ZERO, True) if x.hi is None else (1 / x.hi, x.hi_open)
    return Interval(lo, 1 / x.lo if x.lo else None, lo_open, x.lo_open)


def _rising(function: Callable[[Any], Any], x: Interval, values: Interval) -> Interval:
    """For a strictly increasing function that takes only these `values`."""
    lo, hi, lo_open, hi_open = values
    low = None if x.lo is None else function(x.lo)
    high = low if x.lo is x.hi else None if x.hi is None else function(x.hi)
    low = _floor_of(low) if isinstance(low, arb) else low
    high = _ceiling_of(high) if isinstance(high, arb) else high
    if low is not None and (lo is None or low > lo or (low == lo and x.lo_open)):
        lo, lo_open = low, x.lo_open
    if high is not None and (hi is None or high < hi):
        hi, hi_open = high, x.hi_open
    return Interval(lo, hi, lo_open, hi_open)


def exp(x: Interval) -> Interval:
    # Arb gives up on huge arguments, whose results are out of range anyway.
    lo = x.lo if x.lo is None or x.lo < _FARTHEST else fmpq(_FARTHEST)
    hi = x.hi if x.hi is None or x.hi > -_FARTHEST else fmpq(-_FARTHEST)
    x = Interval(lo, hi, x.lo_open, x.hi_open)
    return _rising(lambda end: arb(end).exp(), x, Interval(ZERO, None, True))


def log(x: Interval) -> Interval:
    if x.below_zero(False):
        return REALS
    return _rising(lambda end: arb(end).log() if end > 0 else None, x, REALS)


def sqrt(x: Interval) -> Interval:
    def root(end: Any) -> Any:
        if end.p.is_square() and end.q.is_square():
            return fmpq(end.p.isqrt(), end.q.isqrt())
        return arb(end).sqrt()

    return _rising(root, relu(x), Interval(ZERO))


def erf(x: Interval) -> Interval:
    return _rising(lambda end: arb(end).erf(), x, Interval(-ONE, ONE, True, True))


def pi() -> Interval:
    return Interval(_floor_of(arb.pi()), _ceiling_of(arb.pi()))


def sin(x: Interval) -> Interval:
    return _wave(arb.sin, x, fmpq(1, 2))


def cos(x: Interval) -> Interval:
    return _wave(arb.cos, x, ZERO)


def _wave(function: Callable[[Any], Any], x: Interval, peak: Any) -> Interval:
    """It is 1 at `peak` times pi, and strictly monotone between its peaks and troughs."""
    if not x.is_bounded:
        return Interval(-ONE, ONE)
    first, last = (arb(end) / arb.pi() - peak for end in (x.lo, x.hi))
    start, stop = _floor_of(first), _ceiling_of(last)
    if start is None or stop is None or stop - start > 3:
        return Interval(-ONE, ONE)
    turns = range(int(start.ceil()), int(stop.floor()) + 1)
    # Of the peaks and troughs only that of cos at 0 is rational, so only it can be an end.
    inner = [k for k in turns if k or peak or x.lo < 0 < x.hi]
    pieces = [point(-ONE if k % 2 else ONE) for k in inner]
    for end, is_open in ((x.lo, x.lo_open), (x.hi, x.hi_open)):
        ball = function(arb(end))
        lo, hi = max(_floor_of(ball), -ONE), min(_ceiling_of(ball), ONE)
        is_open = is_open and not inner
        pieces.append(Interval(lo, hi, is_open, is_open))
    return hull(pieces)


def whole_part(x: Interval, modulus: Any) -> Any:
    """The floor of x / modulus, if it is the same throughout."""
    if x.is_bounded:
        whole = fmpq((x.lo / modulus).floor())
        end = (whole + 1) * modulus
        if x.hi < end or (x.hi == end and x.hi_open):
            return whole
    return None
