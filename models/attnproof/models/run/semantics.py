"""Runs a transformer on one whole input, with a list of a domain's values for each channel."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from attnproof.models.domains.base import Domain
from attnproof.models.errors import InputError
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import Runner, each_layer, run_embedding, run_layers
from attnproof.models.terms.functions import as_number
from attnproof.models.terms.letters import Letter, Token, outside_alphabet
from attnproof.models.terms.node import Term, Value
from attnproof.models.terms.program import Program
from attnproof.models.transformer.model import LENGTH, POSITION, Embedding, Transformer

V = TypeVar("V")

Stream: TypeAlias = dict[str, list[V]]


class Lists(Runner[list[V]]):
    """A column lists the values at each position, and the domain does each step."""

    def __init__(self, domain: Domain[V], length: int) -> None:
        self.domain, self.length = domain, length

    def map(self, step: Map, stream: Mapping[str, list[V]]) -> Sequence[list[V]]:
        return self.domain.map(step.program, stream, self.length)

    def attend(self, step: Attend, stream: Mapping[str, list[V]]) -> Sequence[list[V]]:
        return self.domain.attend(step.head, stream, self.length)

    def scan(self, step: Scan, stream: Mapping[str, list[V]]) -> Sequence[list[V]]:
        return self.domain.scan(step, self.domain.map(step.head.program, stream, self.length))


def check_tokens(model: Transformer, tokens: Sequence[Any]) -> list[Any]:
    model.sequence_length(len(tokens))
    return [check_token(model, token) for token in tokens]


def check_token(model: Transformer, token: Any) -> Any:
    """A letter of the alphabet (concrete or `Letter`), or else a tuple of values."""
    alphabet, inputs = model.embedding.alphabet, model.embedding.inputs
    if alphabet is not None:
        return _check_letter(token, alphabet)
    row = token if isinstance(token, tuple | list) else (token,)
    if len(row) != len(inputs):
        raise InputError(f"each token of this model is {len(inputs)} numbers: {inputs}")
    return tuple(map(as_number, row))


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


def token_entry(embedding: Embedding, token: Any, channel: str) -> Value:
    """What a checked token or a marker puts in a channel, before positions are added."""
    if isinstance(token, Letter):
        return token.apply(lambda letter: embedding.table[letter].get(channel, 0))
    if isinstance(token, tuple):
        value: Value = token[embedding.inputs.index(channel)] if channel in embedding.inputs else 0
        return value
    return embedding.table[token].get(channel, 0)


def token_columns(model: Transformer, tokens: Sequence[Any]) -> Stream[Value]:
    embedding = model.embedding
    sequence = [*embedding.prefix, *check_tokens(model, tokens), *embedding.suffix]
    return {c: [token_entry(embedding, token, c) for token in sequence] for c in model.channels}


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
    return run_embedding(plan_of(model), stream, Lists(domain, length))


def streams(model: Transformer, tokens: Sequence[Any], domain: Domain[V]) -> Iterator[Stream[V]]:
    """The stream after the embedding, and after each layer."""
    stream = embed(model, tokens, domain)
    yield stream
    yield from each_layer(plan_of(model), stream, Lists(domain, _length(stream)))


def finish(model: Transformer, stream: Stream[V], domain: Domain[V], done: int = 0) -> Stream[V]:
    """The last stream, from that after `done` layers."""
    return run_layers(plan_of(model), stream, Lists(domain, _length(stream)), slice(done, None))


def read_out(model: Transformer, stream: Stream[V], domain: Domain[V]) -> list[list[V]]:
    """The read-out's terms at each read position."""
    markers = len(model.embedding.prefix) + len(model.embedding.suffix)
    places, program = model.read_positions(_length(stream) - markers), model.readout.program
    return [program.call(domain, [stream[name][i] for name in program.inputs]) for i in places]


def execute(model: Transformer, tokens: Sequence[Any], domain: Domain[V]) -> list[list[V]]:
    """The read-out's terms at each read position, for these tokens."""
    return read_out(model, finish(model, embed(model, tokens, domain), domain), domain)


def _length(stream: Stream[V]) -> int:
    return len(next(iter(stream.values()), ()))
