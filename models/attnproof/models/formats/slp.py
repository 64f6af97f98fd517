"""Circuits as text: straight-line programs, `.slp`."""

import re
from collections.abc import Iterable, Mapping
from itertools import count
from math import prod

from attnproof.models.circuits.circuit import MAX_WIRES, Circuit, Gate
from attnproof.models.errors import InputError
from attnproof.models.formats.slp_syntax import (
    MAX_NESTING,
    NAME,
    Assignment,
    Expression,
    Statements,
    parse,
)
from attnproof.models.numbers import Rational, bits, format_number, ratio, tidy
from attnproof.models.recursion import deeper

MAX_EXPONENT = 100_000
_MAX_CONSTANT_BITS = 100_000
_SUPERSCRIPT = re.compile("[\u00b2\u00b3\u00b9\u2070-\u207f]")  # these count as letters of a name


@deeper(16 * MAX_NESTING)
def parse_slp(text: str, name: str = "circuit") -> Circuit:
    """Assignments may come in any order, as long as they form no cycle."""
    statements = parse(text)
    assignments = statements.assignments
    read = {each: a.line for a in reversed(assignments.values()) for each in a.reads}
    inputs = statements.inputs or _naturally(read.keys() - assignments.keys())
    for each in filter(_SUPERSCRIPT.search, () if statements.inputs else inputs):
        raise InputError(f"{each!r} would be an input; write a power as x^2", line=read[each])
    wiring = _Wiring(inputs)
    for each in wiring.gate_of.keys() & assignments.keys():
        raise InputError(f"the input {each!r} is assigned a value", line=assignments[each].line)
    mentioned = [*read.items(), *(statements.outputs or {}).items()]
    for each, line in sorted(mentioned, key=lambda pair: pair[1]):
        if each not in assignments and each not in wiring.gate_of:
            raise InputError(
                f"{each!r} is undefined: it is no input, and is never assigned", line=line
            )
    for each in _in_order(assignments):
        wiring.assign(each, assignments[each])
    outputs = tuple((each, wiring.gate_of[each]) for each in _outputs(statements, read))
    if not outputs:
        raise InputError("the circuit has no outputs", line=text.rstrip().count("\n") + 1)
    return Circuit(tuple(wiring.gates), outputs, statements.input_word == "bit", name)


def _naturally(names: Iterable[str]) -> list[str]:
    """i2 comes before i10."""

    def key(name: str) -> list[tuple[int, str]]:
        pieces = re.split(r"0*([0-9]+)", name)
        return [(len(piece) * (place % 2), piece) for place, piece in enumerate(pieces)]

    return sorted(sorted(names), key=key)


def _outputs(statements: Statements, read: Mapping[str, int]) -> Iterable[str]:
    numbered = _naturally(name for name in statements.assignments if re.fullmatch("o[0-9]+", name))
    return statements.outputs or numbered or [n for n in statements.assignments if n not in read]


def _in_order(assignments: Mapping[str, Assignment]) -> Iterable[str]:
    place = {name: k for k, name in enumerate(assignments)}
    if all(place.get(each, -1) < place[n] for n, a in assignments.items() for each in a.reads):
        return assignments
    import networkx as nx

    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(assignments)
    graph.add_edges_from((e, n) for n, a in assignments.items() for e in a.reads if e in place)
    try:
        return list(nx.lexicographical_topological_sort(graph, key=place.__getitem__))
    except nx.NetworkXUnfeasible:
        loop = [edge[0] for edge in nx.find_cycle(graph)]
        cause = f"the assignments form a cycle: {' -> '.join([*loop[:12], loop[0]])}"
        raise InputError(cause, line=assignments[loop[0]].line) from None


