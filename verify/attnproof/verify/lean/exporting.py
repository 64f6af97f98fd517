"""Picks the theorem that says what a verdict says."""

from __future__ import annotations

from collections.abc import Sequence

from attnproof.models.errors import InputError
from attnproof.verify.claims.circuit_equivalence import CircuitEquivalence
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.every_length import EveryLength
from attnproof.verify.claims.induction import Induction
from attnproof.verify.claims.modular import ModularEquivalence
from attnproof.verify.claims.requirements import AuditedClaim
from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.lean import circuits, simulators, sized, stacks
from attnproof.verify.lean.bodies import body_of
from attnproof.verify.lean.counted import by_counts
from attnproof.verify.lean.syntax import NotExportableError
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.lean.unsized import by_induction
from attnproof.verify.preisach.induction import EverettSum, StackEqualsRelays
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.problems.problem import Size
from attnproof.verify.simulators.encoded import EncodedCircuit
from attnproof.verify.simulators.every_circuit import EveryCircuit


def theorem_for(claim: Claim, verdict: Verdict) -> Theorem:
    claim = _without_audit(claim)
    if verdict.witness is not None:
        problem, point = claim.locate(verdict.witness.size, to_json(verdict.witness.input))
        if (pair := _circuits(claim)) is not None:
            return circuits.difference(*pair, point)
        if type(problem) is EncodedCircuit:
            return simulators.refutation(problem, point)
        return sized.refutation(problem, point)
    theorem = _from_library(claim)
    if theorem is not None and {*verdict.given} <= {*theorem.settles}:
        return theorem
    if verdict.basis != "decided":
        raise NotExportableError("its proof rests on hand steps")
    if (pair := _circuits(claim)) is not None:
        return circuits.agreement(*pair)
    if type(claim) is EveryLength:
        space, body = body_of(_without_audit(claim.bounded))
        return by_induction(space.alphabet, claim.least, None, body)
    if type(claim) is Induction and claim.bounded is not None:
        space, body = body_of(claim.bounded)
        return by_induction(space.alphabet, claim.least, None, body)
    return _bounded(claim, [result.size for result in verdict.sizes])


def is_audited(claim: Claim) -> bool:
    return isinstance(claim.bounded if isinstance(claim, EveryLength) else claim, AuditedClaim)


def _without_audit(claim: Claim) -> Claim:
    return _without_audit(claim.inner) if type(claim) is AuditedClaim else claim


def _from_library(claim: Claim) -> Theorem | None:
    """The library has its own argument for these kinds of claim, in place of their hand steps."""
    if type(claim) is StackEqualsRelays:
        return stacks.stack_equals_relays(claim.rules)
    if type(claim) is EverettSum:
        return stacks.everett_sum(claim.rules)
    if type(claim) is EveryCircuit:
        return simulators.simulates_every_circuit(claim.simulator)
    return None


def _bounded(claim: Claim, sizes: Sequence[Size]) -> Theorem:
    """Words are listed only if neither induction nor counting applies."""
    lengths = [n for size in sizes for n in size.values()]
    try:
        if len(lengths) != len(sizes) or lengths != list(range(lengths[0], lengths[-1] + 1)):
            raise NotExportableError("its sizes are not one range of lengths")
        space, body = body_of(claim)
        return by_induction(space.alphabet, lengths[0], lengths[-1], body)
    except (InputError, AttributeError, TypeError) as obstacle:
        # The last two come from code that takes the word for a tuple.
        route, cause = "induction", str(obstacle).partition("\n")[0]
    problems = [claim.problem(size) for size in sizes]
    try:
        if (theorem := by_counts(problems)) is not None:
            return theorem
    except NotExportableError as obstacle:
        route, cause = "counting", str(obstacle)
    try:
        return sized.listing(problems)
    except NotExportableError as error:
        causes = dict.fromkeys([str(error), cause])
        raise NotExportableError(f"; as for {route}, ".join(causes)) from None


def _circuits(claim: Claim) -> tuple[CircuitEquivalence, int] | None:
    """Its two circuits, and the characteristic of their field. A subclass may say more."""
    if type(claim) is ModularEquivalence:
        return claim.ports, claim.modulus
    return (claim, 0) if type(claim) is CircuitEquivalence else None
