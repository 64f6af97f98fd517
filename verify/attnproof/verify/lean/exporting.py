"""Picks the theorem that says what a verdict says."""

from __future__ import annotations

from attnproof.verify.claims.circuit_equivalence import CircuitEquivalence
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.modular import ModularEquivalence
from attnproof.verify.claims.requirements import AuditedClaim
from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.lean import circuits, sized
from attnproof.verify.lean.syntax import NotExportableError
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.problems.exact_json import to_json


def theorem_for(claim: Claim, verdict: Verdict) -> Theorem:
    while type(claim) is AuditedClaim:
        claim = claim.inner
    if verdict.witness is not None:
        problem, point = claim.locate(verdict.witness.size, to_json(verdict.witness.input))
        if (pair := _circuits(claim)) is not None:
            return circuits.difference(*pair, point)
        return sized.refutation(problem, point)
    if verdict.basis != "decided":
        raise NotExportableError("its proof rests on hand steps")
    if (pair := _circuits(claim)) is not None:
        return circuits.agreement(*pair)
    return sized.listing([claim.problem(result.size) for result in verdict.sizes])


def _circuits(claim: Claim) -> tuple[CircuitEquivalence, int] | None:
    """Its two circuits, and the characteristic of their field. A subclass may say more."""
    if type(claim) is ModularEquivalence:
        return claim.ports, claim.modulus
    return (claim, 0) if type(claim) is CircuitEquivalence else None
