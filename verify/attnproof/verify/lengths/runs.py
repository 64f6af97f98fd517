"""Looks for a failing word among those made of a few runs. A run repeats a short block."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, flag, names_in, variable, walk
from attnproof.verify.lengths.queries import Session
from attnproof.verify.lengths.system import System
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import assigned

LONGEST_WITNESS = 100_000

Values = Mapping[Term, Value]


class Runs:
    """Words of more and more runs, whose blocks have the given sizes.

    When it is out of time, the next call goes on from there.
    """

    def __init__(self, system: System, blocks: Sequence[int], work: Work) -> None:
        self._system, self._blocks, self._session = (
            system,
            blocks,
            Session({*system.integers}, work),
        )
        read = [system.guard, system.bad, system.at_token, *system.step.values()]
        leaves = (x for x in walk([*read, *system.token.values()]) if not x.args and names_in([x]))
        self._inputs = [x for x in leaves if x not in system.step]
        self._state, self._depth = self._copies(system.step, ".0"), 0
        self._shown: list[Value] = []
        self._length: Value = 0
        self._bad: Term | None = None  # at the end of the last run, until that has been asked
        self._session.add(*assigned([system.initial], self._state))

    def candidates(self, work: Work) -> Iterator[list[dict[str, Any]]]:
        """Each gives the inputs and the parameters at each token."""
        session = self._session
        session.work = work
        while self._bad is not None or self._depth < len(self._blocks):
            if self._bad is None:
                self._bad = self._add_run()
            if session.check(self._bad):
                values = session.least(self._length, self._shown, self._bad)
                if None not in values:
                    yield _word(self._system, self._blocks[: self._depth], iter(values))
            self._bad = None

    def _copies(self, terms: Iterable[Term], tag: str) -> dict[Term, Term]:
        copies = {x: (flag if x.is_bool else variable)(x.payload + tag) for x in terms}
        whole = self._session.integers
        whole.update([y.payload for x, y in copies.items() if x.payload in whole])
        return copies

    def _add_run(self) -> Term:
        system, session, size = self._system, self._session, self._blocks[self._depth]
        self._depth += 1
        session.integers.add((times := variable(f"times.{self._depth}")).payload)
        block = [self._copies(self._inputs, f".{self._depth}.{k}") for k in range(size)]
        steps, after, repeats = _run(system, self._state, block, times)
        self._state = self._copies(system.step, f".{self._depth}")
        session.add(times >= 1, times <= LONGEST_WITNESS, (times == 1) | repeats)
        session.add(*(self._state[x] == y for x, y in after.items()))
        self._shown.append(times)
        for step in steps:
            read = [system.guard, system.at_token, *system.token.values()]
            guard, at_token, *token = assigned(read, step)
            session.add(guard)
            self._length = algebra.total([self._length, algebra.choose(at_token.value(), times, 0)])
            self._shown += [at_token, *token]
        for term in (self._length, *self._shown):
            session.name(term)
        return assigned([system.bad], steps[-1])[0]


def _word(system: System, sizes: Sequence[int], values: Iterator[Any]) -> list[dict[str, Any]]:
    word = []
    for size in sizes:
        times = next(values)
        block = [(next(values), {name: next(values) for name in system.token}) for _ in range(size)]
        word += [row for at_token, row in block if at_token] * times
    return word


def _steps(system: System, state: Values, block: Sequence[Values]) -> tuple[list[Values], Values]:
    """What each step of the block reads, and the state after them."""
    steps: list[Values] = []
    for inputs in block:
        steps.append({**state, **inputs})
        state = dict(zip(system.step, assigned(system.step.values(), steps[-1]), strict=True))
    return steps, state


def _run(
    system: System, state: Values, block: Sequence[Values], times: Term
) -> tuple[list[Values], Values, Value]:
    """`_steps` of the last repeat, and the condition that every repeat does as the first did.

    That is, it changes only counters, keeps the remainders, and meets the same signs.
    """
    first, once = _steps(system, state, block)
    later = dict(state)
    for step in first:
        for x, when in zip(system.counted, assigned(system.counted.values(), step), strict=True):
            later[x] = algebra.total([later[x], algebra.choose(when.value(), times - 1, 0)])
    last, after = _steps(system, later, block)
    kept = [*(x for x in system.step if x not in system.counted), *system.remainders]
    signs = [test for x in system.tested for test in (x > 0, x < 0)]
    ends = [(kept, state, once), *((signs, a, b) for a, b in zip(first, last, strict=True))]
    same = [
        x == y
        for terms, a, b in ends
        for x, y in zip(assigned(terms, a), assigned(terms, b), strict=True)
    ]
    same += [assigned([system.guard], step)[0] for step in first]
    return last, after, algebra.conjoin(x.value() for x in same)
