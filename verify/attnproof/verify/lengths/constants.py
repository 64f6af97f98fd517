"""Rational bounds on irrational constants, such as the weight e of a softmax."""

from flint import arb, ctx

from attnproof.models.errors import UndecidedError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.replay.terms import evaluator
from attnproof.models.terms.node import Term, Value

_BITS = 40
_LARGEST_EXPONENT = 20_000


def bounds_of(value: Value) -> tuple[Rational, Rational]:
    """Strictly below and above an irrational constant, and with its sign where that is clear."""
    if not isinstance(value, Term):
        return value, value
    with ctx.workprec(4 * _BITS):
        ball = arb(evaluator([value])({})[0])
    if not ball.is_finite():
        raise UndecidedError("a constant has no finite bounds")
    with ctx.workprec(_BITS):
        low, high = _exact(ball.lower()), _exact(ball.upper())
    slack = ratio(1, 2**_BITS) * (max(-low, high) or 1)
    return low - slack, high + slack


def _exact(point: arb) -> Rational:
    mantissa, exponent = map(int, point.man_exp())
    if abs(exponent) > _LARGEST_EXPONENT:
        raise UndecidedError("a constant is too large or too small to write down")
    return ratio(mantissa << max(exponent, 0), 1 << max(-exponent, 0))
