"""Takes a claim through its sizes, side by side where that pays, and resumes saved ones."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from attnproof.models import clock
from attnproof.verify.claims.claim import Claim
from attnproof.verify.engine.portfolio import decide
from attnproof.verify.engine.verdict import SizeResult, describe_sizes
from attnproof.verify.problems.problem import Size
from attnproof.verify.runtime.identity import digest_of
from attnproof.verify.runtime.limits import WouldSplitError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.splitting import local_jobs
from attnproof.verify.runtime.work import Work

RESUMED = "Some of the work was read from saved progress."
_SLOW_SIZE_SECONDS = 0.3


def sweep(claim: Claim, sizes: Sequence[Size], work: Work) -> Iterator[SizeResult]:
    """A result for each size in order, up to the first that is refuted."""
    saved = _SavedSizes(claim, sizes, work)
    for size, result in zip(sizes, _results(claim, sizes, work, saved), strict=True):
        saved.add(size, result)
        yield result
        if result.status == "refuted":
            return


class _SavedSizes:
    """Proved sizes, each filed under the digest of the claim and that size."""

    def __init__(self, claim: Claim, sizes: Sequence[Size], work: Work) -> None:
        self._work = work
        # With --emit-smt or --cross-check, the user wants the queries to be made.
        wanted = len(sizes) > 1 and not (work.settings.emit_smt or work.settings.cross_check)
        self._claim = digest_of(claim, work.settings.method) if wanted and work.journal else None
        self._found = work.journal.read(self._claim) if work.journal and self._claim else {}
        self._by_size = {_key(result.size): result for result in self._found.values()}
        self._unsaved: list[tuple[int, SizeResult]] = []

    def get(self, size: Size) -> SizeResult | None:
        found: SizeResult | None = self._by_size.get(_key(size))
        if found is None:
            return None
        return replace(
            found, details={**found.details, "resumed": True}, notes=(*found.notes, RESUMED)
        )

    def add(self, size: Size, result: SizeResult) -> None:
        if self._work.journal and self._claim and _key(size) not in self._by_size:
            if result.status in ("proved", "vacuous"):
                self._unsaved.append((hash(tuple(size.values())), result))
            if self._work.is_long:
                self._work.journal.append(self._claim, self._unsaved)
                self._unsaved = []


def _key(size: Size) -> tuple[tuple[str, int], ...]:
    return tuple(size.items())


def _results(
    claim: Claim, sizes: Sequence[Size], work: Work, saved: _SavedSizes
) -> Iterator[SizeResult]:
    settings, done = work.settings, 0
    # A worker's queries would land on the worker's disk.
    may_share = local_jobs(work) > 1 if settings.scheduler is None else not settings.emit_smt
    while done < len(sizes):
        result = saved.get(sizes[done]) or decide_size(claim, sizes[done], work)
        done += 1
        yield result
        slow = result.seconds >= _SLOW_SIZE_SECONDS and "resumed" not in result.details
        rest = sizes[done:]
        if may_share and slow and "pools" not in result.details and len(rest) > 1:
            may_share = False
            alone = replace(settings, jobs=1, scheduler=None)
            task = partial(_decide_part, claim, alone, work.remaining)
            todo = [size for size in rest if saved.get(size) is None]
            shared = replace(work, journal=None).map("sizes", task, todo, at_once=True)
            try:
                for size in rest:
                    yield saved.get(size) or next(shared)
                    done += 1
            except WouldSplitError:
                pass  # From here on, each size is long enough to use every worker itself.
            finally:
                shared.close()


def _decide_part(claim: Claim, settings: Settings, seconds: float, size: Size) -> SizeResult:
    return decide_size(claim, size, Work(settings, clock.now() + seconds, in_pool=True))


def decide_size(claim: Claim, size: Size, work: Work) -> SizeResult:
    started, label = clock.now(), f"{claim.name} {describe_sizes([size])}".strip()
    own = replace(work, label=label, tally=Counter())
    own.progress("building")
    result = decide(claim.problem(size), own)
    notes = [*result.notes, *([RESUMED] if own.tally["resumed parts"] else [])]
    if own.tally["cvc5 agreed"] or own.tally["cvc5 undecided"]:
        everything = not own.tally["cvc5 undecided"]
        notes.append(f"cvc5 {'agreed with z3' if everything else 'left some queries undecided'}.")
    details = {**{name.replace(" ", "_"): n for name, n in own.tally.items()}, **result.details}
    seconds = clock.now() - started
    return replace(result, size=size, seconds=seconds, details=details, notes=tuple(notes))
