"""Claims about words of any length. The false ones tend to fail past the lengths a method tries."""

from dataclasses import replace
from fractions import Fraction
from itertools import product
from random import Random
from typing import Any

from attnproof.models import Builder, Mask, all_of, maximum, minimum, where
from attnproof.verify import Argument, claim, integers, invariant, words
from campaign.case import TINY, Case, Input, inputs_of
from campaign.transformers import mutant

_WORDS = words("ab", length=range(3))
_LONGEST = 4


def invariants(random: Random) -> Case:
    if random.random() < 0.15:
        return _lemma(random)
    features = {"invariant of a model"} if random.random() < 0.5 else set()
    argument = _of_model(random) if features else _of_counter(random)
    assert argument.bounded is not None
    inputs: list[Input] = []
    for length in range(_LONGEST + 1):
        inputs += inputs_of(argument.bounded.problem({"length": length}), random, 0)
    return Case(argument.problem({}), inputs, features)


def _lemma(random: Random) -> Case:
    """A quadratic score has its peak at a whole c, and a gap around it that may be overstated."""
    scale, stride = random.choice((1, 2, Fraction(1, 2))), random.choice((1, 1, 2, 3))
    gap = scale * random.choice((1, 1, Fraction(1, 2), 1 + random.choice(TINY), 4))
    shift = random.choice((0, 0, 0, 1, Fraction(1, 2)))

    def falls_off(j: Any, c: Any) -> Any:
        peak = stride * c + shift
        return (j == peak) | (scale * (2 * peak * j - j * j) <= scale * peak * peak - gap)

    problem = claim(j=integers(), c=integers())(falls_off).problem({})
    grid = list(product(range(-3, 4), repeat=2))
    features = {"lemma about whole numbers"}
    return Case(
        problem, inputs_of(problem, random, 0, grid), features, methods=("whole-numbers", "z3")
    )


def _of_counter(random: Random) -> Argument:
    """A counter that is clamped, wraps round or halves stays within its range, or nearly."""
    top, up = random.randint(1, 3), random.choice((1, 1, Fraction(1, 2), 2))
    kind = random.choice(("clamped", "wrapping", "halving"))
    limit = top - random.choice((0, 0, Fraction(1, 4), 1))
    strict, hole = random.random() < 0.25, random.choice((None, None, None, 2, top + 1))

    def step(s: Any, c: Any) -> dict[str, object]:
        moved = s.x + where(c == "a", up, -1)
        later = {
            "clamped": minimum(maximum(moved, 0), top),
            "wrapping": moved % top,
            "halving": (s.x + where(c == "a", top, 0)) / 2,
        }[kind]
        return {"x": later if hole is None else later + 0 / (s.x - hole)}

    def stays_in_range(s: Any) -> Any:
        return (s.x >= 0) & (s.x < limit if strict else s.x <= limit)

    return invariant(_WORDS, start={"x": 0}, step=step)(stays_in_range)


def _of_model(random: Random) -> Argument:
    """A head keeps a running sum, or the value at the first or last `a`."""
    pooling: Any = random.choice(("average", "leftmost", "rightmost"))
    a, b, threshold = (random.randint(-2, 2) for _ in range(3))
    before, after = (random.randrange(2) * (pooling == "average") for _ in range(2))
    net = Builder("ab", prefix=["<"] * before, suffix=[">"] * after)
    mask: Any = random.choice(("causal", None, *("strict", Mask(hidden_last=1)) * after))
    if pooling == "average":
        mean = net.attend("h", value=net.embed("e", {"a": a, "b": b}), mask=mask)
        size = net.length("n") if mask is None else net.position("i") - after
        result = mean * (size + before + after * (mask in (None, "causal")))
    else:
        key, value = [net.embed("e", {"a": 1})], net.position("i")
        result = net.attend("h", value=value, query=[1], key=key, pooling=pooling, mask=mask)
    at: Any = random.choice(("first", "last")) if mask is None else "last"
    if random.random() < 0.3:
        model = net.classify({1: result, 0: threshold + Fraction(1, 2)}, at=at)
    else:
        model = net.accept(result > threshold, at=at)

    def step(s: Any, c: Any) -> dict[str, object]:
        is_a = c == "a"
        moves = (s.n == 0) | (is_a & ~s.seen) if pooling == "leftmost" else is_a | ~s.seen
        x = s.x + where(is_a, a, b) if pooling == "average" else where(moves, s.n + 1, s.x)
        return {"x": x, "n": s.n + 1, "seen": s.seen | is_a}

    def tracks(s: Any) -> Any:
        facts = [s.total["h"] == s.x, s.n == s.length, (s.n > 0) | ~s.seen]
        return all_of([*facts, *(best == where(s.seen, 1, 0) for best in s.best.values())])

    late = random.choice((None, None, 3, 4))
    options: dict[str, Any] = {
        "start": {"x": 0, "n": 0, "seen": False},
        "step": step,
        "conclusion": lambda s: s.output == ((s.x > threshold) != (s.n == (late or -1))),
    }
    changed = mutant(random, model)
    if random.random() < 0.4 and changed.heads():
        model = replace(changed, name="mutant")
    return invariant(_WORDS, model=model, **options)(tracks)
