"""The positions route: one query without quantifiers, over a word that is a function."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Value, variable
from attnproof.verify.backends.solver import TRUSTED
from attnproof.verify.engine.method import Candidate, Finding, Holds, Open
from attnproof.verify.lengths.instances import Instances
from attnproof.verify.lengths.letter_counts import over_letter_counts
from attnproof.verify.lengths.queries import Session, satisfiable, wants_queries
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import InternalError
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import LENGTH, Statement

Replaying = Callable[[Sequence[Mapping[str, Any]], Mapping[str, Any]], Candidate | None]

_LONGEST_REPLAYED = 3000
_LEAST_LENGTHS = (0, 16, 128)  # a short solution that passes its replay may hide a long real one


class PositionSearch:
    """When a run is out of time, the next one goes on from there."""

    def __init__(self, statement: Statement) -> None:
        self._statement = over_letter_counts(statement)
        self._queries: dict[bool, tuple[Instances, Session]] = {}
        self._steps = [(thorough, n) for thorough in (False, True) for n in _LEAST_LENGTHS]

    def run(self, work: Work, failing: Replaying) -> Finding:
        """A solution may only show that an instance is missing, so it counts once replayed."""
        while self._steps:
            thorough, least = self._steps[0]
            instances, session = self._query(thorough, work)
            answer = session.check(long := algebra.at_most(least, LENGTH) if least else True)
            if answer is False and not least:
                return _proof(instances, [*instances.facts, instances.failure], work)
            if answer and (found := _witness(self._statement, instances, session, long, failing)):
                return found
            del self._steps[0]
        return Open("the facts that it states about the heads do not settle the claim")

    def _query(self, thorough: bool, work: Work) -> tuple[Instances, Session]:
        if thorough not in self._queries:
            instances = Instances(self._statement, work, thorough=thorough)
            session = Session(instances.integers, work, instances.applications)
            session.add(*instances.facts, instances.failure)
            self._queries[thorough] = instances, session
        self._queries[thorough][1].work = work
        return self._queries[thorough]


def _proof(instances: Instances, conditions: Sequence[Value], work: Work) -> Finding:
    # The query is its own check. It is put again only to be saved, or for a second opinion.
    if wants_queries(work):
        answer = satisfiable(conditions, instances.integers, work, instances.applications)
        if answer:
            raise InternalError(f"two runs of z3 disagree on a query of {work.label}")
        if answer is None:
            return Open("z3 gave up on the saved query")
    certificate = {"route": "positions", "instances": len(instances.facts)}
    return Holds((TRUSTED,), details={"certificate": certificate})


def _witness(
    statement: Statement, instances: Instances, session: Session, long: Value, failing: Replaying
) -> Candidate | None:
    """Tokens that the query says nothing of are filled in with one value, each in turn."""
    inputs = {v.name: v for v in statement.inputs}
    read = [(name, *pair) for name, pair in instances.applications.items() if pair[0] in inputs]
    wanted: list[Value] = [LENGTH, *(v.term for v in statement.parameters)]
    for name, _, index in read:
        wanted += [index, variable(name)]
    for term in wanted:
        session.name(term)
    if not session.check(long):
        return None
    length, *values = session.least(LENGTH, wanted, long)
    if length > _LONGEST_REPLAYED or any(x is None for x in values):
        return None
    constants = {v.name: x for v, x in zip(statement.parameters, values, strict=False)}
    entries = values[len(constants) :]
    for filler in range(4):
        blank = {name: _filler(v, filler) for name, v in inputs.items()}
        rows = [dict(blank) for _ in range(length)]
        for (_, function, _), place, x in zip(read, entries[::2], entries[1::2], strict=True):
            if isinstance(place, int) and 1 <= place <= length:
                rows[place - 1][function] = x
        if found := failing(rows, constants):
            return found
    return None


def _filler(own: Variable, k: int) -> Any:
    low = own.lower if own.lower is not None else min(0, (own.upper or 0) - k)
    return low + k if own.contains(low + k) else low
