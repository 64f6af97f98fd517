"""Evaluates a circuit on plain numbers, apart from the number domains that proofs use."""

from collections.abc import Sequence
from math import prod
from typing import Any

from flint import fmpq

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.errors import UndecidedError
from attnproof.models.replay.terms import ONE, ZERO, enter, leave

MAX_BITS = 1_000_000


def gate_values(circuit: Circuit, inputs: Sequence[Any]) -> list[Any]:
    """The value of every gate, from rational or algebraic inputs."""
    given = dict(zip(circuit.inputs, inputs, strict=True))
    values: list[Any] = []
    for place, gate in enumerate(circuit.gates):
        operands = [values[operand] for operand in gate.operands]
        if gate.is_source:
            values.append(enter(given.get(place, gate.value)))
        elif gate.kind == "add":
            values.append(sum(operands, ZERO))
        elif gate.kind == "sign":
            values.append(ONE if operands[0] > 0 else -ONE if operands[0] < 0 else ZERO)
        elif sum(x.height_bits() for x in operands if isinstance(x, fmpq)) > MAX_BITS:
            raise UndecidedError(f"{circuit.label(place)} needs more than {MAX_BITS:,} bits")
        else:
            values.append(prod(operands, start=ONE))
    return [leave(value) for value in values]
