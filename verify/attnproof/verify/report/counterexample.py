"""The evidence under a refutation. It explains a verdict, and has no say in it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.plain import gate_values
from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.transformer.heads import FULL
from attnproof.verify.engine.verdict import Witness
from attnproof.verify.report.blocks import Block, Cell, Paragraph, Picture, Row, Section, Table
from attnproof.verify.report.stream_tables import attention_table, relay_table, stream_table
from attnproof.verify.report.terminal import table_text
from attnproof.verify.report.traced import Traced, differ
from attnproof.verify.report.wording import short
from attnproof.verify.runtime.isolation import run_isolated
from attnproof.verify.runtime.limits import InternalError, LimitError

_MOST_TOKENS, _MOST_ROWS = 14, 24
_COMPACT_TOKENS, _COMPACT_ROWS = (12, 8, 6, 4, 3), 9
_TERMINAL_WIDTH = 96
_MOST_RUNS, _MOST_HEADS = 2, 6
_SIMULATOR_TOKENS, _ONE_ROUND = 8, 3  # a simulator repeats itself, so less of it says as much


def within_limits(build: Callable[[], list[Block]], seconds: float, memory: float) -> list[Block]:
    """A trace that cannot be had never costs the verdict."""

    def job(_: object) -> list[Block]:
        try:
            return build()
        except (UndecidedError, UndefinedError) as error:
            raise LimitError(error) from None

    try:
        return run_isolated(job, seconds=seconds, memory_mb=memory)
    except (InputError, LimitError, InternalError) as error:
        cause = str(error).strip().rpartition("\n")[2]
        return [Paragraph(f"The trace of this input is left out: {cause}.")]


def compact_stream(witness: Witness) -> list[Block]:
    traced = Traced(witness, witness.replay.runs[witness.replay.culprit])
    for tokens in _COMPACT_TOKENS:
        table = stream_table(traced, traced.positions(tokens), _COMPACT_ROWS)
        if max(map(len, table_text(table).split("\n"))) <= _TERMINAL_WIDTH:
            break
    return [table] if traced.length and table.rows else []


def evidence(witness: Witness, *, real: bool = True) -> list[Block]:
    """Gates are given values only if the claim is about `real` arithmetic."""
    from attnproof.verify.report.graphs import MOST_STEPS, model_picture

    every, culprit = witness.replay.runs, witness.replay.culprit
    places = sorted(range(len(every)), key=lambda k: k != culprit)[:_MOST_RUNS]
    runs = [every[k] for k in places]
    traces = [Traced(witness, run) for run in runs]
    simulated = bool(witness.replay.circuits)
    blocks: list[Block] = [*_comparison(witness, traces), *_circuits(witness, real)]
    for number, traced in enumerate(traces):
        positions = traced.positions(_SIMULATOR_TOKENS if simulated else _MOST_TOKENS)
        parts = [stream_table(traced, positions, _MOST_ROWS), *_relays(traced, positions)]
        if number == 0:
            outcome, steps = _outcome(traced), _ONE_ROUND if simulated else MOST_STEPS
            parts.append(model_picture(traced.model, traced.divergence, outcome, steps))
        own = [Row(parts), *_attention(traced, positions, 2 if simulated else _MOST_HEADS)]
        own += _hysteresis(traced)
        title = f"Call {places[number] + 1} of {len(every)}: {traced.model.name}"
        blocks += [Section(title, own)] if len(runs) > 1 else own
    return blocks


def _outcome(traced: Traced) -> str:
    witness = traced.witness
    if witness.expected is None or not traced.is_compared:
        return "breaks the claim"
    return f"{short(witness.actual)}, not {short(witness.expected)}"


def _comparison(witness: Witness, traces: Sequence[Traced]) -> list[Block]:
    """Expected against actual, where there are several outputs."""
    expected, actual = witness.expected, witness.actual
    if isinstance(expected, Mapping) and isinstance(actual, Mapping):
        every = [
            (Cell(str(k)), expected[k], actual[k], differ(expected[k], actual[k]))
            for k in expected
            if k in actual
        ]
        shown, label = every[:_MOST_TOKENS], "output"
        total = len(every)
    elif traces and traces[0].wrong_positions and traces[0].model.readout.per_position:
        traced = traces[0]
        read = traced.model.read_positions(len(traced.tokens))
        centre = traced.wrong_positions[0]
        near = sorted(sorted(range(len(read)), key=lambda k: abs(read[k] - centre))[:_MOST_TOKENS])
        shown = [
            (traced.label(read[k]), expected[k], actual[k], read[k] in traced.wrong_positions)
            for k in near
        ]
        label, total = "input", len(read)
    else:
        return []
    if total < 3:
        return []
    rows: list[list[Any]] = [
        ["expected", *("any" if want is None else short(want) for _, want, _, _ in shown)],
        ["actual", *(Cell(short(got), "wrong" * wrong) for _, _, got, wrong in shown)],
    ]
    caption = f"Showing {len(shown)} of {total:,}." if len(shown) < total else ""
    columns = [label, *(name for name, *_ in shown)]
    return [Table("Expected against actual", columns, rows, caption, matrix=True)]


def _relays(traced: Traced, positions: Sequence[int]) -> list[Block]:
    heads = [(layer, head) for layer in traced.layers for head in traced.relay_heads(layer)]
    return [relay_table(traced, layer, head, positions) for layer, head in heads[-_MOST_HEADS:]]


def _hysteresis(traced: Traced) -> list[Block]:
    """One sample draws no loop."""
    if len(traced.tokens) < 2 or not any(map(traced.relay_heads, traced.layers)):
        return []
    from attnproof.verify.report.figures import svg
    from attnproof.verify.report.hysteresis import relay_figure

    try:
        return [Picture("Hysteresis", svg(relay_figure(traced.model, traced.tokens)))]
    except (InputError, ArithmeticError) as error:  # such as an irrational sample
        return [Paragraph(f"The hysteresis plots are left out: {error}.")]


def _attention(traced: Traced, positions: Sequence[int], most: int) -> list[Block]:
    heads = [(layer, head) for layer in traced.layers for head in traced.heads(layer)]
    if not heads or not positions:
        return []
    fault = traced.divergence.layer if traced.divergence else traced.layers[-1]
    nearest = sorted(heads, key=lambda pair: (pair[0] > fault, abs(pair[0] - fault)))[:most]
    maps = [attention_table(traced, *pair, positions) for pair in heads if pair in nearest]
    text = "The share of its attention that each row's token gives to each column's."
    if any(head.mask != FULL for _, head in nearest):
        text += " A blank is masked."
    if len(maps) < len(traced.model.heads()):
        text += f" Showing {len(maps)} of {len(traced.model.heads()):,} heads."
    return [Row(maps), Paragraph(text)]


def _circuits(witness: Witness, real: bool) -> list[Block]:
    from attnproof.verify.report.graphs import circuit_picture

    circuits, place = witness.replay.circuits[:2], witness.replay.divergence
    values = [_gate_values(witness, circuit) if real else [] for circuit in circuits]
    if not circuits:
        return []
    if place is not None and place.gate is not None:
        said = {place.gate: f"{short(place.actual)}, not {short(place.expected)}"}
        return [circuit_picture(circuits[0], values[0], said, place.gate)]
    wrong = [_wrong_outputs(witness, circuit) for circuit in circuits]
    firsts: list[int | None] = [None] * len(circuits)
    if len(circuits) == 2 and (pair := _first_difference(circuits, values, wrong[0])):
        firsts = list(pair)
        for side, gate in enumerate(pair):
            wrong[side] = {gate: short(values[side][gate])} | wrong[side]
    return [Row(list(map(circuit_picture, circuits, values, wrong, firsts)))]


def _gate_values(witness: Witness, circuit: Circuit) -> list[Any]:
    """Empty unless the witness is an input of this circuit."""
    given, names = witness.input, circuit.input_names
    if not isinstance(given, Mapping) or len(given) != len(names):
        return []
    inputs = [given[name] for name in names] if {*given} == {*names} else list(given.values())
    if not all(hasattr(x, "__float__") for x in inputs):
        return []
    return gate_values(circuit, inputs)


def _wrong_outputs(witness: Witness, circuit: Circuit) -> dict[int, str]:
    if not isinstance(witness.actual, Mapping) or not isinstance(witness.expected, Mapping):
        return {}
    first = witness.replay.circuits[0]
    own = witness.actual if circuit is first else witness.expected
    by_name = {*first.output_names} == {*circuit.output_names}
    names = circuit.output_names if by_name else first.output_names
    gates = dict(zip(names, (gate for _, gate in circuit.outputs), strict=False))
    return {gates[name]: short(own[name]) for name in islice(own, _MOST_TOKENS) if name in gates}


def _first_difference(
    circuits: Sequence[Circuit], values: Sequence[Sequence[Any]], outputs: Mapping[int, str]
) -> tuple[int, int] | None:
    """In two versions of one circuit, the first gate that has one name and two values."""
    left, right = circuits
    named = {gate.name: g for g, gate in enumerate(right.gates) if gate.name}
    if not all(values) or not outputs:
        return None
    cone = left.cone([("wrong", next(iter(outputs)))])
    feeding = {gate.name for gate in cone.gates if gate.name}
    common = feeding & named.keys()
    shared = [(g, named[gate.name]) for g, gate in enumerate(left.gates) if gate.name in common]
    if 2 * len(shared) <= len(feeding):
        return None
    return next(((a, b) for a, b in shared if values[0][a] != values[1][b]), None)
