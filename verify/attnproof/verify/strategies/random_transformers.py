"""Small transformers with every kind of head, mask, activation and read-out."""

from collections.abc import Callable, Collection, Iterable, Sequence
from fractions import Fraction
from typing import Any, Literal, TypeVar, get_args

from hypothesis import strategies as st

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, tidy
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Token, check_alphabet
from attnproof.models.terms.node import Term, variable
from attnproof.models.transformer.heads import (
    CAUSAL,
    FULL,
    OFFSET,
    AnyHead,
    Mask,
    Pooling,
    Relay,
    RelayHead,
    as_stage,
    at_key,
    dot_product_head,
    scored_head,
)
from attnproof.models.transformer.model import (
    LENGTH,
    POSITION,
    Embedding,
    Layer,
    Readout,
    ReadoutKind,
    ReadoutPositions,
    Stage,
    Transformer,
)

T = TypeVar("T")

# So few values that scores tie and sums cancel.
_WEIGHTS: tuple[Rational, ...] = (1, 0, -1, 2, Fraction(1, 2), -2)
_ACTIVATIONS: dict[str, Callable[[Term, Term], Term]] = {
    "linear": lambda x, y: x,
    "relu": lambda x, y: y + functions.relu(x),
    "sign": lambda x, y: functions.sign(x),
    "step": lambda x, y: functions.where(x > y, x, 1),
    "product": lambda x, y: x * y,
    "gelu": lambda x, y: functions.gelu(x),
}
_ENCODINGS = (POSITION, POSITION % 2, POSITION / LENGTH, LENGTH - POSITION, 1 / POSITION)

HEADS = (*get_args(Pooling), "relay")
ACTIVATIONS = (*_ACTIVATIONS, "layer_norm")
READOUTS = get_args(ReadoutKind)


def masks(*, by_offset: bool = True) -> st.SearchStrategy[Mask]:
    """Full, causal, strictly causal, future, by offset, and with a hidden last token."""
    offsets = st.none() | st.frozensets(st.integers(-2, 2), max_size=3) if by_offset else st.none()
    latest, earliest = st.sampled_from((None, 0, -1, 1)), st.sampled_from((None, None, 0, 1, -1))
    mixed = st.builds(Mask, latest, offsets, st.integers(0, 1), earliest)
    return st.sampled_from((FULL, CAUSAL, Mask(max_offset=-1))) | mixed


def relays(*, signals: int = 1, latches: bool = True) -> st.SearchStrategy[Relay]:
    """Relays on a coarse grid, so that they share thresholds and samples hit them."""

    def relay(alpha: Rational, width: Rational | None, weight: Rational, signal: int) -> Relay:
        return Relay(alpha, None if width is None else tidy(alpha - width), weight, signal)

    widths = st.sampled_from((1, 2, Fraction(1, 2), *[None] * latches))
    grid = st.sampled_from(_WEIGHTS)
    return st.builds(relay, grid, widths, grid, st.integers(0, signals - 1))


@st.composite
def transformers(
    draw: st.DrawFn,
    inputs: Iterable[Token] | Literal["words", "reals", "either"] = "either",
    *,
    heads: Collection[str] = HEADS,
    activations: Collection[str] = ACTIVATIONS,
    readouts: Collection[str] = READOUTS,
    mask: st.SearchStrategy[Mask] | None = None,
    positions: bool = True,
    undefined: bool = False,
    max_layers: int = 2,
    max_heads: int = 2,
    max_width: int = 3,
) -> Transformer:
    """Models that take inputs of any length from 1. `inputs` may be an alphabet.

    By default every part is used, and a list narrows one. `heads` are poolings or "relay".
    `activations` are out of linear, relu, sign, step, product, gelu and layer_norm, and `readouts`
    out of value, accept, positive and argmax.

    Without `positions`, no encoding, score or mask reads a position. With `undefined`, a model may
    divide by zero, in a division or in a layer norm with eps = 0.
    """
    for given, known in ((heads, HEADS), (activations, ACTIVATIONS), (readouts, READOUTS)):
        if not given or not set(given) <= set(known):
            raise InputError(f"choose one or more out of {list(known)}, not {given!r}")
    parts = _Parts(draw, draw(st.integers(1, max_width)), positions, undefined)
    embedding = parts.embedding(inputs)
    layers = []
    for depth in range(1, draw(st.integers(1, max_layers)) + 1):
        own = [
            parts.head(f"head{depth}.{k}", parts.pick(sorted(heads)), mask)
            for k in range(draw(st.integers(1, max_heads)))
        ]
        layers.append(parts.layer(own, parts.pick([a for a in ACTIVATIONS if a in activations])))
    readout = parts.readout(parts.pick([kind for kind in READOUTS if kind in readouts]))
    return Transformer(parts.names, embedding, tuple(layers), readout, "random", min_length=1)


