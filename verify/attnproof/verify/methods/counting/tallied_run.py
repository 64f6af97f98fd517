"""Runs a model once for each position and letter, with tallies standing for all other positions.

Softmax and hard attention do not care in what order their entries come. So positions and letters
with the same key and value, as terms, become one entry with a tally for its multiplicity.
Keys and values may read the pools of earlier layers.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.numbers import Rational
from attnproof.models.plan.schedule import Need, schedule, wanted
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, names_in, walk
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import OFFSET, Head, key_slot, query_slot
from attnproof.models.transformer.model import LENGTH, POSITION, Stage, Transformer
from attnproof.verify.methods.counting.summaries import Column, Entries, Summaries
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

Row: TypeAlias = dict[str, Value]


@dataclass(frozen=True)
class Place:
    """One position. `choices` says which of `tokens` it holds, for each value of `variable`."""

    tokens: tuple[Any, ...]
    variable: str = ""
    choices: tuple[int, ...] = (0,)


class Canonical(Symbolic):
    """Layer norm through its sum of squares, in which the order of the channels is lost."""

    def inv_rms(self, xs: Sequence[Value], eps: Rational) -> Value:
        mean = algebra.mean_square(xs, eps)
        if eps <= 0:
            self.require(algebra.positive(mean), "layer norm divides 0 by 0")
        return algebra.reciprocal(algebra.sqrt(mean))


class Memory:
    """What carries over from one size to the next."""

    def __init__(self) -> None:
        self.summaries = Summaries()
        self._programs: dict[Column, Program] = {}
        self._results: dict[tuple[Program, Column], tuple[Column, Column]] = {}
        self._slopes: dict[Head, Program | None] = {}

    @property
    def weight(self) -> int:
        return self.summaries.weight + 8 * len(self._results)

    def program(self, roots: Iterable[Value]) -> Program:
        key = tuple(roots)
        if key not in self._programs:
            self._programs[key] = Program(key)
        return self._programs[key]

    def run(self, program: Program, row: Row) -> tuple[Column, Column]:
        """The results, and the conditions under which they are defined."""
        key = program, tuple([row[name] for name in program.inputs])
        found = self._results.get(key)
        if found is None:
            domain = Canonical()
            found = self._results[key] = tuple(program.call(domain, key[1])), tuple(domain.guards)
        return found

    def slopes(self, head: Head) -> Program | None:
        """If the score is affine in the key: its coefficients, from the query's slots."""
        if head not in self._slopes:
            self._slopes[head] = None
            if _affine_in_key(head):
                zero = {key_slot(k).payload: 0 for k in range(len(head.key))}
                (base,) = substitute([head.score], zero)
                at_units = [substitute([head.score], zero | {name: 1})[0] for name in zero]
                self._slopes[head] = Program(algebra.subtract(x, base) for x in at_units)
        return self._slopes[head]


def _affine_in_key(head: Head) -> bool:
    degrees: dict[Term, int] = {key_slot(k): 1 for k in range(len(head.key))} | {OFFSET: 2}
    for term in walk([head.score]):
        below = [degrees[arg] for arg in term.args]
        if term.op is Op.LINEAR:
            degrees[term] = max(below)
        elif term.op is not Op.VAR:
            degrees[term] = min(2, sum(below) * (1 if term.op is Op.PRODUCT else 2))
        degrees.setdefault(term, 0)
    return degrees[head.score] <= 1


