"""The claim that a fixed transformer, given a circuit as its input, evaluates that circuit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.simulator import Simulator, encode
from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.phrases import plural
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.problems.about import About
from attnproof.verify.problems.circuit_inputs import CircuitInputs, by_name, describe_inputs
from attnproof.verify.problems.problem import Divergence, Point, Replay, Run, Size

MAX_ROUNDS = 1_000_000
_SPOT_CHECK_ROWS = 4000  # tokens times layers


class Simulation(Claim):
    """`rounds` defaults to the circuit's depth, after its gates are split to fit the simulator."""

    def __init__(self, circuit: Circuit, simulator: Simulator, rounds: int | None = None) -> None:
        self.circuit, self.simulator, self.sizes = simulator.fit(circuit), simulator, {}
        self.rounds = self.circuit.depth if rounds is None else rounds
        if not 0 <= self.rounds <= MAX_ROUNDS:
            raise InputError(f"the number of rounds is from 0 to the limit of {MAX_ROUNDS:,}")
        layers = self.rounds * len(simulator.round.layers)
        self.about = About(
            f"{simulator.name} simulates {circuit.name}",
            f"With {plural(self.rounds, 'round')} ({plural(layers, 'layer')}), {simulator.name} "
            f"returns the outputs of {circuit.name} ({plural(len(self.circuit.gates), 'gate')}, "
            f"depth {self.circuit.depth}), given as {plural(token_count(self.circuit), 'token')}.",
            inputs=f"this circuit; {describe_inputs(circuit, circuit.boolean)}",
            trusted=("the encoding of circuits as tokens",),
        )

    def problem(self, size: Size) -> SimulationProblem:
        model = self.simulator.unrolled(self.rounds)
        return SimulationProblem(self.circuit, model, len(self.simulator.round.layers))


def token_count(circuit: Circuit) -> int:
    return sum(1 + len(gate.operands) for gate in circuit.gates)


class SimulationProblem(CircuitInputs):
    """`period` is the number of layers in a round, after which one more level should be right."""

    def __init__(self, circuit: Circuit, model: Transformer, period: int = 2) -> None:
        super().__init__(circuit.input_names, circuit.boolean)
        self.circuit, self.model, self.period = circuit, model, max(period, 1)

    @property
    def replay_seconds(self) -> float:
        return 1e-4 * token_count(self.circuit) * (1 + len(self.model.layers))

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

        circuit, model = self.circuit, self.model
        wanted, tokens = gate_values(circuit, point), encode(circuit, point)
        read, divergence = evaluator(model.readout.terms), None

        def first_wrong(gates: Sequence[int], rows: Sequence[Any], layer: int) -> Divergence | None:
            for gate in gates:
                (value,) = read(rows[gate])
                if not certain(is_zero(value - enter(wanted[gate])), "a gate's value"):
                    channel, label = repr(model.readout.terms[0]), circuit.label(gate)
                    return Divergence(layer, gate, channel, wanted[gate], leave(value), label, gate)
            return None

        for layer, rows in enumerate(plain.layers(model, tokens)):
            if divergence is None and layer % self.period == 0:
                due = [g for g, depth in enumerate(circuit.depths) if depth <= layer // self.period]
                # The model itself is read out only at the end, and there at every token.
                with suppress(UndefinedError):
                    divergence = first_wrong(due, rows, layer)
        for row in rows:
            read(row)
        last = len(model.layers)
        wrong = [(name, gate) for name, gate in circuit.outputs if first_wrong([gate], rows, last)]
        runs = (Run(model, tuple(tokens)),)
        if not wrong:
            return Replay("holds", runs=runs, circuits=(circuit,))
        names = [name for name, _ in wrong]
        return Replay(
            "fails",
            expected=by_name(names, [wanted[gate] for _, gate in wrong]),
            actual=by_name(names, [leave(read(rows[gate])[0]) for _, gate in wrong]),
            runs=runs,
            circuits=(circuit,),
            divergence=divergence or first_wrong([wrong[0][1]], rows, last),
        )

    def spot_checks(self, random: Random) -> Iterator[Replay]:
        """The plain executor scores every pair of tokens, so a large circuit goes in parts."""
        circuit = self.circuit
        if token_count(circuit) * len(self.model.layers) <= _SPOT_CHECK_ROWS:
            yield from super().spot_checks(random)
        rounds = len(self.model.layers) // self.period
        inner = [g for g, depth in enumerate(circuit.depths) if 0 < depth <= min(rounds, 4)]
        for gate in random.sample(inner, min(len(inner), 32)):
            part = circuit.cone([("part", gate)])
            layers = self.model.layers[: self.period * part.depth]
            if token_count(part) * len(layers) <= _SPOT_CHECK_ROWS:
                small = SimulationProblem(part, replace(self.model, layers=layers), self.period)
                replay = small.replay(small.sample(random))
                # A model can be wrong on a part and right on the whole, so the whole decides.
                yield replay if replay.status == "holds" else self.replay(self.sample(random))
