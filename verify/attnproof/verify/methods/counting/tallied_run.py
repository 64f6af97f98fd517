"""Runs a model once for each position and letter, with tallies standing for all other positions.

Softmax and hard attention do not care in what order their entries come. So positions and letters
with the same key and value, as terms, become one entry with a tally for its multiplicity.
Keys and values may read the pools of earlier layers.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.numbers import Rational
from attnproof.models.plan.liveness import Pruned, pruned
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run.driver import Runner, run_steps
from attnproof.models.run.semantics import token_entry
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, names_in, walk
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import OFFSET, Head, key_slot, query_slot
from attnproof.models.transformer.model import LENGTH, POSITION, Transformer
from attnproof.verify.methods.counting.summaries import Column, Entries, Summaries
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

Row: TypeAlias = dict[str, Value]
Cells: TypeAlias = Any  # by position, a value for each token there; None where none is needed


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
        self._plans: dict[Transformer, Pruned] = {}

    @property
    def weight(self) -> int:
        return self.summaries.weight + 8 * len(self._results)

    def program(self, roots: Iterable[Value]) -> Program:
        key = tuple(roots)
        if key not in self._programs:
            self._programs[key] = Program(key)
        return self._programs[key]

    def plan(self, model: Transformer) -> Pruned:
        if model not in self._plans:
            plan = plan_of(model)
            steps = (*plan.embedding, *plan.body)
            self._plans[model] = pruned(steps, model.readout.terms, for_proof=True)
        return self._plans[model]

    def run(self, program: Program, row: Row) -> tuple[Column, Column]:
        return self.call(program, tuple([row[name] for name in program.inputs]))

    def call(self, program: Program, arguments: Column) -> tuple[Column, Column]:
        """The results, and the conditions under which they are defined."""
        key = program, arguments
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


class ModelRun(Runner[Cells]):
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
        self._offers: dict[tuple[object, ...], tuple[list[list[Column]], list[Cells]]] = {}
        self._grouped: dict[object, Entries] = {}
        steps, needs = memory.plan(model)
        stream = run_steps(steps, self._embedded(needs), self)
        scores = self._evaluate(model.readout.program, stream, self._read)
        self.scores = {i: self._chosen(i, scores[i]) for i in sorted(self._read)}

    def guards(self) -> list[Value]:
        """Conditions that together say that the model is defined on the input."""
        return [
            algebra.implies(algebra.positive(self._count(cases.items())), guard)
            for guard, cases in self._guards.items()
        ]

    def _call(self, program: Program, i: int, case: int, arguments: Column) -> Column:
        values, guards = self._memory.call(program, arguments)
        for guard in guards:
            self._guards.setdefault(guard, {}).setdefault(i, set()).add(case)
        return values

    def _evaluate(
        self, program: Program, stream: Mapping[str, Cells], positions: Iterable[int] | None
    ) -> list[Any]:
        """By position and token, the program's results. None stands for every position."""
        columns = [stream[name] for name in program.inputs]
        rows: list[Any] = [None] * len(self._places)
        for i in range(len(rows)) if positions is None else positions:
            self._work.check_time()
            cells = [column[i] for column in columns]
            cases = zip(*cells, strict=True) if cells else [()] * len(self._places[i].tokens)
            rows[i] = [self._call(program, i, case, xs) for case, xs in enumerate(cases)]
        return rows

    def _embedded(self, names: Collection[str]) -> dict[str, Cells]:
        embedding, size = self._model.embedding, len(self._places)
        stream: dict[str, Cells] = {name: [] for name in names}
        for i, place in enumerate(self._places):
            added = {} if embedding.position_table is None else embedding.position_table[i]
            program, cases = self._memory.program(added.values()), range(len(place.tokens))
            # Every case is run, since each records its own guards; their values are the same.
            row, *_ = [self._call(program, i, k, ()) for k in cases]
            shifts = dict(zip(added, row, strict=True))
            shifts |= {POSITION.payload: i + 1, LENGTH.payload: size}
            for name, column in stream.items():
                xs = [token_entry(embedding, token, name) for token in place.tokens]
                column.append(
                    [algebra.total((x, shifts[name])) for x in xs] if name in shifts else xs
                )
        return stream

    def map(self, step: Map, stream: Mapping[str, Cells]) -> Sequence[Cells]:
        results: dict[str, Cells] = {}
        for names, program, everywhere in step.parts:
            rows = self._evaluate(program, stream, None if everywhere else self._read)
            results.update(zip(names, _by_name(rows, len(names)), strict=True))
        return [results[name] for name in step.names]

    def attend(self, step: Attend, stream: Mapping[str, Cells]) -> Sequence[Cells]:
        head = step.head
        self._require_score(head)
        # Heads that offer the same keys and values share their entries.
        program = self._memory.program((*head.key, *head.values.values()))
        columns = [stream[name] for name in program.inputs]
        if (key := (program, *map(id, columns))) not in self._offers:
            self._offers[key] = self._evaluate(program, stream, None), columns
        offered, everywhere = self._offers[key][0], step.everywhere or not step.names
        queries = self._evaluate(head.programs[0], stream, None if everywhere else self._read)
        rows = []
        for i, asked in enumerate(queries):
            self._work.check_time()
            rows.append(asked and [self._pool(head, i, query, offered) for query in asked])
        return _by_name(rows, len(step.names))

    def scan(self, step: Scan, stream: Mapping[str, Cells]) -> Sequence[Cells]:
        raise NotApplicableError("a recurrent head depends on the order of the tokens")

    def _require_score(self, head: Head) -> None:
        if head.score.partial:
            domain = Canonical()
            substitute([head.score], {}, domain)
            if names_in(domain.guards):
                raise NotApplicableError(f"the score of head {head.name!r} may be undefined")
            for guard in domain.guards if self._places else ():
                self._guards.setdefault(guard, {})[0] = {*range(len(self._places[0].tokens))}

    def _pool(self, head: Head, i: int, query: Column, offered: list[list[Column]]) -> Column:
        visible, width = head.mask.visible(i, len(self._places)), len(head.key)
        grouped = self._grouped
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

    def _chosen(self, i: int, by_token: Sequence[Column]) -> Column:
        options: dict[Column, set[int]] = {}
        for case, own in enumerate(by_token):
            options.setdefault(own, set()).add(case)
        (result, _), *others = options.items()
        for scores, cases in others:
            here = algebra.positive(self._count([(i, cases)]))
            result = tuple(algebra.choose(here, a, b) for a, b in zip(scores, result, strict=True))
        return result


def _by_name(rows: Sequence[Any], count: int) -> list[Cells]:
    """From [position][token][name] to [name][position][token]."""
    turned = [row and tuple(zip(*row, strict=True)) for row in rows]
    return [[row and row[k] for row in turned] for k in range(count)]
