"""The input space of all small circuits, each with any real inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.layout import Layout, decode
from attnproof.models.circuits.shapes import Shape, check_token_count, circuit_of, shapes
from attnproof.models.circuits.simulator import Simulator
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import InputError
from attnproof.models.terms.letters import Word
from attnproof.models.terms.node import INPUT_MARK, Value, lift
from attnproof.verify.claims.function import FunctionClaim
from attnproof.verify.problems.cases import Cases
from attnproof.verify.problems.exact_json import number_from_json
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.problem import Point, Problem, Size, Variable
from attnproof.verify.problems.sizes import SizeRequest, size_values
from attnproof.verify.problems.spaces import Space


@dataclass(frozen=True, eq=False)
class CircuitInput:
    """What a claim over `circuits(...)` is given: a concrete circuit with symbolic inputs."""

    circuit: Circuit
    inputs: Word
    values: Word  # of every gate
    tokens: Sequence[tuple[Any, ...]]
    places: Sequence[int]  # of each gate's token


@dataclass(frozen=True)
class OneCircuit(Space):
    """Any real inputs for one circuit. An input is shown as the list of its tokens."""

    layout: Layout

    @property
    def sizes(self) -> Mapping[str, Sequence[int]]:
        return {"tokens": [len(self.layout.order)]}

    def describe(self) -> str:
        return "one circuit with any real inputs"

    def variables(self, name: str, size: Size) -> list[Variable]:
        return _sources(name, len(self.layout.circuit.inputs))

    def stand_in(self, values: Sequence[Value]) -> CircuitInput:
        layout = self.layout
        gates = layout.circuit.evaluate(values, Symbolic())
        inputs, outputs = Word(map(lift, values)), Word(map(lift, gates))
        return CircuitInput(layout.circuit, inputs, outputs, layout.tokens(inputs), layout.places)

    def plain(self, point: Point) -> list[list[Any]]:
        tokens = self.layout.tokens(point)
        return [[*wiring, Fraction(v) if isinstance(v, int) else v] for *wiring, v in tokens]

    def point(self, shown: Any) -> Point:
        layout, inputs = read_tokens(shown)
        by_id = {layout.ids[g]: x for g, x in zip(layout.circuit.inputs, inputs, strict=True)}
        return tuple(by_id[self.layout.ids[gate]] for gate in self.layout.circuit.inputs)


def _sources(name: str, count: int) -> list[Variable]:
    return [Variable(f"{name}[{k}]") for k in range(count)]


def read_tokens(shown: Any, handled_by: Simulator | None = None) -> tuple[Layout, list[Any]]:
    if not isinstance(shown, list) or not all(isinstance(token, list) for token in shown):
        raise InputError("a circuit is given as a list of tokens [s, p, r, t, v]")
    layout, inputs = decode([[number_from_json(x) for x in token] for token in shown])
    if handled_by is not None:
        handled_by.check(layout.circuit)
    return layout, inputs


@dataclass(frozen=True)
class Circuits(Space):
    """Only `variables` is shared by its members; the rest belongs to each `OneCircuit`."""

    counts: Sequence[int]
    handled_by: Simulator | None

    @property
    def sizes(self) -> Mapping[str, Sequence[int]]:
        return {"tokens": self.counts}

    def describe(self) -> str:
        gates = (
            "of any gates" if self.handled_by is None else f"that {self.handled_by.name} handles"
        )
        return f"all circuits {gates}, numbered by depth, with any real inputs"

    def claim_type(self) -> Callable[..., Any]:
        return CircuitClaim

    def shapes(self, tokens: int) -> list[Shape]:
        return shapes(tokens, self.handled_by.handles) if self.handled_by else shapes(tokens)

    def variables(self, name: str, size: Size) -> list[Variable]:
        return _sources(name, size["tokens"])

    def _by_member(self, _: Any, /) -> NoReturn:
        raise InputError("circuits(...) is for an argument of @claim")

    def stand_in(self, values: Sequence[Value]) -> Any:
        self._by_member(values)

    def plain(self, point: Point) -> Any:
        self._by_member(point)

    def point(self, shown: Any) -> Point:
        self._by_member(shown)


def circuits(*, tokens: int | Iterable[int], handled_by: Simulator | None = None) -> Circuits:
    """All circuits with this many gates plus wires, or those whose gates a simulator handles."""
    if not isinstance(handled_by, Simulator | None):
        raise InputError("handled_by is a Simulator, such as construction('s9')")
    counts = size_values(tokens)
    for count in counts:
        check_token_count(count)
    return Circuits(counts, handled_by)


class CircuitClaim(FunctionClaim):
    """The function is traced once for each circuit."""

    def __init__(self, function: Callable[..., object], spaces: Mapping[str, Space]) -> None:
        super().__init__(function, spaces)
        found = [(name, space) for name, space in spaces.items() if isinstance(space, Circuits)]
        if len(found) > 1:
            raise InputError("a claim can range over circuits in one argument only")
        ((self.argument, self.space),) = found

    def instances(self, request: SizeRequest = None) -> list[Size]:
        sizes = super().instances(request)
        for size in sizes:
            check_token_count(size["tokens"])
        return sizes

    def member(self, layout: Layout, size: Size) -> Formula:
        narrowed = copy(self)
        narrowed.spaces = {**self.spaces, self.argument: OneCircuit(layout)}
        return FunctionClaim.problem(narrowed, size)

    def problem(self, size: Size) -> Any:
        listed = self.space.shapes(size["tokens"])
        shared = [
            variable
            for name, space in self.spaces.items()
            for variable in space.variables(
                INPUT_MARK + name, {key: size[self.size_name(name, key)] for key in space.sizes}
            )
        ]
        return Cases(
            size,
            len(listed),
            lambda index: self.member(Layout.plain(circuit_of(listed[index])), size),
            shared,
        )

    def locate(self, size: Size, shown: Any) -> tuple[Problem, Point]:
        named = isinstance(shown, dict) and len(self.spaces) > 1
        layout, _ = read_tokens(shown.get(self.argument) if named else shown, self.space.handled_by)
        problem = self.member(layout, size)
        return problem, problem.point_of(shown)
