"""Symbolic values on concrete wiring: who attends to whom is computed, not encoded."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.numbers import Rational, ratio
from attnproof.models.plan.lowering import plan_of
from attnproof.models.run.driver import run_steps
from attnproof.models.run.semantics import Lists, Stream, add_positions, token_columns
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Term, Value, names_in, variable
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import FULL, OFFSET, Head, Pooling
from attnproof.models.transformer.model import Transformer
from attnproof.verify.runtime.work import Work
from attnproof.verify.simulators.joins import QUERY, guess_join, hits_win, pair_score

Winners = tuple[int, ...]


def written_channels(model: Transformer) -> set[str]:
    layers = dict.fromkeys(model.layers)
    by_heads = {name for layer in layers for head in layer.heads for name in head.writes}
    by_stages = {name for layer in layers for stage in layer.stages for name in stage}
    return (by_heads | by_stages) & set(model.channels)


class Wired(Symbolic):
    """Runs one model on one sequence of tokens, of which `start` is the embedding.

    A hard head that reads only concrete channels that no layer writes picks the same positions
    in every round, so they are found once: by a proved join where possible, else by scoring all.
    """

    def __init__(
        self, model: Transformer, tokens: Sequence[Any], work: Work, *, use_joins: bool = True
    ) -> None:
        super().__init__()
        self.model, self.work, self.use_joins = model, work, use_joins
        self.joined: set[str] = set()  # names of the heads that were proved to be joins
        self._raw = token_columns(model, tokens)
        self._routes: dict[Head, list[Winners] | None] = {}
        self._residuals: dict[tuple[Program, tuple[Any, ...]], tuple[Program, list[int]]] = {}
        self.start: Stream[Value] = add_positions(model, self._raw, self)
        written = written_channels(model)
        self._fixed = {c for c in model.channels if c not in written and _concrete(self.start[c])}

    def map(
        self, program: Program, stream: Mapping[str, Sequence[Value]], length: int
    ) -> list[list[Value]]:
        """Partial evaluation: rows with the same concrete entries share one residual program."""
        self.work.check_time()
        if len(program.steps) == 0:
            return [list(stream[root.payload]) for root in program.roots]
        if not program.inputs:
            return [[x] * length for x in program.call(self, ())]
        done: dict[tuple[Value, ...], list[Value]] = {}
        seen: set[tuple[Any, ...]] = set()
        results = []
        for row in zip(*[stream[name] for name in program.inputs], strict=True):
            if row not in done:
                pattern = tuple([None if isinstance(x, Term) else x for x in row])
                if None in pattern and pattern in seen:
                    residual, places = self._residual(program, pattern)
                    done[row] = residual.call(self, [row[place] for place in places])
                else:
                    seen.add(pattern)
                    done[row] = program.call(self, row)
            results.append(done[row])
        return [[result[k] for result in results] for k in range(len(program.roots))]

    def _residual(self, program: Program, pattern: tuple[Any, ...]) -> tuple[Program, list[int]]:
        if (program, pattern) not in self._residuals:
            known = {n: x for n, x in zip(program.inputs, pattern, strict=True) if x is not None}
            # Simplifying could drop a division whose divisor still has to be checked.
            partial = any(root.partial for root in program.roots)
            residual = program if partial else Program(substitute(program.roots, known))
            places = [program.inputs.index(name) for name in residual.inputs]
            self._residuals[program, pattern] = residual, places
        return self._residuals[program, pattern]

    def attend(
        self, head: Head, stream: Mapping[str, Sequence[Value]], length: int
    ) -> list[list[Value]]:
        if head not in self._routes:
            self._routes[head] = self._route(head, length) if self.is_wiring(head) else None
        route = self._routes[head]
        if route is None:
            return super().attend(head, stream, length)
        groups = dict.fromkeys(route)
        results = []
        for column in self.map(head.programs[2], stream, length):
            pooled = {group: _pooled(head.pooling, [column[j] for j in group]) for group in groups}
            results.append([pooled[group] for group in route])
        return results

    def is_wiring(self, head: Head) -> bool:
        reads = set(names_in((*head.query, *head.key)))
        plain_score = OFFSET.payload not in head.score_program.inputs
        return (
            head.pooling != "softmax" and head.mask == FULL and plain_score and reads <= self._fixed
        )

    def _route(self, head: Head, length: int) -> list[Winners] | None:
        queries = self.map(head.programs[0], self.start, length)
        keys = self.map(head.programs[1], self.start, length)
        contenders = self._contenders(head, length) if self.use_joins else None
        best: dict[tuple[Value, ...], Winners] = {}
        route = []
        for i, query in enumerate(zip(*queries, strict=True) if queries else [()] * length):
            if query not in best:
                among, all_equal = contenders(i) if contenders else (range(length), False)
                if all_equal or (len(among) == 1 and not head.score.partial):
                    best[query] = tuple(among)
                else:
                    scores: list[Any] = self.scores(head, i, among, queries, keys)
                    if not _concrete(scores):
                        return None
                    top = max(scores)
                    best[query] = tuple(j for j, x in zip(among, scores, strict=True) if x == top)
            route.append(best[query])
        return route

    def _contenders(
        self, head: Head, length: int
    ) -> Callable[[int], tuple[Sequence[int], bool]] | None:
        """For a position: keys that include all of its best ones, and whether they all tie."""
        embedding = self.model.embedding
        terms = (
            *head.query,
            *head.key,
            head.score,
            *(t for s in embedding.stages for t in s.values()),
        )
        if embedding.position_table is not None or any(term.partial for term in terms):
            return None
        symbols: Stream[Value] = {
            c: [variable(c) if c in embedding.inputs else 0] for c in self._raw
        }
        symbols |= {name: [variable(name)] for name in ("@position", "@length")}
        embedded = run_steps(plan_of(self.model).embedding, symbols, Lists(Symbolic(), 1))
        definitions = {c: x for c, (x,) in embedded.items()}
        score = pair_score(head, definitions)
        raw: dict[str, Any] = {n.partition(" ")[2]: None for n in names_in([score])}
        if embedding.prefix or embedding.suffix or not raw.keys() <= set(embedding.inputs):
            return None
        raw = {name: self._raw[name] for name in raw}
        if not all(type(x) is int for column in raw.values() for x in column):
            return None
        ranges = {name: (min(column), max(column)) for name, column in raw.items()}
        join = guess_join(score, ranges)
        if join is None:
            return None
        asked = {QUERY + name: column for name, column in raw.items()}
        columns = self.map(Program(join.targets.values()), asked, length)
        targets = dict(zip(join.targets, columns, strict=True))

        @cache
        def buckets(matched: tuple[str, ...]) -> dict[tuple[Value, ...], list[int]]:
            found: dict[tuple[Value, ...], list[int]] = {}
            if hits_win(join, matched, ranges, self.work):
                self.joined.add(head.name)
                for j, key in enumerate(zip(*[raw[name] for name in matched], strict=True)):
                    found.setdefault(key, []).append(j)
            return found

        # With no exact hit, keys that hit on fewer inputs may still be proved to beat the rest.
        attempts = [c for size in range(len(targets), 0, -1) for c in combinations(targets, size)]

        def contenders(i: int) -> tuple[Sequence[int], bool]:
            for matched in attempts:
                if hits := buckets(matched).get(tuple([targets[name][i] for name in matched])):
                    return hits, len(matched) == len(targets)
            return range(length), False

        return contenders


def _concrete(column: Sequence[Value]) -> bool:
    return not any(isinstance(x, Term) for x in column)


def _pooled(pooling: Pooling, xs: Sequence[Value]) -> Value:
    if len(xs) == 1 or pooling in ("leftmost", "rightmost"):
        return xs[-1 if pooling == "rightmost" else 0]
    share: Rational = ratio(1, len(xs))
    if pooling == "product":
        return algebra.product([algebra.scale(share, x) for x in xs])
    return algebra.scale(share, algebra.total(xs))
