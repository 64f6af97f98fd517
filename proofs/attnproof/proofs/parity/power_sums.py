"""Bounds on the sum of i^a over i <= n, for every n >= 1 and every real a >= 8.

Let s(n) be that sum over n^(a+1). Then s(1) = 1, and s(n + 1) = t + s(n)/w, where t = 1/(n + 1)
and w = (1 + 1/n)^(a+1). Each bound telescopes: it holds at 1, and a step keeps it. That a step
does is a bound on w by a rational function of 1/n, tight to fourth order at 0.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from attnproof.models import Term, all_of, exp, log, total, variable
from attnproof.verify import Claim, Obligation, claim, reals

LEAST_EXPONENT = 8
_ONE = total([1])

Bound: TypeAlias = Callable[[Term, Term], Term]  # of a and 1/n


def above(a: Term, t: Term) -> Term:
    """The first three terms of the Euler-Maclaurin series."""
    return 1 / (a + 1) + t / 2 + a * t**2 / 12


def below(a: Term, t: Term) -> Term:
    """Dividing by the fourth term, rather than taking it away, keeps the bound positive."""
    return above(a, t) / (1 + (a + 1) * a * (a - 1) * (a - 2) * t**4 / 720)


def power_sum_lemmas(low: Bound = below, high: Bound = above) -> Iterator[Obligation | Claim]:
    """Together: low(a, 1/n) <= s(n) <= high(a, 1/n)."""

    def lemma(name: str, statement: Callable[[Term, Term], object]) -> Claim:
        stated = claim(x=reals(0), a=reals(LEAST_EXPONENT))(statement)
        return stated.described(name=f"power sums: {name}")

    def room(bound: Bound, x: Term, a: Term) -> Term:
        """At x = 1/n, the bound is kept exactly if this is 1."""
        t = x / (1 + x)
        return _room(bound(a, x), bound(a, t), t, exp((a + 1) * log(1 + x)))

    yield lemma("the bounds are positive", lambda x, a: (low(a, x) > 0) & (high(a, x) > 0))
    yield lemma("they hold for n = 1", lambda x, a: (low(a, _ONE) <= 1) & (high(a, _ONE) >= 1))
    yield lemma("the lower bound grows slowly enough", lambda x, a: room(low, x, a) <= 1)
    yield lemma("the upper bound grows fast enough", lambda x, a: room(high, x, a) >= 1)
    s, t, w = map(variable, "stw")
    lows, highs = ([variable(f"{side} at {n}") for n in ("n", "n + 1")] for side in ("low", "high"))
    later = t + s / w
    yield Obligation(
        "power sums: so a step keeps both bounds",
        (lows[1] <= later) & (later <= highs[1]),
        given=[
            all_of([w > 0, lows[0] > 0, lows[0] <= s, s <= highs[0]]),
            _room(lows[0], lows[1], t, w) <= 1,
            _room(highs[0], highs[1], t, w) >= 1,
        ],
    )


def _room(now: Term, later: Term, t: Term, w: Term) -> Term:
    return (later - t) * w / now
