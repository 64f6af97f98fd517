"""Claims with exp, erf, sin and free constants, 10^-6 to one side of the truth.

The truth comes from mpmath, which shares nothing with Arb or with attnproof's terms.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import product
from random import Random
from types import SimpleNamespace
from typing import Any

import mpmath

from attnproof import models
from attnproof.models import Builder
from attnproof.verify import claim, reals, words
from attnproof.verify.problems.problem import Point
from campaign.case import Case, Status, inputs_of

MARGIN = Fraction(1, 10**6)
_DIGITS = 60
_UNSURE_WITHIN = 1e-45
_GRID = {1: 400, 2: 24}  # by the number of variables
_FAR = 40

# An expression takes a library of functions, and the variables.
Expression = Callable[[Any, Sequence[Any]], Any]

_CURVES: tuple[Callable[[Any, Any], Any], ...] = (
    lambda m, a: m.exp(-a * a),
    lambda m, a: 1 / (1 + m.exp(-a)),
    lambda m, a: m.log(1 + a * a),
    lambda m, a: m.sqrt(2 + a * a),
    lambda m, a: m.erf(a),
    lambda m, a: m.sin(a),
    lambda m, a: m.cos(a),
    lambda m, a: abs(a),
)
_PRECISE = SimpleNamespace(
    **{name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "erf", "sin", "cos")}
)


def _expression(random: Random, width: int, depth: int) -> Expression:
    if not depth:
        k, slope, shift = random.randrange(width), random.choice((1, 2, -1)), random.randint(-1, 1)
        return lambda m, xs: slope * xs[k] + shift
    a, b = _expression(random, width, depth - 1), _expression(random, width, 0)
    curve, other, kind = random.choice(_CURVES[:-1]), random.choice(_CURVES), random.randrange(3)
    if kind == 0:
        return lambda m, xs: curve(m, a(m, xs)) * b(m, xs)
    return lambda m, xs: curve(m, a(m, xs)) + (2 * kind - 3) * other(m, b(m, xs))


def _precise(x: Fraction | int) -> Any:
    return mpmath.mpf(x.numerator) / x.denominator


def _status(lead: Callable[[], Any]) -> Status:
    with mpmath.workdps(_DIGITS):
        value = lead()
        return "unsure" if abs(value) < _UNSURE_WITHIN else "holds" if value > 0 else "fails"


def _lowest(f: Callable[[Point], float], width: int, low: float, high: float) -> tuple[float, ...]:
    """The best point of a grid, and then of ever finer grids around it."""
    step = (high - low) / _GRID[width]
    best = min(product([low + k * step for k in range(_GRID[width] + 1)], repeat=width), key=f)
    for _ in range(40):
        near = ([min(max(x + k * step / 2, low), high) for k in range(-2, 3)] for x in best)
        best, step = min(product(*near), key=f), step * 0.6
    return best


def approximation(random: Random) -> Case:
    """An expression stays above its least value, give or take the margin."""
    width, low = random.choice((1, 1, 1, 2)), random.randint(-3, 0)
    high = low + random.randint(1, 4)
    expression = _expression(random, width, random.choice((1, 2)) if width == 1 else 1)
    found = _lowest(lambda xs: expression(math, xs), width, low, high)
    best = tuple(min(max(Fraction(x).limit_denominator(10**9), low), high) for x in found)
    least = Fraction(expression(math, found)).limit_denominator(10**12)
    floor = least + random.choice((-1, 1)) * MARGIN

    def status(point: Point) -> Status:
        return _status(lambda: expression(_PRECISE, [*map(_precise, point)]) - _precise(floor))

    stated = claim(xs=reals(low, high, length=width))(lambda xs: expression(models, xs) >= floor)
    problem = stated.problem({"length": width})
    return Case(problem, inputs_of(problem, random, 12, [best]), (), status)


def free_scale(random: Random) -> Case:
    """A softmax mean stays under a bound for every scale from some value up."""
    length, low = random.randint(1, 3), Fraction(random.randint(0, 4), 2)
    keys, values = ([random.randint(-2, 2) for _ in "abc"] for _ in range(2))
    recency, marker = random.choice((0, 1, -1)), random.choice(([], ["c"]))

    def build(scale: Any) -> Any:
        net = Builder("ab", prefix=marker)
        tables: Any = (dict(zip(["a", "b", *marker], row, strict=False)) for row in (keys, values))
        key, value = map(net.embed, ("scale", "value"), tables)
        key += recency * net.position("i")
        sides: dict[str, Any] = {"query": [1], "key": [key], "scale": scale}
        return net.output(net.attend("mean", value=value, pooling="softmax", **sides))

    def mean(m: Any, word: Sequence[int], scale: Any) -> Any:
        rows = [*enumerate([2] * len(marker) + [*word], 1 - len(marker))]
        weights = [m.exp(scale * (keys[c] + recency * i)) for i, c in rows]
        return sum(w * values[c] for w, (_, c) in zip(weights, rows, strict=True)) / sum(weights)

    points: list[Point] = []
    for word in product(range(2), repeat=length):
        (scale,) = _lowest(lambda xs, w=word: -mean(math, w, xs[0]), 1, float(low), _FAR)  # type: ignore[misc]
        points.append((*word, max(low, Fraction(scale).limit_denominator(10**9))))
    most = max(mean(math, point[:-1], float(point[-1])) for point in points)
    bound = Fraction(most).limit_denominator(10**12) + random.choice((-1, 1)) * MARGIN

    def status(point: Point) -> Status:
        return _status(lambda: _precise(bound) - mean(_PRECISE, point[:-1], _precise(point[-1])))

    stated = claim(w=words("ab", length=length), scale=reals(low))(
        lambda w, scale: build(scale)(w) <= bound
    )
    problem = stated.problem({"length": length})
    return Case(problem, inputs_of(problem, random, 8, points), (), status)