class _Parts:
    def __init__(self, draw: st.DrawFn, width: int, positions: bool, undefined: bool) -> None:
        self.draw, self.positions, self.undefined = draw, positions, undefined
        self.names = tuple(f"c{k}" for k in range(width))
        self.channels = [variable(name) for name in self.names]

    def pick(self, options: Sequence[T]) -> T:
        return options[self.draw(st.integers(0, len(options) - 1))]

    def affine(self) -> Term:
        weighted = [self.pick(_WEIGHTS) * channel for channel in self.channels]
        return functions.total([*weighted, self.pick((0, 0, *_WEIGHTS))])

    def embedding(self, inputs: Iterable[Token]) -> Embedding:
        if inputs == "either":
            inputs = self.pick(("words", "reals"))
        if inputs == "words":
            inputs = self.pick(("ab", (0, 1), "abc"))
        alphabet = None if inputs == "reals" else check_alphabet(inputs)
        prefix, suffix = self.pick(((), (), ("BOS",))), self.pick(((), (), ("CLS",)))
        table = {
            token: {name: self.pick(_WEIGHTS) for name in self.names}
            for token in (*(alphabet or ()), *prefix, *suffix)
        }
        stages: tuple[Stage, ...] = ()
        if self.positions and self.draw(st.booleans()):
            stages = (as_stage({self.names[-1]: self.channels[-1] + self.pick(_ENCODINGS)}),)
        real = () if alphabet else self.names[: self.pick((1, 1, 2))]
        return Embedding(alphabet, table, real, prefix, suffix, stages=stages)

    def head(self, name: str, kind: Any, mask: st.SearchStrategy[Mask] | None) -> AnyHead:
        if kind == "relay":
            followed = tuple(self.affine() for _ in range(self.pick((1, 1, 2))))
            own = self.draw(st.lists(relays(signals=len(followed)), min_size=1, max_size=3))
            return RelayHead(name, followed, tuple(own), name)
        values = {name: self.affine()}
        seen = self.draw(masks(by_offset=self.positions) if mask is None else mask)
        bias = self.pick((0, 0, OFFSET, -OFFSET * OFFSET)) if self.positions else 0
        width = self.pick((1, 0, 2, None))
        if width is None:
            score = bias - (at_key(self.affine()) - self.affine()) ** 2
            return scored_head(name, values, score, pooling=kind, mask=seen)
        query, key = ([self.affine() for _ in range(width)] for _ in range(2))
        scale = self.pick((1, 3, functions.log(2))) if kind == "softmax" else 1
        return dot_product_head(
            name, values, query, key, scale=scale, bias=bias, pooling=kind, mask=seen
        )

    def layer(self, heads: Sequence[AnyHead], activation: str) -> Layer:
        stages: list[dict[str, Any]] = []
        for head in heads:
            target = self.pick(self.names)
            stages.append({target: self.pick((1, 0)) * variable(target) + variable(head.name)})
        if activation == "layer_norm":
            eps = self.pick((1, Fraction(1, 100), *[0] * self.undefined))
            normed = functions.layer_norm([*self.channels, self.affine()], eps)
            stages.append(dict(zip(self.names, normed, strict=False)))
        else:
            result = _ACTIVATIONS[activation](self.affine(), self.affine())
            stages.append({self.pick(self.names): result})
        if self.undefined and self.draw(st.booleans()):
            stages.append({self.pick(self.names): 1 / (self.channels[0] + self.pick(_WEIGHTS))})
        return Layer(tuple(heads), tuple(map(as_stage, stages)))

    def readout(self, kind: Any) -> Readout:
        at = self.pick(sorted(get_args(ReadoutPositions), key=lambda name: name != "last"))
        if kind == "argmax":
            labels = self.pick((("x", "y"), (0, 1, 2)))
            return Readout(kind, tuple(self.affine() for _ in labels), at, labels)
        x = self.affine()
        return Readout(kind, (self.pick((x > 0, x == 0, x >= 0)) if kind == "accept" else x,), at)
