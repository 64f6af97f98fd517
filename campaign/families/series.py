"""Taylor polynomials as bounds on a half line. The next coefficient is right, or nearly."""

import operator
from fractions import Fraction
from math import factorial
from random import Random
from typing import Any

from flint import arb, ctx, fmpq

from attnproof.models import exp, log
from attnproof.verify import claim, reals
from attnproof.verify.problems.problem import Point
from campaign.case import TINY, Case, Status, inputs_of

_BITS = 2048
_PLANTED = [(Fraction(1, 10**k),) for k in (40, 20, 6, 1)] + [(0,), (1,), (50,)]


def series_bound(random: Random) -> Case:
    is_exp, order = random.random() < 0.5, random.randint(1, 4)
    weights = [Fraction(int(is_exp))] + [
        Fraction(1, factorial(k)) if is_exp else Fraction(-((-1) ** k), k)
        for k in range(1, order + 1)
    ]
    weights[-1] += random.choice((-1, 0, 0, 1)) * random.choice(TINY)
    side = (1 if is_exp or order % 2 == 0 else -1) * random.choice((1, 1, 1, -1))

    def bounds(x: Any) -> Any:
        series = sum(weight * x**k for k, weight in enumerate(weights))
        return (operator.ge if side > 0 else operator.le)(exp(x) if is_exp else log(1 + x), series)

    def judge(point: Point) -> Status:
        (x,) = point
        series = sum(weight * Fraction(x) ** k for k, weight in enumerate(weights))
        with ctx.workprec(_BITS):
            at = arb(fmpq(x.numerator, x.denominator))
            curve = at.exp() if is_exp else at.log1p()
            gap = side * (curve - fmpq(series.numerator, series.denominator))
            return "holds" if gap >= 0 else "fails" if gap < 0 else "unsure"

    problem = claim(x=reals(0))(bounds).problem({})
    return Case(problem, inputs_of(problem, random, 4, _PLANTED), (), judge)
