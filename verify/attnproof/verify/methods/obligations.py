"""Decides an argument: every obligation must hold, and only a replayed input refutes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice, permutations
from math import ceil, floor
from random import Random
from typing import Any

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.numbers import Rational
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import all_of
from attnproof.models.terms.node import TRANSCENDENTAL, Op, Term, Value, lift, names_in, ops_in
from attnproof.models.terms.substitution import substitute
from attnproof.verify.backends import solver
from attnproof.verify.claims.argument import Argument, ArgumentProblem, Obligation
from attnproof.verify.claims.claim import Claim, Note
from attnproof.verify.claims.every_length import at_every_length
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.engine.verdict import SizeResult, conclude, describe_sizes
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.problems.formula import Trace
from attnproof.verify.problems.problem import Point, Problem, Variable
from attnproof.verify.runtime.limits import InternalError, NotApplicableError, OutOfTimeError
from attnproof.verify.runtime.work import Work
from attnproof.verify.tracing.user_code import user_code

NAME = "induction"
_TRIALS = 8
_MOST_SPACED = 8
_SEARCH_SECONDS = 30
_SHORTENING_SECONDS = 5


@dataclass(frozen=True)
class Outcome:
    """Of one obligation. `values` break it, if the solver found any."""

    failure: str | None = None
    values: Mapping[str, Any] | None = None
    trusted: tuple[str, ...] = (solver.TRUSTED,)
    given: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()


def discharge(obligation: Obligation, work: Work) -> Outcome:
    from attnproof.verify.problems.judge import judge

    names = names_in([obligation.hypothesis, obligation.conclusion])
    integers = [x for x in dict.fromkeys(obligation.integers) if x.payload in names]

    def ask(*conditions: Value) -> solver.Answer:
        return _solve(conditions, integers, work)

    # Each hypothesis need be defined only where the earlier ones hold.
    given: Value = True
    queries: list[tuple[str, list[Value]]] = []
    for hypothesis in obligation.given:
        condition, undefined = _with_hazards(all_of([hypothesis]))
        queries.append(("has a hypothesis that is undefined", [given, undefined]))
        given = algebra.conjoin((given, condition))
    goal, undefined = _with_hazards(obligation.conclusion)
    queries.append(("has a value that is undefined", [given, undefined]))
    queries.append(("fails", [given, algebra.negate(goal)]))
    for failure, conditions in queries:
        answer = ask(*conditions)
        if answer.status == "sat":
            values = dict.fromkeys(names, 0) | dict(answer.values)
            shown = ", ".join(f"{x} = {_shown(obligation, x, values[x])}" for x in sorted(names))
            return Outcome(f"{failure} at {shown}" if shown else failure, values)
        if answer.status != "unsat":
            return Outcome(f"is undecided: {answer.reason}")
    example = solver.Answer("sat") if given is True else ask(given)
    if example.status != "sat":
        how = "nothing meets" if example.status == "unsat" else "the solver could not meet"
        return Outcome(f"has hypotheses that {how}")
    trace = Trace(obligation.conclusion, obligation.hypothesis)
    replay = judge(trace, dict.fromkeys(names, 0) | dict(example.values))
    if replay.status == "fails":
        raise InternalError(f"z3 proved {obligation.name!r}, but a spot check fails")
    if replay.status != "holds":
        return Outcome("has hypotheses whose example did not replay")
    if ops_in([obligation.hypothesis, obligation.conclusion]) & TRANSCENDENTAL:
        from attnproof.verify.analytic import search

        return Outcome(trusted=(solver.TRUSTED, *search.TRUSTED))
    return Outcome()


def _shown(obligation: Obligation, name: str, value: Any) -> object:
    meanings = obligation.meanings.get(name, ())
    return repr(meanings[value]) if value in range(len(meanings)) else to_json(value)


class Cancelling(Symbolic):
    """A mean times its count is the total again: z3 stalls on the remainder of such a product."""

    @staticmethod
    def product(xs: Iterable[Value]) -> Value:
        xs = list(xs)
        flat = [y for x in map(lift, xs) for y in (x.args if x.op is Op.PRODUCT else (x,))]
        for (i, x), (j, y) in permutations(enumerate(flat), 2):
            if x.op is Op.RECIPROCAL and x.args[0] is y:
                return algebra.product(z.value() for k, z in enumerate(flat) if k not in (i, j))
        return algebra.product(xs)


def _with_hazards(term: Term) -> tuple[Value, Value]:
    """The condition, and where it is undefined."""
    domain = Cancelling()
    return substitute([term], {}, domain)[0], algebra.negate(domain.defined)


def _solve(conditions: Sequence[Value], integers: Sequence[Term], work: Work) -> solver.Answer:
    """Polynomials are decidable over the reals and not over the integers, so those go first."""
    if algebra.conjoin(conditions) is False:
        return solver.Answer("unsat")
    if ops_in(conditions) & TRANSCENDENTAL:
        from attnproof.verify.analytic import search

        return search.solve(conditions, [Variable(x.payload, integer=True) for x in integers], work)
    if integers and ops_in(conditions) & {Op.PRODUCT, Op.RECIPROCAL}:
        relaxed = solver.solve([*conditions, *_spacing(integers)], (), work)
        if relaxed.status == "unsat":
            return relaxed
        for rounded in (ceil, floor) if relaxed.status == "sat" else ():
            pins = [x == rounded(_rough(relaxed.values[x.payload])) for x in integers]
            nearby = solver.solve([*conditions, *(pin.value() for pin in pins)], (), work)
            if nearby.status == "sat":
                return nearby
    return solver.solve(conditions, [Variable(x.payload, integer=True) for x in integers], work)


def _rough(x: Any) -> Rational:
    return x if isinstance(x, Rational) else x.nearby()


def _spacing(integers: Sequence[Term]) -> list[Value]:
    """Facts about whole numbers that the reals can express: none lies just beside another."""
    gaps = [x - near for x in integers for near in (0, 1, 2)]
    gaps += [x - y for x, y in combinations(integers[:_MOST_SPACED], 2)]
    return [((gap <= -1) | (gap == 0) | (gap >= 1)).value() for gap in gaps]


def _sweep(claim: Claim, work: Work) -> Iterator[SizeResult]:
    from attnproof.verify.engine.portfolio import decide

    any_method = replace(work, settings=replace(work.settings, method=None))
    for size in claim.instances():
        work.check_time()
        result = replace(decide(claim.problem(size), any_method), size=size)
        yield result
        if result.status in ("refuted", "unknown"):
            return


def _outcome(item: Obligation | Claim, work: Work) -> Outcome:
    if isinstance(item, Obligation):
        try:
            return discharge(item, work)
        except NotApplicableError as why:
            return Outcome(f"is undecided: {why}")
    if isinstance(item, Note):
        return Outcome("is only noted")
    item = at_every_length(item, None)
    verdict = conclude(item.about, item.instances(), list(_sweep(item, work)), 0)
    if verdict.witness is not None:
        return Outcome(f"fails at {to_json(verdict.witness.input)}")
    if not verdict.proved:
        return Outcome(f"is undecided: {verdict.reason}")
    assumed = tuple(f"in {item.name}: {text}" for text in verdict.scope.assumptions)
    return Outcome(trusted=verdict.trusted, given=verdict.given, assumptions=assumed)


def _outcomes(items: Sequence[Obligation | Claim], work: Work) -> list[Outcome]:
    """Past a failure too, since a later one may be the one that an input can be rebuilt from."""
    outcomes = []
    for item in items:
        try:
            outcomes.append(_outcome(item, replace(work, label=f"{work.label} {item.name}")))
        except OutOfTimeError:
            return [*outcomes, Outcome("is undecided: it ran out of time")]
    return outcomes


def _failing(inputs: Iterator[tuple[Problem, Point]], work: Work) -> Candidate | None:
    for problem, point in inputs:
        work.check_time()
        if problem.contains(point) and problem.replay(point).status == "fails":
            return Candidate(point, problem, certain=False)
    return None


def _rebuilt(
    claim: Argument, item: Obligation | Claim, outcome: Outcome
) -> Iterator[tuple[Problem, Point]]:
    if isinstance(item, Obligation) and item.rebuild and outcome.values is not None:
        inputs = []
        with suppress(UndecidedError, UndefinedError), user_code():
            inputs = list(item.rebuild(outcome.values))
        yield from (claim.locate(size, to_json(shown)) for size, shown in inputs)


def _search(claim: Argument, reason: str, work: Work) -> Finding:
    """The proof has failed; the statement may still be true."""
    if claim.bounded is None:
        return Open(f"{reason}; that is a failed proof, not a counterexample")
    passed = []
    try:
        for result in _sweep(claim.bounded, work):
            if result.witness is not None:
                problem, point = claim.locate(result.witness.size, to_json(result.witness.input))
                return Candidate(point, problem, certain=False, shortest=True)
            passed += [result.size] if result.status == "proved" else []
    except OutOfTimeError:
        pass
    holds = f" (it holds at {describe_sizes(passed)})" if any(passed) else ""
    return Open(f"{reason}; no input was found that breaks the statement itself{holds}")


def _shortest(claim: Argument, found: Candidate, work: Work) -> Candidate:
    """An input of the least size that fails, unless the search stops short of this one."""
    smaller = _search(claim, "", work.within(_SHORTENING_SECONDS))
    if isinstance(smaller, Candidate) and len(smaller.point) <= len(found.point):
        return smaller
    return found


class ByObligations(Method[ArgumentProblem]):
    decides = ArgumentProblem

    def __init__(self, name: str) -> None:
        self.name = name

    def estimate(self, problem: ArgumentProblem) -> float:
        return 1e9 if self.name != NAME else 1

    def decide(self, problem: ArgumentProblem, work: Work) -> Finding:
        if self.name != (work.settings.method or NAME):
            raise NotApplicableError("it is only another name for induction")
        claim = problem.claim
        try:
            items = claim.obligations()
        except NotApplicableError as why:
            return _search(claim, str(why), work.within(min(_SEARCH_SECONDS, work.remaining / 2)))
        # Some time is held back to look for a counterexample in.
        turn = work.within(work.remaining * 3 / 4)
        try:
            outcomes = turn.bounded(lambda: _outcomes(items, turn.watched()))
        except OutOfTimeError:
            search = work.within(work.remaining * 3 / 4)
            return _search(claim, "the obligations ran out of time", search)
        failed = [pair for pair in zip(items, outcomes, strict=False) if pair[1].failure]
        if failed:
            search = work.within(min(_SEARCH_SECONDS, work.remaining * 3 / 4))
            item, outcome = failed[0]
            reason = f"the obligation {item.name!r} {outcome.failure}"
            rebuilt = chain.from_iterable(_rebuilt(claim, *pair) for pair in failed)
            found = _failing(rebuilt, work)
            return (
                _search(claim, reason, search) if found is None else _shortest(claim, found, search)
            )
        # Obligations that a person wrote may all hold and yet miss the statement.
        trials = islice(problem.trials(Random(work.settings.seed)), _TRIALS)
        if (found := _failing(trials, work)) is not None:
            return _shortest(claim, found, work.within(min(_SEARCH_SECONDS, work.remaining / 2)))
        return Holds(
            tuple(dict.fromkeys(text for outcome in outcomes for text in outcome.trusted)),
            details={"obligations": [item.name for item in items]},
            given=(*claim.hand_steps, *(step for outcome in outcomes for step in outcome.given)),
            assumptions=tuple(text for outcome in outcomes for text in outcome.assumptions),
        )


METHODS = (ByObligations(NAME), ByObligations("z3"))
