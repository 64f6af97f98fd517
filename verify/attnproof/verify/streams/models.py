"""A model as streams: a `Runner` whose column is one term, for every position at once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.plan import steps
from attnproof.models.plan.lowering import plan_of
from attnproof.models.run.driver import Runner, run_embedding, run_layers, run_readout
from attnproof.models.run.semantics import check_token, token_entry
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, lift, names_in
from attnproof.models.transformer import model as transformer
from attnproof.models.transformer.heads import OFFSET, Head, Mask
from attnproof.verify.streams.statement import (
    INDEX,
    LENGTH,
    SLOT,
    ModelCall,
    OutOfReachError,
    Pool,
    replaced,
)
from attnproof.verify.streams.tape import Tape

_WIDEST_WINDOW = 8


def scores_of(model: transformer.Transformer, token: Any, tape: Tape) -> tuple[Term, ...]:
    """The read-out's terms at each position, for the word that has this token at each."""
    embedding = model.embedding
    if embedding.position_table is not None or model.max_length is not None:
        raise OutOfReachError(f"{model.name} has a greatest length, so it cannot take every one")
    model.sequence_length(max(tape.least, 1))
    before, after = len(embedding.prefix), len(embedding.suffix)
    tape.before, tape.after = max(tape.before, before), max(tape.after, after)
    markers = [*enumerate(embedding.prefix, -before), *enumerate(embedding.suffix, 1)]
    token, stream = check_token(model, token), {}
    for channel in model.channels:
        value = token_entry(embedding, token, channel)
        for slot, marker in markers:
            entry = token_entry(embedding, marker, channel)
            value = algebra.choose(algebra.equal(SLOT, slot), entry, value)
        stream[channel] = value
    stream[transformer.POSITION.payload] = algebra.total([INDEX, before])
    stream[transformer.LENGTH.payload] = algebra.total([LENGTH, before + after])
    plan, runner = plan_of(model), _Streams(tape, before, after)
    stream = run_layers(plan, run_embedding(plan, stream, runner), runner)
    # The read-out need be defined only where it is read.
    runner.settle(runner.inside)
    scores = tuple(map(lift, run_readout(plan, stream, runner)))
    read = {
        "first": algebra.equal(INDEX, 1 - before),
        "last": algebra.equal(INDEX, algebra.total([LENGTH, after])),
        "tokens": between(0, 0),
        "all_but_prefix": between(0, after),
    }
    runner.settle(read[model.readout.positions])
    tape.require(runner.defined, None, scores)
    tape.calls.append(ModelCall(model, token, scores))
    return scores


def between(first: int, last: int) -> Value:
    """Holds at the positions whose `SLOT` is in this range."""
    return algebra.conjoin([algebra.at_most(first, SLOT), algebra.at_most(SLOT, last)])


