"""A statement rewritten for the routes that read the tape once, from left to right."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import ceil, lcm
from typing import NamedTuple

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, flag, lift, names_in, variable, walk
from attnproof.verify.streams.statement import (
    INDEX,
    LENGTH,
    SLOT,
    At,
    Every,
    Last,
    Let,
    OutOfReachError,
    Pool,
    Scan,
    Statement,
    Stream,
    assigned,
    reads,
    replaced,
    rewritten,
    writes,
)

_FARTHEST_SHIFT = 16
_LONGEST_PERIOD = 64


class Sequential(NamedTuple):
    """It has no `At`, `Every` or `LENGTH`, and its goal is read at the end of the tape."""

    statement: Statement
    everywhere: frozenset[str]  # any other name need be right only at the end of the tape


def sequential(statement: Statement, *, finite_positions: bool = False) -> Sequential:
    """With `finite_positions`, tests and remainders of the position read a finite counter."""
    lowering = _Lowering(statement)
    for stream in statement.streams:
        lowering.add(rewritten(stream, lambda terms: replaced(terms, _periodic)))
    (goal,) = replaced([statement.goal], _periodic)
    if finite_positions:
        goal = lowering.count_positions(goal)
    length = Last(lowering.fresh("length"), INDEX - statement.after)

    def measured(terms: Sequence[Term]) -> list[Term]:
        return assigned(terms, {LENGTH: length.name})

    streams = (length, *(rewritten(stream, measured) for stream in lowering.streams))
    lowered = replace(statement, streams=streams, goal=measured([goal])[0], labels=lowering.labels)
    return _with_liveness(lowered.pruned())


def _with_liveness(statement: Statement) -> Sequential:
    everywhere: set[str] = set()
    streams: list[Stream] = []
    for stream in reversed(statement.streams):
        needed = any(name.payload in everywhere for name in writes(stream))
        if isinstance(stream, Last):
            stream = stream if needed else Let(stream.name, stream.term)
        elif needed or isinstance(stream, Scan):
            everywhere.update(names_in(reads(stream)))
        elif isinstance(stream, Pool):
            everywhere.update(names_in([*stream.key, *stream.values, stream.among]))
        streams.append(stream)
    return Sequential(replace(statement, streams=tuple(reversed(streams))), frozenset(everywhere))


def _periodic(term: Term) -> Value | None:
    """A sine or cosine of a rational multiple of pi times the position, as a table."""
    if term.op not in (Op.SIN, Op.COS) or names_in([term]) != [INDEX.payload]:
        return None
    turns = Fraction(0)
    for weight, atom in zip(*algebra.parts(term.args[0])[1:], strict=True):
        others = [x for x in atom.args if x.op is not Op.PI]
        if atom.op is Op.PRODUCT and len(atom.args) == 2 and len(others) == 1:
            _, slopes, inner = algebra.parts(others[0])
            if len(inner) != 1 or inner[0] is not INDEX:
                return None
            turns += Fraction(weight * slopes[0], 2)
        elif names_in([atom]):
            return None
    if (period := turns.denominator) > _LONGEST_PERIOD:
        return None
    table: Value = 0
    for k in range(period):
        entry = assigned([term], {INDEX: k})[0].value()
        table = algebra.choose(algebra.equal(algebra.mod(INDEX, period), k), entry, table)
    return table


class _Lowering:
    def __init__(self, statement: Statement) -> None:
        self._statement, self.labels = statement, dict(statement.labels)
        self.streams: list[Stream] = []
        # Names with one value along the tape, and those that keep theirs over the end markers.
        self._whole = {LENGTH.payload, *(v.name for v in statement.parameters)}
        self._resting: set[str] = set()

    def fresh(self, label: str, *, condition: bool = False) -> Term:
        name = f"@{len(self.labels)}"
        self.labels[name] = label
        return (flag if condition else variable)(name)

    def add(self, stream: Stream) -> None:
        if isinstance(stream, Every):
            label = self._statement.label(stream.name)
            before, after = (self.fresh(f"{label} so far", condition=True) for _ in range(2))
            self.streams.append(Scan((before,), (after,), (lift(True),), (before & stream.term,)))
            last = self._last(label, lift(algebra.indicator(after)))
            self.streams.append(Let(stream.name, last > 0))
            self._whole.add(stream.name.payload)
        elif isinstance(stream, At):
            self.streams.append(Let(stream.name, self._fetched(stream)))
            if {*names_in([stream.index])} <= self._whole:
                self._whole.add(stream.name.payload)
        else:
            self.streams.append(stream)
            if isinstance(stream, Scan) and not stream.backward and self._rests(stream):
                self._resting.update(name.payload for name in stream.after)

    def _rests(self, scan: Scan) -> bool:
        slots = range(1, self._statement.after + 1)
        moves = (assigned(scan.step, {SLOT: slot}) for slot in slots)
        return all(x is y for step in moves for x, y in zip(step, scan.before, strict=True))

    def _last(self, label: str, term: Term) -> Term:
        self.streams.append(Last(name := self.fresh(label), term))
        return name

    def _latch(self, label: str, when: Value, term: Term) -> Term:
        before, after = self.fresh(label), self.fresh(label)
        step = lift(algebra.choose(when, term.value(), before))
        self.streams.append(Scan((before,), (after,), (lift(0),), (step,)))
        return self._last(label, after)

    def _shifted(self, label: str, term: Term, by: int) -> Term:
        for _ in range(abs(by)):
            before, after = self.fresh(label), self.fresh(label)
            self.streams.append(Scan((before,), (after,), (lift(0),), (term,), by > 0))
            term = before
        return term

    def _fetched(self, stream: At) -> Term:
        label, term, index = self._statement.label(stream.name), stream.term, stream.index.value()
        shift, from_end = algebra.subtract(index, INDEX), algebra.subtract(index, LENGTH)
        if isinstance(shift, int) and abs(shift) <= _FARTHEST_SHIFT:
            return self._shifted(label, term, shift)
        if isinstance(from_end, int) and -_FARTHEST_SHIFT <= from_end <= self._statement.after:
            term, slot = self._shifted(label, term, min(from_end, 0)), max(from_end, 0)
            if slot == self._statement.after or {*names_in([term])} <= self._whole | self._resting:
                return self._last(label, term)
            return self._latch(label, algebra.equal(SLOT, slot), term)
        if {*names_in([index])} <= self._whole:
            return self._latch(label, algebra.equal(INDEX, index), term)
        raise OutOfReachError(f"{label!r} is read at an index that moves with the position")

    def count_positions(self, goal: Term) -> Term:
        """Past a threshold, the tests of a count cannot tell it from one a period smaller."""
        statement, later = self._statement, self.streams
        terms = [goal, *(term for stream in later for term in reads(stream))]
        tests = {term: found for term in walk(terms) if (found := _position_test(term))}
        self.streams, new = [], dict[Term, Term]()
        for backward in (False, True):
            own = {t: test for t, test in tests.items() if (test.reads == "rest") == backward}
            if not own:
                continue
            period = lcm(*(test.period for test in own.values()))
            top = max(test.threshold for test in own.values()) + statement.after + period
            before, after = self.fresh("position"), self.fresh("position")
            step = algebra.choose(algebra.less(before, top), before + 1, (before + 1 - period))
            start = -statement.after - 1 if backward else -statement.before
            self.streams.append(Scan((before,), (after,), (lift(start),), (lift(step),), backward))
            meanings: dict[str, dict[Term, Value]] = {
                "index": {INDEX: after},
                "length": {LENGTH: self._last("length", after) - statement.after},
                "rest": {LENGTH: after, INDEX: 0},
            }
            new |= {t: assigned([t], meanings[test.reads])[0] for t, test in own.items()}
        self.streams += [rewritten(stream, lambda xs: replaced(xs, new.get)) for stream in later]
        return replaced([goal], new.get)[0]


class _PositionTest(NamedTuple):
    reads: str  # "index", "length", or "rest" for their difference
    threshold: int
    period: int


def _position_test(term: Term) -> _PositionTest | None:
    if term.op not in (Op.POSITIVE, Op.IS_ZERO, Op.SIGN, Op.MOD):
        return None
    constant, weights, atoms = algebra.parts(term.args[0])
    if not atoms or not all(atom is INDEX or atom is LENGTH for atom in atoms):
        return None
    if len(atoms) == 2 and weights[0] != -weights[1]:
        return None
    kind = "rest" if len(atoms) == 2 else "index" if atoms[0] is INDEX else "length"
    if term.op is Op.MOD:
        return _PositionTest(kind, 1, abs(Fraction(term.payload, weights[0]).numerator))
    return _PositionTest(kind, ceil(abs(Fraction(constant, weights[0]))) + 1, 1)
