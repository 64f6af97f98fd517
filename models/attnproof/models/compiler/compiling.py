"""Runs a transformer on gates instead of numbers."""

from collections.abc import Sequence

from attnproof.models.circuits.circuit import MAX_WIRES, Circuit
from attnproof.models.compiler.gates import Gates, is_uniform, too_large
from attnproof.models.domains.symbolic import Exact
from attnproof.models.errors import InputError, UndefinedError
from attnproof.models.run.semantics import Stream, add_positions, embed, finish, read_out
from attnproof.models.terms.node import Value
from attnproof.models.transformer.heads import Head
from attnproof.models.transformer.model import Readout, Transformer


def compile_model(model: Transformer, length: int) -> Circuit:
    """The circuit that computes the model's output on inputs of this length.

    Token i, from 1, is the input `xi`: a real number, or the index of a letter in the alphabet,
    from 0. Any other value stands for the first letter. A token of several numbers is `xi_1`,
    `xi_2` and so on. The outputs are named in the same way from `y`. A yes-or-no answer is 1 or
    0, and a label is its index, the lowest where several tie.
    """
    if not isinstance(model, Transformer):
        raise InputError("only a transformer is compiled; for a simulator, pass unrolled(rounds)")
    _check_size(model, model.sequence_length(length))
    gates = Gates()
    embedded = _real_tokens if model.embedding.alphabet is None else _letters
    stream = finish(model, embedded(model, length, gates), gates)
    rows = [decided(model.readout, row, gates) for row in read_out(model, stream, gates)]
    if not rows:
        raise InputError(f"{model.name} has no output at length {length}")
    names = _port_names("y", len(rows), len(rows[0]), model.readout.per_position)
    outputs = tuple(zip(names, (gate for row in rows for gate in row), strict=True))
    return Circuit(tuple(gates.gates), outputs, name=f"{model.name} at length {length}")


def _check_size(model: Transformer, positions: int) -> None:
    """A low estimate, so that a hopeless size is refused before any work."""
    wires = positions
    for head in (head for head in model.heads() if isinstance(head, Head)):
        picks_one = is_uniform(head) and head.pooling in ("leftmost", "rightmost")
        for i in () if picks_one else range(positions):
            seen = len(head.mask.visible(i, positions))
            wires += seen if is_uniform(head) else 7 * seen**2
            if wires > MAX_WIRES:
                raise too_large()


def _port_names(letter: str, count: int, width: int, numbered: bool = True) -> list[str]:
    stems = [f"{letter}{i + 1}" if numbered else letter for i in range(count)]
    return [stem if width == 1 else f"{stem}_{k + 1}" for stem in stems for k in range(width)]


def _real_tokens(model: Transformer, length: int, gates: Gates) -> Stream[int]:
    width = len(model.embedding.inputs)
    inputs = list(map(gates.input, _port_names("x", length, width)))
    return add_positions(model, token_gates(model, inputs, gates), gates)


def token_gates(model: Transformer, inputs: Sequence[int], gates: Gates) -> Stream[int]:
    """What real tokens and the markers put in each channel."""
    embedding, width = model.embedding, len(model.embedding.inputs)
    columns = {}
    for channel in model.channels:
        before, after = (
            [gates.constant(embedding.table[marker].get(channel, 0)) for marker in markers]
            for markers in (embedding.prefix, embedding.suffix)
        )
        if channel in embedding.inputs:
            tokens = list(inputs[embedding.inputs.index(channel) :: width])
        else:
            tokens = [gates.constant(0)] * (len(inputs) // width)
        columns[channel] = [*before, *tokens, *after]
    return columns


def _letters(model: Transformer, length: int, gates: Gates) -> Stream[int]:
    """The embedding is a table by position and letter, so it may use any function."""
    alphabet, start = model.embedding.alphabet or (), len(model.embedding.prefix)
    try:
        tables = [embed(model, [letter] * length, Exact()) for letter in alphabet]
    except UndefinedError as error:
        raise InputError(f"the embedding is undefined at this length: {error}") from None
    inputs = list(map(gates.input, _port_names("x", length, 1)))
    others = range(1, len(alphabet))
    tests = [[gates.is_zero(gates.linear(-k, (1,), (x,))) for k in others] for x in inputs]

    def looked_up(entries: Sequence[Value], is_letter: Sequence[int]) -> int:
        base, *rest = (gates.gates[gates.exactly(entry)].value for entry in entries)
        steps = [
            gates.product((test, gates.constant(entry - base)))
            for test, entry in zip(is_letter, rest, strict=True)
        ]
        return gates.total([gates.constant(base), *steps])

    stream = {}
    for channel in model.channels:
        by_position = list(zip(*(table[channel] for table in tables), strict=True))
        column = stream[channel] = [gates.exactly(entries[0]) for entries in by_position]
        if any(len(set(entries)) > 1 for entries in by_position):
            column[start : start + length] = map(looked_up, by_position[start:], tests)
    return stream


def decided(readout: Readout, scores: Sequence[int], gates: Gates) -> list[int]:
    if readout.kind == "positive":
        return [gates.positive(scores[0])]
    if readout.kind == "argmax":
        return gates.pool("leftmost", scores, [list(map(gates.constant, range(len(scores))))])
    return list(scores)