class _Streams(Runner[Value]):
    def __init__(self, tape: Tape, before: int, after: int) -> None:
        self._tape, self._after, self._domain = tape, after, Symbolic()
        self.inside = between(-before, after)
        self.defined: Value = True

    def settle(self, where: Value) -> None:
        needed = algebra.implies(where, self._domain.defined)
        self.defined = algebra.conjoin([self.defined, self._tape.every("defined", needed)])
        self._domain = Symbolic()

    def map(self, step: steps.Map, stream: Mapping[str, Value]) -> Sequence[Value]:
        values = step.program.run(self._domain, self._with_constants(stream))
        return [self._tape.let(name, x) for name, x in zip(step.names, values, strict=True)]

    def _with_constants(self, stream: Mapping[str, Value]) -> Mapping[str, Value]:
        return {**{v.name: v.term for v in self._tape.parameters}, **stream}

    def attend(self, step: steps.Attend, stream: Mapping[str, Value]) -> Sequence[Value]:
        head, tape, stream = step.head, self._tape, self._with_constants(stream)
        if head.pooling == "product" or head.score.partial:
            cause = "pools by product" if head.pooling == "product" else "divides in its score"
            raise OutOfReachError(f"head {head.name!r} {cause}")
        query, key, values = (program.run(self._domain, stream) for program in head.programs)
        tape.sides[head] = [list(side) for side in (query, key, values)]
        mask, among = head.mask, self.inside
        if 0 < mask.hidden_last <= self._after:
            among = algebra.conjoin([among, algebra.at_most(SLOT, self._after - mask.hidden_last)])
        elif mask.hidden_last:
            end = algebra.total([LENGTH, self._after - mask.hidden_last])
            among = algebra.conjoin([among, algebra.at_most(INDEX, end)])
        if (offsets := _window(head)) is not None:
            results = self._in_window(head, offsets, among, query, key, values)
            return [tape.let(name, x) for name, x in zip(head.writes, results, strict=True)]
        q, k, v = (tuple(map(lift, side)) for side in (query, key, values))
        seen = replace(mask, hidden_last=0)
        pool = Pool((), head.name, q, k, v, lift(among), head.score, head.pooling, seen)
        return tape.pooled(pool, head.writes)

    def _in_window(
        self,
        head: Head,
        offsets: Sequence[int],
        among: Value,
        query: Sequence[Value],
        key: Sequence[Value],
        values: Sequence[Value],
    ) -> list[Value]:
        """A head that sees a few neighbours is a term over them."""
        at = self._tape.at
        places = [algebra.total([INDEX, offset]) for offset in offsets]
        seen = [at(place, among) for place in places]
        scores = []
        for offset, place in zip(offsets, places, strict=True):
            slots = {f"@q{k}": x for k, x in enumerate(query)} | {OFFSET.payload: offset}
            slots |= {f"@k{k}": at(place, x) for k, x in enumerate(key)}
            scores += head.score_program.run(Symbolic(), self._with_constants(slots))
        weights = [self._weight(head, j, seen, scores) for j in range(len(offsets))]
        shared = head.pooling in ("average", "softmax") and len(offsets) > 1
        share = algebra.reciprocal(algebra.total(weights)) if shared else 1
        sums = [
            [algebra.product([w, at(place, x)]) for w, place in zip(weights, places, strict=True)]
            for x in values
        ]
        return [algebra.product([share, algebra.total(own)]) for own in sums]

    @staticmethod
    def _weight(head: Head, j: int, seen: Sequence[Value], scores: Sequence[Value]) -> Value:
        if head.pooling == "softmax":
            return algebra.choose(seen[j], algebra.exp(algebra.subtract(scores[j], scores[0])), 0)
        wins = [seen[j]]
        for i in range(len(seen)):
            loses_ties = {"leftmost": i < j, "rightmost": i > j}.get(head.pooling, False)
            beats = algebra.less if loses_ties else algebra.at_most
            wins.append(algebra.implies(seen[i], beats(scores[i], scores[j])))
        return algebra.indicator(algebra.conjoin(wins))

    def scan(self, step: steps.Scan, stream: Mapping[str, Value]) -> Sequence[Value]:
        head, tape = step.recurrence, self._tape
        signals = head.program.run(self._domain, self._with_constants(stream))
        many = len(head.start) > 1
        before = [
            tape.fresh(head.name + f" {k}" * many, condition=x.is_bool)
            for k, x in enumerate(head.start)
        ]
        slots = dict(zip(head.slots, [*before, *signals], strict=True))
        results = head.update.run(self._domain, self._with_constants(slots))
        moved = results[: len(before)]
        after = tape.scan(before, head.start, moved, self.inside, backward=head.backward)
        if not head.backward:
            tape.states[head.name] = after
        known = {x: y for x, y in zip(moved, after, strict=True) if names_in([x])}
        outputs = replaced(results[len(before) :], known.get)
        return [tape.let(name, x.value()) for name, x in zip(head.writes, outputs, strict=True)]


def _window(head: Head) -> list[int] | None:
    mask: Mask = head.mask
    low, high = mask.min_offset, mask.max_offset
    if mask.offsets is not None:
        offsets = [k for k in sorted(mask.offsets) if (low is None or k >= low)]
        offsets = [k for k in offsets if high is None or k <= high]
        if len(offsets) > _WIDEST_WINDOW:
            raise OutOfReachError(f"head {head.name!r} lists more than {_WIDEST_WINDOW} offsets")
        return offsets
    if low is not None and high is not None and high - low < _WIDEST_WINDOW:
        return list(range(low, high + 1))
    return None
