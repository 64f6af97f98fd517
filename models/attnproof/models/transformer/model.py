"""The transformer as frozen data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from attnproof.models.discovery import notebook_html
from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, exact
from attnproof.models.terms.letters import Token, check_alphabet
from attnproof.models.terms.node import Op, Term, variable, walk
from attnproof.models.terms.program import Program
from attnproof.models.transformer.frozen import read_only, settle
from attnproof.models.transformer.heads import AnyHead, terms_of

# Readable in the embedding's stages only. Both count the markers; the first position is 1.
POSITION = variable("@position")
LENGTH = variable("@length")

# Simultaneous position-wise assignments. Names that are not assigned keep their values.
Stage: TypeAlias = Mapping[str, Term]

ReadoutKind: TypeAlias = Literal["value", "accept", "positive", "argmax"]
ReadoutPositions: TypeAlias = Literal["first", "last", "tokens", "all_but_prefix"]


@dataclass(frozen=True, eq=False)
class Embedding:
    """From tokens to the first stream. Channels start at 0.

    With an `alphabet`, a token is one of its letters and `table` gives its channels. Without,
    a token is one real number for each channel in `inputs`. Markers are always in `table`.
    Then row i of `position_table` is added, and the `stages` run.
    """

    alphabet: tuple[Token, ...] | None = None
    table: Mapping[Token, Mapping[str, Rational]] = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    prefix: tuple[Token, ...] = ()
    suffix: tuple[Token, ...] = ()
    position_table: tuple[Stage, ...] | None = None  # terms without variables
    stages: tuple[Stage, ...] = ()

    def __post_init__(self) -> None:
        # `exact` also turns True into 1, which the algebra would take for a condition.
        rows = {
            token: read_only({name: exact(x) for name, x in row.items()})
            for token, row in self.table.items()
        }
        settle(
            self,
            alphabet=None if self.alphabet is None else check_alphabet(self.alphabet),
            table=read_only(rows),
            inputs=tuple(self.inputs),
            prefix=tuple(self.prefix),
            suffix=tuple(self.suffix),
            position_table=None if self.position_table is None else _own(self.position_table),
            stages=_own(self.stages),
        )

    @cached_property
    def token_channels(self) -> tuple[str, ...]:
        """Those that a row of the table sets."""
        return tuple(dict.fromkeys(name for row in self.table.values() for name in row))


@dataclass(frozen=True, eq=False)
class Layer:
    """All heads read the incoming stream and write their results; then the stages run in order.

    Nothing is added implicitly: a residual connection is `x + ...` in a stage. A name that is not
    a channel may be written too, and lasts until the end of the layer.
    """

    heads: tuple[AnyHead, ...] = ()
    stages: tuple[Stage, ...] = ()

    def __post_init__(self) -> None:
        settle(self, heads=tuple(self.heads), stages=_own(self.stages))


@dataclass(frozen=True, eq=False)
class Readout:
    """The output at each read position, from `terms` over the last stream.

    value: the terms themselves. accept: one condition. positive: 1 where one score is above 0,
    else 0. argmax: the label of the greatest score. `first` and `last` may be markers.
    """

    kind: ReadoutKind
    terms: tuple[Term, ...]
    positions: ReadoutPositions = "last"
    labels: tuple[Token, ...] = ()

    def __post_init__(self) -> None:
        labels = check_alphabet(self.labels) if self.kind == "argmax" else tuple(self.labels)
        settle(self, terms=tuple(self.terms), labels=labels)

    @property
    def per_position(self) -> bool:
        return self.positions not in ("first", "last")

    @cached_property
    def program(self) -> Program:
        return Program(self.terms)


@dataclass(frozen=True, eq=False, repr=False)
class Transformer:
    """Call it on tokens for its output; inside a claim, the call is symbolic."""

    channels: tuple[str, ...]
    embedding: Embedding
    layers: tuple[Layer, ...]
    readout: Readout
    name: str = "model"
    min_length: int = 0  # both without markers
    max_length: int | None = None
    # The weights that it was made from. No field, so an edited copy is not taken for them.
    source: ClassVar[object] = None
    assumes: ClassVar[tuple[str, ...]] = ()  # where it may differ from what it was made from

    def __post_init__(self) -> None:
        settle(self, channels=tuple(self.channels), layers=tuple(self.layers))
        channels = set(self.channels)
        if not channels:
            raise InputError("a model needs at least one channel")
        if len(channels) != len(self.channels) or any(c.startswith("@") for c in channels):
            raise InputError("channel names must be distinct and must not start with '@'")
        _check_embedding(self.embedding, channels)
        for layer in dict.fromkeys(self.layers):
            _check_layer(layer, channels, f"layer {self.layers.index(layer) + 1}")
        _check_readout(self.readout, channels)

    def __call__(self, tokens: Iterable[object]) -> Any:
        from attnproof.models.run.calls import call_output

        return call_output(self, tokens)

    def scores(self, tokens: Iterable[object]) -> Any:
        """The read-out's terms before they are thresholded or compared, to state margins with."""
        from attnproof.models.run.calls import call_scores

        return call_scores(self, tokens)

    def generate(self, prompt: Iterable[object], steps: int) -> Any:
        """The `steps` tokens that follow when the model reads its own last output each time."""
        from attnproof.models.run.generation import generate

        return generate(self, prompt, steps)

    def __repr__(self) -> str:
        return f"<Transformer {self.name!r}: {len(self.layers)} layers, width {len(self.channels)}>"

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def terms(self) -> Iterator[Term]:
        """Every expression in the model."""
        for stage in (*(self.embedding.position_table or ()), *self.embedding.stages):
            yield from stage.values()
        for layer in dict.fromkeys(self.layers):
            for head in layer.heads:
                yield from terms_of(head)
            for stage in layer.stages:
                yield from stage.values()
        yield from self.readout.terms

    def heads(self) -> list[AnyHead]:
        return [head for layer in self.layers for head in layer.heads]

    def sequence_length(self, length: int) -> int:
        """The number of positions for an input of this length, which must be one it accepts."""
        markers = len(self.embedding.prefix) + len(self.embedding.suffix)
        shortest = max(self.min_length, 0 if markers or self.readout.per_position else 1)
        longest = self.max_length
        if self.embedding.position_table is not None:
            rows = len(self.embedding.position_table) - markers
            longest = rows if longest is None else min(longest, rows)
        if length < shortest:
            raise InputError(f"length {length} is below the model's min_len of {shortest}")
        if longest is not None and length > longest:
            raise InputError(f"length {length} is past the model's max_len of {longest}")
        return length + markers

    def read_positions(self, length: int) -> Sequence[int]:
        """Where an input of this length is read out, counted from 0 with the markers."""
        end, start = self.sequence_length(length), len(self.embedding.prefix)
        return {
            "first": range(1),
            "last": range(end - 1, end),
            "tokens": range(start, start + length),
            "all_but_prefix": range(start, end),
        }[self.readout.positions]


