"""`prove`: decides a claim over its sizes, in a child process under the limits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.verify.claims.claim import Claim, Note
from attnproof.verify.claims.every_length import at_every_length
from attnproof.verify.engine.headway import Headway
from attnproof.verify.engine.originals import against_originals
from attnproof.verify.engine.portfolio import check_method_name
from attnproof.verify.engine.verdict import SizeResult, Verdict, conclude, noted
from attnproof.verify.problems.sizes import SizeRequest
from attnproof.verify.runtime.journal import Journal
from attnproof.verify.runtime.limits import LimitError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Progress, Work, ignore

# Loaded before forking, so that each claim does not pay for them again.
_SHARED_MODULES = ("z3", "attnproof.verify.problems.judge")


def prove(
    claim: Claim,
    size: SizeRequest = None,
    *,
    on_progress: Callable[[Progress], None] = ignore,
    **options: Any,
) -> Verdict:
    """Decide a claim at its own sizes, or at `size`. The options are the fields of `Settings`."""
    from attnproof.verify.engine.sizes import sweep
    from attnproof.verify.runtime.isolation import run_isolated

    if not isinstance(claim, Claim):
        raise InputError(f"prove() takes a claim, such as a function under @claim, not {claim!r}")
    settings = Settings(**options)
    check_method_name(settings.method)
    if settings.cross_check and find_spec("cvc5") is None:
        raise InputError("--cross-check needs cvc5; install the extra attnproof[cvc5]")
    if settings.emit_smt is not None:  # the claim's file may change the working folder
        settings = replace(settings, emit_smt=settings.emit_smt.absolute())
    lean = settings.lean and settings.lean.absolute()
    if lean is not None:
        from attnproof.verify.lean.project import check_folder

        check_folder(lean)
    claim = at_every_length(claim, size)
    sizes = claim.instances(size)
    journal = None if settings.out is None else Journal(settings.out, claim.name)
    for module in _SHARED_MODULES:
        import_module(module)
    started = clock.now()
    results: list[SizeResult] = []
    headway = Headway()

    def job(send: Callable[[Any], None]) -> Sequence[str]:
        if isinstance(claim, Note):
            return claim.measure()
        if settings.scheduler is not None:
            from attnproof.verify.runtime.cluster import connect

            connect(settings.scheduler)
        work = Work(settings, started + settings.timeout, claim.name, send, journal=journal)
        for result in sweep(claim, sizes, work):
            results.append(result)
            send(result)
        witness = results[-1].witness
        proved = [result.size for result in results if result.status == "proved"]
        return claim.remarks(proved, None if witness is None else witness.input)

    def receive(message: SizeResult | Progress) -> None:
        if isinstance(message, SizeResult):
            results.append(message)
        else:
            headway.observe(message)
            on_progress(message)

    notes: Sequence[str] = ()
    try:
        with claim.in_use():
            notes = run_isolated(
                job, seconds=settings.timeout, memory_mb=settings.memory, on_message=receive
            )
    except LimitError as limit:
        if isinstance(claim, Note):
            notes = (f"The measurement stopped: {limit}.",)
        elif len(results) < len(sizes) and not any(r.status == "refuted" for r in results):
            results.append(SizeResult(sizes[len(results)], "unknown", reason=headway.reason(limit)))
    if isinstance(claim, Note):
        return noted(claim.about, clock.now() - started, notes)
    results, caveats = against_originals(results, started + settings.timeout)
    verdict = conclude(claim.about, sizes, results, clock.now() - started, [*notes, *caveats])
    if journal is not None and verdict.kind != "unknown":
        journal.discard()
    if lean is not None:
        from attnproof.verify.lean.certifying import through_lean

        deadline = started + settings.timeout
        verdict = through_lean(claim, verdict, lean, deadline=deadline, memory_mb=settings.memory)
    return verdict.demanding(settings.require)
