"""Runs the models symbolically and asks z3 for an input that breaks the claim."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache

from attnproof.models import clock
from attnproof.models.terms import algebra
from attnproof.models.terms.node import TRANSCENDENTAL, Value, names_in, walk
from attnproof.models.transformer.heads import Head
from attnproof.models.transformer.model import Transformer
from attnproof.verify.backends import solver
from attnproof.verify.backends.case_splitting import CaseRewriter
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.problems.formula import Formula, Trace, expand
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import NotApplicableError, OutOfTimeError
from attnproof.verify.runtime.work import Work

SYMBOLIC_SEMANTICS = "attnproof's symbolic semantics"

_FIRST_TURN_SECONDS = 0.6


def traced(problem: Formula) -> Trace:
    if problem.trace is None:
        raise NotApplicableError("the specification is plain Python, which can only be enumerated")
    return problem.trace


def is_transcendental(trace: Trace) -> bool:
    """If so, exact methods apply only where every exponential cancels, which is rare."""
    return any(_survey(call.model)[0] for call in trace.calls)


def expansion_seconds(trace: Trace) -> float:
    """Roughly what running the models symbolically costs."""
    seconds = 0.0
    for call in trace.calls:
        _, position_wise, pair_wise = _survey(call.model)
        seconds += 2e-6 * (position_wise + pair_wise * len(call.tokens)) * len(call.tokens)
    return seconds


@lru_cache(maxsize=16)
def _survey(model: Transformer) -> tuple[bool, int, int]:
    """Whether it is transcendental, and its operations for each position and for each pair."""
    heads = [head for head in model.heads() if isinstance(head, Head)]
    terms = walk(model.terms())
    softmax = any(head.pooling == "softmax" and names_in([head.score]) for head in heads)
    return (
        softmax or any(term.op in TRANSCENDENTAL for term in terms),
        sum(1 + len(term.args) for term in terms),
        sum(len(head.values) + 4 * len(head.key) for head in heads),
    )


def _is_boolean(conditions: Sequence[Value]) -> bool:
    """Whether the only arithmetic left is that of single letters."""
    return all(term.is_bool or term.height <= 1 for term in walk(conditions))


class Experience:
    """What a method spent on the last size, which predicts the next far better than structure."""

    _GROWTH = 1.2
    _TOLERABLE_SECONDS = 1.5  # below this, trying another method would cost more than it saves

    def __init__(self) -> None:
        self._variables, self.seconds = 0, 0.0

    def adjusted(self, problem: Formula, estimate: float) -> float:
        larger = len(problem.variables) > self._variables
        slow = larger and self.seconds > self._TOLERABLE_SECONDS
        return max(estimate, self._GROWTH * self.seconds) if slow else estimate

    @contextmanager
    def timing(self, problem: Formula) -> Iterator[None]:
        started = clock.now()
        try:
            yield
        finally:
            self._variables, self.seconds = len(problem.variables), clock.now() - started


class Smt(Method[Formula]):
    name = "z3"
    decides = Formula

    def __init__(self) -> None:
        self._experience = Experience()
        self._counting: bool | None = None  # the encoding to try first, once one has run too long

    def estimate(self, problem: Formula) -> float:
        trace = traced(problem)
        seconds = 0.03 + 20 * expansion_seconds(trace) + 1e4 * is_transcendental(trace)
        return self._experience.adjusted(problem, seconds)

    def decide(self, problem: Formula, work: Work) -> Finding:
        with self._experience.timing(problem):
            finding, self._counting = work.bounded(
                lambda: (self._decide(problem, work.watched()), self._counting)
            )
        return finding

    def _solve(
        self,
        query: list[Value],
        variables: Sequence[Variable],
        rewriters: Sequence[CaseRewriter],
        work: Work,
    ) -> solver.Answer:
        """The encodings without and with counters take turns, since either can be far quicker."""
        encodings = [rewriters[False].rewrite(query)]
        if not rewriters[False].met_long_sum:
            return solver.solve(encodings[0], variables, work)
        encodings.append(rewriters[True].rewrite(query))
        counting = _is_boolean(encodings[True]) if self._counting is None else self._counting
        seconds = _FIRST_TURN_SECONDS + 2 * self._experience.seconds
        while True:
            with suppress(OutOfTimeError):
                answer = solver.solve(encodings[counting], variables, work.within(seconds))
                if answer.status != "unknown":
                    return answer
                return solver.solve(encodings[not counting], variables, work)
            work.check_time()
            counting = self._counting = not counting
            seconds *= 1.5

    def _decide(self, problem: Formula, work: Work) -> Finding:
        full = expand(traced(problem))
        variables = (*problem.variables, *full.choices)
        rewriters = [CaseRewriter(variables, counting=counting) for counting in (False, True)]
        meaningful = [full.assumptions_defined, full.assumptions, full.choices_are_best]
        wrong = [*meaningful, full.defined, algebra.negate(full.goal)]
        # Together these cover every way to fail. A tie or an undefined value cannot refute, so
        # they are looked for only when there is no outright counterexample.
        queries: list[list[Value]] = [[*wrong, full.choices_are_alone]]
        queries.append([*wrong, algebra.negate(full.choices_are_alone)])
        queries.append([*meaningful, algebra.negate(full.defined)])
        queries.append([full.choices_are_best, algebra.negate(full.assumptions_defined)])
        for number, query in enumerate(queries):
            if algebra.conjoin(query) is False:
                if number or not (work.settings.emit_smt or work.settings.cross_check):
                    continue
                query = [False]  # whoever saves the queries gets one for each size
            answer = self._solve(query, variables, rewriters, work)
            if answer.status == "sat":
                return Candidate(tuple(answer.values[v.name] for v in problem.variables))
            if answer.status != "unsat":
                return Open(answer.reason)
        return Holds((SYMBOLIC_SEMANTICS, solver.TRUSTED))


METHODS = (Smt(),)
