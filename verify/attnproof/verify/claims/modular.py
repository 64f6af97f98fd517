"""The claim that two circuits compute the same function modulo a prime."""

from __future__ import annotations

from dataclasses import replace

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.semirings import modulo
from attnproof.models.phrases import plural
from attnproof.verify.claims.circuit_equivalence import CircuitEquivalence
from attnproof.verify.claims.claim import Claim
from attnproof.verify.problems.circuit_inputs import CircuitInputs, by_name
from attnproof.verify.problems.problem import Point, Replay, Size, Variable


class ModularEquivalence(Claim):
    """As functions on the field, so x^p equals x. Ports are matched as over the reals."""

    def __init__(self, left: Circuit, right: Circuit, modulus: int) -> None:
        self.ports, self.field = CircuitEquivalence(left, right), modulo(modulus)
        self.modulus, self.sizes = modulus, {}
        self.field.check(left)
        self.field.check(right)
        self.values = 2 if self.ports.boolean else modulus  # that each input takes
        about, inputs = self.ports.about, plural(len(left.inputs), "input")
        self.about = replace(
            about,
            name=f"{about.name} modulo {modulus}",
            statement=f"{about.statement.removesuffix('.')} modulo {modulus}.",
            inputs=f"all values of the {inputs} from 0 to {self.values - 1}",
            numbers=self.field.name,
        )

    def problem(self, size: Size) -> ModularProblem:
        return ModularProblem(self)


class ModularProblem(CircuitInputs):
    """`pairs` are the gates to compare, as (output name, left gate, right gate)."""

    def __init__(self, claim: ModularEquivalence) -> None:
        ports = claim.ports
        super().__init__(ports.left.input_names, ports.boolean)
        self.claim, self.left, self.right = claim, ports.left, ports.right
        self.variables = tuple(Variable(v.name, 0, claim.values - 1, True) for v in self.variables)
        matched = sorted(zip(ports.output_order, ports.right.outputs, strict=True))
        self.pairs = [(*ports.left.outputs[k], gate) for k, (_, gate) in matched]

    def for_right(self, inputs: Point) -> Point:
        return tuple(inputs[k] for k in self.claim.ports.input_order)

    @property
    def replay_seconds(self) -> float:
        return 3e-6 * (len(self.left.gates) + len(self.right.gates))

    def replay(self, point: Point) -> Replay:
        left = self.claim.field.evaluate(self.left, point)
        right = self.claim.field.evaluate(self.right, self.for_right(point))
        differing = [(name, left[a], right[b]) for name, a, b in self.pairs if left[a] != right[b]]
        if not differing:
            return Replay("holds", circuits=(self.left, self.right))
        names, actual, expected = zip(*differing, strict=True)
        note = f"Expected is {self.right.name}; actual is {self.left.name}; both modulo"
        return Replay(
            "fails",
            by_name(names, expected),
            by_name(names, actual),
            circuits=(self.left, self.right),
            notes=(f"{note} {self.claim.modulus}.",),
        )
