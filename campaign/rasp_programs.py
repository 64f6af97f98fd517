"""Random RASP programs, which use every kind of expression. Needs Tracr, but not JAX."""

from random import Random
from typing import Any

from tracr.rasp import rasp

_UNARY = (
    lambda x: x + 1,
    lambda x: x % 2,
    lambda x: x > 1,
    lambda x: x / 2,
    lambda x: x or None,
    lambda x: 1 if x == 0 else 2,
)
_BINARY = (
    lambda x, y: x + y,
    lambda x, y: x == y,
    lambda x, y: max(x, y),
    lambda x, y: x - y if x > y else 0,
)
_PREDICATES = (
    lambda k, q: k == q,
    lambda k, q: k != q,
    lambda k, q: k is not None and q is not None and k < q,
    lambda k, q: k is not None and q is not None and k <= q,
    lambda k, q: k is not None and q == k + 1,
    lambda k, q: k == 0,
    lambda k, q: True,
)


def random_program(random: Random, steps: int = 4) -> Any:
    """Over whole-number tokens. It never raises."""
    made = [rasp.length, rasp.indices, rasp.tokens]

    def earlier() -> Any:
        return random.choice([*made, rasp.tokens, made[-1]])

    def selector() -> Any:
        first, second = (
            rasp.Select(earlier(), earlier(), random.choice(_PREDICATES)) for _ in range(2)
        )
        combined = rasp.SelectorAnd(first, second), rasp.SelectorOr(first, second)
        return random.choice([first, first, first, rasp.SelectorNot(first), *combined])

    for _ in range(steps):
        kind, last = random.randrange(6), made[-1]
        if kind == 0:
            made.append(rasp.Map(random.choice(_UNARY), last, simplify=False))
        elif kind == 1:
            other = random.choice(made[:-1])
            made.append(rasp.SequenceMap(random.choice(_BINARY), last, other))
        elif kind == 2:
            made.append(rasp.SelectorWidth(selector()))
        elif kind == 3:
            made.append(_sorted_by(random, earlier()))
        else:
            values = rasp.Map(lambda x: x, earlier(), simplify=False)
            if _may_be_none(values):
                values = rasp.tokens
            made.append(rasp.Aggregate(selector(), values, default=random.choice([0, 0, None])))
    return made[-1]


def _sorted_by(random: Random, keys: Any) -> Any:
    """With ties broken by position or, which leaves gaps and collisions, not."""
    keys = rasp.tokens if _may_be_none(keys) else keys
    if random.random() < 0.6:
        keys = rasp.SequenceMap(lambda x, i: x + i / 64, keys, rasp.indices + 0)
    order = random.choice([rasp.Comparison.LT, rasp.Comparison.GT, rasp.Comparison.LEQ])
    rank = rasp.SelectorWidth(rasp.Select(keys, keys, order))
    return rasp.Aggregate(rasp.Select(rank, rasp.indices, rasp.Comparison.EQ), rasp.tokens)


def _may_be_none(sop: Any) -> bool:
    if isinstance(sop, rasp.SelectorWidth):
        return False
    if isinstance(sop, rasp.Aggregate):
        return sop.default is None
    own = isinstance(sop, rasp.Map) and sop.f(0) is None
    return own or any(map(_may_be_none, sop.children))