def _own(stages: Iterable[Stage]) -> tuple[Stage, ...]:
    return tuple(map(read_only, stages))


def _check_reads(terms: Iterable[Term], known: set[str], place: str) -> None:
    for term in walk(terms):
        if term.op is Op.FLAG or (term.op is Op.VAR and term.payload not in known):
            raise InputError(f"{place} reads {term.payload!r}, which is not a channel there")


def _check_numbers(terms: Iterable[Term], known: set[str], place: str) -> None:
    terms = list(terms)
    if not all(isinstance(term, Term) and not term.is_bool for term in terms):
        raise InputError(f"{place} must hold numeric terms; as_stage() converts other values")
    _check_reads(terms, known, place)


def _check_stages(stages: Iterable[Stage], known: set[str], place: str) -> None:
    for stage in stages:
        _check_numbers(stage.values(), known, place)
        if any(name.startswith("@") for name in stage):
            raise InputError(f"{place} writes a name that starts with '@'")
        known = known | set(stage)


def _check_embedding(embedding: Embedding, channels: set[str]) -> None:
    if (embedding.alphabet is None) == (not embedding.inputs):
        raise InputError("an embedding has either an alphabet or real inputs")
    for token in (*(embedding.alphabet or ()), *embedding.prefix, *embedding.suffix):
        if token not in embedding.table:
            raise InputError(f"the embedding has no row for the token {token!r}")
    rows: list[Iterable[str]] = [*embedding.table.values(), *(embedding.position_table or ())]
    if unknown := {name for row in (*rows, embedding.inputs) for name in row} - channels:
        raise InputError(f"the embedding writes {min(unknown)!r}, which is not a channel")
    if len(set(embedding.inputs)) != len(embedding.inputs):
        raise InputError("the embedding lists an input channel twice")
    entries = (term for row in embedding.position_table or () for term in row.values())
    _check_numbers(entries, set(), "the position table")
    _check_stages(embedding.stages, channels | {POSITION.payload, LENGTH.payload}, "the embedding")


def _check_layer(layer: Layer, channels: set[str], place: str) -> None:
    written = [name for head in layer.heads for name in head.writes]
    if len(set(written)) != len(written):
        raise InputError(f"two heads of {place} write the same name")
    for head in layer.heads:
        _check_numbers(head.reads, channels, f"head {head.name!r} of {place}")
    _check_stages(layer.stages, channels | set(written), place)


def _check_readout(readout: Readout, channels: set[str]) -> None:
    if readout.kind not in get_args(ReadoutKind):
        raise InputError(f"a read-out is one of {list(get_args(ReadoutKind))}")
    if readout.positions not in get_args(ReadoutPositions):
        raise InputError(f"read-out positions are one of {list(get_args(ReadoutPositions))}")
    wanted = {"value": max(len(readout.terms), 1), "argmax": len(readout.labels)}.get(
        readout.kind, 1
    )
    if len(readout.terms) != wanted:
        raise InputError(f"this {readout.kind} read-out needs {wanted} terms")
    if any(term.is_bool != (readout.kind == "accept") for term in readout.terms):
        raise InputError("an accept read-out takes a condition, and the others take numbers")
    _check_reads(readout.terms, channels, "the read-out")
