"""The claim that two circuits compute the same function."""

from __future__ import annotations

from collections.abc import Sequence

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import InputError, UndecidedError
from attnproof.models.terms import algebra
from attnproof.verify.claims.claim import Claim
from attnproof.verify.problems.about import About
from attnproof.verify.problems.circuit_inputs import CircuitInputs, by_name, describe_inputs
from attnproof.verify.problems.formula import Formula, Trace
from attnproof.verify.problems.problem import Point, Replay, Size


class CircuitEquivalence(Claim):
    """Ports are matched by name if both sides have the same names, and otherwise by position.

    `input_order[k]` is the input of `left` that feeds input k of `right`, and `output_order[k]`
    the output of `left` that output k of `right` is compared with.
    """

    def __init__(self, left: Circuit, right: Circuit) -> None:
        self.left, self.right, self.sizes = left, right, {}
        self.boolean = left.boolean or right.boolean
        self.input_order, inputs = self._match(left.input_names, right.input_names, "inputs")
        self.output_order, outputs = self._match(left.output_names, right.output_names, "outputs")
        self.about = About(
            f"{left.name} = {right.name}",
            f"The circuits {left.name} and {right.name} compute the same function.",
            inputs=describe_inputs(left, self.boolean),
            notes=(f"Inputs are matched by {inputs}, and outputs by {outputs}.",),
        )

    def _match(
        self, left: Sequence[str], right: Sequence[str], ports: str
    ) -> tuple[list[int], str]:
        if len(left) != len(right):
            raise InputError(
                f"unequal ports: {self.left.name} has {len(left)} {ports}, "
                f"and {self.right.name} has {len(right)}"
            )
        place = {name: k for k, name in enumerate(left)}
        if place.keys() == set(right):
            return [place[name] for name in right], "name"
        crossed = [(left[k], name) for k, name in enumerate(right) if place.get(name, k) != k]
        warning = "".join(f" (beware: that pairs {a!r} with {b!r})" for a, b in crossed[:1])
        return list(range(len(left))), f"position{warning}"

    def problem(self, size: Size) -> EquivalenceProblem:
        return EquivalenceProblem(self)


class EquivalenceProblem(CircuitInputs, Formula):
    def __init__(self, claim: CircuitEquivalence) -> None:
        super().__init__(claim.left.input_names, claim.boolean)
        self.claim = claim
        inputs = self.symbolic_inputs()
        left = claim.left.evaluate(inputs, Symbolic())
        right = claim.right.evaluate([inputs[k] for k in claim.input_order], Symbolic())
        equalities = (algebra.equal(left[a], right[b]) for a, b in self.compared_gates())
        self.trace = Trace(algebra.conjoin(equalities))

    def compared_gates(self) -> list[tuple[int, int]]:
        """In the order of the left circuit's outputs."""
        left, right = self.claim.left.outputs, self.claim.right.outputs
        pairs = sorted(zip(self.claim.output_order, right, strict=True))
        return [(left[k][1], gate) for k, (_, gate) in pairs]

    @property
    def replay_seconds(self) -> float:
        return 3e-6 * (len(self.claim.left.gates) + len(self.claim.right.gates))

    def replay(self, point: Point) -> Replay:
        from attnproof.models.circuits.plain import gate_values

        claim = self.claim
        try:
            left = gate_values(claim.left, point)
            right = gate_values(claim.right, [point[k] for k in claim.input_order])
        except UndecidedError as error:
            return Replay("undecided", reason=f"numbers too large: {error}")
        pairs, names = self.compared_gates(), claim.left.output_names
        differing = [k for k, (a, b) in enumerate(pairs) if left[a] != right[b]]
        if not differing:
            return Replay("holds", circuits=(claim.left, claim.right))
        shown = [names[k] for k in differing]
        return Replay(
            "fails",
            expected=by_name(shown, [right[pairs[k][1]] for k in differing]),
            actual=by_name(shown, [left[pairs[k][0]] for k in differing]),
            circuits=(claim.left, claim.right),
            notes=(f"Expected is {claim.right.name}; actual is {claim.left.name}.",),
        )