class _Wiring:
    """Turns expressions into gates."""

    def __init__(self, inputs: Iterable[str]) -> None:
        self.gates = [Gate("input", name=name) for name in inputs]
        self.gate_of = {name: place for place, name in enumerate(inputs)}
        self._constants: dict[Rational, int] = {}
        self._values: dict[int, Rational] = {}  # of the gates that read no input
        self._wires = 0

    def assign(self, name: str, assignment: Assignment) -> None:
        known = len(self.gates)
        try:
            place = self.gate_of[name] = self._emit(assignment.expression)
        except InputError as error:
            raise InputError(error.cause, line=assignment.line) from None
        if place >= known and not self.gates[place].is_source:
            self.gates[place] = self.gates[place]._replace(name=name)

    def _emit(self, expression: Expression) -> int:
        if isinstance(expression, str):
            return self.gate_of[expression]
        if not isinstance(expression, tuple):
            if expression not in self._constants:
                self._constants[expression] = self._add(Gate("const", value=expression))
            return self._constants[expression]
        operation, *operands = expression
        if operation == "inverse":
            divisor = self._constant(operands[0], "a divisor")
            if not divisor:
                raise InputError("division by zero")
            return self._emit(ratio(1, divisor))
        if operation != "power":
            return self._add(Gate(operation, tuple([self._emit(each) for each in operands])))
        exponent = self._constant(operands[1], "an exponent")
        if not isinstance(exponent, int) or not 0 <= exponent <= MAX_EXPONENT:
            raise InputError(
                f"an exponent is a whole number from 0 to the limit of {MAX_EXPONENT:,}"
            )
        base = self._emit(operands[0])
        return base if exponent == 1 else self._add(Gate("mul", (base,) * exponent))

    def _constant(self, expression: Expression, role: str) -> Rational:
        if not isinstance(expression, str | tuple):
            literal: Rational = expression
            return literal
        place = self._emit(expression)
        if place not in self._values:
            raise InputError(f"{role} must be a constant, of at most {_MAX_CONSTANT_BITS:,} bits")
        return self._values[place]

    def _add(self, gate: Gate) -> int:
        self._wires += len(gate.operands)
        if self._wires > MAX_WIRES:
            raise InputError(f"the circuit has more than the limit of {MAX_WIRES:,} wires")
        if all(operand in self._values for operand in gate.operands):
            values = [self._values[operand] for operand in gate.operands]
            if sum(map(bits, values)) <= _MAX_CONSTANT_BITS:
                self._values[len(self.gates)] = _folded(gate, values)
        self.gates.append(gate)
        return len(self.gates) - 1


def _folded(gate: Gate, values: list[Rational]) -> Rational:
    if gate.kind == "sign":
        return (values[0] > 0) - (values[0] < 0)
    return tidy(
        gate.value if gate.is_source else sum(values) if gate.kind == "add" else prod(values)
    )


def format_slp(circuit: Circuit) -> str:
    """One line for each gate. A name that the syntax cannot hold is replaced."""
    ports = [*circuit.input_names, *circuit.output_names]
    reserved = {*ports, *(gate.name for gate in circuit.gates)}
    spare = (name for name in map("g{}".format, count(1)) if name not in reserved)
    used: set[str] = set()

    def claim(wish: str | None) -> str:
        name = wish if wish and wish not in used and re.fullmatch(NAME, wish) else next(spare)
        used.add(name)
        return name

    names = {place: claim(circuit.gates[place].name) for place in circuit.inputs}
    word = "bit" if circuit.boolean else "input"
    lines = [f"{word} {', '.join(names.values())};"] if names else []
    outputs, aliases = [], []
    for wish, place in circuit.outputs:
        outputs.append(wish if names.get(place) == wish else claim(wish))
        if (
            circuit.gates[place].kind == "const"
            or names.setdefault(place, outputs[-1]) != outputs[-1]
        ):
            aliases.append((outputs[-1], place))
    for place, gate in enumerate(circuit.gates):
        if gate.kind == "const":
            text = format_number(gate.value)
            names[place] = text if text.isdigit() else f"({text})"
        elif gate.kind != "input":
            names[place] = names.get(place) or claim(gate.name)
            operands = [names[operand] for operand in gate.operands]
            lines.append(f"{names[place]} := {_right_side(gate, operands)};")
    lines += [f"{name} := {names[place]};" for name, place in aliases]
    return "\n".join([*lines, f"output {', '.join(outputs)};", ""])


def _right_side(gate: Gate, operands: list[str]) -> str:
    if gate.kind == "sign":
        return f"sign({operands[0]})"
    return " + ".join(operands) or "0" if gate.kind == "add" else " * ".join(operands) or "1"
