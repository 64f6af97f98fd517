"""A transformer as a state that each token updates, so that an invariant can speak of it.

This works when no score depends on the query: a head then needs only the best score so far, how
many positions have it, and their total.
"""

from __future__ import annotations

from ast import literal_eval
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import InputError
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import (
    Pointwise,
    run_embedding,
    run_layers,
    run_readout,
)
from attnproof.models.run.semantics import token_columns
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import all_of, keeping, where
from attnproof.models.terms.letters import Word
from attnproof.models.terms.node import Term, Value, lift, names_in, variable
from attnproof.models.terms.substitution import substitute
from attnproof.models.terms.vector import Vector
from attnproof.models.transformer.heads import CAUSAL, FULL, OFFSET, AnyHead, Head
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer
from attnproof.verify.runtime.limits import NotApplicableError

State = dict[str, Term]
SEEN = "positions seen"


class Recurrence:
    """`state` has a variable for each field."""

    def __init__(self, model: Transformer) -> None:
        if (reason := _obstacle(model)) is not None:
            raise NotApplicableError(
                f"an invariant cannot follow {model.name} token by token: {reason}"
            )
        self.model = model
        self._heads = [head for head in model.heads() if isinstance(head, Head)]
        fields = [f"total {name!r}" for head in self._heads for name in head.writes]
        fields += [
            f"{field} {name!r}"
            for head in self._heads
            for name in head.writes[:1]
            for field in ("best", "count")
            if _ranks(head)
        ]
        self.state: State = {field: variable(field) for field in (SEEN, *fields)}

    @property
    def always(self) -> Term:
        """What every invariant includes, and proves along with the rest."""
        seen = self.state[SEEN]
        counts = [x for field, x in self.state.items() if field.startswith("count ")]
        return all_of(
            [seen >= len(self.model.embedding.prefix), *((seen == 0) | (x >= 1) for x in counts)]
        )

    def fields(self, state: Mapping[str, Term]) -> dict[str, Any]:
        """The state as an invariant reads it: by the name that each head writes."""
        shown: dict[str, Any] = {"length": state[SEEN] - len(self.model.embedding.prefix)}
        for field in ("total", "best", "count"):
            keys = {name: f"{field} {name!r}" for head in self._heads for name in head.writes}
            shown[field] = _ByName(field, {n: state[k] for n, k in keys.items() if k in state})
        return shown

    def transition(self, token: Any) -> tuple[State, State, Any]:
        """The first state, the state after `token`, and the model's output at that token."""
        columns = token_columns(self.model, [token])
        *markers, row = (
            dict(zip(columns, xs, strict=True)) for xs in zip(*columns.values(), strict=True)
        )
        start = dict.fromkeys(self.state, lift(0))
        for marker in markers:
            start, _ = self._step(start, marker)
        after, scores = self._step(self.state, row)
        if self.model.readout.kind == "positive":
            scores = [where(scores[0] > 0, 1, 0)]
        return start, after, scores[0] if len(scores) == 1 else Word(scores)

    def _step(self, before: State, row: Mapping[str, Value]) -> tuple[State, list[Term]]:
        plan, domain = plan_of(self.model), _Tracking()
        after = before | {SEEN: before[SEEN] + 1}
        places = dict.fromkeys((POSITION.payload, LENGTH.payload), after[SEEN].value())
        runner = _Summaries(before, after, domain)
        stream = run_layers(plan, run_embedding(plan, {**row, **places}, runner), runner)
        scores = run_readout(plan, stream, runner)
        # The step is undefined wherever any value of the model is.
        after[SEEN] = keeping(after[SEEN].value(), domain.hazards)
        return after, list(map(lift, scores))


class _ByName(dict[str, Any]):
    """A head that pools a vector writes `name[0]` and so on. Its own name gives the vector."""

    def __init__(self, field: str, entries: Mapping[str, Term]) -> None:
        super().__init__(entries)
        self._field = field

    def __missing__(self, name: str) -> Any:
        keys = [key for key in self if key.startswith(f"{name}[") and key.endswith("]")]
        if not keys:
            raise InputError(f"no head has a {self._field} called {name!r}; there are {[*self]}")
        if self._field != "total":
            return self[keys[0]]
        labels = []
        with suppress(ValueError, SyntaxError):
            labels = [literal_eval(key[len(name) + 1 : -1]) for key in keys]
        return Vector((self[key] for key in keys), labels)


