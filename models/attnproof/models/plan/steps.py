"""The four steps of a plan. Each reads the stream, and then writes its `names` all at once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

from attnproof.models.terms.functions import total
from attnproof.models.terms.matrix import Matrix
from attnproof.models.terms.node import Term, flag, lift
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import Head, RelayHead, ScanHead, signal_slot, state_slot


@dataclass(frozen=True, eq=False)
class _Step:
    # In a pruned plan: the names that are needed only at the positions that are read out.
    only_read: frozenset[str] = field(default=frozenset(), kw_only=True)


class Part(NamedTuple):
    names: tuple[str, ...]
    program: Program
    everywhere: bool


@dataclass(frozen=True, eq=False)
class Map(_Step):
    """Position-wise terms."""

    terms: Mapping[str, Term]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.terms)

    @property
    def reads(self) -> tuple[Term, ...]:
        return tuple(self.terms.values())

    @cached_property
    def program(self) -> Program:
        return Program(self.reads)

    @cached_property
    def parts(self) -> list[Part]:
        """What is needed everywhere, then what is needed only where the model is read."""
        groups = [[x for x in self.names if (x in self.only_read) == late] for late in (0, 1)]
        return [
            Part(tuple(names), Program(self.terms[name] for name in names), not late)
            for late, names in enumerate(groups)
            if names
        ]

    def narrowed(self, names: tuple[str, ...], only_read: frozenset[str]) -> Self:
        return replace(self, terms={name: self.terms[name] for name in names}, only_read=only_read)


@dataclass(frozen=True, eq=False)
class Affine(Map):
    """A dense matrix on named inputs. A domain that has no use for arrays runs it as a `Map`."""

    matrix: Matrix
    inputs: tuple[str, ...]

    @property
    def columns(self) -> list[int]:
        """The matrix's output for each name."""
        return [term.payload[1] for term in self.terms.values()]


@dataclass(frozen=True, eq=False)
class Attend(_Step):
    """A head. `names` receive its values, in order."""

    head: Head
    names: tuple[str, ...]

    @property
    def reads(self) -> tuple[Term, ...]:
        return self.head.reads

    @property
    def everywhere(self) -> bool:
        return len(self.only_read) < len(self.names)


@dataclass(frozen=True, eq=False)
class Scan(_Step):
    """A state, and terms that update it from position to position."""

    head: RelayHead | ScanHead
    names: tuple[str, ...]

    @property
    def reads(self) -> tuple[Term, ...]:
        return self.head.signals

    @cached_property
    def recurrence(self) -> ScanHead:
        """Made only when asked for, since a runner may follow a million relays by other means."""
        return _relays(self.head) if isinstance(self.head, RelayHead) else self.head


Step: TypeAlias = Map | Attend | Scan


def relay_step(on: Any, x: Any, alpha: Any, beta: Any) -> Any:
    """A relay's next state, on terms, numbers or arrays. `beta` is None for a latch."""
    return (x >= alpha) | (on if beta is None else on & (x > beta))


def _relays(head: RelayHead) -> ScanHead:
    states = [
        relay_step(flag(state_slot(k).payload), signal_slot(relay.signal), relay.alpha, relay.beta)
        for k, relay in enumerate(head.relays)
    ]
    output = total(relay.weight * on for relay, on in zip(head.relays, states, strict=True))
    start = (lift(False),) * len(states)
    return ScanHead(head.name, head.signals, start, tuple(states), {head.output: output})
