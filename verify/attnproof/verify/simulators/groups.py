"""One round of a simulator on the tokens of one gate, whatever the rest of the circuit is.

Every channel that a layer writes starts the round as an unknown, and so does the result of a
head whose route is not known. Nothing is assumed that an earlier round would have to provide.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import factorial, prod

from attnproof.models.circuits.simulator import Simulator
from attnproof.models.domains.symbolic import Symbolic, pool_chosen
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import (
    Runner,
    each_layer,
)
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import multiply, total
from attnproof.models.terms.node import Term, Value, lift, names_in, variable
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import AnyHead, Head
from attnproof.verify.backends.polynomial import TooLargeError, vanishes
from attnproof.verify.claims.argument import Obligation, Rebuild
from attnproof.verify.claims.induction import induction
from attnproof.verify.simulators.routes import FAN_IN, ROLES, Role, Route
from attnproof.verify.simulators.tokens import Row, Token
from attnproof.verify.simulators.wired import written_channels

Routes = Mapping[AnyHead, Mapping[Role, Route]]

GATE_ID, TAKEN, FOLD = variable("gate id"), variable("edges taken"), variable("result so far")
_HIGHEST_DEGREE = 3  # of a summand in its slot, for a closed form
_TRIED_SLOTS = (4, 5, 100)


def _combined(kind: str, operands: Sequence[Term]) -> Term:
    if kind == "sign":
        return lift(algebra.sign(operands[0].value()))
    return total(operands) if kind == "add" else multiply(*operands)


def _rows(stream: Mapping[str, list[Value]]) -> list[Row]:
    return [dict(zip(stream, xs, strict=True)) for xs in zip(*stream.values(), strict=True)]


class Group(Runner[list[Value]]):
    """A gate's token, and an edge token for each of the given slots."""

    def __init__(
        self, simulator: Simulator, routes: Routes, kind: str, slots: Sequence[Term], label: str
    ) -> None:
        self.model, self.routes, self.kind, self.label = simulator.round, routes, kind, label
        self.domain = Symbolic()
        self.gate = Token.gate("gate", GATE_ID, kind)
        self.edges = [Token.edge(f"input {j}", GATE_ID, slot) for j, slot in enumerate(slots, 1)]
        self._read = [Token.gate(f"{edge.name} operand", edge.p) for edge in self.edges]
        tokens = [self.gate, *self.edges, *self._read]
        self.valid = [token.is_valid(simulator) for token in tokens]
        self.integers = [x for token in tokens for x in token.integers]
        rows = [token.embedded(self.model, self.domain) for token in tokens]
        # With no rounds, the embedding is read out, and must be defined at the edges too.
        self.embedded, *_ = map(self._output, rows)
        written = sorted(written_channels(self.model))
        rows = [row | t.unknown(written, "at first") for t, row in zip(tokens, rows, strict=True)]
        own, self._read_rows = rows[: 1 + len(slots)], rows[1 + len(slots) :]
        self.before = self._output(rows[0])
        self.operands = [self._output(row) for row in self._read_rows]
        stream = {channel: [row[channel] for row in own] for channel in self.model.channels}
        self._layer = 1
        for after in each_layer(plan_of(self.model), stream, self):
            self._lose_sight_of_operands()
            stream, self._layer = after, self._layer + 1
        own = _rows(stream)
        self.after = self._output(own[0])
        for row in own[1:]:
            self._output(row)  # it must be defined at the edges too

    def _output(self, row: Row) -> Term:
        return lift(self.model.readout.program.run(self.domain, row)[0])

    def _lose_sight_of_operands(self) -> None:
        """Their own groups are out of sight, so what the last layer wrote there is unknown."""
        layer = self.model.layers[self._layer - 1]
        changed = sorted(written_channels(replace(self.model, layers=(layer,))))
        for token, row in zip(self._read, self._read_rows, strict=True):
            row.update(token.unknown(changed, f"after layer {self._layer}"))

    def map(self, step: Map, stream: Mapping[str, list[Value]]) -> Sequence[list[Value]]:
        return self.domain.map(step.program, stream, 1 + len(self.edges))

    def scan(self, step: Scan, stream: Mapping[str, list[Value]]) -> Sequence[list[Value]]:
        return self.attend(step, stream)

    def attend(
        self, step: Attend | Scan, stream: Mapping[str, list[Value]]
    ) -> Sequence[list[Value]]:
        head, rows, place = step.head, _rows(stream), f"layer {self._layer}"
        tokens = [self.gate, *self.edges]
        results = [token.unknown(head.writes, f"in {place}") for token in tokens]
        *others, program = head.programs if isinstance(head, Head) else (head.program,)
        for row in rows:
            for other in others:
                other.run(self.domain, row)  # only for its conditions of being defined
        values = [program.run(self.domain, row) for row in rows]
        for j in range(len(tokens)):
            route = self.routes.get(head, {}).get(ROLES[j > 0])
            if route is None or not isinstance(head, Head):
                continue
            found: Sequence[Value] | None
            if route.kind == "fetch":
                found = program.run(self.domain, self._read_rows[j - 1]) if j else values[0]
            elif route.kind == "slot":
                found = self._in_slot(route.slot, values)
            else:
                found = self._pooled(head, values, place)
            if found is not None:
                results[j] = dict(zip(head.writes, found, strict=True))
        return [[result[name] for result in results] for name in head.writes]

    def _in_slot(self, slot: int, values: list[list[Value]]) -> Sequence[Value] | None:
        raise NotImplementedError

    def _pooled(self, head: Head, values: list[list[Value]], place: str) -> Sequence[Value] | None:
        raise NotImplementedError

    def _definedness(self, given: Sequence[Term], integers: Sequence[Term]) -> list[Obligation]:
        defined = self.domain.defined
        name = f"{self.label}: every value is defined"
        return [] if defined is True else [Obligation(name, defined, given, integers)]


