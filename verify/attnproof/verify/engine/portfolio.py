"""Decides one problem: tries the methods that apply, and checks what they find."""

from bisect import insort
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from operator import itemgetter
from random import Random
from typing import Any

from attnproof.models import clock
from attnproof.models.discovery import in_each_package, submodules
from attnproof.models.errors import InputError
from attnproof.verify.engine.headway import Headway
from attnproof.verify.engine.method import Candidate, Holds, Method, Open
from attnproof.verify.engine.shrink import shrunk_witness
from attnproof.verify.engine.verdict import SizeResult
from attnproof.verify.problems.about import About
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.problem import Problem
from attnproof.verify.problems.provenance import imports_of, with_provenance
from attnproof.verify.runtime.limits import (
    ChildDiedError,
    InternalError,
    NotApplicableError,
    OutOfTimeError,
)
from attnproof.verify.runtime.work import Progress, Work

METHODS_GROUP = "attnproof.methods"
_AFTER_A_TIE_SECONDS = 4
_MOST_CAUSES = 3
_SPOT_CHECKS = 8
_SPOT_CHECK_SECONDS = 0.02


@cache
def all_methods() -> tuple[Method[Any], ...]:
    """The general ones, then those that a package brings for its own kind of problem."""
    from importlib.metadata import entry_points

    modules = [
        *submodules("attnproof.verify.methods"),
        *in_each_package("attnproof.verify", "methods"),
        *(point.load() for point in entry_points(group=METHODS_GROUP)),
    ]
    return tuple(method for module in modules for method in getattr(module, "METHODS", ()))


def check_method_name(name: str | None) -> None:
    names = sorted({method.name for method in all_methods()})
    if name is not None and name not in names:
        raise InputError(f"there is no method called {name!r}; there are {', '.join(names)}")


def decide(problem: Problem, work: Work) -> SizeResult:
    result = _search(problem, work, shrink=True)
    result = _audited(problem, result, work) if result.status == "proved" else result
    runs = result.witness.replay.runs if result.witness else ()
    calls = problem.calls if isinstance(problem, Formula) and result.status == "proved" else ()
    used = imports_of(
        [*((x.model, len(x.tokens)) for x in runs), *((x.model, len(x.tokens)) for x in calls)]
    )
    return replace(result, imports=(*result.imports, *used))


def _search(problem: Problem, work: Work, *, shrink: bool) -> SizeResult:
    queue, refusals = _plan(problem, work.settings.method, first=True)
    reasons: list[str] = []
    overall, gave_way = work, set[Method[Any]]()
    planned = False
    while queue or not planned:
        if not queue:
            (queue, more), planned = _plan(problem, work.settings.method), True
            refusals = more + refusals
            continue
        estimate, method = queue.pop(0)
        work.progress(method.name)
        method.prepare()
        rivals = [cost for cost, other in queue if other.can_prove and cost < work.remaining]
        turn, began = work, clock.now()
        if rivals:
            turn = work.within(min(work.remaining / 2, max(4 * estimate + 2, min(rivals))))
            if method not in gave_way:
                turn = _watched(turn, min(rivals))
        try:
            finding = method.decide(problem, turn)
        except NotApplicableError as why:
            refusals.append((method.name, str(why)))
            continue
        except ChildDiedError as error:
            finding = Open(str(error))
        except _LaggingError:
            gave_way.add(method)
            insort(queue, (min(rivals), method), key=itemgetter(0))
            continue
        except OutOfTimeError:
            if turn is overall:
                raise
            if turn is work:
                break
            # It now costs at least this much, so its next turn is later and longer.
            insort(queue, (max(estimate, clock.now() - began), method), key=itemgetter(0))
            continue
        if isinstance(finding, Holds):
            return SizeResult(
                problem.size,
                "proved",
                method.name,
                trusted=finding.trusted,
                margin=finding.margin,
                details=finding.details,
                notes=finding.notes,
                given=finding.given,
                assumptions=finding.assumptions,
                skipped=finding.skipped or problem.skips_outputs,
            )
        if isinstance(finding, Candidate):
            outcome = _replayed(problem, finding, method.name, overall.remaining if shrink else 0)
            if isinstance(outcome, SizeResult):
                return outcome
            if finding.certain and work is not overall:
                continue
            if finding.certain:
                # A tie or an undefined value. An exact method may break the tie, but seldom does.
                work = work.within(_AFTER_A_TIE_SECONDS)
            finding = outcome
        if finding.final:
            return SizeResult(problem.size, "unknown", method.name, reason=finding.reason)
        if method.can_prove or work.settings.method:
            reasons.append(f"{method.name}: {finding.reason}")
    if not reasons:
        reasons = [_why_none_applies(refusals, work.settings.method)]
    return SizeResult(problem.size, "unknown", reason="; ".join(dict.fromkeys(reasons)))


