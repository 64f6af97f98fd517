"""Combinational AIGER as a circuit over {0, 1}: AND is a product, and NOT is 1 + (-1)x.

py-aiger reads the sections. Its own graph is not built, since that invents random port names
and reports neither lines nor causes.
"""

import codecs
import re
from collections.abc import Iterator
from operator import length_hint
from typing import Any

import networkx as nx
from aiger import parser

from attnproof.models.circuits.circuit import MAX_WIRES, Circuit, Gate
from attnproof.models.errors import InputError

_SYMBOL = re.compile(r"([io])([0-9]{1,9})\s+(.+)")


def parse_aiger(data: bytes, name: str = "circuit") -> Circuit:
    data = data.removeprefix(codecs.BOM_UTF8)
    if not data.startswith(b"aig "):
        data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
    state, rest = _read_sections(data)
    binary, first_output = state.header.binary_mode, 2
    if not binary:
        first_output += len(state.inputs)
    first_and = first_output + len(state.outputs)
    symbols = _symbols(rest, state, data.count(b"\n", 0, len(data) - len(rest)) + 1)

    # A binary file has no lines to point to between its outputs and its symbols.
    line_of = {} if binary else {g.lhs: first_and + k for k, g in enumerate(state.ands)}
    defined = {0}
    for k, literal in enumerate([*state.inputs, *(gate.lhs for gate in state.ands)]):
        if literal in defined or literal & 1 or literal > 2 * state.header.max_var_index:
            line = None if binary else 2 + k + (k >= len(state.inputs)) * len(state.outputs)
            cause = (
                "is defined twice" if literal in defined else "is odd or past the header's limit"
            )
            raise InputError(f"the literal {literal} {cause}", line=line)
        defined.add(literal)
    uses: list[tuple[int, int | None]] = [
        (x, first_output + k) for k, x in enumerate(state.outputs)
    ]
    uses += [(x, line_of.get(g.lhs)) for g in state.ands for x in (g.rhs0, g.rhs1)]
    for literal, line in uses:
        if literal & ~1 not in defined:
            raise InputError(f"the literal {literal} is undefined", line=line)

    gates = [Gate("input", name=symbols.get(f"i{k}", f"i{k}")) for k in range(len(state.inputs))]
    gate_of = {literal: k for k, literal in enumerate(state.inputs)}
    constants: dict[int, int] = {}

    def emit(gate: Gate) -> int:
        gates.append(gate)
        return len(gates) - 1

    def constant(value: int) -> int:
        if value not in constants:
            constants[value] = emit(Gate("const", value=value))
        return constants[value]

    def wire(literal: int) -> int:
        if literal < 2:
            return constant(literal)
        if literal not in gate_of:
            negated = emit(Gate("mul", (constant(-1), gate_of[literal - 1])))
            gate_of[literal] = emit(Gate("add", (constant(1), negated)))
        return gate_of[literal]

    for gate in _in_order(state.ands, line_of):
        gate_of[gate.lhs] = emit(Gate("mul", (wire(gate.rhs0), wire(gate.rhs1))))
    outputs = tuple((symbols.get(f"o{k}", f"o{k}"), wire(x)) for k, x in enumerate(state.outputs))
    return Circuit(tuple(gates), outputs, boolean=True, name=name)


def _read_sections(data: bytes) -> tuple[Any, bytes]:
    state, stream = parser.State(), iter(data)
    line, wanted = 1, "a header such as `aag 3 2 0 1 1`"
    try:
        parser.parse_header(state, stream)
        header = state.header
        if header.num_latches:
            raise InputError("the circuit has a latch; only combinational AIGER is read", line=1)
        if not header.num_outputs:
            raise InputError("the circuit has no outputs", line=1)
        if header.num_inputs + 2 * header.num_ands + header.num_outputs > MAX_WIRES:
            raise InputError(f"the circuit has more than the limit of {MAX_WIRES:,} wires", line=1)
        line += 1
        for wanted, read in (  # noqa: B007
            ("an input literal", parser.parse_input),
            ("an output literal", parser.parse_output),
            ("an AND gate of three literals", parser.parse_and),
        ):
            while read(state, stream):
                line += not (header.binary_mode and read is parser.parse_and)
    except InputError:
        raise
    except (ValueError, StopIteration):
        raise InputError(f"syntax error: expected {wanted}", line=line) from None
    return state, data[len(data) - length_hint(stream) :]


def _symbols(rest: bytes, state: Any, first_line: int) -> dict[str, str]:
    names = {}
    for line, raw in enumerate(rest.splitlines(), first_line):
        text = raw.decode(errors="replace").strip()
        # ABC writes binary data of its own straight after the `c`.
        if text.startswith("c"):
            break
        match = _SYMBOL.fullmatch(text)
        if match and int(match[2]) < len(state.inputs if match[1] == "i" else state.outputs):
            names[f"{match[1]}{int(match[2])}"] = match[3]
        elif text:
            raise InputError("syntax error: expected the name of a port, or `c`", line=line)
    return names


def _in_order(ands: list[Any], line_of: dict[int, int]) -> Iterator[Any]:
    by_literal = {gate.lhs: gate for gate in ands}
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(by_literal)
    graph.add_edges_from((x & ~1, gate.lhs) for gate in ands for x in (gate.rhs0, gate.rhs1))
    try:
        order = list(nx.lexicographical_topological_sort(graph))
    except nx.NetworkXUnfeasible:
        literal = nx.find_cycle(graph)[0][0]
        raise InputError(f"the gate {literal} is on a cycle", line=line_of.get(literal)) from None
    return (by_literal[literal] for literal in order if literal in by_literal)
