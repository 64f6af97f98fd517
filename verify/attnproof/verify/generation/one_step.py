"""One step of a model on a text of unknown length. A column is a function of the position.

A head with equal scores pools counts of tokens. Any other hard head picks a position, a new
variable, of which we know only that it beats a few rivals: the ends of its range, the peak of a
quadratic score, and the positions that the claim itself reads.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import TypeAlias

from attnproof.models.numbers import Rational, ratio
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import Runner, run_embedding, run_layers, run_readout
from attnproof.models.run.semantics import token_entry
from attnproof.models.terms import algebra
from attnproof.models.terms.algebra import at_most, choose, conjoin, disjoin, equal, implies, less
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, variable, walk
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import CAUSAL, FULL, Head
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer
from attnproof.verify.analytic.calculus import derivative, replaced
from attnproof.verify.generation.text import Place, Text, between
from attnproof.verify.methods.obligations import Cancelling
from attnproof.verify.runtime.limits import NotApplicableError

Row: TypeAlias = Callable[[Place], Sequence[Value]]
Column: TypeAlias = Callable[[Place], Value]

_MOST_VARIABLES = 400
_ANY_INDEX, _ANY_TOKEN = variable("@any index"), variable("@any token")


class _ReadsHeadError(Exception):
    """A value at a made-up position rests on another head."""


def _plus(x: Value, k: Value) -> Value:
    return algebra.total((x, k))


def _columns(row: Row, count: int) -> list[Column]:
    return [partial(lambda k, place: row(place)[k], k) for k in range(count)]


class OneStep(Runner[Column]):
    """`scores` are the read-out's at the text's end, provided that all of `needs` hold."""

    def __init__(self, model: Transformer, text: Text, rivals: Sequence[Value]) -> None:
        self._text, self._rivals, self._domain = text, rivals, Cancelling()
        self.needs: list[Value] = []
        self._end, self._rows = text.at(text.size), list[Row]()
        self._anywhere = cache(self._any_place)
        embedding, plan, markers = model.embedding, plan_of(model), len(text.markers)

        def entry(channel: str, place: Place) -> Value:
            return token_entry(embedding, place.token, channel)

        stream: dict[str, Column] = {name: partial(entry, name) for name in model.channels}
        stream[POSITION.payload] = lambda place: _plus(place.index, markers)
        stream[LENGTH.payload] = lambda place: _plus(text.size, markers)
        stream = run_layers(plan, run_embedding(plan, stream, self), self)
        self.scores = [column(self._end) for column in run_readout(plan, stream, self)]
        if any(term.partial for term in model.terms()):
            for row in self._rows:
                row(self._anywhere())
        self.needs.append(self._domain.defined)

    def _any_place(self) -> Place:
        text = self._text
        index = text.whole("any position")
        text.facts.append(between(text.first, index, text.size))
        return text.at(index)

    def _row(self, program: Program, stream: Mapping[str, Column]) -> Row:
        columns = [stream[name] for name in program.inputs]

        @cache
        def row(place: Place) -> Sequence[Value]:
            return program.call(self._domain, [column(place) for column in columns])

        if any(root.partial for root in program.roots):
            self._rows.append(row)
        return row

    def map(self, step: Map, stream: Mapping[str, Column]) -> Sequence[Column]:
        return _columns(self._row(step.program, stream), len(step.names))

    def scan(self, step: Scan, stream: Mapping[str, Column]) -> Sequence[Column]:
        raise NotApplicableError(f"decoding cannot follow the recurrent head {step.head.name!r}")

    def attend(self, step: Attend, stream: Mapping[str, Column]) -> Sequence[Column]:
        head = step.head
        query, key, values = (self._row(program, stream) for program in head.programs)
        ranks = any(head.slots[name][0] != "query" for name in head.score_program.inputs)
        if head.score.partial or head.pooling == "product" or (ranks and head.pooling == "softmax"):
            cause = "may be undefined" if head.score.partial else f"is pooled by {head.pooling}"
            raise NotApplicableError(f"the score of head {head.name!r} {cause}")
        means = head.pooling in ("average", "softmax")

        @cache
        def row(place: Place) -> Sequence[Value]:
            if place.index is _ANY_INDEX:
                raise _ReadsHeadError
            if len(self._text.integers) > _MOST_VARIABLES:
                raise NotApplicableError(f"head {head.name!r} lies under too many other heads")
            if means and not ranks and head.mask in (FULL, CAUSAL):
                return self._mean(head, values, place)
            if means and place is not self._end and place is not self._anywhere():
                row(self._anywhere())  # a later head compares it at every position
            return self._pick(head, place, query, key, values)

        return _columns(row, len(step.names))

    def _probed(self, row: Row, probe: Place) -> Sequence[Value] | None:
        """The row at a made-up position, if no head lies under it. Definedness is shown apart."""
        guards = len(self._domain.guards)
        try:
            return row(probe)
        except _ReadsHeadError:
            return None
        finally:
            del self._domain.guards[guards:]

    def _mean(self, head: Head, values: Row, place: Place) -> list[Value]:
        text = self._text
        table = [self._probed(values, Place(_ANY_INDEX, token)) for token in text.tokens]
        if any(row is None or any(isinstance(x, Term) for x in row) for row in table):
            raise NotApplicableError(
                f"head {head.name!r} averages more than a number for each token"
            )
        whole = head.mask == FULL or place is self._end
        seen = _plus(text.size if whole else place.index, len(text.markers))
        if whole:
            counts = [_plus(text.count(token), text.markers.count(token)) for token in text.tokens]
        else:
            counts = [*text.counts("so far", text.tokens, algebra.relu(seen)).values()]
        share = self._domain.reciprocal(seen)
        totals = (algebra.linear(0, column, counts) for column in zip(*table, strict=True))
        return [algebra.product((total, share)) for total in totals]

    def _pick(self, head: Head, place: Place, query: Row, key: Row, values: Row) -> list[Value]:
        text, mask, i = self._text, head.mask, place.index
        last = _plus(text.size, -mask.hidden_last)
        limits = [k for k in (mask.min_offset, mask.max_offset) if k is not None]
        ends = [text.first, last, *(_plus(i, k) for k in (*limits, *sorted(mask.offsets or ())))]

        def sees(j: Value) -> Value:
            offset = algebra.subtract(j, i)
            return conjoin(
                (
                    between(text.first, j, last),
                    mask.min_offset is None or at_most(mask.min_offset, offset),
                    mask.max_offset is None or at_most(offset, mask.max_offset),
                    mask.offsets is None or disjoin(equal(offset, k) for k in mask.offsets),
                )
            )

        def score(other: Place) -> Value:
            sides = {"query": query(place), "offset": [algebra.subtract(other.index, i)]}
            slots = {
                name: (key(other) if side == "key" else sides[side])[k]
                for name, (side, k) in head.slots.items()
                if name in head.score_program.inputs
            }
            return head.score_program.run(self._domain, slots)[0]

        rank, near = self._ranking(head, score, key)
        sees_any, rivals = disjoin(map(sees, ends)), [*ends, *near, *self._rivals]

        def best() -> Value:
            j = text.whole(f"pick of {head.name}")
            text.facts += [between(text.first, j, text.size), implies(sees_any, sees(j))]
            for rival in dict.fromkeys(map(lift, rivals)):
                other = rival.value()
                earlier = {"leftmost": less(other, j), "rightmost": less(j, other)}
                mine, theirs = rank(j), rank(other)
                wins = choose(
                    earlier.get(head.pooling, False), less(theirs, mine), at_most(theirs, mine)
                )
                text.facts.append(implies(sees(other), wins))
            return j

        pick = best()
        results = values(text.at(pick))
        if head.pooling in ("average", "softmax"):
            twin = best()
            tied = conjoin((sees_any, equal(rank(twin), rank(pick))))
            self.needs.append(implies(tied, conjoin(map(equal, results, values(text.at(twin))))))
        return [choose(sees_any, x, 0) for x in results]

    def _ranking(
        self, head: Head, score: Callable[[Place], Value], key: Row
    ) -> tuple[Callable[[Value], Value], list[Value]]:
        """What orders positions as the score does, and the positions next to its peak.

        A concave parabola is ordered by the size of its slope, which keeps the query linear.
        """
        text = self._text
        probe = Place(_ANY_INDEX, Letter.at(_ANY_TOKEN, text.tokens))
        keys = self._probed(key, probe)
        placed = keys is not None and _ANY_TOKEN.payload not in names_in(keys)
        parabola = _parabola(score(probe)) if placed else None
        if parabola is None:
            return lambda j: score(text.at(j)), []
        slope, curvature = parabola

        def rank(j: Value) -> Value:
            rise = replaced(slope, {_ANY_INDEX: j})
            return algebra.linear(0, (-1, -1), map(algebra.relu, (rise, algebra.scale(-1, rise))))

        peak = text.whole(f"peak of {head.name}")
        text.facts.append(at_most(ratio(curvature, 2), rank(peak)))
        return rank, [_plus(peak, k) for k in (-1, 0, 1)]


def _parabola(score: Value) -> tuple[Value, Rational] | None:
    """The slope and the constant, negative curvature."""
    moving = (x for x in walk([score]) if _ANY_INDEX.payload in names_in([x]))
    if any(x.op not in (Op.VAR, Op.LINEAR, Op.PRODUCT) for x in moving):
        return None
    slope = derivative(score, _ANY_INDEX)
    curvature = derivative(slope, _ANY_INDEX)
    return None if isinstance(curvature, Term) or curvature >= 0 else (slope, curvature)
