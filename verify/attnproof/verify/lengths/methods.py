"""The methods for a claim at every length. Each has its share of the time, in a fixed order."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, product
from typing import TYPE_CHECKING, Any

from attnproof.models import clock
from attnproof.verify.claims.every_length import EveryLengthProblem
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.problems.about import About
from attnproof.verify.problems.provenance import stored_weights, with_provenance
from attnproof.verify.runtime.limits import NotApplicableError, OutOfTimeError
from attnproof.verify.runtime.work import Work

if TYPE_CHECKING:
    from attnproof.verify.engine.verdict import SizeResult
    from attnproof.verify.lengths.system import System

STREAMS = "attnproof's reading of the model and the claim as streams"
_OWN_SHARE = 1e12  # an estimate so large that the engine leaves the timing to the method
_SHORT = 12  # a longer witness is left as the search built it
_WINDOWS = (4, 10)


class _Route(Method[EveryLengthProblem]):
    decides = EveryLengthProblem
    share = 0.5  # of the time that is left
    most_seconds = float("inf")

    def estimate(self, problem: EveryLengthProblem) -> float:
        return _OWN_SHARE + METHODS.index(self)

    def decide(self, problem: EveryLengthProblem, work: Work) -> Finding:
        alone = work.settings.method is not None
        seconds = (
            work.remaining * 0.95 if alone else min(self.most_seconds, work.remaining * self.share)
        )
        try:
            finding = self.attempt(problem, work.within(seconds))
        except OutOfTimeError:
            return Open(f"not finished in its {seconds:.2g} s; try a larger --timeout")
        except NotApplicableError as why:
            if problem.obstacle and not alone:
                raise  # the last method names it, once
            return Open(str(why))
        return _completed(problem, finding, work) if isinstance(finding, Holds) else finding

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
    basis = with_provenance(About(""), models)
    live = [x.name for x in models if (weights := stored_weights(x)) and weights.comparison]
    caveat = (
        "was compared with the original at a few lengths only, so the verdict is about its weights"
    )
    return replace(
        proof,
        trusted=(*basis.trusted, STREAMS, *proof.trusted),
        assumptions=(*problem.assumption_texts, *basis.assumptions),
        notes=(*basis.notes, *(f"The import of {name} {caveat}." for name in live), *proof.notes),
    )


def _failing(
    problem: EveryLengthProblem, rows: Sequence[Mapping[str, Any]], constants: Mapping[str, Any]
) -> Candidate | None:
    """A search's word, if it really fails."""
    if len(rows) < problem.least:
        return None
    own, point = problem.at(len(rows)), problem.point(rows, constants)
    if not own.contains(point) or own.replay(point).status != "fails":
        return None
    return Candidate(point, own, shrink=len(rows) <= _SHORT)


class ShortWords(_Route):
    """Most faults show on a short word, and trying those in order gives a shortest one."""

    name, can_prove = "short-words", False
    _SECONDS = 0.06

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        stop, settled = clock.now() + self._SECONDS, True
        for length in range(problem.least, problem.least + _SHORT):
            own = problem.at(length)
            if own.count is None:
                break
            for point in product(*(v.values or () for v in own.variables)):
                status = own.replay(point).status
                if status == "fails":
                    return Candidate(point, own, shortest=settled)
                settled = settled and status != "undecided"
                if clock.now() > stop:
                    return Open("no short word fails")
        return Open("no short word fails")


class Automaton(_Route):
    name = "automaton"

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        from attnproof.verify.lengths.automata import automaton_finding

        found = automaton_finding(problem.statement, work)
        if isinstance(found, Holds):
            return found
        own = problem.at(len(found))
        return Candidate(
            problem.point(found, {}), own, True, problem.least > 0, len(found) <= _SHORT
        )


