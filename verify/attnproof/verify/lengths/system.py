"""A transition system over terms, and the small step that checks an invariant of one."""

from collections.abc import Mapping
from dataclasses import dataclass

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, flag, variable
from attnproof.verify.lengths.queries import satisfiable
from attnproof.verify.runtime.limits import InternalError
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import assigned


@dataclass(frozen=True, eq=False)
class System:
    """One step reads one position. Any variable outside the state is new at each step.

    Each word on which the claim fails gives a path from `initial`, with `guard` at each step and
    `bad` at the last. If it is `lossy`, there may be other such paths.
    """

    step: Mapping[Term, Term]  # each variable of the state, and its next value
    initial: Value
    guard: Value
    bad: Value
    integers: set[str]
    # The rest only steers searches, and shows their results.
    facts: Value  # about the state, and true by the way that it is built
    finite: tuple[Term, ...]  # the variables with finitely many values
    signs: tuple[Term, ...]  # the numbers whose sign the step asks for, over the state
    remainders: tuple[Term, ...]
    tested: tuple[Term, ...]  # as `signs`, but as the step reads them
    counted: Mapping[Term, Value]  # for each counter, when it goes up by 1
    at_token: Value
    token: Mapping[str, Term]  # the statement's inputs
    labels: Mapping[str, str]
    lossy: bool

    def primed(self) -> tuple[dict[Term, Term], list[Value], set[str]]:
        """A variable for each next value, their equations, and all the whole variables."""
        later = {x: (flag if x.is_bool else variable)(x.payload + "'") for x in self.step}
        whole = {y.payload for x, y in later.items() if x.payload in self.integers}
        moves = [(later[x] == y).value() for x, y in self.step.items()]
        return later, moves, self.integers | whole


def confirmed(system: System, invariant: Value, work: Work) -> bool:
    """Three queries without quantifiers. False if the solver cannot decide one."""
    primed, moves, integers = system.primed()
    (later,) = assigned([invariant], primed)
    queries = {
        "holds at the start": [system.initial, algebra.negate(invariant)],
        "is kept by a step": [invariant, system.guard, *moves, algebra.negate(later.value())],
        "implies the claim": [invariant, system.guard, system.bad],
    }
    for wanted, conditions in queries.items():
        if (answer := satisfiable(conditions, integers, work)) is True:
            raise InternalError(f"the invariant found for {work.label} fails a check: {wanted}")
        if answer is None:
            return False
    return True
