"""`accuracy`: counts at each length, in a child process under the limits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.models.numbers import parse_number
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.generation import conformance
from attnproof.verify.counts.results import Accuracy, Count
from attnproof.verify.engine.originals import against_originals
from attnproof.verify.engine.sizes import RESUMED
from attnproof.verify.engine.verdict import SizeResult
from attnproof.verify.problems.provenance import imports_of
from attnproof.verify.problems.sizes import SizeRequest, refuse_all
from attnproof.verify.runtime.journal import Journal
from attnproof.verify.runtime.limits import (
    InternalError,
    LimitError,
    NotApplicableError,
    OutOfTimeError,
)
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Progress, Work, ignore

if TYPE_CHECKING:
    from attnproof.verify.bounds.expectations import Specified
    from attnproof.verify.bounds.tally import Tally

METHODS = ("enumerate", "sets")
EXAMPLES = 100
WITHIN = "1/4000"
LISTABLE = 10**10  # inputs; up to here the count is exact, whatever `within` is


def accuracy(
    model: Transformer,
    spec: Any,
    size: SizeRequest = None,
    *,
    generate: int | None = None,
    tolerance: object = 0,
    strict_none: bool = False,
    within: object = WITHIN,
    examples: int = EXAMPLES,
    on_progress: Callable[[Progress], None] = ignore,
    **options: Any,
) -> Accuracy:
    """Bounds on the number of failing inputs at each length. They stand if time runs out.

    `spec` is as for `Conformance`, or another model. Where the inputs are too many to list, the
    work stops once the bounds are `within` this share of them. Options are those of `prove`.
    """
    from attnproof.verify.runtime.isolation import run_isolated

    settings, share = _settings(options), Fraction(parse_number(str(within)))
    if share < 0 or examples < 1:
        raise InputError("within cannot be negative, and examples must be at least 1")
    claim = conformance(
        model, spec, generate=generate, tolerance=tolerance, strict_none=strict_none
    )
    refuse_all(size, "accuracy")
    sizes, letters = claim.instances(size), len(claim.space.alphabet)
    lengths = [own["length"] for own in sizes]
    if max(lengths) > 4096:
        raise InputError("accuracy counts at lengths up to 4,096")
    counts = {n: Count(n, letters**n, (0, letters**n), reason="not reached") for n in lengths}
    journal = None if settings.out is None else Journal(settings.out, f"accuracy {claim.name}")
    deadline, notes = clock.now() + settings.timeout, [*claim.about.notes]

    def job(send: Callable[[Any], None]) -> None:
        if settings.scheduler is not None:
            from attnproof.verify.runtime.cluster import connect

            connect(settings.scheduler)
        work = Work(settings, deadline, send=send, journal=journal)
        for done, own in enumerate(sizes):
            turn = replace(work, label=f"{claim.name} length {own['length']}")
            if counts[own["length"]].inputs > LISTABLE:
                turn = turn.within(work.remaining / (len(sizes) - done))
            for count in _counts(claim.problem(own), turn, examples, share):
                send(count)
        if work.tally["resumed parts"]:
            send(RESUMED)

    def receive(message: Count | Progress | str) -> None:
        if isinstance(message, Count):
            counts[message.length] = message
        elif isinstance(message, str):
            notes.append(message)
        else:
            on_progress(message)

    try:
        with claim.in_use():
            run_isolated(
                job, seconds=settings.timeout, memory_mb=settings.memory, on_message=receive
            )
    except LimitError as limit:
        notes.append(f"The count stopped early: {limit}.")
    if journal is not None and all(count.exact for count in counts.values()):
        journal.discard()
    models = [model, *([spec] if isinstance(spec, Transformer) else [])]
    for n in (n for n in lengths if counts[n].informative):
        used = imports_of((x, n + k) for x in models for k in range(generate or 1))
        (result,), caveats = against_originals(
            [SizeResult({}, "proved", imports=tuple(used))], deadline
        )
        notes += caveats
        if result.status == "unknown":
            counts[n] = Count(n, letters**n, (0, letters**n), reason=result.reason)
    return Accuracy(claim.about, tuple(counts.values()), tuple(notes))


def _settings(options: dict[str, Any]) -> Settings:
    settings = Settings(**options)
    if settings.method not in (None, *METHODS):
        raise InputError(
            f"accuracy has the methods {' and '.join(METHODS)}, not {settings.method!r}"
        )
    usual = ("timeout", "memory", "method", "jobs", "scheduler", "out", "seed")
    for name, value in vars(settings).items():
        if (
            value
            and name not in usual
            and (name, value) not in (("require", "decided"), ("require", "given"))
        ):
            raise InputError(f"--{name.replace('_', '-')} has no meaning for a count")
    return settings


def _counts(problem: Specified, work: Work, kept: int, within: Fraction) -> Iterator[Count]:
    from attnproof.verify.bounds.dense.reach import require_rounding_to_nearest
    from attnproof.verify.counts.counting import tallies

    started, inputs = clock.now(), problem.count or 0
    count = Count(len(problem.variables), inputs, (0, inputs))
    reason, tally = "an output is undefined, or too close to call, on the rest", None
    try:
        require_rounding_to_nearest()
        for method, tally in tallies(problem, work, kept):
            count = _count(problem, tally, count, method, clock.now() - started)
            yield count
            if inputs > LISTABLE and count.failing[1] - count.failing[0] <= within * inputs:
                reason = f"stopped within {within} of the inputs"
                break
    except NotApplicableError as why:
        reason = str(why)
    except OutOfTimeError:
        reason = "timed out"
    if (
        tally
        and tally.examples
        and problem.replay(tally.examples[0]).status in ("holds", "excluded")
    ):
        raise InternalError(f"the bounds and the plain executor disagree on {count.examples[0]}")
    yield replace(count, reason=None if count.exact else reason)


def _count(problem: Specified, tally: Tally, before: Count, method: str, seconds: float) -> Count:
    alphabet, inputs = problem.space.alphabet, before.inputs
    lower = max(before.failing[0], tally.wrong, len(tally.examples))
    upper = min(before.failing[1], inputs - tally.right)
    if lower > upper:
        raise InternalError(f"the bounds on the failures cross: {lower} and {upper}")
    by_token: list[dict[Any, int]] = [{} for _ in problem.variables]
    for (position, letter), number in sorted(tally.by_token.items()):
        by_token[position][alphabet[letter]] = number
    return Count(
        before.length,
        inputs,
        (lower, upper),
        [[alphabet[k] for k in word] for word in tally.examples],
        method,
        None if lower == upper else "stopped early",
        tally.free,
        tally.located,
        by_token,
        dict(sorted(tally.by_output.items())),
        seconds,
    )
