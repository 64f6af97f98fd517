"""Proofs about one-layer models: over all weights, and of the threshold polynomials of one."""

from collections.abc import Sequence
from itertools import combinations, product

from attnproof.models.constructions.one_layer import alternating_readout
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Value, variable
from attnproof.models.terms.substitution import substitute
from attnproof.verify.backends import solver
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.methods.smt import SYMBOLIC_SEMANTICS
from attnproof.verify.onelayer.agreement import AgreementProblem
from attnproof.verify.onelayer.first_order import first_order, without_transcendentals
from attnproof.verify.onelayer.lower_bounds import (
    LONGEST_REPLAY,
    HeadsProblem,
    OneHeadProblem,
    one_head_bound,
)
from attnproof.verify.runtime.limits import InternalError, NotApplicableError
from attnproof.verify.runtime.work import Work

_CONFIRMED_BITS = 6
_MOST_SOLVED_BITS = 12

_DEGREE = (
    "the lemma that h heads and a linear read-out give the sign of a polynomial of degree at most h"
)
_SYMMETRY = "averaging a polynomial over the inputs with k ones keeps its degree in k"
_ONE_HEAD = (
    "the lemma that one head and m ReLUs give the sign of P0 + Σ ±ReLU(Pj) with affine Pj, "
    "also once some bits are fixed"
)
_MAJORITY = (
    "the lemmas that no linear threshold function is more sensitive than majority, and no "
    "Boolean combination more than its parts together"
)


