"""Rewrites sums and uniform means of what the token alone decides, over shared letter counts.

The positions route can then see that a model's share and a claim's count are about one number.
"""

from dataclasses import replace

from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, lift, names_in, variable
from attnproof.verify.streams.statement import (
    INDEX,
    LENGTH,
    SLOT,
    At,
    Let,
    Pool,
    Scan,
    Statement,
    Stream,
    assigned,
)


def over_letter_counts(statement: Statement) -> Statement:
    if not statement.tokens:
        return statement
    counts = _Counts(statement)
    streams = [new for stream in statement.streams for new in counts.rewritten(stream) or [stream]]
    return replace(statement, streams=(*counts.scans, *streams)).pruned()


class _Counts:
    def __init__(self, statement: Statement) -> None:
        self._statement, self._letter = statement, statement.inputs[0].term
        self.scans: list[Scan] = []
        for k in range(1, len(statement.tokens)):
            before, after = variable(f"@before {k}"), variable(f"@count {k}")
            is_it = algebra.conjoin((algebra.is_zero(SLOT), algebra.equal(self._letter, k)))
            step = before + algebra.indicator(is_it)
            self.scans.append(Scan((before,), (after,), (lift(0),), (step,)))

    def _sum(self, addend: Value) -> Value | None:
        """Up to and including this position."""
        statement = self._statement

        def at(slot: int, letter: int) -> Value:
            return assigned([addend], {SLOT: slot, self._letter: letter})[0].value()

        slots = [*range(-statement.before, 0), *range(1, statement.after + 1)]
        letters = [at(0, k) for k in range(len(statement.tokens))]
        markers = [at(slot, 0) for slot in slots]
        if any(isinstance(x, Term) for x in (*letters, *markers)):
            return None
        others = (lift(at(s, k)) is not lift(at(s, 0)) for s in slots for k in range(len(letters)))
        if any(others):
            return None
        if len({*letters, *markers}) == 1:
            return algebra.product((letters[0], INDEX + statement.before))
        tokens = algebra.relu(INDEX) if statement.before > 1 else INDEX
        tokens = (
            algebra.choose(algebra.less(LENGTH, INDEX), LENGTH, tokens)
            if statement.after
            else tokens
        )
        passed = [slot == -statement.before or algebra.at_most(slot, SLOT) for slot in slots]
        amounts = [tokens, *(scan.after[0] for scan in self.scans), *map(algebra.indicator, passed)]
        weights = [letters[0], *(algebra.subtract(x, letters[0]) for x in letters[1:]), *markers]
        return algebra.total([algebra.product(pair) for pair in zip(weights, amounts, strict=True)])

    def rewritten(self, stream: Stream) -> list[Stream] | None:
        if isinstance(stream, Scan) and len(stream.step) == 1 and not stream.backward:
            (before,), (after,), (start,) = stream.before, stream.after, stream.start
            addend = None if before.is_bool else algebra.subtract(stream.step[0].value(), before)
            if addend is not None and (total := self._sum(addend)) is not None:
                (rise,) = assigned([addend], {before: 0})  # it cancels at each kind of position
                return [Let(after, start + total), Let(before, after - rise)]
        return self._means(stream) if isinstance(stream, Pool) else None

    def _means(self, pool: Pool) -> list[Stream] | None:
        plain = pool.pooling in ("average", "softmax") and not names_in([pool.score])
        if (
            not plain
            or pool.mask.min_offset is not None
            or pool.mask.max_offset not in (None, 0, -1)
        ):
            return None
        streams: list[Stream] = []
        sums: list[Value] = []
        for k, value in enumerate((lift(1), *pool.values)):
            addend = algebra.choose(pool.among.value(), value.value(), 0)
            if (total := self._sum(addend)) is None:
                return None
            if pool.mask.max_offset is None and total is not INDEX:
                name = variable(f"{pool.names[0].payload} total {k}")
                streams.append(At(name, LENGTH + self._statement.after, lift(total)))
                total = name
            elif pool.mask.max_offset is None:
                total = LENGTH + self._statement.after
            sums.append(algebra.subtract(total, addend) if pool.mask.max_offset else total)
        share = algebra.reciprocal(sums[0])
        means = (lift(algebra.product((share, total))) for total in sums[1:])
        return [*streams, *map(Let, pool.names, means)]
