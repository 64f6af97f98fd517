"""Runs a model a token at a time, keeping only what its heads remember."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any, Self, TypeVar

from attnproof.models.domains.base import Domain
from attnproof.models.errors import InputError
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Scan
from attnproof.models.run.driver import Pointwise, run_embedding, run_layers, run_readout
from attnproof.models.run.semantics import check_token, token_entry
from attnproof.models.terms.node import Term, names_in
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import Head, ScanHead
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer

V = TypeVar("V")


def why_not_causal(model: Transformer) -> str | None:
    """None if no position depends on a later token."""
    embedding = model.embedding
    for head in model.heads():
        ahead = head.mask.looks_ahead if isinstance(head, Head) else False
        if ahead or (isinstance(head, ScanHead) and head.backward):
            return f"head {head.name!r} depends on later tokens"
    if embedding.suffix or model.readout.positions == "first":
        return "it is read at a marker or at the first position"
    if LENGTH.payload in names_in(x for stage in embedding.stages for x in stage.values()):
        return "it reads the length of its input"
    return None


class Stepper(Pointwise[V]):
    """After each `take`, `row` is the stream at that token, as a whole run would have it.

    A scan keeps its state, and a head the keys and values so far. `memories` has one for each.
    """

    domain: Domain[V]

    def __init__(self, model: Transformer, domain: Domain[V]) -> None:
        if reason := why_not_causal(model):
            raise InputError(f"{model.name} cannot be run a token at a time: {reason}")
        super().__init__(domain)
        self.model, self.count, self._position = model, 0, 0
        self._blank = dict.fromkeys(model.channels, domain.constant(0))
        steps = plan_of(model).body
        self.memories = [self.start(step) for step in steps if isinstance(step, Attend | Scan)]
        for marker in model.embedding.prefix:
            self._advance(marker)

    def take(self, token: Any) -> None:
        """Read a token. A symbolic one needs a domain whose values are terms."""
        self.model.sequence_length(max(self.count + 1, self.model.min_length))
        self._advance(check_token(self.model, token))
        self.count += 1

    def scores(self) -> list[V]:
        """The read-out's terms at the last token."""
        return run_readout(plan_of(self.model), self.row, self)

    def fork(self) -> Self:
        """One in the same state, which goes its own way from here."""
        other = copy(self)
        other.memories = [copy(memory) for memory in self.memories]
        return other

    def start(self, step: Attend | Scan) -> Any:
        """What the step remembers before any token. `copy` must make it independent."""
        return [] if isinstance(step, Attend) else self.domain.first_state(step.recurrence)

    def memory(self) -> Any:
        """That of the step which is being run."""
        return next(self._unread)

    def attend(self, step: Attend, stream: Mapping[str, V]) -> Sequence[V]:
        head, seen = step.head, self.memory()
        query, key, value = (program.run(self.domain, stream) for program in head.programs)
        seen.append((key, value))
        keys, values = ([*zip(*side, strict=True)] for side in zip(*seen, strict=True))
        queries = [[x] * len(seen) for x in query]
        return self.domain.attend_at(head, len(seen) - 1, queries, keys, values, len(seen))

    def scan(self, step: Scan, stream: Mapping[str, V]) -> Sequence[V]:
        state, signals = self.memory(), step.head.program.run(self.domain, stream)
        state[:], outputs = self.domain.advance(step.recurrence, state, signals)
        return outputs

    def _advance(self, token: Any) -> None:
        embedding, domain, plan = self.model.embedding, self.domain, plan_of(self.model)
        row: dict[str, Any] = dict(self._blank)
        for channel in embedding.inputs if isinstance(token, tuple) else embedding.token_channels:
            x = token_entry(embedding, token, channel)
            row[channel] = x if isinstance(x, Term) else domain.constant(x)
        if embedding.position_table is not None:
            added = embedding.position_table[self._position]
            for channel, y in zip(added, Program(added.values()).call(domain, ()), strict=True):
                row[channel] = domain.total((row[channel], y))
        self._position += 1
        row[POSITION.payload] = domain.constant(self._position)
        self._unread: Iterator[Any] = iter(self.memories)
        self.row = run_layers(plan, run_embedding(plan, row, self), self)
