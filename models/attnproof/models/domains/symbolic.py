"""Exact and symbolic values. What is constant is computed; the rest becomes a term."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from attnproof.models.domains.base import Domain
from attnproof.models.errors import UndefinedError
from attnproof.models.numbers import ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import Terms

if TYPE_CHECKING:
    from attnproof.models.transformer.heads import Head, Pooling

# With more symbolic scores than this, a running maximum replaces comparing every pair.
_MOST_PAIRWISE = 6


class Symbolic(Terms, Domain[Value]):
    """Terms, with attention. A primitive is written out, so a back end meets only core ones."""

    def primitive(self, name: str, x: Value, definition: Program) -> Value:
        return definition.call(self, [x])[0]

    def pool(
        self, pooling: Pooling, scores: Sequence[Value], columns: Sequence[Sequence[Value]]
    ) -> list[Value]:
        if pooling == "softmax":
            weights = [algebra.exp(algebra.subtract(score, scores[0])) for score in scores]
            share = algebra.reciprocal(algebra.total(weights))
            return [algebra.product((share, _dot(weights, column))) for column in columns]
        if pooling == "average" and _rivals(scores) and all(_follows(c, scores) for c in columns):
            pooling = "leftmost"
        if pooling in ("leftmost", "rightmost") and _rivals(scores) > _MOST_PAIRWISE:
            return _running_best(pooling, scores, columns)
        best = _maximal(scores)
        chosen = [j for j, test in enumerate(best) if test is not False]
        tests = [best[j] for j in chosen]
        return [
            pool_chosen(pooling, tests, [column[j] for j in chosen], self.share)
            for column in columns
        ]

    def share(self, x: Value, count: Value, most: int) -> Value:
        """x / count for a count from 1 to `most`."""
        return _share_by_cases(x, count, most)

    def attend(
        self, head: Head, stream: Mapping[str, Sequence[Value]], length: int
    ) -> list[list[Value]]:
        """Positions that ask the same of the same keys share one result."""
        if "@offset" in head.score_program.inputs:
            return super().attend(head, stream, length)
        queries, keys, values = (self.map(program, stream, length) for program in head.programs)
        known: dict[object, list[Value]] = {}
        rows = []
        for i in range(length):
            visible = head.mask.visible(i, length)
            asked = (
                visible if isinstance(visible, range) else tuple(visible),
                *[(id(q[i]),) if isinstance(q[i], Term) else q[i] for q in queries],
            )
            if asked not in known:
                known[asked] = self.attend_at(head, i, queries, keys, values, length)
            rows.append(known[asked])
        return [[row[k] for row in rows] for k in range(len(values))]


class Exact(Symbolic):
    """For concrete inputs. An irrational result is a term without variables, such as exp(1)."""

    def require(self, condition: Value, fault: str) -> None:
        if condition is False:
            raise UndefinedError(fault)
        super().require(condition, fault)


def _share_by_cases(x: Value, count: Value, most: int) -> Value:
    """Cases keep the result linear for a solver."""
    if not isinstance(count, Term):
        return algebra.scale(ratio(1, count), x)
    result = algebra.scale(ratio(1, most), x)
    for size in range(most - 1, 0, -1):
        result = algebra.choose(
            algebra.equal(count, size), algebra.scale(ratio(1, size), x), result
        )
    return result


def pool_chosen(
    pooling: Pooling,
    tests: Sequence[Value],
    column: Sequence[Value],
    share: Callable[[Value, Value, int], Value] = _share_by_cases,
) -> Value:
    """Hard pooling over the entries whose test holds. At least one does."""
    if pooling in ("leftmost", "rightmost"):
        pairs = list(zip(tests, column, strict=True))
        (_, result), *rest = reversed(pairs) if pooling == "leftmost" else pairs
        for test, x in rest:
            result = algebra.choose(test, x, result)
        return result
    count = algebra.total([algebra.indicator(test) for test in tests])
    if pooling == "product":
        factors = [share(x, count, len(tests)) for x in column]
        return algebra.product(map(algebra.choose, tests, factors, [1] * len(tests)))
    picked = algebra.total(list(map(algebra.choose, tests, column, [0] * len(tests))))
    return share(picked, count, len(tests))


def _dot(weights: Sequence[Value], column: Sequence[Value]) -> Value:
    return algebra.total([algebra.product(pair) for pair in zip(weights, column, strict=True)])


def _rivals(scores: Sequence[Value]) -> int:
    return len({id(score) for score in scores if isinstance(score, Term)})


def _follows(column: Sequence[Value], scores: Sequence[Value]) -> bool:
    """Whether the values are the scores up to sign, so that tied keys hold equal values."""
    return any(
        all(
            algebra.equal(x, algebra.scale(sign, s)) is True
            for x, s in zip(column, scores, strict=True)
        )
        for sign in (1, -1)
    )


def _running_best(
    pooling: Pooling, scores: Sequence[Value], columns: Sequence[Sequence[Value]]
) -> list[Value]:
    """One pass that keeps the best score so far, and the values that came with it."""
    beats = algebra.less if pooling == "leftmost" else algebra.at_most
    peak, kept = scores[0], [column[0] for column in columns]
    for j in range(1, len(scores)):
        wins = beats(peak, scores[j])
        peak = algebra.choose(wins, scores[j], peak)
        kept = [algebra.choose(wins, column[j], x) for column, x in zip(columns, kept, strict=True)]
    return kept


def _maximal(scores: Sequence[Value]) -> list[Value]:
    """For each score, the condition that none is greater."""
    if _rivals(scores) > _MOST_PAIRWISE:
        peak = scores[0]
        for score in scores[1:]:
            peak = algebra.choose(algebra.less(peak, score), score, peak)
        return [algebra.equal(score, peak) for score in scores]
    constants = [score for score in scores if not isinstance(score, Term)]
    top = max(constants, default=None)
    rivals: list[Value] = [*dict.fromkeys(s for s in scores if isinstance(s, Term))]
    rivals += [] if top is None else [top]
    unbeaten = {
        id(score): algebra.conjoin(algebra.at_most(rival, score) for rival in rivals)
        for score in rivals
    }
    return [
        unbeaten[id(score)] if isinstance(score, Term) else score == top and unbeaten[id(top)]
        for score in scores
    ]
