"""Decides equality modulo a prime by normal form.

On inputs that take q values each (0 to q - 1, where q is the prime, or 2 for bits), x^q = x, and
every function is exactly one polynomial with all exponents below q.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from random import Random
from typing import Any

from attnproof.models.circuits.circuit import Circuit, apply_gate
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Value
from attnproof.verify.backends.polynomial import FLINT, MAX_PRODUCT_WORK, TooLargeError
from attnproof.verify.claims.modular import ModularProblem
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.methods.identities import settle
from attnproof.verify.problems.problem import Point
from attnproof.verify.runtime.work import Work

_SAMPLES = 4


def _reduced(polynomial: Any, values: int) -> Any:
    if max(polynomial.degrees()) < values:
        return polynomial
    terms: Counter[tuple[int, ...]] = Counter()
    for powers, weight in polynomial.terms():
        terms[tuple([k and (int(k) - 1) % (values - 1) + 1 for k in powers])] += int(weight)
    return polynomial.context().from_dict(dict(terms))


def _polynomials(
    problem: ModularProblem, circuit: Circuit, inputs: Sequence[Any], context: Any
) -> list[Any]:
    claim, given = problem.claim, dict(zip(circuit.inputs, inputs, strict=True))
    values: list[Any] = []
    for place, gate in enumerate(circuit.gates):
        operands = [values[operand] for operand in gate.operands]
        if gate.kind == "input":
            value = given[place]
        elif gate.kind == "mul":
            value = context.constant(1)
            for operand in operands:
                if len(value) * len(operand) > MAX_PRODUCT_WORK:
                    raise TooLargeError(f"{circuit.label(place)} has too many monomials")
                value = _reduced(value * operand, claim.values)
        else:
            start = claim.field.element(gate.value) if gate.kind == "const" else 0
            value = sum(operands, context.constant(start))
        values.append(value)
    return values


def _non_root(polynomial: Any, variables: int) -> Point:
    """A reduced polynomial of degree d in a variable survives one of its values from 0 to d."""
    point = []
    for k in range(variables):
        x = next(x for x in count() if not polynomial.subs({k: x}).is_zero())
        polynomial = polynomial.subs({k: x})
        point.append(x)
    return tuple(point)


class ModularNormalForm(Method[ModularProblem]):
    name = "polynomial"
    decides = ModularProblem

    def estimate(self, problem: ModularProblem) -> float:
        return problem.replay_seconds

    def decide(self, problem: ModularProblem, work: Work) -> Finding:
        random = Random(work.settings.seed)
        for point in (problem.sample(random) for _ in range(_SAMPLES)):
            if problem.replay(point).status == "fails":
                return Candidate(point)
        return work.bounded(lambda: self._compare(problem))

    def _compare(self, problem: ModularProblem) -> Finding:
        from flint import fmpz_mod_mpoly_ctx

        variables = len(problem.variables)
        context = fmpz_mod_mpoly_ctx.get(("x", max(variables, 1)), modulus=problem.claim.modulus)
        inputs = tuple(context.gens()[:variables])
        try:
            left = _polynomials(problem, problem.left, inputs, context)
            right = _polynomials(problem, problem.right, problem.for_right(inputs), context)
        except TooLargeError as error:
            return Open(f"the normal form is too large: {error}")
        for _, a, b in problem.pairs:
            if not (gap := left[a] - right[b]).is_zero():
                return Candidate(_non_root(gap, variables))
        return Holds((FLINT.name,))


def _terms(problem: ModularProblem, circuit: Circuit, inputs: Point) -> list[Value]:
    given, domain = dict(zip(circuit.inputs, inputs, strict=True)), Symbolic()
    values: list[Value] = []
    for place, gate in enumerate(circuit.gates):
        if gate.is_source:
            values.append(given.get(place, problem.claim.field.element(gate.value)))
        else:
            whole = apply_gate(gate, [values[operand] for operand in gate.operands], domain)
            values.append(algebra.mod(whole, problem.claim.modulus))
    return values


class ModularSmt(Method[ModularProblem]):
    """A second opinion, and the last resort when the normal form is too large."""

    name = "z3"
    decides = ModularProblem

    def estimate(self, problem: ModularProblem) -> float:
        return 1e4

    def decide(self, problem: ModularProblem, work: Work) -> Finding:
        bits = problem.claim.values == 2
        inputs = tuple(problem.symbolic_inputs() if bits else (v.term for v in problem.variables))
        left = _terms(problem, problem.left, inputs)
        right = _terms(problem, problem.right, problem.for_right(inputs))
        equalities = [algebra.equal(left[a], right[b]) for _, a, b in problem.pairs]
        return settle(equalities, problem.variables, work, ring=None, use_solver=True)


METHODS = (ModularNormalForm(), ModularSmt())