class FixedGroup(Group):
    """The fan-in is a constant, so every token of the group is written out."""

    def __init__(self, simulator: Simulator, routes: Routes, kind: str, fan_in: int) -> None:
        label = "source" if kind == "input" else f"{kind} of fan-in {fan_in}"
        super().__init__(simulator, routes, kind, [lift(j + 1) for j in range(fan_in)], label)

    def _in_slot(self, slot: int, values: list[list[Value]]) -> Sequence[Value]:
        return values[min(slot, len(values) - 1)]

    def _pooled(self, head: Head, values: list[list[Value]], place: str) -> Sequence[Value] | None:
        if head.pooling in ("leftmost", "rightmost") and self.edges:
            return None  # it depends on the order of the tokens
        tests = [True] * len(values)
        return [pool_chosen(head.pooling, tests, column) for column in zip(*values, strict=True)]

    def obligations(self, rebuild: Rebuild) -> list[Obligation]:
        source = self.gate.v
        if self.kind == "input":
            goals = {
                "the embedding gives its value": (self.embedded == source, True),
                "a round keeps its value": (self.after == source, self.before == source),
            }
        else:
            goals = {
                "a round computes it": (self.after == _combined(self.kind, self.operands), True)
            }
        return self._definedness(self.valid, self.integers) + [
            Obligation(f"{self.label}: {name}", goal, [*self.valid, given], self.integers, rebuild)
            for name, (goal, given) in goals.items()
        ]


class OpenGroup(Group):
    """The fan-in is any number. One edge stands for them all, in an induction over the slots.

    The invariant: the gate's activation, applied to what the heads have pooled so far, gives the
    sum or product of the operands so far.
    """

    def __init__(self, simulator: Simulator, routes: Routes, kind: str) -> None:
        self._start: dict[str, Term] = {}
        self._step: dict[str, Term] = {}
        self._partial: dict[str, Value] = {}  # for each pooled total, its state variable
        self._sums: dict[str, tuple[Term, Term, Term]] = {}  # first, summand, closed form
        super().__init__(simulator, routes, kind, [TAKEN + 1], f"{kind} of any fan-in")

    def _in_slot(self, slot: int, values: list[list[Value]]) -> Sequence[Value] | None:
        return None if slot else values[0]

    def _pooled(self, head: Head, values: list[list[Value]], place: str) -> Sequence[Value] | None:
        if head.pooling in ("leftmost", "rightmost"):
            return None
        return [
            self._aggregate(f"{name!r} in {place}", head, lift(first), lift(each)).value()
            for name, first, each in zip(head.writes, *values, strict=True)
        ]

    def _aggregate(self, name: str, head: Head, first: Term, each: Term) -> Term:
        share = 1 / (FAN_IN + 1)
        if head.pooling == "average" and (closed := _closed_form(first, each)) is not None:
            self._sums[name] = first, each, closed
            return share * substitute([closed], {TAKEN.payload: FAN_IN})[0]
        # Later layers see the whole total; the induction builds it up in a variable of its own.
        whole, partial = variable(f"all of {name}"), variable(f"part of {name}")
        self._partial[whole.payload] = partial
        if head.pooling == "product":
            self._start[partial.payload] = share * first
            self._step[partial.payload] = partial * share * each
            return whole
        self._start[partial.payload], self._step[partial.payload] = first, partial + each
        return share * whole

    def obligations(self, rebuild: Rebuild) -> list[Obligation]:
        integers = [FAN_IN, *(x for x in self.integers if x is not TAKEN)]
        given = [FAN_IN >= 0]
        guard = [TAKEN >= 0, TAKEN + 1 <= FAN_IN, *self.valid]

        def folded(
            name: str, start: Mapping[str, object], step: Mapping[str, object], holds: Term
        ) -> list[Obligation]:
            return induction(
                f"{self.label}: {name}",
                start={TAKEN.payload: 0, **start},
                step={TAKEN.payload: TAKEN + 1, **step},
                invariant=(TAKEN >= 0) & holds,
                given=given,
                guard=guard,
                integers=integers,
                rebuild=rebuild,
            )

        # The edge stands for those that exist. A gate with none is checked as a fixed group.
        obligations = self._definedness([*given, *guard], [TAKEN, *integers])
        for name, (first, each, closed) in self._sums.items():
            start, step = {FOLD.payload: first}, {FOLD.payload: FOLD + each}
            obligations += folded(f"the sum behind {name}", start, step, closed == FOLD)
        start = {**self._start, FOLD.payload: _combined(self.kind, [])}
        step = {**self._step, FOLD.payload: _combined(self.kind, [FOLD, *self.operands])}
        result = lift(substitute([self.after], self._partial)[0])
        return obligations + folded("a round computes it", start, step, result == FOLD)


def _closed_form(first: Term, each: Term) -> Term | None:
    """A guess at `first` plus the first `TAKEN` summands, if they are a polynomial in the slot."""
    if any(name.startswith("input ") for name in names_in([each])):
        return None
    points = range(_HIGHEST_DEGREE + 1)
    differences = [lift(substitute([each], {TAKEN.payload: i})[0]) for i in points]
    closed = first
    for order in points:
        closed += differences[0] * prod(TAKEN - i for i in range(order + 1)) / factorial(order + 1)
        differences = [b - a for a, b in pairwise(differences)]
    (later,) = substitute([closed], {TAKEN.payload: (TAKEN + 1).value()})
    gaps = (substitute([later - closed - each], {TAKEN.payload: i})[0] for i in _TRIED_SLOTS)
    try:
        return closed if all(map(vanishes, gaps)) else None
    except TooLargeError:
        return None
