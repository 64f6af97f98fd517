"""The methods for a claim at every length. They take turns, each longer than the last."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, islice, product
from math import inf
from typing import TYPE_CHECKING, Any, cast

from attnproof.models import clock
from attnproof.verify.claims.every_length import EveryLengthProblem
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.problems.about import About
from attnproof.verify.problems.provenance import stored_weights, with_provenance
from attnproof.verify.runtime.limits import LimitError, NotApplicableError, OutOfTimeError
from attnproof.verify.runtime.work import Work

if TYPE_CHECKING:
    from attnproof.verify.engine.verdict import SizeResult
    from attnproof.verify.lengths.system import System

STREAMS = "attnproof's reading of the model and the claim as streams"
_OWN_SHARE = 1e12  # an estimate so large that the engine leaves the timing to the method
_SHORT = 12  # a longer witness is left as the search built it
_WINDOWS = (4, 10)
_FEW_RUNS = ((1, 1, 1, 1), (1, 2, 1, 1))  # the sizes of their blocks
_MANY_RUNS = ((1,) * 14, (1, 1, 2, 1, 2, 1, 1))
_WIDE_QUERY = 5
_MOST_FAMILIES = 300


class _Route(Method[EveryLengthProblem]):
    decides = EveryLengthProblem

    def __init__(
        self, seconds: float = inf, share: float = 0.5, *, last: bool = True, early: bool = False
    ) -> None:
        """A turn has at most these seconds, and this share of what is left."""
        self._seconds, self._share, self._last, self._early = seconds, share, last, early

    def estimate(self, problem: EveryLengthProblem) -> float:
        return _OWN_SHARE + METHODS.index(self)

    def decide(self, problem: EveryLengthProblem, work: Work) -> Finding:
        alone = work.settings.method is not None
        seconds = (
            work.remaining * 0.95 if alone else min(self._seconds, work.remaining * self._share)
        )
        finding: Finding = Open("not finished; try a larger --timeout")
        if self.name not in problem.progress and (self._last or not alone):
            try:
                found = self.attempt(problem, turn := work.within(seconds))
                while isinstance(found, Holds) and problem.statement is not problem.statements[-1]:
                    problem.lemma_proofs.append(found)
                    problem.progress.clear()
                    found = self.attempt(problem, turn)
                whole = _completed(problem, found, work) if isinstance(found, Holds) else found
                problem.progress[self.name] = whole
            except OutOfTimeError:
                pass
            except NotApplicableError as why:
                problem.progress[self.name] = Open(str(why))
        finding = cast(Finding, problem.progress.get(self.name, finding))
        silent = problem.obstacle and not alone and not isinstance(self, EachLength)
        if isinstance(finding, Open) and (silent or not self._last):
            raise NotApplicableError(finding.reason)
        return finding

    @abstractmethod
    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding: ...


def _one_length(problem: EveryLengthProblem, length: int, work: Work) -> SizeResult:
    from attnproof.verify.engine.portfolio import decide

    return decide(problem.at(length), replace(work, settings=replace(work.settings, method=None)))


def _refutation(
    problem: EveryLengthProblem, length: int, result: SizeResult, shortest: bool
) -> Candidate:
    from attnproof.verify.problems.exact_json import to_json

    assert result.witness is not None
    own = problem.at(length)
    return Candidate(own.point_of(to_json(result.witness.input)), own, False, shortest, False)


def _completed(problem: EveryLengthProblem, proof: Holds, work: Work) -> Finding:
    """The routes leave out the empty word, and know nothing of where a model came from."""
    if problem.least == 0:
        empty = _one_length(problem, 0, work)
        if empty.status == "refuted":
            return _refutation(problem, 0, empty, shortest=True)
        if empty.status not in ("proved", "vacuous"):
            return Open(f"at length 0: {empty.reason}", final=True)
    models = [call.model for call in problem.statement.calls]
    basis, lemmas = with_provenance(About(""), models), problem.lemma_proofs
    live = [x.name for x in models if (weights := stored_weights(x)) and weights.comparison]
    caveat = (
        "was compared with the original at a few lengths only, so the verdict is about its weights"
    )
    return replace(
        proof,
        trusted=(*basis.trusted, STREAMS, *(x for p in (*lemmas, proof) for x in p.trusted)),
        details={**proof.details, **({"lemmas": [p.details for p in lemmas]} if lemmas else {})},
        assumptions=(*problem.assumption_texts, *basis.assumptions),
        notes=(*basis.notes, *(f"The import of {name} {caveat}." for name in live), *proof.notes),
    )


def _failing(
    problem: EveryLengthProblem, rows: Sequence[Mapping[str, Any]], constants: Mapping[str, Any]
) -> Candidate | None:
    """A search's word, if it really fails."""
    if len(rows) < problem.least:
        return None
    own, point = problem.for_replay(len(rows)), problem.point(rows, constants)
    if not own.contains(point) or own.replay(point).status != "fails":
        return None
    return Candidate(point, own, shrink=len(rows) <= _SHORT)


