"""Fuzzes one claim under the limits, and makes a verdict of what was seen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.models.phrases import plural
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.every_length import wants_every_length
from attnproof.verify.claims.runnable import with_inputs
from attnproof.verify.engine.verdict import SizeResult, Verdict, Witness, conclude, noted
from attnproof.verify.fuzzing.tally import METHOD, Tally, Update
from attnproof.verify.problems.problem import Size
from attnproof.verify.problems.sizes import SizeRequest
from attnproof.verify.runtime.limits import LimitError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Progress, Work

DEFAULT_EXAMPLES = 200
MAX_EXAMPLES = 10_000_000
_PATTERN_LENGTHS = (32, 33, 256, 257)


def fuzz(
    claim: Claim,
    size: SizeRequest = None,
    *,
    examples: int = DEFAULT_EXAMPLES,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    **options: Any,
) -> Verdict:
    """Draw `examples` inputs over all the sizes. The options include seed, timeout and memory."""
    from attnproof.verify.fuzzing.search import Search, confine_hypothesis
    from attnproof.verify.runtime.isolation import run_isolated

    if not isinstance(claim, Claim):
        raise InputError(f"fuzz() takes a claim, such as a function under @claim, not {claim!r}")
    if not isinstance(examples, int) or not 1 <= examples <= MAX_EXAMPLES:
        raise InputError(f"the number of examples is from 1 to the limit of {MAX_EXAMPLES:,}")
    settings, started = Settings(**options), clock.now()
    tried = with_inputs(claim)
    if tried is None:
        return noted(claim.about, 0.0, ("It has no inputs to try, so it was not fuzzed.",))
    sizes = tried.instances(size)
    drawn_from = len(sizes)
    if wants_every_length(tried, size) and [*sizes[-1]] == ["length"]:
        sizes += [{"length": n} for n in _PATTERN_LENGTHS if n > sizes[-1]["length"]]
    tallies: dict[int, Tally] = {}
    witnesses: dict[int, Witness] = {}

    def receive(message: Update | Progress) -> None:
        if isinstance(message, Progress):
            on_progress(message)
        elif isinstance(message.content, Witness):
            witnesses[message.place] = message.content
        else:
            tallies[message.place] = message.content

    def job(send: Callable[[Any], None]) -> None:
        confine_hypothesis(home)
        work = Work(settings, started + settings.timeout, claim.name, send)
        Search(tried, sizes, work, send).run(examples, drawn_from)

    stopped = None
    try:
        with TemporaryDirectory() as home, claim.in_use():
            run_isolated(
                job, seconds=settings.timeout, memory_mb=settings.memory, on_message=receive
            )
    except LimitError as limit:
        stopped = str(limit)
    about = replace(claim.about, inputs=tried.about.inputs, all_sizes=False, trusted=(), given=())
    results, notes = _results(sizes, tallies, witnesses, stopped)
    notes.append(f"Seed {settings.seed}.")
    # Only the sizes that were drawn count as asked for, so that the scope names no others.
    drawn = [result.size for result in results]
    return conclude(about, drawn, results, clock.now() - started, notes)


def _results(
    sizes: Sequence[Size],
    tallies: Mapping[int, Tally],
    witnesses: Mapping[int, Witness],
    stopped: str | None,
) -> tuple[list[SizeResult], list[str]]:
    failing = min(witnesses, default=len(sizes))
    results = [
        tally.result(sizes[place])
        for place, tally in sorted(tallies.items())
        if place < failing and (tally.held or tally.undefined)
    ]
    if witnesses:
        found, spent = witnesses[failing], tallies.get(failing, Tally()).seconds
        refuted = SizeResult(
            sizes[failing], "refuted", METHOD, spent, margin=found.replay.margin, witness=found
        )
        return [*results, refuted], [f"Shrinking stopped early: {stopped}."] if stopped else []
    held = sum(tally.held for tally in tallies.values())
    summary = f"No failure in {plural(held, 'distinct input')}"
    notes = [f"{summary}. This is a test, not a proof."] if held else []
    tie = next((tally.tie for _, tally in sorted(tallies.items()) if tally.tie), None)
    if tie and held:
        undecided = sum(tally.undecided for tally in tallies.values())
        notes.append(f"{undecided:,} more could not be judged, such as: {tie}")
    if stopped or not results:
        reason = stopped or tie or "no input that was drawn meets the assumptions"
        results.append(SizeResult({}, "unknown", METHOD, reason=reason))
    return results, notes
