"""Shows that the relays on one signal hold a stack, by induction on the stack.

Let R(w) be the relays' state after pushing the symbols of w onto an empty stack. A keep leaves
R(w) as it is, a pop takes R(ws) back to R(w), and a push changes the output from what stands for
the old top to what stands for the new one. No layout of the relays is assumed: at each depth, a
relay that some stack may have on and another off is an unknown.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.numbers import Rational
from attnproof.models.preisach.automata import EMPTY, KEEP, POP
from attnproof.models.preisach.machines import multipliers, resting_signal
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import all_of
from attnproof.models.terms.node import Term, Value, flag
from attnproof.models.transformer.heads import ScanHead
from attnproof.verify.claims.argument import Obligation

_MOST_NAMED = 3

Case: TypeAlias = tuple[str, Value]  # what is asked, in words and as a condition


@dataclass(frozen=True, eq=False)
class _Moment:
    """After a token."""

    signal: Rational
    state: tuple[Value, ...]
    output: Value


class StackHead:
    """If all `cases` hold, the output is `readings[top]` between steps, and a reading within one.

    The recurrence has one signal, one output, and conditions for its state.
    """

    def __init__(self, recurrence: ScanHead, symbols: int, depth: int) -> None:
        self._head, self._symbols, self._domain = recurrence, symbols, Symbolic()
        self._known: dict[object, tuple[Sequence[Value], _Moment]] = {}
        first = self._after(self._domain.first_state(recurrence), resting_signal(0))
        pushed = (self._ticks(first, s, EMPTY)[1] for s in range(1, symbols + 1))
        self.readings = [first.output, *(moment.output for moment in pushed)]
        self.cases: list[Case] = []
        state = first.state
        for d in range(depth + 1):
            self._known.clear()
            resting = self._after(state, resting_signal(d))
            tops = range(1, symbols + 1) if d else [EMPTY]
            self.cases += self._keeps(d, first if d == 0 else resting, state, tops)
            if d < depth:
                pushes = [(top, s) for top in tops for s in range(1, symbols + 1)]
                self.cases += [self._push_and_pop(d, resting, *each) for each in pushes]
                state = _joined([self._ticks(resting, s, top)[1].state for top, s in pushes])
        self.cases.append(("every value is defined", self._domain.defined))

    def _after(self, state: Sequence[Value], signal: Rational) -> _Moment:
        key = signal, *map(id, state)
        if key not in self._known:
            later, (output,) = self._domain.advance(self._head, state, [signal])
            self._known[key] = state, _Moment(signal, tuple(later), output)
        return self._known[key][1]

    def _ticks(self, before: _Moment, operation: int, top: int) -> tuple[_Moment, _Moment]:
        first, second = multipliers(operation, top, self._symbols)
        middle = self._after(before.state, before.signal * first)
        return middle, self._after(middle.state, middle.signal * second)

    def _keeps(
        self, d: int, resting: _Moment, state: Sequence[Value], tops: Sequence[int]
    ) -> Iterator[Case]:
        yield f"a rest at depth {d}", _same_state(resting.state, state)
        for operation, top in [(KEEP, top) for top in tops] + [(POP, EMPTY)] * (d == 0):
            ticks = self._ticks(resting, operation, top)
            yield f"a keep at depth {d}", algebra.conjoin(_same(x, resting) for x in ticks)

    def _push_and_pop(self, d: int, resting: _Moment, top: int, symbol: int) -> Case:
        middle, pushed = self._ticks(resting, symbol, top)
        change = algebra.subtract(self.readings[symbol], self.readings[top])
        facts = [
            algebra.equal(middle.output, resting.output),
            algebra.equal(algebra.subtract(pushed.output, resting.output), change),
            _same(pushed, self._after(pushed.state, resting_signal(d + 1))),
            *(_same(x, resting) for x in self._ticks(pushed, POP, symbol)),
        ]
        return f"pushing {symbol} onto {top} at depth {d}, and popping it", algebra.conjoin(facts)


def as_obligations(
    name: str, cases: Iterable[Case], given: Sequence[Term] = ()
) -> Iterator[Obligation]:
    """All cases as one obligation. The first that do not cancel come before it, by name."""
    listed = list(cases)
    left = {id(goal): (what, goal) for what, goal in listed if goal is not True}
    for what, goal in islice(left.values(), _MOST_NAMED):
        yield Obligation(f"{name}: {what}", goal, given)
    yield Obligation(f"{name}, in {len(listed):,} cases", all_of(x for _, x in listed), given)


def _same_state(left: Sequence[Value], right: Sequence[Value]) -> Value:
    return algebra.conjoin(algebra.iff(a, b) for a, b in zip(left, right, strict=True))


def _same(a: _Moment, b: _Moment) -> Value:
    facts = a.signal == b.signal, _same_state(a.state, b.state), algebra.equal(a.output, b.output)
    return algebra.conjoin(facts)


def _joined(states: Sequence[Sequence[Value]]) -> tuple[Value, ...]:
    """A state of which each of these is an instance."""
    return tuple(
        xs[0] if isinstance(xs[0], bool) and all(x is xs[0] for x in xs) else flag(f"relay {k}")
        for k, xs in enumerate(zip(*states, strict=True))
    )
