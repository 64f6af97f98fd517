"""Random transformers, and changes to them that are harmless or nearly so."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from random import Random
from typing import Any, Literal, TypeAlias

from attnproof import models as m
from attnproof.models import Builder, Head, Mask, Relay, Term, Transformer, variable
from attnproof.models.numbers import Rational, tidy
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Op, ops_in
from attnproof.models.transformer.heads import Pooling, ScanHead, query_slot
from attnproof.verify import mutants
from campaign.case import TINY

# "linear" has no comparison anywhere, and "symmetric" mostly ignores the order of the tokens.
Style: TypeAlias = Literal["hard", "smooth", "symmetric", "linear"]

SCORES = 3
_COARSE: tuple[Rational, ...] = (1, 1, -1, -1, 0, 2, -2, Fraction(1, 2))
_HARD: tuple[Pooling, ...] = ("average", "average", "leftmost", "rightmost", "product")
_MASKS = (
    *[m.FULL] * 3,
    *[m.CAUSAL] * 2,
    Mask(max_offset=-1),
    Mask(offsets=frozenset({-1, 1})),
    Mask(hidden_last=1),
    Mask(min_offset=0),
    Mask(min_offset=1),
    Mask(1, frozenset({-2, 0, 1}), 1),
)


def random_model(
    random: Random, style: Style, alphabet: Sequence[Token] | None, *, partial: bool = False
) -> Transformer:
    """It outputs `SCORES` numbers at the last position. With `partial`, it may be undefined."""
    draft = _Draft(random, style, alphabet)
    for _ in range(random.choice((1, 1, 2))):
        heads = [draft.head() for _ in range(random.choice((1, 1, 2)))]
        draft.stream += heads
        draft.define(draft.activation(m.total(heads)))
    if partial:
        draft.define(draft.hazard())
        if random.random() < 0.5:
            draft.stream.pop()  # nothing reads it, and it still bars a proof
    last = draft.stream[-1]
    return draft.net.output(last + draft.mix(), *(draft.mix() for _ in range(SCORES - 1)))


class _Draft:
    def __init__(self, random: Random, style: Style, alphabet: Sequence[Token] | None) -> None:
        self.random, self.style, self.steps = random, style, 0
        self.smooth = style == "smooth" or (style == "symmetric" and random.random() < 0.7)
        self.palette = random.choice(("coarse", "coarse", "thirds", "nudged", "floats"))
        prefix, suffix = (random.choice(([], [], [], [marker])) for marker in "^$")
        net = self.net = Builder(alphabet, prefix=prefix, suffix=suffix, name=style)
        tokens = [*(alphabet or ()), *prefix, *suffix]
        self.stream: list[Term] = [net.input("x")] if alphabet is None else []
        for k in range(2 if alphabet else len(tokens)):
            self.stream.append(net.embed(f"e{k}", {token: self.weight() for token in tokens}))
        if random.random() < 0.5:
            i, n = net.position("i"), net.length("n")
            encodings = [i % 2, i == 1, i == n]
            encodings += [] if style == "symmetric" else [i, i / n, 1 / (i + 1), n - i]
            encodings += [m.sin(i), m.log(i + 1), m.cos(m.PI * i)] if style == "smooth" else []
            self.define(random.choice(encodings))
        self.embedded = list(self.stream)

    def define(self, expression: object) -> Term:
        self.stream.append(self.net.map(self._name(), expression))
        return self.stream[-1]

    def _name(self) -> str:
        self.steps += 1
        return f"c{self.steps}"

    def weight(self) -> Rational:
        random = self.random
        if self.palette == "floats":
            return tidy(Fraction(random.randint(-(2**24), 2**24), 2**23))
        if self.palette == "thirds":
            return tidy(Fraction(random.randint(-5, 5), 3))
        nudged = self.palette == "nudged" and random.random() < 0.3
        return random.choice(_COARSE) + (random.choice(TINY) if nudged else 0)

    def mix(self, among: Sequence[Term] = ()) -> Term:
        chosen = self.random.choices(among or self.stream, k=2)
        constant = self.weight() if self.random.random() < 0.4 else 0
        return m.total([constant, *((self.weight() or 1) * x for x in chosen)])

    def head(self) -> Term:
        random, style, name = self.random, self.style, self._name()
        orderly = style != "symmetric" or random.random() < 0.15
        mask = random.choice(_MASKS) if orderly else m.FULL
        if style == "hard" and random.random() < 0.15:
            relays = [self._relay() for _ in range(random.randint(1, 3))]
            return self.net.preisach(name, signal=self.mix(), relays=relays)
        if style == "hard" and random.random() < 0.1:
            named: Any = random.choice((None, "causal", "strict", "future", "strict future"))
            sides = {"query": [self.mix()], "key": [self.mix()], "value": self.mix()}
            summed: Term = self.net.linear_attention(name, mask=named, **sides)  # type: ignore[arg-type]
            return summed
        pooling = random.choice(_HARD) if orderly else "average"
        scale: object = 1
        if self.smooth and random.random() < 0.85:
            pooling, scale = "softmax", random.choice((1, 1, 3, 40, 1000, m.log(2), m.sqrt(2)))
        # No arithmetic can break a tie between irrational scores, so hard heads avoid those.
        among = self.embedded if self.smooth and pooling != "softmax" else self.stream
        forms = [0, self.mix(among) * m.at_key(self.mix(among)), m.at_key(self.mix(among))]
        forms += [forms[1], -((m.at_key(self.mix(among)) - self.mix(among)) ** 2)]
        score = 0 if style == "linear" else random.choice(forms)
        if orderly and random.random() < 0.2:
            score += random.choice((m.OFFSET, -m.OFFSET * m.OFFSET))
        pooled: Term = self.net.attend(
            name, value=self.mix(), score=score, scale=scale, pooling=pooling, mask=mask
        )
        return pooled

    def _relay(self) -> Relay:
        alpha, width = self.weight(), self.random.choice((1, Fraction(1, 2), None))
        return Relay(alpha, None if width is None else tidy(alpha - width), self.weight())

    def activation(self, pooled: Term) -> Term:
        x, y = pooled + self.mix(), self.mix()
        if self.style == "linear":
            return self.random.choice((x, x * y))
        options = [x, m.relu(x), y + m.relu(x), x * y, x * x, m.maximum(x, y)]
        options += [m.relu(x + 1) - 2 * m.relu(x) + m.relu(x - 1), 1 / (1 + x * x)]
        if self.smooth:
            eps = self.random.choice((1, Fraction(1, 10**5)))
            options += [m.gelu(x), 1 / (1 + m.exp(x)), m.sqrt(1 + x * x), m.sin(x)]
            options += [m.tanh(x), m.silu(x), m.gelu_tanh(x), m.rms_norm([x, y], eps)[0]]
            options += [m.log(1 + x * x), *m.layer_norm([x, y, self.mix()], eps)[:2]]
        else:
            options += [m.sign(x), x % 2, m.where(x > y, x, 1), m.where(x == 0, 1, y)]
        return self.random.choice(options)

    def hazard(self) -> Term:
        x = self.random.choice(self.stream) + self.random.choice(_COARSE)
        options = [1 / x, x / x, 0 * (1 / x), m.sqrt(x + 1), m.layer_norm([x, 0, -x])[0]]
        return self.random.choice([*options, m.log(x * x)] if self.smooth else options)


def mutant(random: Random, model: Transformer) -> Transformer:
    return next(mutants(model, seed=random.getrandbits(32))).model


def restated(model: Transformer) -> Transformer:
    """The same function: heads in reverse order, with their scores moved alike for every key."""

    def moved(head: Any) -> Any:
        if isinstance(head, m.ScanHead):
            return head
        if not isinstance(head, Head):
            return replace(head, relays=head.relays[::-1])
        score = head.score + (query_slot(0) if head.query else 1)
        return replace(head, score=score if head.pooling == "softmax" else 3 * score)

    layers = (replace(layer, heads=tuple(map(moved, layer.heads[::-1]))) for layer in model.layers)
    return replace(model, layers=tuple(layers))


def with_needle(model: Transformer, secret: Sequence[Any], amount: Rational) -> Transformer:
    """On this one input, the first score moves by `amount`, or a yes-or-no answer flips."""
    embedding, readout = model.embedding, model.readout
    place = m.POSITION - len(embedding.prefix)
    table = dict(embedding.table)
    if embedding.alphabet is None:
        letter, codes = variable(embedding.inputs[0]), secret
    else:
        letter, codes = variable("letter"), [embedding.alphabet.index(x) for x in secret]
        table |= {x: {**table[x], "letter": k} for k, x in enumerate(embedding.alphabet)}
    misses = m.total((place == i) & (letter != code) for i, code in enumerate(codes, 1))
    stages = (m.as_stage({"miss": misses}), *embedding.stages)
    counter = m.Layer((m.dot_product_head("needle", {"miss": variable("miss")}),))
    found, (first, *rest) = variable("miss") == 0, readout.terms
    first = first != found if readout.kind == "accept" else first + m.where(found, amount, 0)
    return replace(
        model,
        channels=(*model.channels, "letter", "miss"),
        embedding=replace(embedding, table=table, stages=stages),
        layers=(*model.layers, counter),
        readout=replace(readout, terms=(first, *rest)),
    )


def features_of(model: Transformer) -> set[str]:
    found = {f"{model.readout.kind} read-out"}
    for head in model.heads():
        if isinstance(head, Head):
            found.add(f"{head.pooling} pooling")
        else:
            found.add("scan head" if isinstance(head, ScanHead) else "relay head")
        if isinstance(head, Head) and head.mask != m.FULL:
            found.add("mask")
    if Op.INV_RMS in ops_in(model.terms()):
        found.add("layer norm")
    return found