class Counters(_Route):
    name = "counters"

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        from attnproof.verify.lengths.counters import system_of

        for window in _WINDOWS:
            system, windowed = system_of(problem.statement, work, window)
            if (finding := self._decided(problem, system, work)) is not None:
                return finding
            if not windowed:
                break
        cause = ", having kept only the signs or bounds of some values" * system.lossy
        return Open(f"found no invariant{cause}")

    def _decided(self, problem: EveryLengthProblem, system: System, work: Work) -> Finding | None:
        from attnproof.verify.backends.solver import TRUSTED
        from attnproof.verify.lengths import invariants
        from attnproof.verify.lengths.showing import invariant_details
        from attnproof.verify.lengths.system import confirmed

        for level in invariants.LEVELS:
            invariant = None
            with suppress(OutOfTimeError):
                invariant = invariants.search(
                    system, level, work.within(work.remaining / 2) if level == 1 else work
                )
            work.check_time()
            if invariant is not None and confirmed(system, invariant.term, work):
                return Holds((TRUSTED,), details=invariant_details(system, invariant))
            if level == 0 and (found := _by_runs(problem, system, 5, work.within(0.3))):
                return found
        return None


def _by_runs(
    problem: EveryLengthProblem, system: System, most: int, work: Work
) -> Candidate | None:
    from attnproof.verify.lengths.runs import failing_runs

    markers = problem.statement.before + problem.statement.after
    with suppress(OutOfTimeError):
        for runs in failing_runs(system, most + markers, work):
            rows = [run.inputs for run in runs for _ in range(run.times)]
            if found := _failing(problem, rows, runs[0].inputs):
                return found
    return None


class Positions(_Route):
    name = "positions"

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        from attnproof.verify.lengths.positions import positions_finding

        return positions_finding(problem.statement, work, lambda *x: _failing(problem, *x))


class LongWords(_Route):
    """Words u v v ... v x on the plain executor, and then many runs of any length."""

    name, can_prove, most_seconds = "long-words", False, 20.0

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        from attnproof.verify.lengths.counters import system_of
        from attnproof.verify.lengths.pumping import REPEATS

        for k, repeats in enumerate(REPEATS):
            with suppress(OutOfTimeError):
                if found := _by_pumping(problem, repeats, work.within(work.remaining / 4)):
                    return found
            if k == 1:
                with suppress(OutOfTimeError, NotApplicableError):
                    part = work.within(work.remaining / 4)
                    if found := _by_runs(problem, system_of(problem.statement, part)[0], 14, part):
                        return found
        return Open("no long word with a simple pattern fails")


def _by_pumping(problem: EveryLengthProblem, repeats: int, work: Work) -> Candidate | None:
    from attnproof.verify.claims.open_claims import spaces_of
    from attnproof.verify.lengths.pumping import families, fewest_repeats
    from attnproof.verify.problems.spaces import Words

    space, *others = [*spaces_of(problem.claim).values()] or [None]
    if others or not isinstance(space, Words):
        return None

    def fails(word: Sequence[int]) -> bool:
        return (
            len(word) >= problem.least
            and problem.at(len(word)).replay(tuple(word)).status == "fails"
        )

    for family in families(len(space.alphabet)):
        work.check_time()
        if fails(family.word(repeats)):
            word = family.word(fewest_repeats(family, repeats, fails))
            return Candidate(word, problem.at(len(word)), shrink=len(word) <= _SHORT)
    return None


class EachLength(_Route):
    """When nothing else decides: how far the claim holds, one length at a time."""

    name, share, most_seconds = "each-length", 0.8, 5.0
    _MOST = 64

    def attempt(self, problem: EveryLengthProblem, work: Work) -> Finding:
        from attnproof.verify.engine.verdict import describe_sizes

        proved, stopped = [], ""
        with suppress(OutOfTimeError):
            for length, _ in zip(count(problem.least), range(self._MOST), strict=False):
                work.check_time()
                result = work.bounded(lambda n=length: _one_length(problem, n, work.watched()))  # type: ignore[misc]
                if result.status == "refuted":
                    return _refutation(problem, length, result, shortest=True)
                if result.status == "unknown":
                    stopped = f"; at length {length}: {result.reason}"
                    break
                proved += [{"length": length}] * (result.status == "proved")
        reach = f"proved for {describe_sizes(proved)}" if proved else "proved for no length"
        cause = f"; not stated for all lengths: {problem.obstacle}" if problem.obstacle else ""
        return Open(reach + stopped + cause)


METHODS = (ShortWords(), Automaton(), Counters(), Positions(), LongWords(), EachLength())
