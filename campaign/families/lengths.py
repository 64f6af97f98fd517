"""Claims at every length. Some of the false ones first fail past length 50."""

from collections.abc import Callable
from fractions import Fraction
from random import Random
from typing import Any

from attnproof.models import OFFSET, Builder, Mask, at_key, implies, minimum, relu, where
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.verify import claim, words
from attnproof.verify.claims.every_length import EveryLengthProblem
from campaign.case import Case, Input, inputs_of

ROUTES = ("automaton", "counters", "positions")
LATE = "all lengths: a fault planted past length 50"
SHORT = "all lengths: wrong on one short word"
_MASKS = (
    *(None, "causal", "causal", "strict", "future", "strict future"),
    *(Mask(offsets=frozenset({-2, 0})), Mask(hidden_last=1), Mask(max_offset=1, min_offset=-1)),
)

# A part of a specification: from the fold's state, the next state and the token, to its value.
Meaning = Callable[[dict[str, Any], dict[str, Any], Any], Any]


def every_length(random: Random) -> Case:
    kind = random.choices((_formula, _pinned, _addressing), (5, 4, 1))[0]
    net = Builder(
        "ab",
        prefix=random.choice(([], [], ["<"], ["<", "["])),
        suffix=random.choice(([], [], [">"])),
    )
    holds, features = kind(random, net)
    problem = EveryLengthProblem(claim(w=words("ab", length="all"))(holds), 1)
    inputs: list[Input] = [x for n in range(1, 5) for x in inputs_of(problem.at(n), random, 0)]
    noise = tuple(random.randrange(2) for _ in range(9))
    patterns = [(0,) * 63 + (1,), (1,) + (0,) * 63, (0,) * 64, (0, 1) * 31 + (0,)]
    long = patterns if LATE in features else [random.choice(patterns)[-26:]]
    inputs += [(problem.for_replay(len(word)), word) for word in (noise, *long)]
    # On a formula the positions route mostly uses up its time, so it gets only some of them.
    methods: tuple[str, ...] = (
        ROUTES if kind is not _formula or random.random() < 0.15 else ROUTES[:-1]
    )
    methods += ("short-words",)
    # These only search, so on a true claim they would use up their time.
    methods += ("long-words",) * (LATE in features) + ("each-length",) * (SHORT in features)
    return Case(problem, inputs, {f"all lengths: {kind.__name__[1:]}", *features}, methods=methods)


class _Formula:
    """A random formula about the past, built twice: as heads, and as the step of a fold."""

    def __init__(self, random: Random, net: Builder) -> None:
        self.random, self.net, self.late = random, net, False
        self.start: dict[str, Any] = {}
        self.is_a, self.token = net.embed("a", {"a": 1}), net.embed("token", {"a": 1, "b": 1})

    def build(self, depth: int) -> tuple[Any, Meaning]:
        if not depth:
            letter = self.random.choice("ab")
            return self.is_a == int(letter == "a"), lambda old, new, c: c == letter
        x, inner = self.build(depth - 1)
        if self.random.random() < 0.3:
            y, other = self.build(0)
            x, first = x == y, inner
            inner = lambda *s: first(*s) == other(*s)  # noqa: E731
        name = f"h{len(self.start)}"
        make = self.random.choice(
            (self._previous, self._once, self._latest, self._lead, self._even)
        )
        term, self.start[name], step, read = make(name, where(x & (self.token == 1), 1, 0))

        def meaning(old: dict[str, Any], new: dict[str, Any], c: Any) -> Any:
            new[name] = step(old[name], inner(old, new, c), c)
            return read(old[name], new[name])

        return term, meaning

    def _slips(self) -> int:
        """0, or the size of a fault that only a long word shows."""
        late = self.random.random() < 0.12
        self.late |= late
        return self.random.randint(51, 58) if late else 0

    def _previous(self, name: str, x: Any) -> Any:
        how = self.random.choice(
            ({"score": OFFSET, "mask": "strict"}, {"mask": Mask(offsets=frozenset({-1}))})
        )
        return self.net.attend(name, value=x, **how) == 1, False, lambda s, v, c: v, lambda s, t: s

    def _once(self, name: str, x: Any) -> Any:
        late = self._slips()
        pooling: Any = self.random.choice(("average", "softmax", "leftmost"))
        how: Any = {"query": [1], "key": [x]} if pooling == "leftmost" else {}
        share = self.net.attend(name, value=x, mask="causal", pooling=pooling, **how)
        return share > (late and Fraction(1, late)), False, lambda s, v, c: s | v, lambda s, t: t

    def _latest(self, name: str, x: Any) -> Any:
        """Whether the last position where x held had an a."""
        late, value = self._slips(), x * (2 * self.is_a - 1)
        score = late * at_key(x) + OFFSET if late else at_key(x)
        how: Any = {"score": score, "pooling": "rightmost"}
        if not late and self.random.random() < 0.3:
            how = {
                "score": OFFSET * self.random.choice((1, 2, Fraction(1, 2))),
                "pooling": "softmax",
            }
        got = self.net.attend(name, value=value, mask="causal", **how)
        return got > 0, False, lambda s, v, c: where(v, c == "a", s), lambda s, t: t

    def _lead(self, name: str, x: Any) -> Any:
        late, strict = self._slips(), self.random.random() < 0.3
        mean = self.net.attend(
            name, value=2 * x - self.token, mask="strict" if strict else "causal"
        )
        read = (lambda s, t: s > 0) if strict else (lambda s, t: t > 0)
        return mean > (late and Fraction(1, late)), 0, lambda s, v, c: s + where(v, 1, -1), read

    def _even(self, name: str, x: Any) -> Any:
        count = self.net.linear_attention(name, query=[1], key=[1], value=x, mask="causal")
        return count % 2 == 0, True, lambda s, v, c: s != v, lambda s, t: t