def binomials(n: int) -> list[int]:
    row = [1]
    for k in range(n):
        row.append(row[-1] * (n - k) // (k + 1))
    return row


def certificate_fault(multipliers: Sequence[int], n: int, degree: int) -> str | None:
    """Why these do not show that no polynomial q of this degree is above 0 just at odd k <= n.

    They do if the sum of (-1)^k y_k q(k) is 0 for each q = C(k, d), and so for every q, since
    the right signs would make that sum negative.
    """
    from flint import fmpz_poly

    if len(multipliers) != n + 1 or not all(type(y) is int and y >= 0 for y in multipliers):
        return f"it needs {n + 1} whole numbers, none below 0"
    if not any(multipliers[1::2]):
        return "it gives no weight to an odd count"
    # The coefficient of t^d in the sum of c_k (1 + t)^k is the sum of c_k C(k, d).
    signed = fmpz_poly([-y if k % 2 else y for k, y in enumerate(multipliers)])
    sums = signed(fmpz_poly([1, 1]))
    wrong = next((d for d in range(min(degree, n) + 1) if sums[d] != 0), None)
    return None if wrong is None else f"it does not cancel degree {wrong} on {n} bits"


def _has_parity_sign(score: Value, bits: Sequence[int]) -> Value:
    """Scores scale freely, so the positive ones may be taken to be at least 1."""
    return algebra.at_most(1, score) if sum(bits) % 2 else algebra.at_most(score, 0)


def _polynomial_exists(n: int, degree: int, work: Work) -> solver.Answer:
    """One inequality for each of the 2^n inputs, with no use of symmetry."""
    rows = []
    for bits in product((0, 1), repeat=n):
        ones = [i for i in range(n) if bits[i]]
        monomials = (m for d in range(min(degree, len(ones)) + 1) for m in combinations(ones, d))
        rows.append(_has_parity_sign(algebra.total([variable(f"c{m}") for m in monomials]), bits))
    return solver.solve(rows, (), work)


def _enough_heads(problem: HeadsProblem, last: int) -> Candidate | Open:
    n = problem.length - last
    if problem.length > LONGEST_REPLAY:
        return Open(f"{n} heads are enough, but the model is too long to replay; try --size 4")
    bias, weights = alternating_readout(n)
    return Candidate((last, bias, *weights, *[0] * (len(problem.variables) - 2 - n)))


class Farkas(Method[HeadsProblem]):
    name = "farkas"
    decides = HeadsProblem

    def estimate(self, problem: HeadsProblem) -> float:
        return 1e-7 * problem.length**2

    def decide(self, problem: HeadsProblem, work: Work) -> Finding:
        confirmed = problem.length <= _CONFIRMED_BITS
        for last, n, heads in problem.cases():
            fault = certificate_fault((problem.certificate or binomials)(n), n, heads)
            if fault is not None and heads >= n:
                return _enough_heads(problem, last)
            if fault is not None:
                return Open(f"the certificate is rejected: {fault}", final=True)
            status = _polynomial_exists(n, heads, work).status if confirmed else "unknown"
            if status == "sat":
                raise InternalError(f"z3 contradicts the certificate for {heads} heads on {n} bits")
            confirmed = status == "unsat"
        return Holds(
            ("FLINT's integer polynomials",),
            given=(_DEGREE, _SYMMETRY),
            details={"confirmed_by_z3": confirmed},
            notes=("z3 confirmed the short lengths, with one inequality an input.",) * confirmed,
        )


class HeadsByZ3(Method[HeadsProblem]):
    name = "z3"
    decides = HeadsProblem

    def estimate(self, problem: HeadsProblem) -> float:
        if problem.certificate is not None:
            raise NotApplicableError("the claim brings its own certificate")
        if problem.length > _MOST_SOLVED_BITS:
            raise NotApplicableError(f"it lists all inputs, of at most {_MOST_SOLVED_BITS} bits")
        return 0.02 + 1e-5 * 3.0**problem.length

    def decide(self, problem: HeadsProblem, work: Work) -> Finding:
        for last, n, heads in problem.cases():
            answer = _polynomial_exists(n, heads, work)
            if answer.status == "sat" and heads >= n:
                return _enough_heads(problem, last)
            if answer.status != "unsat":
                return Open(answer.reason or "a polynomial exists, which alone gives no model")
        return Holds((solver.TRUSTED,), given=(_DEGREE,))


class SensitivityBound(Method[OneHeadProblem]):
    name = "sensitivity"
    decides = OneHeadProblem

    def estimate(self, problem: OneHeadProblem) -> float:
        return 1e-6 * problem.length

    def decide(self, problem: OneHeadProblem, work: Work) -> Finding:
        bound = one_head_bound(problem.length, problem.relus)
        if not bound < problem.length:
            return Open(f"the bound is {float(bound):.6g}, not below PARITY's {problem.length}")
        details = {"length": problem.length, "bound": float(bound)}
        return Holds(given=(_ONE_HEAD, _MAJORITY), details=details)


class OneHeadByZ3(Method[OneHeadProblem]):
    name = "z3"
    decides = OneHeadProblem

    def estimate(self, problem: OneHeadProblem) -> float:
        if problem.length > LONGEST_REPLAY:
            raise NotApplicableError(f"it lists all inputs, of at most {LONGEST_REPLAY} bits")
        return 0.02 + 1e-3 * 2.0 ** (problem.length * problem.relus)

    def decide(self, problem: OneHeadProblem, work: Work) -> Finding:
        n, weights = problem.length, problem.variables[1:]
        rows = [[v.term for v in weights[at : at + n + 1]] for at in range(0, len(weights), n + 1)]
        # ReLU(P) is P + ReLU(-P), and P0 can absorb P, so each unit may be off at the zero input.
        off = [algebra.at_most(row[0], 0) for row in rows[1:]]
        for subtracted in range(problem.relus + 1):
            signs = [1] + [-1] * subtracted + [1] * (problem.relus - subtracted)
            conditions = list(off)
            for bits in product((0, 1), repeat=n):
                skip, *units = (algebra.linear(0, (1, *bits), row) for row in rows)
                score = algebra.linear(0, signs, [skip, *map(algebra.relu, units)])
                conditions.append(_has_parity_sign(score, bits))
            answer = solver.solve(conditions, weights, work)
            if answer.status == "sat":
                return Candidate((subtracted, *(answer.values[v.name] for v in weights)))
            if answer.status != "unsat":
                return Open(answer.reason)
        return Holds((solver.TRUSTED,), given=(_ONE_HEAD,), details={"length": n})


class Elimination(Method[AgreementProblem]):
    """The model's existential formula is equivalent to the quantifier-free one."""

    name = "z3"
    decides = AgreementProblem

    def estimate(self, problem: AgreementProblem) -> float:
        return 1 + 0.05 * 2.0 ** min(len(problem.variables), 64)

    def decide(self, problem: AgreementProblem, work: Work) -> Finding:
        return work.bounded(lambda: self._decide(problem, work.watched()))

    def _decide(self, problem: AgreementProblem, work: Work) -> Finding:
        formula = first_order(problem.question, problem.variables)
        (offered,) = substitute([formula.body], formula.witnesses)
        queries = []
        for condition in problem.conditions:
            # Where the tests say no, no reals meet the body. Elsewhere the witnesses do.
            queries.append([formula.body, algebra.negate(condition)])
            queries.append([condition, algebra.negate(offered)])
        for query in queries + [[formula.unanswered]] * (formula.unanswered is not False):
            answer = solver.solve(without_transcendentals(query), problem.variables, work)
            if answer.status == "sat":
                point = tuple(answer.values[v.name] for v in problem.variables)
                return Candidate(point, certain=False)
            if answer.status != "unsat":
                return Open(answer.reason)
        details = {"quantified_reals": len(formula.witnesses)}
        return Holds((SYMBOLIC_SEMANTICS, solver.TRUSTED), details=details)


METHODS = (Farkas(), HeadsByZ3(), SensitivityBound(), OneHeadByZ3(), Elimination())
