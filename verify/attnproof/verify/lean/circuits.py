"""Theorems about two circuits: that they agree over every field, or differ on one input."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.numbers import Rational
from attnproof.verify.claims.circuit_equivalence import CircuitEquivalence
from attnproof.verify.lean.syntax import NotExportableError, comment, listed, numeral
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.problems.problem import Point

_BLOCK = 100
_MOST_GATES = 20_000


def _definition(name: str, circuit: Circuit, inputs: Sequence[int], outputs: Sequence[int]) -> str:
    """Sums and products become chains of gates with two operands."""
    gates: list[str] = []
    places: list[int] = []
    next_input = count()
    for gate in circuit.gates:
        if gate.kind == "sign":
            raise NotExportableError(f"{circuit.name} has a sign gate, so it is no polynomial")
        if gate.kind == "input":
            gates.append(f".input {inputs[next(next_input)]}")
        elif not gate.operands:
            value = gate.value if gate.kind == "const" else int(gate.kind == "mul")
            gates.append(f".const ({numeral(value.numerator)}) {numeral(value.denominator)}")
        last = places[gate.operands[0]] if gate.operands else len(gates) - 1
        for operand in gate.operands[1:]:
            top = len(gates) - 1
            gates.append(f".{gate.kind} {top - last} {top - places[operand]}")
            last = top + 1
        places.append(last)
        if len(gates) > _MOST_GATES:
            raise NotExportableError(f"{circuit.name} has more than {_MOST_GATES:,} gates")
    blocks = [listed(gates[start : start + _BLOCK]) for start in range(0, len(gates), _BLOCK)]
    ends = listed(str(len(gates) - 1 - places[gate]) for gate in outputs)
    return "\n".join(
        [
            comment(f"The circuit {circuit.name}."),
            *(f"def {name}{k} : List Gate := {block}" for k, block in enumerate(blocks)),
            f"def {name} : Circuit := ⟨{listed(f'{name}{k}' for k in range(len(blocks)))}, {ends}⟩",
        ]
    )


def _both(ports: CircuitEquivalence) -> str:
    left, right = ports.left, ports.right
    matched = [gate for _, (_, gate) in sorted(zip(ports.output_order, right.outputs, strict=True))]
    return "\n\n".join(
        [
            comment(
                f"Inputs: {' '.join(left.input_names)}\nOutputs: {' '.join(left.output_names)}"
            ),
            _definition("left", left, range(len(left.inputs)), [gate for _, gate in left.outputs]),
            _definition("right", right, ports.input_order, matched),
        ]
    )


def agreement(ports: CircuitEquivalence, characteristic: int) -> Theorem:
    statement = (
        f"{_both(ports)}\n\n"
        f"-- They agree on all inputs, in every field of characteristic {characteristic}.\n"
        "def statement : Prop :=\n"
        f"  ∀ (K : Type) [Lean.Grind.Field K] [Lean.Grind.IsCharP K {characteristic}] "
        "(inputs : List K),\n    left.run inputs = right.run inputs"
    )
    proof = (
        "theorem verdict : statement := fun _ _ _ =>\n"
        f"  Circuit.agree {characteristic} left right (by decide +kernel)"
    )
    return Theorem(("Circuit",), statement, ("NormalForm",), proof)


def difference(ports: CircuitEquivalence, characteristic: int, point: Point) -> Theorem:
    if not all(isinstance(x, Rational) for x in point):
        raise NotExportableError("its counterexample is irrational")
    differ = "left.run witness ≠ right.run witness"
    if characteristic:
        differ = (
            "∃ gap ∈ List.zipWith (· - ·) (left.run witness) (right.run witness),\n"
            f"    gap.num % {characteristic} ≠ 0 ∧ gap.den % {characteristic} ≠ 0"
        )
    statement = (
        f"{_both(ports)}\n\ndef witness : List Rat := {listed(map(numeral, point))}\n\n"
        f"def statement : Prop :=\n  {differ}"
    )
    proof = "theorem verdict : statement := by\n  unfold statement\n  decide +kernel"
    return Theorem(("Circuit",), statement, (), proof)
