"""The simulation theorem on single encoded circuits, where it can be replayed."""

from __future__ import annotations

from functools import cached_property
from random import Random
from typing import Any

from attnproof.models.circuits.layout import Layout
from attnproof.models.circuits.shapes import circuit_of, shapes
from attnproof.models.circuits.simulator import Simulator
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.formats.slp import format_slp
from attnproof.models.run.calls import Call, record
from attnproof.models.terms.functions import all_of
from attnproof.verify.claims.claim import Claim
from attnproof.verify.problems.about import About
from attnproof.verify.problems.cases import Cases
from attnproof.verify.problems.circuit_inputs import by_name
from attnproof.verify.problems.formula import Formula, Trace
from attnproof.verify.problems.problem import (
    Divergence,
    Point,
    Problem,
    Replay,
    Run,
    Size,
    Variable,
)
from attnproof.verify.simulators.circuit_space import OneCircuit, read_tokens

_SEARCHED_TOKENS = range(1, 7)
_LONGEST_LISTING = 120


class EncodedCircuit(Formula):
    """After each round, up to one more than the circuit needs, the gates that are due are right."""

    def __init__(self, simulator: Simulator, layout: Layout) -> None:
        self.simulator, self.layout, self.space = simulator, layout, OneCircuit(layout)
        self.size = {"tokens": len(layout.order)}
        self.variables = tuple(self.space.variables("x", self.size))
        self.rounds = max(layout.circuit.depths) + 1

    def _due(self, rounds: int) -> list[int]:
        return [gate for gate, depth in enumerate(self.layout.circuit.depths) if depth <= rounds]

    @cached_property
    def trace(self) -> Trace:  # type: ignore[override]
        given = self.space.stand_in([v.term for v in self.variables])
        calls: list[Call] = []
        goals = []
        for rounds in range(self.rounds + 1):
            outputs = record(calls, self.simulator.unrolled(rounds), given.tokens).outputs
            goals += [outputs[given.places[g]] == given.values[g] for g in self._due(rounds)]
        return Trace(all_of(goals).value(), calls=tuple(calls))

    def replay(self, point: Point) -> Replay:
        from attnproof.models.replay.outputs import with_rising_precision
        from attnproof.verify.problems.judge import undecided

        try:
            return with_rising_precision(lambda: self._replay(point))
        except (UndecidedError, UndefinedError) as error:
            return undecided(error)

    def _replay(self, point: Point) -> Replay:
        from attnproof.models.circuits.plain import gate_values
        from attnproof.models.replay import transformer as plain
        from attnproof.models.replay.terms import certain, enter, evaluator, is_zero, leave

        circuit, tokens = self.layout.circuit, self.layout.tokens(point)
        model, period = self.simulator.unrolled(self.rounds), len(self.simulator.round.layers)
        wanted, read = gate_values(circuit, point), evaluator(model.readout.terms)
        for layer, rows in enumerate(plain.layers(model, tokens)):
            # A round with no layers leaves the embedding as the result of every round.
            rounds, rest = divmod(layer, period) if period else (self.rounds, 0)
            outputs = [] if rest else [*map(read, rows)]  # it must be defined at the edges too
            for gate in () if rest else self._due(rounds):
                place, name = self.layout.places[gate], circuit.label(gate)
                (value,) = outputs[place]
                if not certain(is_zero(value - enter(wanted[gate])), "a gate's value"):
                    channel, actual = repr(model.readout.terms[0]), leave(value)
                    return Replay(
                        "fails",
                        by_name([name], [wanted[gate]]),
                        by_name([name], [actual]),
                        runs=(Run(self.simulator.unrolled(rounds), tuple(tokens)),),
                        circuits=(circuit,),
                        divergence=Divergence(
                            layer, place, channel, wanted[gate], actual, name, gate
                        ),
                        notes=(self._described(gate, rounds),),
                    )
        return Replay("holds", runs=(Run(model, tuple(tokens)),), circuits=(circuit,))

    def _described(self, gate: int, rounds: int) -> str:
        circuit = self.layout.circuit
        listing = " ".join(format_slp(circuit).splitlines()[:-1])
        if len(listing) > _LONGEST_LISTING:
            listing = f"{listing[:_LONGEST_LISTING]}..."
        return (
            f"{circuit.label(gate)} (fan-in {len(circuit.gates[gate].operands):,}) is wrong after "
            f"round {rounds}. The tokens encode: {listing}"
        )

    def input_at(self, point: Point) -> Any:
        return self.space.plain(point)

    def point_of(self, shown: Any) -> Point:
        return self.space.point(shown)


class SmallCircuits(Claim):
    """Each small circuit twice: numbered in order, and with scattered ids and shuffled tokens."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self.sizes = simulator, {"tokens": _SEARCHED_TOKENS}
        self.about = About(
            f"{simulator.name} on small circuits",
            inputs="each circuit in two layouts, with any real inputs",
        )

    def problem(self, size: Size) -> Cases:
        listed = shapes(size["tokens"], self.simulator.handles)

        def case(index: int) -> EncodedCircuit:
            shuffled, place = divmod(index, len(listed))
            layout = Layout.plain(circuit_of(listed[place]))
            chosen = layout.scattered(Random(index)) if shuffled else layout
            return EncodedCircuit(self.simulator, chosen)

        return Cases(
            size, 2 * len(listed), case, [Variable(f"x[{k}]") for k in range(size["tokens"])]
        )

    def locate(self, size: Size, shown: Any) -> tuple[Problem, Point]:
        """Any encoded circuit that the simulator handles, however large."""
        layout, inputs = read_tokens(shown, self.simulator)
        return EncodedCircuit(self.simulator, layout), tuple(inputs)
