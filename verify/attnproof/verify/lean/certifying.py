"""From a verdict to its Lean project, and back to the verdict with Lean's word on it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.induction import Induction
from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.lean import project
from attnproof.verify.lean.checking import check
from attnproof.verify.lean.exporting import is_audited, theorem_for
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.runtime.isolation import run_isolated
from attnproof.verify.runtime.limits import LimitError, NotApplicableError

TRUSTED = ("Lean's kernel", "that the exported statement says what the claim says")
_AUDIT = "What @requires asks of the model is checked by attnproof, and is no part of the theorem."


def through_lean(
    claim: Claim, verdict: Verdict, folder: Path, *, deadline: float, memory_mb: float
) -> Verdict:
    """Whatever goes wrong here, the verdict stands, with a note."""
    entry = project.entry_for(folder, verdict.about)
    entry.remove()  # an earlier run's theorem must not pass for this one's
    if not (verdict.proved or verdict.refuted):
        return verdict
    try:
        with claim.in_use():
            theorem = run_isolated(
                lambda send: _exported(claim, verdict),
                seconds=deadline - clock.now(),
                memory_mb=memory_mb,
            )
    except LimitError as limit:
        theorem = str(limit)
    if isinstance(theorem, str):
        return _noting(verdict, f"Not exported to Lean: {theorem}.")
    if is_audited(claim) and verdict.proved:
        theorem = replace(theorem, notes=(*theorem.notes, _AUDIT))
    project.write(entry, verdict.about, verdict.kind, theorem)
    outcome = check(entry, seconds=deadline - clock.now(), memory_mb=memory_mb)
    if not outcome.certified:
        return _noting(verdict, f"Written to {entry.folder}, but not certified: {outcome.fault}.")
    accepted = f"Lean accepted the statement in {entry.folder / 'Statement.lean'}."
    verdict = _noting(verdict, accepted, *theorem.notes)
    if verdict.witness is not None:
        return replace(verdict, witness=replace(verdict.witness, certified=True))
    # Lean has checked an induction, but not where imported weights came from.
    kept = () if isinstance(claim, Induction) else verdict.about.trusted
    kept = tuple(part for part in kept if part not in theorem.settles)
    return replace(verdict, basis="certified", trusted=(*TRUSTED, *kept), given=())


def _exported(claim: Claim, verdict: Verdict) -> Theorem | str:
    try:
        return theorem_for(claim, verdict)
    except (NotApplicableError, InputError) as cause:
        return str(cause)


def _noting(verdict: Verdict, *notes: str) -> Verdict:
    return replace(verdict, notes=(*verdict.notes, *notes))
