"""Looks for a failing word among those made of a few runs of one token, each of any length."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, flag, lift, names_in, variable, walk
from attnproof.verify.lengths.queries import Session
from attnproof.verify.lengths.system import System
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import assigned

LONGEST_WITNESS = 100_000


class Run(NamedTuple):
    inputs: dict[str, Any]  # the parameters too
    times: int


def failing_runs(system: System, most: int, work: Work) -> Iterator[list[Run]]:
    """Candidates with more and more runs. A run keeps every sign, at both of its ends."""
    integers = set(system.integers)
    session = Session(integers, work)
    read = [
        system.guard,
        system.bad,
        system.at_token,
        *system.step.values(),
        *system.token.values(),
    ]
    inputs = [x for x in walk(read) if not x.args and names_in([x]) and x not in system.step]

    def copies(terms: Any, tag: str) -> dict[Term, Value]:
        integers.update(x.payload + tag for x in terms if x.payload in system.integers)
        return {x: (flag if x.is_bool else variable)(x.payload + tag) for x in terms}

    first, shown, lengths = copies(system.step, ".0"), [], []
    session.add(*assigned([system.initial], first))
    for depth in range(1, most + 1):
        own, after = copies(inputs, f".{depth}"), copies(system.step, f".{depth}")
        integers.add((times := variable(f"times.{depth}")).payload)
        last = _before_last(system, first | own, times)
        session.add(times >= 1, times <= LONGEST_WITNESS, _steady(system, first | own, last, times))
        guard, bad, at_token, *later = assigned(
            [system.guard, system.bad, system.at_token, *system.step.values()], last
        )
        session.add(guard, *(after[x] == y for x, y in zip(system.step, later, strict=True)))
        lengths.append(algebra.choose(at_token.value(), times, 0))
        shown += [lift(lengths[-1]), *assigned(system.token.values(), last)]
        length, first = algebra.total(lengths), after
        for term in (length, *shown):
            session.name(term)
        if session.check(bad):
            values, width = session.least(length, shown, bad), 1 + len(system.token)
            rows = [values[k : k + width] for k in range(0, len(values), width)]
            if not any(x is None for x in values):
                yield [Run(dict(zip(system.token, row, strict=True)), n) for n, *row in rows if n]


def _before_last(system: System, first: dict[Term, Value], times: Term) -> dict[Term, Value]:
    """The state and the inputs before the last step of the run."""
    rises = assigned(system.counted.values(), first)
    return first | {
        x: algebra.total([first[x], algebra.choose(when.value(), times - 1, 0)])
        for x, when in zip(system.counted, rises, strict=True)
    }


def _steady(
    system: System, first: dict[Term, Value], last: dict[Term, Value], times: Term
) -> Value:
    if system.remainders:
        return times == 1
    others = [x == y for x, y in system.step.items() if x not in system.counted]
    signs = [test for x in system.tested for test in (x > 0, x < 0)]
    ends = zip(assigned(signs, first), assigned(signs, last), strict=True)
    same = [*assigned([system.guard, *others], first), *(a == b for a, b in ends)]
    return algebra.disjoin([(times == 1).value(), algebra.conjoin(x.value() for x in same)])
