"""Runs a transformer in any number domain."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

from attnproof.models.domains.base import Domain
from attnproof.models.errors import InputError
from attnproof.models.terms.functions import as_number
from attnproof.models.terms.letters import Letter, Token, outside_alphabet
from attnproof.models.terms.node import Term, Value
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import Head
from attnproof.models.transformer.model import LENGTH, POSITION, Embedding, Layer, Transformer

V = TypeVar("V")

# One column for each channel. Columns are shared between layers, so never change one in place.
Stream: TypeAlias = dict[str, list[V]]


def check_tokens(model: Transformer, tokens: Sequence[Any]) -> list[Any]:
    """Letters of the alphabet (concrete or `Letter`), or else a tuple of values for each token."""
    model.sequence_length(len(tokens))
    alphabet, width = model.embedding.alphabet, len(model.embedding.inputs)
    if alphabet is not None:
        return [_check_letter(token, alphabet) for token in tokens]
    rows = [token if isinstance(token, tuple | list) else (token,) for token in tokens]
    if any(len(row) != width for row in rows):
        raise InputError(f"each token of this model is {width} numbers: {model.embedding.inputs}")
    return [tuple(map(as_number, row)) for row in rows]


def _check_letter(token: object, alphabet: tuple[Token, ...]) -> Token | Letter:
    if isinstance(token, Letter):
        for candidate in token.cases:
            _check_letter(candidate, alphabet)
        certain = [candidate for candidate, test in token.cases.items() if test is True]
        return certain[0] if certain else token
    letter = token.value() if isinstance(token, Term) else token
    if isinstance(letter, Term):
        raise InputError(
            "this model reads letters; draw its input from words(...), "
            "and change a letter with c.translate({0: 1, 1: 0})"
        )
    if letter not in alphabet:
        raise outside_alphabet(letter, alphabet)
    return alphabet[alphabet.index(letter)]


def token_columns(model: Transformer, tokens: Sequence[Any]) -> Stream[Value]:
    """What the tokens and markers put in each channel, before positions are added."""
    embedding = model.embedding
    sequence = [*embedding.prefix, *check_tokens(model, tokens), *embedding.suffix]

    def entry(token: Any, channel: str) -> Value:
        if isinstance(token, Letter):
            return token.apply(lambda letter: embedding.table[letter].get(channel, 0))
        if isinstance(token, tuple):
            value: Value = (
                token[embedding.inputs.index(channel)] if channel in embedding.inputs else 0
            )
            return value
        return embedding.table[token].get(channel, 0)

    return {channel: [entry(token, channel) for token in sequence] for channel in model.channels}


def embed(model: Transformer, tokens: Sequence[Any], domain: Domain[V]) -> Stream[V]:
    """Symbolic tokens need a domain whose values are terms."""
    columns: dict[str, list[Any]] = token_columns(model, tokens)
    stream = {
        channel: [x if isinstance(x, Term) else domain.constant(x) for x in column]
        for channel, column in columns.items()
    }
    return add_positions(model, stream, domain)  # type: ignore[arg-type]


def add_positions(model: Transformer, columns: Stream[V], domain: Domain[V]) -> Stream[V]:
    """Finish the embedding: the position table, then its stages."""
    length = _length(columns)
    stream = {channel: list(column) for channel, column in columns.items()}
    for i, row in enumerate((model.embedding.position_table or ())[:length]):
        for channel, x in zip(row, Program(row.values()).call(domain, ()), strict=True):
            stream[channel][i] = domain.total((stream[channel][i], x))
    stream[POSITION.payload] = [domain.constant(i + 1) for i in range(length)]
    stream[LENGTH.payload] = [domain.constant(length)] * length
    stream = run_stages(model.embedding, stream, domain)
    return {channel: stream[channel] for channel in model.channels}


def run_heads(layer: Layer, stream: Stream[V], domain: Domain[V]) -> Stream[V]:
    length, written = _length(stream), dict(stream)
    for head in layer.heads:
        if isinstance(head, Head):
            written.update(zip(head.writes, domain.attend(head, stream, length), strict=True))
        else:
            written[head.output] = domain.scan(head, domain.map(head.program, stream, length))
    return written


def run_stages(part: Layer | Embedding, stream: Stream[V], domain: Domain[V]) -> Stream[V]:
    for stage, program in zip(part.stages, part.programs, strict=True):
        stream = stream | dict(
            zip(stage, domain.map(program, stream, _length(stream)), strict=True)
        )
    return stream


def run_layer(layer: Layer, stream: Stream[V], domain: Domain[V]) -> Stream[V]:
    result = run_stages(layer, run_heads(layer, stream, domain), domain)
    return {channel: result[channel] for channel in stream}


def streams(model: Transformer, tokens: Sequence[Any], domain: Domain[V]) -> Iterator[Stream[V]]:
    """The stream after the embedding, and after each layer."""
    stream = embed(model, tokens, domain)
    yield stream
    for layer in model.layers:
        stream = run_layer(layer, stream, domain)
        yield stream


def read_out(model: Transformer, stream: Stream[V], domain: Domain[V]) -> list[list[V]]:
    """The read-out's terms at each read position."""
    markers = len(model.embedding.prefix) + len(model.embedding.suffix)
    program = model.readout.program
    return [
        program.call(domain, [stream[name][i] for name in program.inputs])
        for i in model.read_positions(_length(stream) - markers)
    ]


def execute(model: Transformer, tokens: Sequence[Any], domain: Domain[V]) -> list[list[V]]:
    """The read-out's terms at each read position, for these tokens."""
    for stream in streams(model, tokens, domain):
        last = stream
    return read_out(model, last, domain)


def _length(stream: Stream[V]) -> int:
    return len(next(iter(stream.values()), ()))
