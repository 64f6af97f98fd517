"""Lower bounds by Taylor's formula, for a corner at which a function is 0.

No box around such a corner has a positive lower bound. But the polynomial that lies under the
function there can be divided by the distance from the corner, and the quotient may have one.
"""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from math import comb, factorial, prod
from typing import TypeAlias

from attnproof.models.numbers import Rational, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, variable
from attnproof.verify.analytic import intervals
from attnproof.verify.analytic.calculus import derivative, replaced
from attnproof.verify.analytic.intervals import ONE, ZERO, Interval, rational
from attnproof.verify.analytic.normal_form import vanishes
from attnproof.verify.analytic.regions import Region, kinks_of, variables_of

_HIGHEST_ORDER = 10
_MOST_DERIVATIVES = 60

Polynomial: TypeAlias = dict[tuple[int, ...], Rational]


def charts(f: Term, region: Region, corner: Region) -> tuple[list[Value], Region] | None:
    """Polynomials on a unit cube. If none is ever negative, f is never negative in the region."""
    xs = variables_of(f)
    closed = Region({x: Interval(region.box[x].lo, region.box[x].hi) for x in xs})
    if kinks_of(f) or not closed.is_regular(f):
        return None
    under = _polynomial_under(f, xs, closed, corner)
    if under is None:
        return None
    cube = [variable(f"@chart{k}") for k in range(len(xs))]
    unit = Region(dict.fromkeys(cube, Interval(ZERO, ONE)))
    return [_chart(under, longest, cube) for longest in range(len(xs))], unit


def _polynomial_under(
    f: Term, xs: Sequence[Term], closed: Region, corner: Region
) -> Polynomial | None:
    """In the distances from the corner, each as a share of the box's side.

    It goes one order past the first that does not vanish, and that order is Lagrange's remainder.
    """
    at = {x: rational(corner.box[x].lo) for x in xs}
    sides = [closed.box[x].lo + closed.box[x].hi - 2 * corner.box[x].lo for x in xs]
    slopes: dict[tuple[int, ...], Value] = {(): f}
    under: Polynomial = {}
    for order in range(_HIGHEST_ORDER + 1):
        if comb(order + len(xs), order) > _MOST_DERIVATIVES:
            break
        is_remainder = bool(under)
        for picks in combinations_with_replacement(range(len(xs)), order):
            if picks:
                slopes[picks] = derivative(slopes[picks[:-1]], xs[picks[-1]])
            values = (closed if is_remainder else corner).of(slopes[picks])
            if not (is_remainder or values.avoids_zero) and vanishes(replaced(slopes[picks], at)):
                continue
            powers = tuple(map(picks.count, range(len(xs))))
            weight = prod((sides[k] for k in picks), start=ONE)
            lowest = intervals.combine(ZERO, (weight,), (values,)).lo
            if lowest is None:
                return None
            under[powers] = ratio(rational(lowest), prod(map(factorial, powers)))
        if is_remainder:
            return under
    return None


def _chart(under: Polynomial, longest: int, cube: Sequence[Term]) -> Value:
    """Where one distance t is the longest, the others are shares of t, and a power of t cancels."""
    lowest = min(map(sum, under))
    monomials = []
    for powers in under:
        own = (*powers[:longest], sum(powers) - lowest, *powers[longest + 1 :])
        monomials.append(
            algebra.product(x for x, count in zip(cube, own, strict=True) for _ in range(count))
        )
    return algebra.linear(0, under.values(), monomials)
