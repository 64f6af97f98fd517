"""Compares two Boolean circuits on every input, many inputs to a machine word."""

from __future__ import annotations

from functools import partial
from operator import ne, or_
from typing import TYPE_CHECKING

from attnproof.verify.claims.circuit_equivalence import EquivalenceProblem
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

if TYPE_CHECKING:
    from attnproof.models.circuits.packed import BitProgram, Wire

MAX_INPUTS = 36
_MOST_BYTES = 1 << 26  # in all registers together
_OPERATIONS_A_PART = 1 << 35
_SECONDS_AN_OPERATION = 1e-11
_SETTING_UP_SECONDS = 0.02


def _miter(problem: EquivalenceProblem) -> tuple[BitProgram, Wire]:
    """A wire that is 1 where some output differs."""
    from attnproof.models.circuits.packed import BitProgram, ManyValuesError, Wire

    claim, program = problem.claim, BitProgram(len(problem.variables))
    try:
        left = program.wires(claim.left, range(program.width))
        right = program.wires(claim.right, claim.input_order)
    except ManyValuesError:
        raise NotApplicableError("a gate takes more than two values") from None
    differs = Wire(None, (False, False))
    for a, b in problem.compared_gates():
        differs = program.joined(or_, differs, program.joined(ne, left[a], right[b]))
    return program, differs


def _first_difference(program: BitProgram, wire: Wire, block: int, inputs: range) -> int | None:
    import numpy as np

    table = program.table(wire, 0, inputs, block)
    if not table.any():
        return None
    octet = int(np.argmax(table != 0))
    return inputs.start + 8 * octet + int(np.unpackbits(table[octet], bitorder="little").argmax())


class TruthTables(Method[EquivalenceProblem]):
    name = "truth-table"
    decides = EquivalenceProblem

    def estimate(self, problem: EquivalenceProblem) -> float:
        claim = problem.claim
        if not claim.boolean:
            raise NotApplicableError("there are infinitely many inputs")
        if len(problem.variables) > MAX_INPUTS:
            raise NotApplicableError(f"the circuits have more than {MAX_INPUTS} inputs")
        gates = len(claim.left.gates) + len(claim.right.gates)
        seconds = gates * _SECONDS_AN_OPERATION * (1 << len(problem.variables))
        # A solver's time is a guess and this is not, so a short table goes before any solver.
        return _SETTING_UP_SECONDS + (seconds if seconds > 1 else 0)

    def decide(self, problem: EquivalenceProblem, work: Work) -> Finding:
        if work.settings.method is None and (work.settings.emit_smt or work.settings.cross_check):
            raise NotApplicableError("it makes no solver query to save or cross-check")
        program, differs = _miter(problem)
        count, steps = max(8, 1 << program.width), len(program.steps) + program.width + 1
        block = min(count, 1 << 18, 1 << max(3, (8 * _MOST_BYTES // steps).bit_length() - 1))
        size = min(count, max(block, 1 << (_OPERATIONS_A_PART // steps).bit_length() - 1))
        parts = [range(start, start + size) for start in range(0, count, size)]
        task = partial(_first_difference, program, differs, block)
        for found in work.map("comparing truth tables", task, parts):
            if found is not None:
                return Candidate(tuple(found >> k & 1 for k in range(program.width)))
        trusted = ("attnproof's packed truth tables", "numpy")
        return Holds(trusted, details={"inputs": 1 << program.width})


METHODS = (TruthTables(),)