class ShortWords(_Route):
    """Most faults show on a short word, and trying those in order gives a shortest one."""

    name, can_prove = "short-words", False
    _WORDS, _SECONDS = 32, 0.5

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        stop, settled, tried = clock.now() + self._SECONDS, True, count(1)
        for length in range(problem.least, problem.least + _SHORT):
            own = problem.for_replay(length)
            if own.count is None:
                break
            for point in product(*(v.values or () for v in own.variables)):
                status = own.replay(point).status
                if status == "fails":
                    return Candidate(point, own, shortest=settled)
                settled = settled and status != "undecided"
                if next(tried) == self._WORDS or clock.now() > stop:
                    return Open("no short word fails")
        return Open("no short word fails")


class Automaton(_Route):
    name = "automaton"

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        from attnproof.verify.lengths.automata import Chain

        if (work.settings.emit_smt or work.settings.cross_check) and not self._last:
            raise OutOfTimeError  # its check has no query, so the other routes go first
        if Chain not in problem.progress:
            problem.progress[Chain] = Chain(problem.statement)
        chain: Chain = problem.progress[Chain]
        found = chain.run(work)
        if isinstance(found, Holds):
            return found
        own = problem.for_replay(len(found))
        alone = len(problem.statements) == 1  # a lemma may fail later than the claim does
        shortest, shrink = alone and problem.least > 0, len(found) <= _SHORT
        return Candidate(problem.point(found, {}), own, alone, shortest, shrink)


class Counters(_Route):
    name = "counters"

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        for window in _WINDOWS:
            system, windowed = _system(problem, window, work)
            if (finding := self._decided(problem, system, work)) is not None:
                return finding
            if not windowed:
                break
        if found := _by_few_runs(problem, system, work, 1):
            return found
        cause = ", having kept only the signs or bounds of some values" * system.lossy
        return Open(f"found no invariant{cause}")

    def _decided(self, problem: EveryLengthProblem, system: System, work: Work) -> Finding | None:
        from attnproof.verify.backends.solver import TRUSTED
        from attnproof.verify.lengths.invariants import LEVELS, Search
        from attnproof.verify.lengths.showing import invariant_details
        from attnproof.verify.lengths.system import confirmed

        progress = problem.progress
        for level in LEVELS:
            if (system, level) not in progress:
                if level == 1 and (found := _by_few_runs(problem, system, work, 0.2)):
                    return found
                progress[system, level] = Search(system, level, work)
            invariant = progress[system, level].run(work)
            if invariant is not None and confirmed(system, invariant.term, work):
                return Holds((TRUSTED,), details=invariant_details(system, invariant))
        return None


def _system(problem: EveryLengthProblem, window: int, work: Work) -> tuple[System, bool]:
    from attnproof.verify.lengths.counters import system_of

    if window not in problem.progress:
        problem.progress[window] = system_of(problem.statement, work, window)
    found: tuple[System, bool] = problem.progress[window]
    return found


def _by_few_runs(
    problem: EveryLengthProblem, system: System, work: Work, seconds: float
) -> Candidate | None:
    for blocks in _FEW_RUNS:
        with suppress(OutOfTimeError):
            if found := _by_runs(problem, system, blocks, work.within(seconds)):
                return found
    return None


def _by_runs(
    problem: EveryLengthProblem, system: System, blocks: Sequence[int], work: Work
) -> Candidate | None:
    from attnproof.verify.lengths.runs import Runs

    if (key := (system, blocks)) not in problem.progress:
        markers = [1] * problem.statement.before, [1] * problem.statement.after
        problem.progress[key] = Runs(system, [*markers[0], *blocks, *markers[1]], work)
    for rows in problem.progress[key].candidates(work):
        if found := _failing(problem, rows, rows[0]):
            return found
    return None


