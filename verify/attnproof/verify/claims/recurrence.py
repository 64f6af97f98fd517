"""A transformer as a state that each token updates, so that an invariant can speak of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import Pointwise, run_embedding, run_layers, run_readout
from attnproof.models.run.semantics import token_columns
from attnproof.models.terms import algebra
from attnproof.models.terms.functions import all_of, keeping, where
from attnproof.models.terms.node import Op, Term, Value, flag, lift, names_in, variable, walk
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import FULL, FUTURE, Head
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer
from attnproof.verify.claims.summaries import (
    Field,
    Summary,
    absorbed,
    fields_of,
    ranks,
    state_fields,
    why_no_summary,
)
from attnproof.verify.runtime.limits import NotApplicableError

SEEN = ("seen", "")


def variable_name(field: Field) -> str:
    return "positions seen" if field == SEEN else f"{field[0]} {field[1]!r}"


class Transition(NamedTuple):
    start: Summary  # after the start markers
    after: Summary
    scores: list[Term]  # the read-out's terms, if the word ends with this token
    ending: Term  # true, and defined wherever the values that follow the last token are
    always: Term  # what every invariant includes, and proves along with the rest


class Recurrence:
    """`state` has a variable for each field."""

    def __init__(self, model: Transformer) -> None:
        if (reason := _obstacle(model)) is not None:
            raise NotApplicableError(
                f"an invariant cannot follow {model.name} token by token: {reason}"
            )
        self.model, self._plan, self._blank = model, plan_of(model), {SEEN: lift(0)}
        self._heads = [step.head for step in self._plan.body if isinstance(step, Attend)]
        self._blank |= {field: lift(0) for head in self._heads for field in fields_of(head)}
        for head in (step.recurrence for step in self._plan.body if isinstance(step, Scan)):
            self._blank.update(
                zip(state_fields(head.name, len(head.start)), head.start, strict=True)
            )
        self.state = {
            field: (flag if x.is_bool else variable)(variable_name(field))
            for field, x in self._blank.items()
        }

    def transition(self, token: Any, first_token: Any) -> Transition:
        """`first_token` matters only if the model is read there."""
        rows, before = self._rows(token), len(self.model.embedding.prefix)
        start, pooled = self._blank, list[Summary]()
        for marker in rows[:before]:
            start = (runner := self._run(_Summaries(start), marker)).after
            pooled.append(runner.pooled)
        runner = at_token = self._run(_Summaries(self.state), rows[before])
        for marker in rows[before + 1 :]:
            runner = self._run(_Summaries(runner.after), marker)
        ends, positions = [runner.after[SEEN]], self.model.readout.positions
        if positions == "first":
            first = _Summaries(self._blank, final=runner.after)
            runner = self._run(first, self._rows(first_token)[0])
            ends.append(runner.after[SEEN])
        scores = (at_token if positions == "tokens" else runner).scores
        always = all_of(self._facts([*pooled, at_token.pooled]))
        return Transition(start, at_token.after, scores, keeping(True, ends), always)

    def _rows(self, token: Any) -> list[dict[str, Value]]:
        columns = token_columns(self.model, [token])
        return [dict(zip(columns, xs, strict=True)) for xs in zip(*columns.values(), strict=True)]

    def _run(self, runner: _Summaries, row: Mapping[str, Value]) -> _Summaries:
        plan, position = self._plan, runner.after[SEEN]
        length = (runner.final or runner.after)[SEEN]
        places = {POSITION.payload: position.value(), LENGTH.payload: length.value()}
        stream = run_layers(plan, run_embedding(plan, {**row, **places}, runner), runner)
        runner.scores = list(map(lift, run_readout(plan, stream, runner)))
        # The step is undefined wherever any value of the model is.
        runner.after[SEEN] = keeping(position.value(), [position, *runner.domain.hazards])
        return runner

    def _facts(self, pooled: Sequence[Summary]) -> Iterator[Term]:
        seen = self.state[SEEN]
        yield seen >= len(self.model.embedding.prefix)
        for head in self._heads:
            count = seen
            if ranks(head) and head.writes:
                count = self.state["count", head.writes[0]]
                yield where(seen == 0, count == 0, (count >= 1) & (count <= seen))
            times = 1 if head.pooling in ("leftmost", "rightmost") else count
            for field in (("total", name) for name in head.writes):
                lows, highs = zip(*(_bounds(values[field]) for values in pooled), strict=True)
                total, empty = self.state[field], seen == 0
                yield ~empty | (total == 0)
                if min(lows) > -inf:
                    yield empty | (total >= min(lows) * times)
                if max(highs) < inf:
                    yield empty | (total <= max(highs) * times)


def _bounds(root: Term) -> tuple[Any, Any]:
    """By its form alone. They are proved before they are used."""
    found: dict[Term, tuple[Any, Any]] = {}
    for term in walk([root]):
        parts, ends = [found[x] for x in term.args], (-inf, inf)
        if term.op is Op.CONST:
            ends = term.payload, term.payload
        elif term.op in (Op.INDICATOR, Op.SIGN):
            ends = -(term.op is Op.SIGN), 1
        elif term.op is Op.RELU:
            ends = max(parts[0][0], 0), max(parts[0][1], 0)
        elif term.op is Op.CHOOSE:
            ends = min(parts[1][0], parts[2][0]), max(parts[1][1], parts[2][1])
        elif term.op is Op.LINEAR and not any(abs(x) == inf for part in parts for x in part):
            shift, weights = term.payload
            scaled = [sorted((w * a, w * b)) for w, (a, b) in zip(weights, parts, strict=True)]
            ends = shift + sum(a for a, _ in scaled), shift + sum(b for _, b in scaled)
        found[term] = ends
    return found[root]


class _Tracking(Symbolic):
    def __init__(self) -> None:
        super().__init__()
        self.hazards: list[Value] = []

    def require(self, condition: Value, fault: str) -> None:
        # A term that is defined exactly where the condition holds.
        self.hazards.append(algebra.reciprocal(algebra.indicator(condition)))


class _Summaries(Pointwise[Value]):
    """One position, in which each head updates its fields of `after`.

    It is taken for the last one. With the `final` summaries, it is the first.
    """

    domain: _Tracking

    def __init__(self, before: Summary, final: Summary | None = None) -> None:
        super().__init__(_Tracking())
        self._before, self.final = before, final
        self.after = before | {SEEN: before[SEEN] + 1}
        self.pooled: Summary = {}
        self.scores: list[Term] = []

    def attend(self, step: Attend, stream: Mapping[str, Value]) -> Sequence[Value]:
        head, before, mask = step.head, self._before, step.head.mask
        sides = [program.run(self.domain, stream) for program in head.programs]
        position, empty = self.after[SEEN].value(), before[SEEN] == 0
        self.after |= absorbed(head, before, sides, position, empty, self.domain)
        self.pooled.update(zip(fields_of(head), map(lift, sides[2]), strict=False))
        sees_itself = 1 in mask.visible(1, 2)
        if self.final is not None and mask.looks_ahead:
            results = _results(head, self.final, lift(False))
        elif mask.min_offset is not None:
            return sides[2] if sees_itself else [0] * len(head.writes)
        elif sees_itself:
            results = _results(head, self.after, lift(False))
        else:
            results = _results(head, before, empty)
        return substitute(results, {}, self.domain)

    def scan(self, step: Scan, stream: Mapping[str, Value]) -> Sequence[Value]:
        head = step.recurrence
        fields = state_fields(head.name, len(head.start))
        state = [self._before[field].value() for field in fields]
        later, outputs = self.domain.advance(head, state, head.program.run(self.domain, stream))
        self.after.update(zip(fields, map(lift, later), strict=True))
        return outputs


def _results(head: Head, summary: Summary, empty: Term) -> list[Term]:
    """The totals start at 0, which is also what a head gives if it sees nothing."""
    totals = [summary["total", name] for name in head.writes]
    if head.pooling in ("leftmost", "rightmost") or not totals:
        return totals
    count = summary[("count", head.writes[0]) if ranks(head) else SEEN]
    return [total / where(empty, 1, count) for total in totals]


def _obstacle(model: Transformer) -> str | None:
    embedding, readout, plan = model.embedding, model.readout, plan_of(model)
    if embedding.position_table is not None or model.max_length is not None:
        return "it has a position table or a greatest length"
    names = [name for step in plan.body if isinstance(step, Attend) for name in step.head.writes]
    scans = [step.recurrence for step in plan.body if isinstance(step, Scan)]
    fields = [*names, *(x for head in scans for x in state_fields(head.name, len(head.start)))]
    if len(set(fields)) != len(fields):
        return "two heads write the same name"
    # What depends on later tokens is right only at the position that is read.
    late = {LENGTH.payload}
    for step in (*plan.embedding, *plan.body):
        if isinstance(step, Map):
            late |= {name for name, term in step.terms.items() if late & {*names_in([term])}}
        elif late & {*names_in(step.head.reads)}:
            return f"head {step.head.name} reads a value that depends on later tokens"
        elif (reason := _head_obstacle(step, readout.positions == "first")) is not None:
            return f"head {step.head.name} {reason}"
        elif isinstance(step, Attend) and step.head.mask.looks_ahead:
            late |= {*step.names}
    looks_ahead = bool(late - {LENGTH.payload})
    if looks_ahead and (readout.per_position or any(term.partial for term in model.terms())):
        return "it sees later tokens, and is read or may be undefined before the last position"
    return None


def _head_obstacle(step: Attend | Scan, read_at_first: bool) -> str | None:
    if isinstance(step, Scan):
        return "runs backwards" if step.recurrence.backward else None
    mask = step.head.mask
    simple = mask.offsets is None and mask.min_offset in (None, 0, 1) and mask.hidden_last <= 1
    if not simple or (mask.max_offset or 0) < -1:
        return "has a mask with a window"
    if read_at_first and mask.looks_ahead and mask not in (FULL, FUTURE):
        return "has a mask that hides part of the word from the first position"
    return why_no_summary(step.head)
