"""Transformers as versioned JSON with exact numbers.

Terms are rows of one table, each naming earlier rows, so shared and deep terms stay small.
"""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.errors import InputError
from attnproof.models.files import write_atomically
from attnproof.models.formats.term_table import Row, read_terms, write_terms
from attnproof.models.numbers import format_number, parse_number
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Term
from attnproof.models.transformer.heads import (
    AnyHead,
    Head,
    Mask,
    Pooling,
    Relay,
    RelayHead,
    ScanHead,
)
from attnproof.models.transformer.model import (
    Embedding,
    Layer,
    Readout,
    ReadoutKind,
    ReadoutPositions,
    Stage,
    Transformer,
)

FORMAT = "attnproof-model/1"
# Adds scans, `min_offset` and named primitives. A model without them is still written as 1.
FORMAT_2 = "attnproof-model/2"

_Token = str | int | bool | dict[Literal["number"], str]
_Stage = dict[str, int]


class _Strict(msgspec.Struct, forbid_unknown_fields=True):
    pass


class _Head(_Strict, tag="attention", omit_defaults=True):
    name: str
    query: list[int]
    key: list[int]
    score: int
    values: _Stage
    pooling: Pooling
    max_offset: int | None
    offsets: list[int] | None
    hidden_last: int
    min_offset: int | None = None


class _RelayHead(_Strict, tag="relays"):
    name: str
    signals: list[int]
    relays: list[tuple[str, str | None, str, int]]
    output: str


class _ScanHead(_Strict, tag="scan"):
    name: str
    signals: list[int]
    start: list[int]
    step: list[int]
    outputs: _Stage
    backward: bool


_AnyHead = _Head | _RelayHead | _ScanHead


class _Layer(_Strict):
    heads: list[_AnyHead]
    stages: list[_Stage]


class _Embedding(_Strict):
    alphabet: list[_Token] | None
    table: list[tuple[_Token, dict[str, str]]]
    inputs: list[str]
    prefix: list[_Token]
    suffix: list[_Token]
    position_table: list[_Stage] | None
    stages: list[_Stage]


class _Readout(_Strict):
    kind: ReadoutKind
    terms: list[int]
    positions: ReadoutPositions
    labels: list[_Token]


class _Model(_Strict):
    format: str
    name: str
    channels: list[str]
    min_length: int
    max_length: int | None
    embedding: _Embedding
    layers: list[_Layer]
    layer_order: list[int]  # a layer that repeats is stored once
    readout: _Readout
    terms: list[Row]


def save_model(model: Transformer, path: Path) -> None:
    write_atomically(path, msgspec.json.encode(_to_record(model)) + b"\n")


def fingerprint(subject: Transformer | Circuit) -> str:
    """A SHA-256 digest of everything but the name."""
    if isinstance(subject, Circuit):
        gates = [(g.kind, g.operands, format_number(g.value), g.name) for g in subject.gates]
        record: Any = (gates, subject.outputs, subject.boolean)
    else:
        record = msgspec.structs.replace(_to_record(subject), name="")
    return hashlib.sha256(msgspec.json.encode(record)).hexdigest()


def _to_record(model: Transformer) -> _Model:
    table, row_of = write_terms(model.terms())

    def rows(terms: Iterable[Term]) -> list[int]:
        return [row_of[term] for term in terms]

    def stage(assignments: Stage) -> _Stage:
        return {name: row_of[term] for name, term in assignments.items()}

    def head(h: AnyHead) -> _AnyHead:
        if isinstance(h, ScanHead):
            parts = rows(h.signals), rows(h.start), rows(h.step), stage(h.outputs)
            return _ScanHead(h.name, *parts, h.backward)
        if isinstance(h, RelayHead):
            return _RelayHead(h.name, rows(h.signals), list(map(_relay_row, h.relays)), h.output)
        offsets = None if h.mask.offsets is None else sorted(h.mask.offsets)
        sides = rows(h.query), rows(h.key), row_of[h.score], stage(h.values)
        mask = h.mask.max_offset, offsets, h.mask.hidden_last, h.mask.min_offset
        return _Head(h.name, *sides, h.pooling, *mask)

    e, readout = model.embedding, model.readout
    embedding = _Embedding(
        None if e.alphabet is None else _written(e.alphabet),
        [
            (token, {name: format_number(x) for name, x in row.items()})
            for token, row in zip(_written(e.table), e.table.values(), strict=True)
        ],
        list(e.inputs),
        _written(e.prefix),
        _written(e.suffix),
        None if e.position_table is None else list(map(stage, e.position_table)),
        list(map(stage, e.stages)),
    )
    distinct = {layer: place for place, layer in enumerate(dict.fromkeys(model.layers))}
    record = _Model(
        FORMAT,
        model.name,
        list(model.channels),
        model.min_length,
        model.max_length,
        embedding,
        [_Layer(list(map(head, x.heads)), list(map(stage, x.stages))) for x in distinct],
        [distinct[layer] for layer in model.layers],
        _Readout(readout.kind, rows(readout.terms), readout.positions, _written(readout.labels)),
        table,
    )
    return msgspec.structs.replace(record, format=_least_format(record))