class ModelRun:
    """`scores[i]` holds the read-out's terms at position i, for each position in `read`."""

    def __init__(
        self,
        model: Transformer,
        places: Sequence[Place],
        read: Collection[int],
        memory: Memory,
        work: Work,
    ) -> None:
        self._model, self._places, self._read = model, places, frozenset(read)
        self._memory, self._summaries, self._work = memory, memory.summaries, work
        self._guards: dict[Value, dict[int, set[int]]] = {}  # by position, the tokens that need it
        if not all(isinstance(head, Head) for head in model.heads()):
            raise NotApplicableError("a relay head depends on the order of the tokens")
        first, steps = schedule(model)
        self._rows = [self._embed(i, first) for i in range(len(places))]
        for step, need in steps:
            if isinstance(step, tuple):
                self._attend(step, need)
            else:
                self._assign(step, need)
        self.scores = {i: self._read_out(i) for i in sorted(self._read)}

    def guards(self) -> list[Value]:
        """Conditions that together say that the model is defined on the input."""
        return [
            algebra.implies(algebra.positive(self._count(cases.items())), guard)
            for guard, cases in self._guards.items()
        ]

    def _evaluate(self, program: Program, i: int, case: int, row: Row) -> Column:
        values, guards = self._memory.run(program, row)
        for guard in guards:
            self._guards.setdefault(guard, {}).setdefault(i, set()).add(case)
        return values

    def _embed(self, i: int, need: Need) -> list[Row]:
        embedding, names = self._model.embedding, need.everywhere | need.read
        added = {} if embedding.position_table is None else embedding.position_table[i]
        program = self._memory.program(added.values())
        rows = []
        for case, token in enumerate(self._places[i].tokens):
            if isinstance(token, tuple):
                given = dict(zip(embedding.inputs, token, strict=True))
            else:
                given = dict(embedding.table[token])
            row: Row = {name: given.get(name, 0) for name in names}
            for name, x in zip(added, self._evaluate(program, i, case, {}), strict=True):
                if name in names:
                    row[name] = algebra.total((row[name], x))
            rows.append(row | {POSITION.payload: i + 1, LENGTH.payload: len(self._places)})
        return rows

    def _assign(self, stage: Stage, need: Need) -> None:
        parts = []
        for needed in (need.everywhere, need.everywhere | need.read):
            names = [name for name, term in stage.items() if wanted([name], [term], needed)]
            parts.append((names, self._memory.program(stage[name] for name in names)))
        for i, rows in enumerate(self._rows):
            names, program = parts[i in self._read]
            if names:
                self._work.check_time()
                for case, row in enumerate(rows):
                    row.update(zip(names, self._evaluate(program, i, case, row), strict=True))

    def _attend(self, heads: Sequence[Head], need: Need) -> None:
        written: list[tuple[Row, Head, Column]] = []
        seen: dict[Column, list[list[Column]]] = {}
        grouped: dict[object, Entries] = {}
        for head in heads:
            self._require_score(head)
            if wanted(head.writes, head.reads, need.everywhere):
                asking: Iterable[int] = range(len(self._rows))
            elif wanted(head.writes, head.reads, need.read):
                asking = sorted(self._read)
            else:
                continue
            offered = (*head.key, *head.values.values())
            if offered not in seen:
                seen[offered] = self._everywhere(self._memory.program(offered))
            for i in asking:
                self._work.check_time()
                for case, row in enumerate(self._rows[i]):
                    query = self._evaluate(head.programs[0], i, case, row)
                    written.append((row, head, self._pool(head, i, query, seen[offered], grouped)))
        for row, head, results in written:
            row.update(zip(head.writes, results, strict=True))

    def _everywhere(self, program: Program) -> list[list[Column]]:
        return [
            [self._evaluate(program, i, case, row) for case, row in enumerate(rows)]
            for i, rows in enumerate(self._rows)
        ]

    def _require_score(self, head: Head) -> None:
        if head.score.partial:
            domain = Canonical()
            substitute([head.score], {}, domain)
            if names_in(domain.guards):
                raise NotApplicableError(f"the score of head {head.name!r} may be undefined")
            for guard in domain.guards if self._places else ():
                self._guards.setdefault(guard, {})[0] = {*range(len(self._places[0].tokens))}

    def _pool(
        self,
        head: Head,
        i: int,
        query: Column,
        offered: list[list[Column]],
        grouped: dict[object, Entries],
    ) -> Column:
        visible, width = head.mask.visible(i, len(self._rows)), len(head.key)
        if not visible or not head.values:
            return (0,) * len(head.values)
        slots: Row = {query_slot(k).payload: x for k, x in enumerate(query)}
        program = self._memory.slopes(head)
        if program is None:
            scored = {
                j: [
                    (self._score(head, slots, cells, j - i), *cells[width:]) for cells in offered[j]
                ]
                for j in visible
            }
            entries = self._group(head, scored, 1)
            return self._summaries.pool(head.name, head.pooling, (1,), entries)
        slopes, _ = self._memory.run(program, slots)
        live = tuple(k for k, x in enumerate(slopes) if isinstance(x, Term) or x)
        span = visible if isinstance(visible, range) else tuple(visible)
        key = id(offered), width, live, span, head.pooling
        if key not in grouped:
            kept = (*live, *range(width, width + len(head.values)))
            narrowed = {j: [tuple([c[k] for k in kept]) for c in offered[j]] for j in visible}
            grouped[key] = self._group(head, narrowed, len(live))
        query = tuple(slopes[k] for k in live)
        return self._summaries.pool(head.name, head.pooling, query, grouped[key])

    def _score(self, head: Head, slots: Row, cells: Column, offset: int) -> Value:
        keys = {key_slot(k).payload: cells[k] for k in range(len(head.key))}
        return self._memory.run(head.score_program, slots | keys | {OFFSET.payload: offset})[0][0]

    def _group(self, head: Head, offered: dict[int, list[Column]], width: int) -> Entries:
        """Where the order breaks ties, each position keeps entries of its own, in order."""
        ordered = head.pooling in ("leftmost", "rightmost")
        groups: dict[tuple[Column, int], dict[int, set[int]]] = {}
        for j, cases in offered.items():
            for case, cells in enumerate(cases):
                groups.setdefault((cells, j * ordered), {}).setdefault(j, set()).add(case)
        counts = tuple(self._count(cases.items()) for cases in groups.values())
        columns = list(zip(*(cells for cells, _ in groups), strict=True))
        return self._summaries.entries(counts, columns[:width], columns[width:])

    def _count(self, chosen: Iterable[tuple[int, Collection[int]]]) -> Value:
        """How many of these positions hold one of the tokens chosen there."""
        certain = 0
        tables: dict[str, list[int]] = {}
        for i, cases in chosen:
            place = self._places[i]
            if len(cases) == len(place.tokens):
                certain += 1
            else:
                before = tables.get(place.variable) or [0] * len(place.choices)
                pairs = zip(before, place.choices, strict=True)
                tables[place.variable] = [x + (case in cases) for x, case in pairs]
        return self._summaries.tally(tables, certain) if tables else certain

    def _read_out(self, i: int) -> Column:
        program = self._model.readout.program
        options: dict[Column, set[int]] = {}
        for case, row in enumerate(self._rows[i]):
            options.setdefault(self._evaluate(program, i, case, row), set()).add(case)
        (result, _), *others = options.items()
        for scores, cases in others:
            here = algebra.positive(self._count([(i, cases)]))
            result = tuple(algebra.choose(here, a, b) for a, b in zip(scores, result, strict=True))
        return result
