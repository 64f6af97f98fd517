"""Finds an invariant of a counter system, as a set of modes with facts about the numbers in each.

A mode is the finite state, with the signs and remainders that the step asks for. The solver is
asked for a successor outside what is known until there is none. Level 0 keeps no facts, level 1
the linear equations that hold in a mode, and level 2 also bounds on differences.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import permutations
from math import floor, gcd, lcm
from typing import Any, NamedTuple

from flint import fmpz_mat

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Value, lift
from attnproof.verify.lengths.queries import Session
from attnproof.verify.lengths.system import System
from attnproof.verify.runtime.limits import OutOfTimeError
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import OutOfReachError, assigned

LEVELS = (0, 1, 2)
_MOST_MODES = 5000


class Invariant(NamedTuple):
    """`facts` and one of the regions hold. A region is a list of conditions on the state."""

    facts: Value
    regions: list[list[Value]]

    @property
    def term(self) -> Value:
        return algebra.conjoin((self.facts, algebra.disjoin(map(algebra.conjoin, self.regions))))


@dataclass
class _Hull:
    """Contains the points seen in one mode. A bound (i, j): (b, s) is x_i - x_j >= b, or > if s."""

    points: list[list[int]] = field(default_factory=list)
    bounds: dict[tuple[int, int], tuple[int, bool]] = field(default_factory=dict)

    def include(self, point: Sequence[Any]) -> None:
        scale = lcm(*(Fraction(x).denominator for x in point))
        row = [int(x * scale) for x in (*point, 1)]
        if fmpz_mat([*self.points, row]).rank() > len(self.points):
            self.points.append(row)
        values = [*point, 0]
        for (i, j), (bound, strict) in list(self.bounds.items()):
            gap = values[i] - values[j]
            if gap < -1:
                del self.bounds[i, j]
            elif gap < bound or (strict and gap == bound):
                self.bounds[i, j] = floor(gap), gap != floor(gap)

    def conditions(self, numbers: Sequence[Value]) -> list[Value]:
        basis, count = fmpz_mat(self.points).nullspace()
        found = []
        for column in range(count):
            *weights, shift = (int(basis[i, column]) for i in range(len(numbers) + 1))
            common = gcd(*weights, shift)
            form = algebra.linear(shift // common, [w // common for w in weights], numbers)
            found.append(algebra.is_zero(form))
        values = [*numbers, 0]
        for (i, j), (bound, strict) in self.bounds.items():
            above = algebra.less if strict else algebra.at_most
            found.append(above(bound, algebra.subtract(values[i], values[j])))
        return found


class Search:
    """When a run is out of time, the next one goes on from there."""

    def __init__(self, system: System, level: int, work: Work) -> None:
        self._system, self._level = system, level
        finite = set(system.finite)
        self._numbers = [x for x in system.step if x not in finite] if level else []
        self._later, moves, self._integers = system.primed()
        self._observed = [*system.finite, *system.remainders, *system.signs]
        self._exact = len(self._observed) - len(system.signs)
        self._observed_later = assigned(self._observed, self._later)
        self._numbers_later = [self._later[x] for x in self._numbers]
        self._modes: dict[tuple[Any, ...], _Hull] = {}
        self._traps: list[list[Value]] = []
        self._lasting: dict[tuple[int, Any], bool] = {}
        self._tried: set[tuple[int, ...]] = set()
        self._tests: dict[tuple[bool, int, Any], Value] = {}
        self._queue: list[tuple[Any, ...]] = []
        self._failed = False
        self._start, self._steps, self._probe = (Session(self._integers, work) for _ in range(3))
        self._start.add(assigned([system.initial], self._later)[0])
        for session in (self._steps, self._probe):
            session.add(system.facts, system.guard, *moves)

    def run(self, work: Work) -> Invariant | None:
        """None if a mode allows a failure, which may or may not be a real one."""
        self._start.work = self._steps.work = self._probe.work = work
        self._failed = self._failed or not self._explore(self._start, [])
        while self._queue and not self._failed:
            region = self._region(mode := self._queue.pop(0), later=False)
            try:
                safe = self._probe.check(*region, self._system.bad) is False
                self._failed = not (safe and self._explore(self._steps, region))
            except OutOfTimeError:
                self._queue.insert(0, mode)
                raise
        if self._failed:
            return None
        regions = [self._region(mode, later=False) for mode in self._modes]
        return Invariant(self._system.facts, [*regions, *self._traps])

    def _explore(self, session: Session, source: list[Value]) -> bool:
        wanted = [*self._observed_later, *self._numbers_later]
        for term in wanted:
            session.name(term)
        while answer := session.check(*source):
            values = session.values(wanted)
            if any(x is None for x in values):
                return False
            signs = ((x > 0) - (x < 0) for x in values[self._exact : len(self._observed)])
            mode = (*values[: self._exact], *signs)
            region = self._trap(mode) or self._include(mode, values[len(self._observed) :])
            for each in {session, self._steps}:
                each.add(algebra.negate(algebra.conjoin(region)))
        return answer is False

    def _include(self, mode: tuple[Any, ...], point: Sequence[Any]) -> list[Value]:
        if mode not in self._modes:
            if len(self._modes) == _MOST_MODES:
                raise OutOfReachError(f"its invariant has more than {_MOST_MODES:,} modes")
            pairs = permutations(range(len(point) + 1), 2) if self._level > 1 else ()
            self._modes[mode] = _Hull(bounds=dict.fromkeys(pairs, (1, False)))
        if self._numbers:
            self._modes[mode].include(point)
        if mode not in self._queue:
            self._queue.append(mode)
        return self._region(mode, later=True)

    def _test(self, place: int, value: Any, *, later: bool) -> Value:
        if (key := (later, place, value)) not in self._tests:
            term = (self._observed_later if later else self._observed)[place].value()
            if place < self._exact or not value:
                self._tests[key] = _same(term, value)
            else:
                self._tests[key] = algebra.positive(algebra.scale(value, term))
        return self._tests[key]

    def _region(self, mode: tuple[Any, ...], *, later: bool) -> list[Value]:
        tests = [self._test(place, x, later=later) for place, x in enumerate(mode)]
        numbers = self._numbers_later if later else self._numbers
        return tests + (self._modes[mode].conditions(numbers) if numbers else [])

    def _trap(self, mode: tuple[Any, ...]) -> list[Value] | None:
        """Once registers that never change again settle the claim, the rest can be dropped."""
        places = [k for k in range(len(self._system.finite)) if self._lasts(k, mode[k])]
        now = [self._test(k, mode[k], later=False) for k in places]
        if not now or (key := tuple(map(id, now))) in self._tried:
            return None
        self._tried.add(key)
        if self._probe.check(*now, self._system.bad) is not False:
            return None
        for k, test in reversed(list(zip(places, now, strict=True))):
            fewer = [x for x in now if x is not test]
            if fewer and self._probe.check(*fewer, self._system.bad) is False:
                now, places = fewer, [place for place in places if place != k]
        self._traps.append(now)
        return [self._test(k, mode[k], later=True) for k in places]

    def _lasts(self, place: int, value: Any) -> bool:
        if (place, value) not in self._lasting:
            now, later = (self._test(place, value, later=x) for x in (False, True))
            self._lasting[place, value] = self._probe.check(now, algebra.negate(later)) is False
        return self._lasting[place, value]


def _same(a: Value, b: Value) -> Value:
    return algebra.iff(a, b) if lift(a).is_bool else algebra.equal(a, b)