class _LaggingError(OutOfTimeError):
    """The method is deciding so little that its rival should go first."""


def _watched(work: Work, rival_seconds: float) -> Work:
    headway = Headway()

    def send(progress: Progress) -> None:
        work.send(progress)
        if progress.decided is not None:
            headway.observe(progress)
            if headway.lags(rival_seconds):
                raise _LaggingError

    return replace(work, send=send)


def _why_none_applies(refusals: Sequence[tuple[str, str]], forced: str | None) -> str:
    """Each cause once, the commonest first."""
    refusing: dict[str, dict[str, None]] = {}
    for method, cause in refusals:
        refusing.setdefault(cause, {})[method] = None
    causes = sorted(refusing, key=lambda cause: -len(refusing[cause]))
    if forced is not None:
        listed = [f"{forced} is not applicable: {cause}" for cause in causes]
        return "; ".join(["not applicable", *listed])
    shown = [f"{cause} ({', '.join(refusing[cause])})" for cause in causes[:_MOST_CAUSES]]
    advice = "Try a smaller --size, or `attnproof fuzz` to look for a counterexample"
    return f"no method applies: {'; '.join(shown) or 'none takes this kind of claim'}. {advice}"


def _plan(
    problem: Problem, forced: str | None, first: bool = False
) -> tuple[list[tuple[float, Method[Any]]], list[tuple[str, str]]]:
    plans, refusals = [], []
    for method in (x for x in all_methods() if x.goes_first == first):
        if isinstance(problem, method.decides) and forced in (None, method.name):
            try:
                plans.append((method.estimate(problem), method))
            except NotApplicableError as why:
                refusals.append((method.name, str(why)))
    return sorted(plans, key=itemgetter(0)), refusals


def _replayed(problem: Problem, found: Candidate, method: str, seconds: float) -> SizeResult | Open:
    """The one place where a size becomes refuted."""
    target = found.problem or problem
    if not target.contains(found.point):
        raise InternalError(f"{method} found an input outside the claim: {found.point}")
    replay = target.replay(found.point)
    if replay.status == "fails":
        witness = shrunk_witness(target, found.point, replay, seconds * found.shrink)
        witness = replace(witness, shortest=found.shortest)
        return SizeResult(problem.size, "refuted", method, margin=replay.margin, witness=witness)
    shown = to_json(target.input_at(found.point))
    if replay.status == "undecided":
        return Open(f"{replay.reason} (on the input {shown})")
    if found.certain:
        raise InternalError(f"{method} and the plain executor disagree on the input {shown}")
    return Open("its candidate counterexample passed when it was replayed")


def _audited(problem: Problem, proof: SizeResult, work: Work) -> SizeResult:
    """A proof stands only if spot checks agree with it, and some input meets the assumptions."""
    work.progress("spot checks")
    stop, statuses = clock.now() + _SPOT_CHECK_SECONDS, []
    for replay in islice(problem.spot_checks(Random(work.settings.seed)), _SPOT_CHECKS):
        if replay.status == "fails" or (replay.reason or "").startswith("undefined"):
            raise InternalError(
                f"{proof.method} proved {work.label}, but a spot check fails: "
                f"{replay.reason or to_json({'expected': replay.expected, 'got': replay.actual})}"
            )
        statuses.append(replay.status)
        if clock.now() > stop:
            break
    proof = replace(proof, details={**proof.details, "spot_checks": statuses.count("holds")})
    if isinstance(problem, Formula):
        # Only running a claim's function shows which models it is about.
        basis = with_provenance(About(""), [call.model for call in problem.calls])
        proof = replace(
            proof,
            assumptions=(*proof.assumptions, *basis.assumptions),
            trusted=(*basis.trusted, *proof.trusted),
            notes=(*basis.notes, *proof.notes),
        )
    contradiction = problem.contradiction()
    if contradiction is None:
        return proof
    if isinstance(problem, Formula):
        proof = replace(proof, assumptions=(*problem.assumption_texts, *proof.assumptions))
    if "holds" in statuses:
        return proof
    any_method = replace(work, settings=replace(work.settings, method=None))
    example = _search(contradiction, any_method, shrink=False)
    if example.status == "refuted":
        return proof
    if example.status == "proved":
        return replace(proof, status="vacuous")
    reason = f"found no input that meets the assumptions ({example.reason})"
    return SizeResult(problem.size, "unknown", proof.method, reason=reason)