class _Tracking(Symbolic):
    def __init__(self) -> None:
        super().__init__()
        self.hazards: list[Value] = []

    def require(self, condition: Value, fault: str) -> None:
        # A term that is defined exactly where the condition holds.
        self.hazards.append(algebra.reciprocal(algebra.indicator(condition)))


class _Summaries(Pointwise[Value]):
    """One position, in which each head updates its fields of `after`."""

    domain: Symbolic

    def __init__(self, before: State, after: State, domain: Symbolic) -> None:
        super().__init__(domain)
        self._before, self._after = before, after

    def attend(self, step: Attend, stream: Mapping[str, Value]) -> Sequence[Value]:
        return _attend(step.head, stream, self._before, self._after, self.domain)

    def scan(self, step: Scan, stream: Mapping[str, Value]) -> Sequence[Value]:
        raise NotApplicableError(f"an invariant cannot follow the recurrent head {step.head.name}")


def _ranks(head: Head) -> bool:
    return any(name.startswith("@k") for name in head.score_program.inputs)


def _attend(
    head: Head, stream: Mapping[str, Value], before: State, after: State, domain: Symbolic
) -> list[Value]:
    """Updates the head's fields in `after`, and gives its results at the new position."""
    queries, keys, values = (
        [[x] for x in program.run(domain, stream)] for program in head.programs
    )
    score = lift(domain.scores(head, 0, [0], queries, keys)[0])
    wins, ties, count = before[SEEN] == 0, lift(True), after[SEEN]
    if _ranks(head) and head.writes:
        best, tied = (f"{field} {head.writes[0]!r}" for field in ("best", "count"))
        wins, ties = wins | (score > before[best]), score == before[best]
        after[best] = where(wins, score, before[best])
        count = after[tied] = where(wins, 1, before[tied] + where(ties, 1, 0))
    results = []
    for name, (y,) in zip(head.writes, values, strict=True):
        old = before[key := f"total {name!r}"]
        if head.pooling in ("leftmost", "rightmost"):
            result = after[key] = where(wins if head.pooling == "leftmost" else wins | ties, y, old)
        else:
            after[key] = where(wins, y, old + where(ties, y, 0)) if _ranks(head) else old + y
            result = after[key] / count
        results += substitute([result], {}, domain)
    return results


def _obstacle(model: Transformer) -> str | None:
    embedding, readout = model.embedding, model.readout
    if embedding.suffix or embedding.position_table is not None or model.max_length is not None:
        return "it has an end marker, a position table or a greatest length"
    if readout.positions == "first" or readout.kind == "argmax":
        return "it is read at its first position, or by an argmax"
    written = [name for head in model.heads() for name in head.writes]
    if len(set(written)) != len(written):
        return "two heads write the same name"
    # What depends on later tokens is right at the last position only.
    late, looks_ahead, plan = {LENGTH.payload}, False, plan_of(model)
    for step in (*plan.embedding, *plan.body):
        if isinstance(step, Map):
            late |= {name for name, term in step.terms.items() if late & {*names_in([term])}}
        elif (reason := _head_obstacle(step.head, late)) is not None:
            return f"head {step.head.name} {reason}"
        elif isinstance(step, Attend) and step.head.mask == FULL:
            late, looks_ahead = late | {*step.names}, True
    looks_ahead = looks_ahead or bool(late - {LENGTH.payload})
    if looks_ahead and (readout.per_position or any(term.partial for term in model.terms())):
        return "it sees later tokens, and is read or may be undefined before the last position"
    return None


def _head_obstacle(head: AnyHead, late: set[str]) -> str | None:
    if not isinstance(head, Head):
        return "is recurrent"
    if head.mask not in (CAUSAL, FULL):
        return "has a mask that is neither causal nor full"
    if OFFSET.payload in head.score_program.inputs or (_ranks(head) and names_in(head.query)):
        return "has a score that depends on the query"
    if head.pooling == "product" or (head.pooling == "softmax" and _ranks(head)):
        return f"pools by {head.pooling}"
    if late & {*names_in(head.reads)}:
        return "reads a value that depends on later tokens"
    return None
