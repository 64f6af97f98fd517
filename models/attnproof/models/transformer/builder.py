"""Write a transformer one named channel at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, overload

from attnproof.models.errors import InputError
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Token, check_alphabet, outside_alphabet
from attnproof.models.terms.node import INPUT_MARK, Op, Term, Value, lift, names_in, variable
from attnproof.models.terms.vector import Vector, is_sequence
from attnproof.models.transformer.constants import as_weight, finished, recurrence
from attnproof.models.transformer.heads import (
    AnyHead,
    Mask,
    Pooling,
    Relay,
    RelayHead,
    as_stage,
    dot_product_head,
    scored_head,
    signal_slot,
    state_slot,
)
from attnproof.models.transformer.matrices import (
    Attention,
    FeedForward,
    LayerNorm,
    MaskName,
    as_mask,
    matrix_layer,
)
from attnproof.models.transformer.model import (
    LENGTH,
    POSITION,
    Embedding,
    Layer,
    Readout,
    ReadoutPositions,
    Stage,
    Transformer,
)


class Builder:
    """Each step defines a channel and returns it as a term.

    A step goes into the earliest layer that its operands allow. Give an `alphabet` for a model
    of words, or leave it out and call `input` for a model of real sequences. Where a step is
    given a list or a `Vector`, it defines a channel for each entry and returns a `Vector`.
    """

    def __init__(
        self,
        alphabet: Iterable[Token] | None = None,
        *,
        prefix: Sequence[Token] = (),
        suffix: Sequence[Token] = (),
        name: str = "model",
        max_length: int | None = None,
    ) -> None:
        self._name, self._max_length = name, max_length
        self._alphabet = None if alphabet is None else check_alphabet(alphabet)
        self._prefix, self._suffix = _markers(prefix), _markers(suffix)
        tokens = (*(self._alphabet or ()), *self._prefix, *self._suffix)
        self._table: dict[Token, dict[str, Value]] = {token: {} for token in tokens}
        self._inputs: list[str] = []
        self._layer_of: dict[str, int] = {}  # 0 is the embedding
        self._heads: dict[int, list[AnyHead]] = {}
        self._stages: dict[int, list[Stage]] = {}
        self._floor = 0

    def embed(self, name: str, values: Mapping[Token, object]) -> Any:
        """A channel that holds a number for each token, or a vector; 0 for tokens left out."""
        if not isinstance(values, Mapping):
            raise InputError("an embedding is a dict from token to number, such as {'a': 1}")
        for token in values.keys() - self._table.keys():
            raise outside_alphabet(token, self._table)
        rows: Mapping[Token, Any] = values
        if any(map(is_sequence, rows.values())):
            widths = {len(row) if is_sequence(row) else None for row in rows.values()}
            if len(widths) > 1:
                raise InputError(f"the rows of the embedding {name!r} differ in length")
            return Vector(
                self.embed(f"{name}[{k}]", {token: row[k] for token, row in rows.items()})
                for k in range(widths.pop() or 0)
            )
        numbers = {t: as_weight(x) for t, x in values.items()}
        channel = self._declare(name, 0)
        for token, number in numbers.items():
            self._table[token][name] = number
        return channel

    def one_hot(self, name: str) -> Vector:
        """A channel for each letter of the alphabet. Markers get zeros."""
        if self._alphabet is None:
            raise InputError("a model of real sequences has no letters; call input()")
        channels = [self.embed(f"{name}[{token!r}]", {token: 1}) for token in self._alphabet]
        return Vector(channels, self._alphabet)

    @overload
    def input(self, name: str) -> Term: ...
    @overload
    def input(self, name: str, *, width: int) -> Vector: ...
    def input(self, name: str, *, width: int | None = None) -> Term | Vector:
        """A channel that holds one real coordinate of the token, or `width` of them."""
        if self._alphabet is not None:
            raise InputError("a model with an alphabet reads its tokens through embed()")
        if width is not None:
            return Vector(self.input(f"{name}[{k}]") for k in range(width))
        channel = self._declare(name, 0)
        self._inputs.append(name)
        return channel

    def position(self, name: str) -> Term:
        """The index of the token, counted from 1."""
        return self._assign(name, POSITION - len(self._prefix), 0)

    def length(self, name: str) -> Term:
        """The number of tokens, without markers."""
        return self._assign(name, LENGTH - len(self._prefix) - len(self._suffix), 0)

    def map(self, name: str, expression: object) -> Any:
        """A position-wise activation. A circuit is one too: `map(name, circuit(x, y))`."""
        stage = as_stage(_named(name, expression))
        layer = max(self._latest(stage.values()), self._floor)
        channels = self._declare_all(stage, layer)
        self._stages.setdefault(layer, []).append(stage)
        return _like(expression, channels)

    def layer_norm(
        self, name: str, values: Sequence[object], *, eps: object = 0, gain: Any = 1, bias: Any = 0
    ) -> Vector:
        """Centre the values and divide by sqrt(variance + eps); then scale and shift."""
        normed = Vector(functions.layer_norm(values, eps), getattr(values, "labels", ()))
        channels: Vector = self.map(name, normed * gain + bias)
        return channels

    def rms_norm(
        self, name: str, values: Sequence[object], *, eps: object = 0, gain: Any = 1
    ) -> Vector:
        """Divide the values by sqrt(mean square + eps); then scale."""
        normed = Vector(functions.rms_norm(values, eps), getattr(values, "labels", ()))
        channels: Vector = self.map(name, normed * gain)
        return channels

    def attend(
        self,
        name: str,
        *,
        value: object,
        query: Sequence[object] = (),
        key: Sequence[object] = (),
        score: object = None,
        scale: object = 1,
        pooling: Pooling = "average",
        mask: MaskName = None,
    ) -> Any:
        """Pool `value` over the best-scoring positions.

        The score is the dot product of `query` and `key`, or else the expression `score`, in
        which `at_key(x)` is x at the attended position. With neither, all scores are equal.
        """
        if not is_sequence(query) or not is_sequence(key):
            raise InputError("query and key are lists of expressions, such as query=[x]")
        values, seen = _named(name, value), as_mask(mask)
        if score is None:
            head = dot_product_head(
                name, values, query, key, scale=scale, pooling=pooling, mask=seen
            )
        elif len(query) or len(key):
            raise InputError("give either score, or query and key")
        else:
            scaled = functions.multiply(score, scale)
            head = scored_head(name, values, scaled, pooling=pooling, mask=seen)
        return _like(value, self._add_head(head))

    def layer(
        self,
        stream: Sequence[Term],
        *attention: Attention,
        feed_forward: FeedForward | None = None,
        norm: LayerNorm | None = None,
    ) -> None:
        """A new residual layer from weight matrices. It updates the stream's channels in place.

        From here on those channels, and expressions over them, stand for their new values.
        """
        entries = Vector(stream).entries
        names = [term.payload for term in entries if term.op is Op.VAR]
        if not entries or len(set(names)) != len(entries):
            raise InputError("the stream is a list of distinct channels, as the steps return them")
        if not all(isinstance(weights, Attention) for weights in attention):
            raise InputError("write layer(stream, Attention(...), feed_forward=FeedForward(...))")
        self._latest(entries)
        depth = max(self._floor, max(self._layer_of.values()) + 1)
        built = matrix_layer(f"layer {depth}", names, attention, feed_forward, norm)
        self._heads[depth], self._stages[depth] = list(built.heads), list(built.stages)
        self._layer_of.update(dict.fromkeys(names, depth))

    def preisach(self, name: str, *, signal: object, relays: Iterable[Relay]) -> Term:
        """The weighted sum of hysteresis relays that follow a signal, or a list of signals."""
        signals = signal if isinstance(signal, Sequence) else [signal]
        terms = tuple(functions.total([x]) for x in signals)
        return self._add_head(RelayHead(name, terms, tuple(relays), name))[0]

    def scan(
        self,
        name: str,
        *,
        signal: object,
        start: object,
        step: Callable[[Any, Any], object],
        output: Callable[[Any, Any], object] | None = None,
        backward: bool = False,
    ) -> Any:
        """A recurrent head. `step(state, signal)` gives the state after each position.

        The channel holds that state, or else `output(state before, signal)`. The state, the signal
        and the output are each one number or a list of them.
        """
        signals, first = (Vector(_named(name, x).values()).entries for x in (signal, start))
        state = _like(start, [*map(state_slot, range(len(first)))])
        read = _like(signal, [*map(signal_slot, range(len(signals)))])
        after = step(state, read)
        given = after if output is None else output(state, read)
        later = Vector(_named(name, after).values()).entries
        head = recurrence(name, signals, first, later, as_stage(_named(name, given)), backward)
        return _like(given, self._add_head(head))

    def linear_attention(
        self,
        name: str,
        *,
        query: Sequence[object],
        key: Sequence[object],
        value: object,
        mask: Literal["causal", "strict", "future", "strict future"] | None = None,
    ) -> Any:
        """The sum of (query . key) * value over the visible positions. It is not normalised."""
        if not is_sequence(query) or not is_sequence(key) or not 0 < len(query) == len(key):
            raise InputError("query and key are equally long lists, such as query=[x]")
        if isinstance(mask, Mask):
            raise InputError("linear attention takes a mask by name, such as 'causal'")
        seen, width = as_mask(mask), len(key)
        if not seen.moves:
            sides: dict[str, Any] = {"query": query, "key": key, "value": value}
            past = self.linear_attention(f"{name} past", mask="causal", **sides)
            future = self.linear_attention(f"{name} future", mask="strict future", **sides)
            return self.map(name, past + future)
        values = list(_named(name, value).values())

        def step(sums: Vector, x: Vector) -> Vector:
            return sums + [k * v for v in x[2 * width :] for k in x[width : 2 * width]]

        def output(sums: Vector, x: Vector) -> Term | Vector:
            sums = step(sums, x) if 0 in (seen.max_offset, seen.min_offset) else sums
            return _like(
                value, [x[:width] @ sums[k : k + width] for k in range(0, len(sums), width)]
            )

        return self.scan(
            name,
            signal=[*query, *key, *values],
            start=[0] * (width * len(values)),
            step=step,
            output=output,
            backward=seen.max_offset is None,
        )

    def next_layer(self) -> None:
        """Put every later step in a new layer or beyond."""
        self._floor = max([self._floor, *self._layer_of.values()]) + 1

    def accept(self, condition: object, *, at: ReadoutPositions = "last") -> Transformer:
        """Finish with a yes-or-no answer, by default at the last position."""
        term = lift(functions.as_condition(condition))
        return self._finish(Readout("accept", (term,), at))

    def positive(self, score: object, *, at: ReadoutPositions = "last") -> Transformer:
        """Finish with the answer 1 where the score is above 0, else 0."""
        return self._finish(Readout("positive", (functions.total([score]),), at))

    def output(self, *values: object, at: ReadoutPositions = "last") -> Transformer:
        """Finish with one or more numbers; `at="tokens"` reads every token."""
        entries = [x for value in values for x in _named("", value).values()]
        return self._finish(Readout("value", Vector(entries).entries, at))

    def classify(
        self, scores: Mapping[Token, object] | Vector, *, at: ReadoutPositions = "last"
    ) -> Transformer:
        """Finish with the label whose score is greatest. A one-hot vector brings its labels."""
        if isinstance(scores, Vector) and scores.labels:
            scores = dict(zip(scores.labels, scores, strict=True))
        if not isinstance(scores, Mapping):
            raise InputError("classify takes a dict from label to score, such as {'a': x, 'b': y}")
        terms = tuple(functions.total([score]) for score in scores.values())
        return self._finish(Readout("argmax", terms, at, tuple(scores)))

    def _declare(self, name: str, layer: int) -> Term:
        if not isinstance(name, str) or not name or name.startswith("@"):
            raise InputError(f"a channel's name is text that does not start with '@', not {name!r}")
        if name in self._layer_of:
            raise InputError(f"the channel {name!r} is already defined; choose another name")
        self._layer_of[name] = layer
        return variable(name)

    def _declare_all(self, names: Iterable[str], layer: int) -> list[Term]:
        return [self._declare(name, layer) for name in names]

    def _latest(self, terms: Iterable[Term]) -> int:
        names = [name for name in names_in(terms) if not name.startswith(INPUT_MARK)]
        for name in sorted(set(names) - self._layer_of.keys()):
            if name.startswith("@"):
                raise InputError("at_key() and OFFSET belong in the `score` of attend()")
            raise InputError(f"{name!r} is not a channel of this builder")
        return max((self._layer_of[name] for name in names), default=0)

    def _assign(self, name: str, term: Term, layer: int) -> Term:
        channel = self._declare(name, layer)
        self._stages.setdefault(layer, []).append(as_stage({name: term}))
        return channel

    def _add_head(self, head: AnyHead) -> list[Term]:
        layer = max(self._latest(head.reads) + 1, self._floor)
        channels = self._declare_all(head.writes, layer)
        self._heads.setdefault(layer, []).append(head)
        return channels

    def _finish(self, readout: Readout) -> Transformer:
        embedding = Embedding(
            alphabet=self._alphabet,
            inputs=tuple(self._inputs),
            prefix=self._prefix,
            suffix=self._suffix,
            stages=tuple(self._stages.get(0, ())),
        )
        layers = tuple(
            Layer(tuple(self._heads.get(depth, ())), tuple(self._stages.get(depth, ())))
            for depth in range(1, max(self._layer_of.values(), default=0) + 1)
        )
        channels = tuple(self._layer_of)
        return finished(
            channels, self._table, embedding, layers, readout, self._name, self._max_length
        )


def _markers(tokens: Sequence[Token]) -> tuple[Token, ...]:
    if isinstance(tokens, str) and len(tokens) > 1:
        raise InputError(f"markers are a list of tokens: write [{tokens!r}], or {list(tokens)}")
    return tuple(tokens)


def _named(name: str, value: Any) -> dict[str, object]:
    """The channel for a single value, or one for each entry."""
    if not is_sequence(value):
        return {name: value}
    if not len(value):
        raise InputError("a vector needs at least one entry")
    keys = getattr(value, "labels", ()) or range(len(value))
    return {f"{name}[{key!r}]": x for key, x in zip(keys, value, strict=True)}


def _like(value: object, channels: list[Term]) -> Term | Vector:
    return Vector(channels, getattr(value, "labels", ())) if is_sequence(value) else channels[0]
