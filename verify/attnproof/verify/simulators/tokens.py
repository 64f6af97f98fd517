"""Symbolic tokens of an encoded circuit, in the middle of a run of a simulator."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from attnproof.models.circuits.simulator import EDGE, SOURCE, TOKEN_CHANNELS, TYPE_CODES, Simulator
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.plan.lowering import plan_of
from attnproof.models.run.driver import (
    run_embedding,
)
from attnproof.models.run.semantics import Lists
from attnproof.models.terms.functions import all_of, any_of, implies, where
from attnproof.models.terms.node import Term, Value, lift, names_in, variable
from attnproof.models.transformer.model import Transformer

Row = dict[str, Value]


def fan_ins(simulator: Simulator) -> dict[str, list[int] | None]:
    """For each kind of gate that the simulator handles, its numbers of operands; None is any."""
    allowed = {
        "input": {0},
        "add": simulator.sum_fan_ins,
        "mul": simulator.product_fan_ins,
        "sign": {1} if simulator.has_sign else set(),
    }
    return {kind: None if ks is None else sorted(ks) for kind, ks in allowed.items() if ks != set()}


@dataclass(frozen=True, eq=False)
class Token:
    """The five numbers that a token began as. Its `name` starts the names of its variables."""

    name: str
    s: Term
    p: Term
    r: Term
    t: Term
    v: Term

    @classmethod
    def any(cls, name: str) -> Token:
        return cls(name, *(variable(f"{name} {channel}") for channel in TOKEN_CHANNELS))

    @classmethod
    def gate(cls, name: str, s: Term, kind: str | None = None) -> Token:
        t = variable(f"{name} t") if kind is None else lift(TYPE_CODES[kind])
        return cls(name, s, s, lift(0), t, where(t == SOURCE, variable(f"{name} v"), 0))

    @classmethod
    def edge(cls, name: str, s: Term, slot: Term) -> Token:
        return cls(name, s, variable(f"{name} p"), slot, lift(EDGE), lift(0))

    @property
    def integers(self) -> list[Term]:
        return list(map(variable, names_in((self.s, self.p, self.r, self.t))))

    def is_valid(self, simulator: Simulator) -> Term:
        """What holds of every token of every circuit that the simulator handles."""
        s, p, r, t, v = self.s, self.p, self.r, self.t, self.v
        typed = any_of(t == TYPE_CODES[kind] for kind in fan_ins(simulator))
        as_gate = all_of([r == 0, p == s, typed, implies(t != SOURCE, v == 0)])
        as_edge = all_of([r >= 1, p != s, t == EDGE, v == 0, within_fan_in(r, simulator)])
        return as_gate | as_edge

    def embedded(self, model: Transformer, domain: Symbolic) -> Row:
        numbers = (self.s, self.p, self.r, self.t, self.v)
        given = {c: x.value() for c, x in zip(TOKEN_CHANNELS, numbers, strict=True)}
        row = {channel: [given.get(channel, 0)] for channel in model.channels}
        stream = run_embedding(plan_of(model), row, Lists(domain, 1))
        return {channel: stream[channel][0] for channel in model.channels}

    def unknown(self, channels: Iterable[str], when: str) -> Row:
        return {channel: variable(f"{self.name} {channel!r} {when}") for channel in channels}


def within_fan_in(slot: Term, simulator: Simulator) -> Term:
    limits = list(fan_ins(simulator).values())
    return lift(True) if None in limits else slot <= max(k for ks in limits for k in ks or ())
