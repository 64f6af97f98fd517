"""Runs a saved input against a claim as it now stands."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.models.terms.node import Op, ops_in
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.runnable import with_inputs
from attnproof.verify.engine.verdict import SizeResult, Verdict, Witness, conclude
from attnproof.verify.problems.problem import Point, Problem, Replay
from attnproof.verify.tracing.user_code import user_code
from attnproof.verify.witnesses.record import Record, Subject, subjects

METHOD = "replay"


@dataclass(frozen=True)
class Rerun:
    verdict: Verdict
    status: str  # of the replay: holds, fails, excluded or undecided
    model_changed: bool | None  # None if no model was run, then or now


def choose_claim(record: Record, claims: Sequence[Claim]) -> Claim:
    """The only claim, which may have been renamed, or else the one with the saved name."""
    named = claims if len(claims) == 1 else [c for c in claims if c.name == record.claim]
    if len(named) != 1:
        raise InputError(
            f"{len(named)} of the claims {[claim.name for claim in claims][:12]} are called "
            f"{record.claim!r}; name one, as in file.py::claim"
        )
    return named[0]


def rerun(record: Record, claim: Claim) -> Rerun:
    """Nothing saved is believed but the size and the input. Call this under the limits."""
    started = clock.now()
    problem, point = _locate(record, claim)
    replay = problem.replay(point) if problem.contains(point) else Replay("excluded")
    changed, notes = _changes(record.models, subjects(replay))
    dense = any(Op.ROW in ops_in(run.model.terms()) for run in replay.runs)
    if changed and dense and record.attnproof == "0.1.0":
        changed = None
        notes = ["Release 0.1.0 hashed dense weights in another way, so a change would not show."]
    if replay.status == "fails":
        witness = Witness(problem.input_at(point), problem.size, problem.explain(point, replay))
        result = SizeResult(record.size, "refuted", METHOD, margin=replay.margin, witness=witness)
        notes.insert(0, "The saved input still fails.")
    elif replay.status == "undecided":
        result = SizeResult(record.size, "unknown", METHOD, reason=replay.reason)
    else:
        result = SizeResult(record.size, "tested", METHOD, margin=replay.margin)
        outcome = "now passes" if replay.status == "holds" else "is now outside the claim"
        notes.insert(0, f"The saved input {outcome}. That says nothing about other inputs.")
    if claim.name != record.claim:
        notes.append(f"The witness was saved for {record.claim!r}.")
    about = replace(claim.about, inputs="the saved input", all_sizes=False, trusted=())
    verdict = conclude(about, [record.size], [result], clock.now() - started, notes)
    return Rerun(verdict, replay.status, changed)


def _locate(record: Record, claim: Claim) -> tuple[Problem, Point]:
    try:
        with user_code():
            problem, point = claim.locate(record.size, record.input)
        if len(point) == len(problem.variables):
            return problem, point
        cause = f"the size {record.size} needs {len(problem.variables)} values, not {len(point)}"
    except InputError as error:
        if error.file is not None:
            raise
        sizes = (with_inputs(claim) or claim).sizes
        cause = error.cause
        if not sizes.keys() <= record.size.keys():
            cause = f"the claim has the sizes {[*sizes]}, not {[*record.size]}"
    raise InputError(f"the saved input does not fit {claim.name}: {cause}")


def _changes(then: Sequence[Subject], now: Sequence[Subject]) -> tuple[bool | None, list[str]]:
    if not then or not now:
        return None, []
    saved = [subject.sha256 for subject in then]
    if saved == [subject.sha256 for subject in now]:
        return False, ["The model is the same as when the witness was saved."]
    names = ", ".join(s.name for s in now if s.sha256 not in saved) or "which ones are run"
    return True, [f"The model has changed since the witness was saved ({names})."]
