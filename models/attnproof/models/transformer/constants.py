"""Models whose scales, weights or eps are a claim's symbolic arguments.

No `Transformer` ever holds such a constant. The builder gives a `Family` instead, which calls a
closed model of real sequences with the constants as further coordinates of every token. So all
that saves, hashes, caches or replays a model sees the constants as part of its input.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, cast

from attnproof.models.errors import InputError, SymbolicUseError
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Letter, Token, Word
from attnproof.models.terms.node import INPUT_MARK, Term, Value, lift, names_in, variable
from attnproof.models.terms.substitution import rebuilt
from attnproof.models.transformer.heads import (
    AnyHead,
    Head,
    RelayHead,
    ScanHead,
    signal_slot,
    terms_of,
)
from attnproof.models.transformer.model import Embedding, Layer, Readout, Stage, Transformer

Table = Mapping[Token, Mapping[str, Value]]


@dataclass(frozen=True, eq=False, repr=False)
class Family:
    """One model for each value of its constants. Inside a claim, call it as you would a model."""

    name: str
    constants: tuple[Term, ...]
    closed: Transformer  # a token is the table's or the input's channels, then the constants
    frame: Transformer  # computes nothing: it has the alphabet, markers, lengths and read positions
    table: Table

    def __call__(self, tokens: Iterable[object]) -> Any:
        return self._call(self.closed, tokens)

    def scores(self, tokens: Iterable[object]) -> Any:
        return self._call(self.closed.scores, tokens)

    def generate(self, prompt: Iterable[object], steps: int) -> Any:
        from attnproof.models.run.generation import check_generation

        text = list(prompt)
        start = len(text)
        for _ in range(check_generation(self.frame, start, steps)):
            output = self(text)
            text.append(output[-1] if self.frame.readout.per_position else output)
        return Word(text[start:])

    def _call(self, run: Any, tokens: Iterable[object]) -> Any:
        from attnproof.models.run.calls import record

        if hasattr(tokens, "through"):
            return run(self._rows_of_any_length(tokens))
        own, embedding = record([], self.frame, tokens).tokens, self.frame.embedding
        result = run([self._row(token) for token in (*embedding.prefix, *own, *embedding.suffix)])
        if not self.frame.readout.per_position:
            return result
        return Word(result[i] for i in self.frame.read_positions(len(own)))

    def _rows_of_any_length(self, word: Any) -> Any:
        from attnproof.models.run.semantics import check_token

        frame = self.frame
        if frame.embedding.prefix or frame.embedding.suffix or frame.max_length is not None:
            raise SymbolicUseError(
                "at an unknown length, a model with free constants has no marker or greatest length"
            )
        return word.each(lambda token: self._row(check_token(frame, token)))

    def _row(self, token: Any) -> tuple[Value, ...]:
        channels = self.closed.embedding.inputs[: -len(self.constants) or None]
        return (*(self._entry(token, channel) for channel in channels), *self.constants)

    def _entry(self, token: Any, channel: str) -> Value:
        if isinstance(token, tuple):
            inputs = self.frame.embedding.inputs
            value: Value = token[inputs.index(channel)] if channel in inputs else 0
            return value
        if not isinstance(token, Letter):
            return self.table[token].get(channel, 0)
        entries = [self.table[letter].get(channel, 0) for letter in token.cases]
        return functions.keeping(token.apply(lambda t: self.table[t].get(channel, 0)), entries)

    def __repr__(self) -> str:
        return f"<Family {self.name!r} with the free constants {self._listed}>"

    @property
    def _listed(self) -> str:
        entries = [x for row in self.table.values() for x in row.values()]
        return ", ".join(x.removeprefix(INPUT_MARK) for x in _free([*self.constants, *entries]))

    def refusal(self, what: str) -> InputError:
        return InputError(
            f"{self.name} has the free constants {self._listed}, so it cannot be {what}; "
            "build it from numbers for that"
        )

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"a model with free constants has no {name}: it can only be called, inside its claim"
        )


def as_weight(x: object) -> Value:
    if functions.is_free_constant(x):
        return functions.as_number(x)
    return functions.as_constant(x, "an embedding")


def _free(terms: Iterable[Value]) -> list[str]:
    return sorted(name for name in names_in(terms) if name.startswith(INPUT_MARK))


def recurrence(
    name: str,
    signals: Sequence[Term],
    start: Sequence[Term],
    step: Sequence[Term],
    outputs: Stage,
    backward: bool,
) -> ScanHead:
    """A recurrent head. The free constants in its step come in as further signals."""
    if free := _free([*step, *outputs.values()]):
        slots = {x: signal_slot(len(signals) + k) for k, x in enumerate(free)}
        signals = [*signals, *map(variable, free)]
        step, outputs = rebuilt(step, slots), _stage(outputs, slots)
    return ScanHead(name, tuple(signals), tuple(start), tuple(step), outputs, backward)


def finished(
    channels: tuple[str, ...],
    table: Table,
    embedding: Embedding,
    layers: tuple[Layer, ...],
    readout: Readout,
    name: str,
    max_length: int | None,
) -> Transformer:
    """The model, from an embedding that lacks its table. With free constants it is a `Family`."""
    stages = [*embedding.stages, *(stage for layer in layers for stage in layer.stages)]
    heads = [head for layer in layers for head in layer.heads]
    terms = [x for stage in stages for x in stage.values()]
    free = _free([*terms, *(x for head in heads for x in terms_of(head)), *readout.terms])
    if not free and not any(isinstance(x, Term) for row in table.values() for x in row.values()):
        embedding = replace(embedding, table=cast("Any", table))
        return Transformer(channels, embedding, layers, readout, name, 0, max_length)

    taken = {*channels, *(x for stage in stages for x in stage)}
    taken |= {x for head in heads for x in head.writes}
    carriers: dict[str, Term] = {}
    for constant in free:
        channel = f"constant {constant.removeprefix(INPUT_MARK)}"
        while channel in taken:
            channel += "'"
        taken.add(channel)
        carriers[constant] = variable(channel)
    added = tuple(x.payload for x in carriers.values())
    given = dict.fromkeys([*embedding.inputs, *(x for row in table.values() for x in row)])
    closed = Transformer(
        (*channels, *added),
        Embedding(
            inputs=(*given, *added), stages=tuple(_stage(x, carriers) for x in embedding.stages)
        ),
        tuple(
            Layer(
                tuple(_head(head, carriers) for head in layer.heads),
                tuple(_stage(stage, carriers) for stage in layer.stages),
            )
            for layer in layers
        ),
        replace(
            readout,
            terms=tuple(rebuilt(readout.terms, carriers)),
            positions="tokens" if readout.per_position else readout.positions,
        ),
        name,
    )
    frame = Transformer(
        channels or added,
        replace(embedding, table={token: {} for token in table}, stages=()),
        (),
        replace(readout, terms=tuple(lift(False if x.is_bool else 0) for x in readout.terms)),
        name,
        0,
        max_length,
    )
    own = {token: dict(row) for token, row in table.items()}
    # Users' code calls both kinds alike, and only claims meet this one.
    return cast("Transformer", Family(name, tuple(map(variable, free)), closed, frame, own))


def _stage(stage: Stage, values: Mapping[str, Term]) -> Stage:
    return dict(zip(stage, rebuilt(list(stage.values()), values), strict=True))


def _head(head: AnyHead, values: Mapping[str, Term]) -> AnyHead:
    if isinstance(head, RelayHead | ScanHead):
        return replace(head, signals=tuple(rebuilt(head.signals, values)))
    assert isinstance(head, Head)
    query, key = (tuple(rebuilt(side, values)) for side in (head.query, head.key))
    return replace(head, query=query, key=key, values=_stage(head.values, values))