class Positions(_Route):
    name = "positions"

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        from attnproof.verify.lengths.positions import PositionSearch

        if not self._last and not self._promising(problem):
            raise OutOfTimeError
        if PositionSearch not in problem.progress:
            problem.progress[PositionSearch] = PositionSearch(problem.statement)
        search: PositionSearch = problem.progress[PositionSearch]
        return search.run(work, partial(_failing, problem))

    def _promising(self, problem: EveryLengthProblem) -> bool:
        """The other routes keep a memory for each query, which grows if scores fade."""
        from attnproof.models.terms.node import names_in
        from attnproof.models.transformer.heads import OFFSET
        from attnproof.verify.streams.statement import Pool

        heads = [x for x in problem.statement.streams if isinstance(x, Pool)]
        if self._early:
            fading = (x for x in heads if OFFSET.payload in names_in([x.score]))
            return any(len(x.query) >= _WIDE_QUERY for x in heads) or any(x.query for x in fading)
        if _WINDOWS[0] not in problem.progress:
            return True
        return self._seconds > 1 and any(names_in([x.score]) for x in heads)


class LongWords(_Route):
    """Words u v v ... v x on the plain executor, and then many runs of any length."""

    name, can_prove = "long-words", False

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        if "pumping" not in problem.progress:
            problem.progress["pumping"] = _pumped(problem)
        finished = True
        for blocks in _MANY_RUNS:
            try:
                part = work.within(work.remaining / 3)
                if found := _by_runs(problem, _system(problem, _WINDOWS[0], part)[0], blocks, part):
                    return found
            except OutOfTimeError:
                finished = False
            except NotApplicableError:
                break
        for found, next_seconds in problem.progress["pumping"]:
            if isinstance(found, Candidate):
                return found
            if next_seconds > work.remaining:
                raise OutOfTimeError
        if not finished:
            raise OutOfTimeError
        return Open("no long word with a simple pattern fails")


def _pumped(problem: EveryLengthProblem) -> Iterator[tuple[Candidate | None, float]]:
    """Before each word, how long it may take; and at last a failing word, if there is one."""
    from attnproof.verify.claims.open_claims import spaces_of
    from attnproof.verify.lengths.pumping import REPEATS, families, fewest_repeats
    from attnproof.verify.problems.spaces import Words

    space, *others = [*spaces_of(problem.claim).values(), None]
    if len(others) != 1 or not isinstance(space, Words):
        return
    pace = 0.0  # seconds for a pair of positions

    def fails(word: Sequence[int]) -> bool:
        nonlocal pace
        if len(word) < problem.least:
            return False
        started, replay = clock.now(), problem.for_replay(len(word)).replay(tuple(word))
        pace = (clock.now() - started) / len(word) ** 2
        return replay.status == "fails"

    for repeats in REPEATS:
        for family in islice(families(len(space.alphabet)), _MOST_FAMILIES):
            yield None, pace * len(word := family.word(repeats)) ** 2
            if fails(word):
                word = family.word(fewest_repeats(family, repeats, fails))
                yield Candidate(word, problem.for_replay(len(word)), shrink=len(word) <= _SHORT), 0


class EachLength(_Route):
    """When nothing else decides: how far the claim holds, one length at a time."""

    name = "each-length"
    _MOST = 64

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        from attnproof.verify.engine.verdict import describe_sizes
        from attnproof.verify.runtime.isolation import run_isolated

        def job(send: Callable[[SizeResult], None]) -> None:
            for length in range(problem.least, problem.least + self._MOST):
                send(result := _one_length(problem, length, work.watched()))
                if result.status in ("refuted", "unknown"):
                    return

        results: list[SizeResult] = []
        with suppress(LimitError):
            run_isolated(job, seconds=work.remaining, on_message=results.append)
        proved, stopped = [], ""
        for length, result in enumerate(results, problem.least):
            if result.status == "refuted":
                return _refutation(problem, length, result, shortest=True)
            if result.status == "unknown":
                stopped = f"; at length {length}: {result.reason}"
            proved += [{"length": length}] * (result.status == "proved")
        reach = f"proved for {describe_sizes(proved)}" if proved else "proved for no length"
        cause = f"; not stated for all lengths: {problem.obstacle}" if problem.obstacle else ""
        return Open(reach + stopped + cause)


_TURNS = (Automaton, Counters, Positions, LongWords)
METHODS: tuple[_Route, ...] = (
    ShortWords(),
    Positions(1.5, 0.25, last=False, early=True),
    *(route(0.7, 0.25, last=False) for route in _TURNS),
    *(route(2, 0.3, last=False) for route in _TURNS),
    *(route(5, 0.3, last=False) for route in _TURNS),
    *(route() for route in _TURNS[:-1]),
    LongWords(10),
    EachLength(5, 0.8),
)
