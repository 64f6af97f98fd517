"""Measurements at several lengths, in a child process under the time and memory limits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, TypeVar

from attnproof.models import clock
from attnproof.verify.engine.portfolio import decide
from attnproof.verify.onelayer.agreement import AgreementProblem
from attnproof.verify.onelayer.polynomials import thresholds
from attnproof.verify.onelayer.question import Question
from attnproof.verify.runtime.isolation import run_isolated
from attnproof.verify.runtime.journal import Journal
from attnproof.verify.runtime.limits import InternalError, LimitError, NotApplicableError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Progress, Work
from attnproof.verify.sensitivity.measure import CircuitSubject, ModelSubject, Sampling, Sensitivity

R = TypeVar("R")

CHECKED_BITS = 8
_SAMPLING_SECONDS = 30.0  # by default, over all lengths
_ELIMINATED_BITS = 4
_ELIMINATION_SECONDS = 3.0


@dataclass
class Finding:
    """What became of one length, or one output of a circuit. `reason` says why nothing did."""

    name: str
    answer: str  # what counts as yes
    output: str | None
    relus: int  # for the one-head bound
    length: int
    measured: Sensitivity | None = None
    reason: str | None = None
    ptf: dict[str, Any] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        return self.measured is None or self.measured.undecided > 0 or "reason" in self.ptf


def within_limits(
    name: str,
    produce: Callable[[Work], Iterable[R]],
    settings: Settings,
    show: Callable[[Progress], None],
) -> tuple[list[R], str | None]:
    """What was produced, and the limit that cut it short, if one did. `name` files the progress."""
    deadline, results = clock.now() + settings.timeout, []
    journal = None if settings.out is None else Journal(settings.out, f"sensitivity of {name}")

    def job(send: Callable[[Any], None]) -> None:
        if settings.scheduler is not None:
            from attnproof.verify.runtime.cluster import connect

            connect(settings.scheduler)
        for result in produce(Work(settings, deadline, send=send, journal=journal)):
            send(result)

    def receive(message: Any) -> None:
        show(message) if isinstance(message, Progress) else results.append(message)

    try:
        run_isolated(job, seconds=settings.timeout, memory_mb=settings.memory, on_message=receive)
    except LimitError as limit:
        return results, str(limit)
    if journal is not None:
        journal.discard()
    return results, None


def survey(
    name: str,
    subjects: Callable[[], Sequence[ModelSubject | CircuitSubject]],
    lengths: Sequence[int],
    sampling: Sampling,
    settings: Settings,
    show: Callable[[Progress], None],
    *,
    ptf: bool,
) -> list[Finding]:
    """At these lengths, or else at each subject's usual ones."""

    def produce(work: Work) -> Iterator[Any]:
        wanted = [(s, n) for s in subjects() for n in lengths or s.usual_lengths(brief=ptf)]
        for subject, length in wanted:
            subject.check(length, sampling)
        yield [Finding(s.name, s.answer, s.output, s.relus, n) for s, n in wanted]
        shared = replace(sampling, seconds=min(sampling.seconds, _SAMPLING_SECONDS / len(wanted)))
        for k, (subject, length) in enumerate(wanted):
            own = replace(work, label=f"{subject.name} {subject.output or f'length {length}'}")
            try:
                yield k, "measured", subject.measure(length, shared, own)
            except NotApplicableError as reason:
                yield k, "reason", str(reason)
        # The polynomials come last, so that they cannot cost a measurement.
        for k, (subject, length) in enumerate(wanted if ptf else ()):
            try:
                if not isinstance(subject, ModelSubject):
                    raise NotApplicableError("this is a circuit, not a one-layer transformer")
                yield k, "ptf", _polynomials(subject.question, length, work)
            except NotApplicableError as reason:
                yield k, "ptf", {"reason": str(reason)}

    results, limit = within_limits(name, produce, settings, show)
    if not results:
        raise LimitError(limit)
    findings: list[Finding] = results[0]
    for k, attribute, value in results[1:]:
        setattr(findings[k], attribute, value)
    for each in findings if limit else ():
        each.reason = None if each.measured else each.reason or limit
        each.ptf = each.ptf or ({"reason": limit} if ptf else {})
    return findings


def _polynomials(question: Question, length: int, work: Work) -> dict[str, Any]:
    from attnproof.verify.onelayer.display import written

    found = thresholds(question, length)
    described = written(found, rounded=True).to_json()
    checks: dict[str, Any] = {"agreeing_inputs": 0, "undecided_inputs": 0, "z3": "not tried"}
    if length <= CHECKED_BITS:
        problem = AgreementProblem(question, found)
        for bits in product((0, 1), repeat=length):
            status = problem.replay(bits).status
            if status == "fails":
                raise InternalError(f"the threshold formula and the model disagree on {bits}")
            checks["agreeing_inputs" if status == "holds" else "undecided_inputs"] += 1
        if length <= _ELIMINATED_BITS:
            checks["z3"] = "unknown"
            solving = replace(work, settings=replace(work.settings, method="z3"))
            with suppress(LimitError):
                checks["z3"] = decide(problem, solving.within(_ELIMINATION_SECONDS)).status
    return described | {"checks": checks}