def _least_format(record: _Model) -> str:
    heads = [head for layer in record.layers for head in layer.heads]
    new = any(isinstance(x, _ScanHead) or getattr(x, "min_offset", None) is not None for x in heads)
    return FORMAT_2 if new or any(row[0] == "primitive" for row in record.terms) else FORMAT


def model_from_json(document: Mapping[str, Any]) -> Transformer:
    if (stated := document.get("format")) not in (FORMAT, FORMAT_2):
        raise InputError(f"the format is {stated!r}; this release reads {FORMAT} and {FORMAT_2}")
    try:
        record = msgspec.convert(document, _Model)
    except msgspec.ValidationError as error:
        raise InputError(f"not a valid model: {error}") from None
    if stated == FORMAT != _least_format(record):
        raise InputError(f"the model has records that need the format {FORMAT_2}")
    table = read_terms(record.terms)

    def terms(rows: Iterable[int]) -> tuple[Term, ...]:
        return tuple(_entry(table, row, "term") for row in rows)

    def stage(assignments: _Stage) -> Stage:
        return dict(zip(assignments, terms(assignments.values()), strict=True))

    def head(h: _AnyHead) -> AnyHead:
        if isinstance(h, _ScanHead):
            parts = terms(h.signals), terms(h.start), terms(h.step), stage(h.outputs)
            return ScanHead(h.name, *parts, h.backward)
        if isinstance(h, _RelayHead):
            return RelayHead(h.name, terms(h.signals), tuple(map(_relay, h.relays)), h.output)
        offsets = None if h.offsets is None else frozenset(h.offsets)
        sides = terms(h.query), terms(h.key), terms([h.score])[0], stage(h.values)
        mask = Mask(h.max_offset, offsets, h.hidden_last, h.min_offset)
        return Head(h.name, *sides, h.pooling, mask)

    e, readout = record.embedding, record.readout
    rows = {
        _tokens([token])[0]: {name: parse_number(x) for name, x in row.items()}
        for token, row in e.table
    }
    if len(rows) != len(e.table):
        raise InputError("the embedding has two rows for one token")
    embedding = Embedding(
        None if e.alphabet is None else _tokens(e.alphabet),
        rows,
        tuple(e.inputs),
        _tokens(e.prefix),
        _tokens(e.suffix),
        None if e.position_table is None else tuple(map(stage, e.position_table)),
        tuple(map(stage, e.stages)),
    )
    layers = [Layer(tuple(map(head, x.heads)), tuple(map(stage, x.stages))) for x in record.layers]
    return Transformer(
        tuple(record.channels),
        embedding,
        tuple(_entry(layers, place, "layer") for place in record.layer_order),
        Readout(readout.kind, terms(readout.terms), readout.positions, _tokens(readout.labels)),
        record.name,
        record.min_length,
        record.max_length,
    )


def _entry(items: list[Any], place: int, what: str) -> Any:
    if not 0 <= place < len(items):
        raise InputError(f"there is no {what} number {place}")
    return items[place]


def _written(tokens: Iterable[Token]) -> list[_Token]:
    return [t if isinstance(t, str | int) else {"number": format_number(t)} for t in tokens]


def _tokens(written: Iterable[_Token]) -> tuple[Token, ...]:
    return tuple(parse_number(t.get("number", "")) if isinstance(t, dict) else t for t in written)


def _relay_row(relay: Relay) -> tuple[str, str | None, str, int]:
    beta = None if relay.beta is None else format_number(relay.beta)
    return format_number(relay.alpha), beta, format_number(relay.weight), relay.signal


def _relay(row: tuple[str, str | None, str, int]) -> Relay:
    alpha, beta, weight, signal = row
    low = None if beta is None else parse_number(beta)
    return Relay(parse_number(alpha), low, parse_number(weight), signal)