def _formula(random: Random, net: Builder) -> tuple[Callable[[Any], Any], set[str]]:
    formula = _Formula(random, net)
    term, meaning = formula.build(random.choice((1, 1, 2)))
    model = net.accept(term, at="tokens")

    def step(state: dict[str, Any], c: Any) -> dict[str, Any]:
        new: dict[str, Any] = {}
        return {"answer": meaning(state, new, c)} | new

    def holds(w: Any) -> Any:
        return model(w)[-1] == w.fold(formula.start | {"answer": False}, step)["answer"]

    return holds, {LATE} if formula.late else set()


def _pinned(random: Random, net: Builder) -> tuple[Callable[[Any], Any], set[str]]:
    """Any heads at all. On one word the output is, or is not, what the plain executor gives."""
    channels = [net.embed(name, {t: random.randint(-1, 2) for t in "ab"}) + 1 for name in "xy"]
    i, n = net.position("i"), net.length("n")
    channels += random.choice(([], [i % 2], [where(i == n, 1, 0)]))
    for k in range(random.choice((1, 1, 2))):
        query, key, value = (random.choice(channels) for _ in range(3))
        pooling: Any = random.choice(("average", "leftmost", "rightmost", "rightmost"))
        score = random.choice((0, query * at_key(key), at_key(key), at_key(key) + OFFSET, -OFFSET))
        mask: Any = random.choice(_MASKS)
        got = net.attend(f"h{k}", value=value, score=score, pooling=pooling, mask=mask)
        channels.append(where(got > 1, 1, 0) if pooling == "average" else got)
    result = random.choice((got, got, got, relu(got - 1), 1 / (got + random.choice((-1, 5)))))
    at: Any = random.choice(("first", "last", "last", "tokens", "all_but_prefix"))
    labelled = random.random() < 0.2
    rival = random.choice((1, Fraction(8, 7)))
    model = net.classify({1: result, 0: rival}, at=at) if labelled else net.output(result, at=at)
    word, place = random.choices("ab", k=random.randint(1, 4)), random.choice((0, -1))
    right = random.random() < 0.6

    def output(w: Any) -> Any:
        return model(w)[place] if model.readout.per_position else model(w)

    try:
        wanted = output(word)
    except (UndecidedError, UndefinedError):
        wanted = 0
    features = set() if right else {SHORT}
    return lambda w: implies(w.matches("".join(word)), (output(w) == wanted) == right), features


def _addressing(random: Random, net: Builder) -> tuple[Callable[[Any], Any], set[str]]:
    """A quadratic score fetches the mirrored position, or one a few places back."""
    token, i, n = net.one_hot("token"), net.position("i"), net.length("n")
    back, fault = random.randint(0, 3), random.choice((None, None, None, "late", "off", "tie"))
    target = i - back if back else n + 1 - i
    target = {"late": minimum(target, 55), "off": target + 1, "tie": target + Fraction(1, 2)}.get(
        fault or "", target
    )
    pooling: Any = random.choice(("average", "leftmost", "rightmost", "softmax"))
    scale = random.choice((Fraction(1, 4), 2, 3))
    how: Any = {"query": [2 * target, -1], "key": [i, i * i], "scale": scale, "pooling": pooling}
    model = net.accept(net.attend("got", value=token["a"], **how) > Fraction(1, 2), at="tokens")

    def holds(w: Any) -> Any:
        out = model(w)

        def fetched(k: Any) -> Any:
            source = where(k >= back, k - back, 0) if back else w.length - 1 - k
            return implies(k >= back, out[k] == (w[source] == "a"))

        return w.every_position(fetched)

    return holds, {LATE} if fault == "late" else set()
