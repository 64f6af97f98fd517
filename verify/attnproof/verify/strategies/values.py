"""Numbers, and sequences of numbers or letters."""

from collections.abc import Iterable
from fractions import Fraction
from random import Random
from typing import TypeVar

from hypothesis import strategies as st

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, exact, ratio, tidy
from attnproof.models.terms.letters import Token, check_alphabet
from attnproof.verify.problems.problem import Variable
from attnproof.verify.problems.sizes import size_values

T = TypeVar("T")

FEW_VALUES = 16
SEEDS = st.integers(0, 2**32)

_SMALL = (0, 1, -1, 2, -2, 3, -3, Fraction(1, 2), Fraction(-1, 2), Fraction(1, 3))
_NUDGES = (1, -1, Fraction(1, 10**12), Fraction(-1, 10**12))
_WIDE = 10**6
_STEPS = 720_720  # divisible by 1 to 16, so that simple fractions of a range come up
_LONGEST_DRAWN = 64  # Hypothesis gives up on an example that takes thousands of choices
_MOST_RUNS = 24


def rationals(
    lower: object = None, upper: object = None, *, whole: bool = False, near: Iterable[object] = ()
) -> st.SearchStrategy[Rational]:
    """Exact numbers between inclusive bounds: often small, or at or beside a bound or `near`."""
    low, high = (None if bound is None else exact(bound) for bound in (lower, upper))
    if whole:
        low, high = None if low is None else -(-low // 1), None if high is None else high // 1
    if low is not None and high is not None and low > high:
        raise InputError(f"no such number lies between {lower} and {upper}")
    allowed = Variable("", low, high, whole)
    if (values := allowed.values) is not None and values.stop - values.start <= FEW_VALUES:
        return st.sampled_from(sorted(values, key=abs))
    marks = [*map(exact, near), *(bound for bound in (low, high) if bound is not None)]
    at = [mark // 1 if whole else mark for mark in marks]
    groups = _SMALL, at, [mark + nudge for nudge in _NUDGES for mark in at]
    lists = [[tidy(x) for x in dict.fromkeys(xs) if allowed.contains(x)] for xs in groups]
    return st.one_of(*(st.sampled_from(xs) for xs in lists if xs), _anywhere(allowed))


def _anywhere(allowed: Variable) -> st.SearchStrategy[Rational]:
    low, high = allowed.lower, allowed.upper
    if low is not None and high is not None:
        if allowed.integer:
            return st.integers(int(low), int(high))
        return st.integers(0, _STEPS).map(lambda k: tidy(low + (high - low) * ratio(k, _STEPS)))
    denominators = st.sampled_from((1,) if allowed.integer else (1, 2, 3, 7, 1000, _WIDE))
    wide = st.builds(ratio, st.integers(-_WIDE, _WIDE), denominators)
    if low is not None:
        return wide.map(lambda x: tidy(low + max(x, -x)))
    return wide if high is None else wide.map(lambda x: tidy(high - max(x, -x)))


@st.composite
def sequences(draw: st.DrawFn, elements: st.SearchStrategy[T], length: int) -> list[T]:
    """Lists of this length: free, in a few long runs, or over a few values that keep coming up."""
    if length <= 1:
        return [draw(elements) for _ in range(length)]
    style = draw(st.sampled_from(("free", "runs", "repeats", "free")))
    if style == "free" and length <= _LONGEST_DRAWN:
        return [draw(elements) for _ in range(length)]
    if style == "runs":
        items: list[T] = []
        for _ in range(_MOST_RUNS):
            if len(items) < length:
                items += [draw(elements)] * draw(st.integers(1, length - len(items)))
        return items + items[-1:] * (length - len(items))
    pool = [draw(elements) for _ in range(4 if style == "repeats" else _LONGEST_DRAWN)]
    return Random(draw(SEEDS)).choices(pool, k=length)


def words(
    alphabet: Iterable[Token], *, length: int | Iterable[int] = range(1, 17)
) -> st.SearchStrategy[list[Token]]:
    """Lists of tokens."""
    letters = st.sampled_from(check_alphabet(alphabet))
    return st.sampled_from(size_values(length)).flatmap(lambda n: sequences(letters, n))


def signals(
    lower: object = None,
    upper: object = None,
    *,
    length: int | Iterable[int] = range(1, 17),
    near: Iterable[object] = (),
) -> st.SearchStrategy[list[Rational]]:
    """Lists of exact samples, with plateaus, repeated extrema, ramps and dying oscillations."""
    samples = rationals(lower, upper, near=near)
    drawn = st.sampled_from(size_values(length)).flatmap(lambda n: sequences(samples, n))
    return st.one_of(drawn, drawn.map(sorted), drawn.map(_dying_out))


def _dying_out(samples: list[Rational]) -> list[Rational]:
    """Highest, lowest, second highest and so on: the order that a hysteresis remembers in full."""
    ordered = sorted(samples)
    return [ordered[k // 2] if k % 2 else ordered[-1 - k // 2] for k in range(len(ordered))]
