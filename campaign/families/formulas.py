"""Claims about numbers alone. The same expression is run on terms and on exact numbers."""

import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import product
from random import Random
from typing import Any, TypeAlias

from flint import fmpq

from attnproof import models as m
from attnproof.models import UndefinedError
from attnproof.models.replay.terms import enter
from attnproof.models.terms import functions
from attnproof.verify import claim, integers, reals
from attnproof.verify.problems.problem import Point
from campaign.brute import holds_if, oracle, rough, tabulate
from campaign.case import TINY, Case, Status, inputs_of

Operations: TypeAlias = Mapping[str, Callable[[Any, Any], Any]]
Expression: TypeAlias = Callable[[Operations, Sequence[Any]], Any]


def _quotient(a: Any, b: Any) -> Any:
    if b == 0:
        raise UndefinedError("division by zero")
    return a / b


_RING: Operations = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_PLAIN: Operations = {
    **_RING,
    "/": _quotient,
    "max": max,
    "relu": lambda a, b: max(a - b, fmpq(0)),
    "sign": lambda a, b: fmpq((a > b) - (a < b)),
    "if at least": lambda a, b: b if a >= b else -a,
    "if equal": lambda a, b: fmpq(2) if a == b else b,
    "mod": lambda a, b: a + b - 3 * ((a + b) / 3).floor(),
    "constant": lambda a, _: enter(a),
}
_SYMBOLIC: Operations = {
    **_RING,
    "constant": lambda a, _: a,
    "/": functions.divide,
    "max": m.maximum,
    "relu": lambda a, b: m.relu(a - b),
    "sign": lambda a, b: m.sign(a - b),
    "if at least": lambda a, b: m.where(a >= b, b, -a),
    "if equal": lambda a, b: m.where(a == b, 2, b),
    "mod": lambda a, b: (a + b) % 3,
}
_CONSTANTS = tuple(map(Fraction, ("1", "2", "3", "1/2", "1/3", "-1", "-2")))


def _expression(random: Random, names: Sequence[str], width: int, depth: int) -> Expression:
    if not depth:
        k, constant = random.randrange(width), random.choice(_CONSTANTS)
        if random.random() < 0.7:
            return lambda _, xs: xs[k]
        return lambda operations, _: operations["constant"](constant, None)
    name = random.choice(names)
    a, b = (_expression(random, names, width, d) for d in (depth - 1, random.randrange(depth)))
    return lambda operations, xs: operations[name](a(operations, xs), b(operations, xs))


def formula(random: Random) -> Case:
    """An expression stays above the least value that it takes on a grid, give or take a little."""
    width, low = random.choice((1, 2, 2)), random.randint(-2, 1)
    grid = range(low, low + 4)
    kind = random.choice(("integers", "integers", "interval", "half line"))
    left_out = ("constant",) if kind == "integers" else ("constant", "mod")
    names = [name for name in _PLAIN if name not in left_out]
    names = ["+", "+", "*", "*", "/", "-"] if kind == "half line" else names
    expression = _expression(random, names, width, random.randint(1, 3))
    space = (integers if kind == "integers" else reals)(
        low, None if kind == "half line" else grid[-1], length=width
    )

    def value(point: Point) -> Any:
        return expression(_PLAIN, [enter(x) for x in point])

    points = list(product(grid, repeat=width))
    least = min(map(rough, tabulate(value, points).values()), default=Fraction(0))
    floor = least + random.choice((-1, -1, 0, 0, 1)) * random.choice(TINY)
    relation = random.choice((operator.ge, operator.ge, operator.gt, operator.ne))

    def judge(point: Point) -> Status:
        return holds_if(relation(value(point), enter(floor)))

    stated = claim(xs=space)(lambda xs: relation(expression(_SYMBOLIC, xs), floor))
    problem = stated.problem({"length": width})
    return Case(problem, inputs_of(problem, random, 12, points), (), oracle(judge))
