"""The answers of a model of any depth.

A batch runs in doubles with an error bound, each channel only where the answer needs it: at the
read position, or everywhere. Signs that this leaves open go to the plain executor.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from flint import arb, ctx

from attnproof.models.domains.symbolic import Exact
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.run.semantics import embed
from attnproof.models.terms.node import Term, Value, names_in, walk
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import OFFSET, Head, RelayHead, key_slot, query_slot
from attnproof.models.transformer.model import Transformer
from attnproof.verify.onelayer.form import enclose
from attnproof.verify.onelayer.question import UNDECIDED, Question
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.sensitivity.ball_arrays import ROUNDING, Ball, Rounded
from attnproof.verify.sensitivity.oracle import Oracle, three_valued

_BATCH = 1 << 15  # entries in one array
_MOST_DOUBLES = 1 << 22  # in one program's registers together
_MOST_PAIRS = 1 << 22  # of a query and a key, in one head
_COMPILE_SECONDS = 3.0  # a table that would take longer is worth compiling
_COMPILED_GAIN = 8
_LONGEST_COMPILED = 30
_PROBES = 16
_UNKNOWN = Ball(np.float64("nan"), np.float64("nan"), np.float64("nan"))


class _Step(NamedTuple):
    """Writes `names`: from a head, or else straight from the program."""

    names: tuple[str, ...]
    program: Program
    everywhere: bool
    head: Head | RelayHead | None = None


class DeepOracle(Oracle):
    method = "intervals"
    every_flip = False

    def __init__(self, question: Question, length: int) -> None:
        model = question.model
        self._question, self.positions = question, range(length)
        self._size, self._place = model.sequence_length(length), model.read_positions(length)[-1]
        self._compiled: Any = None
        self._geometries: dict[object, tuple[Any, Any]] = {}
        self._plan, read = _plan(model)
        self._tables = _embedding(question, length, read)
        steps = [step for group in self._plan for step in group]
        spans = [self._span(step) for step in steps]
        if max(spans, default=1) > _MOST_PAIRS:
            raise NotApplicableError(
                f"a head is needed at every position, and that is limited to {_MOST_PAIRS:,} pairs"
            )
        registers = self._size * (len(read) + sum(len(step.names) for step in steps) + 1)
        self._batch = max(1, min(_BATCH // max(spans, default=1), _MOST_DOUBLES // registers))
        self._input_seconds = 1e-8 * (self._size + sum(map(self._operations, steps)))
        probes = np.random.default_rng(0).integers(2, size=(_PROBES, length), dtype=np.uint8)
        open_share = float(np.mean(self._in_batches(probes) == UNDECIDED))
        plain = 1e-6 * self._size * sum(2 + len(term.args) for term in walk(model.terms()))
        slow = open_share * (plain + 1e-5 * sum(spans))
        self._compiles = length <= _LONGEST_COMPILED
        self._compiles = self._compiles and self._input_seconds * 2**length > _COMPILE_SECONDS
        self.seconds = self._input_seconds / (_COMPILED_GAIN if self._compiles else 1) + slow
        self._input_seconds += slow

    @property
    def sample_seconds(self) -> float:
        return 2 * self._input_seconds

    def _span(self, step: _Step) -> int:
        return int(self._size ** (step.everywhere + isinstance(step.head, Head)))

    def _operations(self, step: _Step) -> int:
        own = sum(1 + len(each.args) // 4 for each in step.program.steps)
        if step.head is None:
            return own * self._span(step)
        return own * self._size + self._span(step) * (4 + 2 * len(step.names))

    def prepare_table(self) -> None:
        if self._compiles:
            from attnproof.verify.bounds.unroll import ScoreBounds

            with suppress(NotApplicableError):
                self._compiled = ScoreBounds(self._question.model, self.width)

    def answers(self, bits: Any) -> Any:
        question = self._question
        answers = np.full(len(bits), UNDECIDED, np.uint8)
        if self._compiled is not None:
            letters = np.array(
                [*map((question.model.embedding.alphabet or ()).index, question.letters)]
            )
            low, high = (end[:, -1, 0] for end in self._compiled.at(letters[bits]))
            answers = three_valued(low > 0, high < 0 if question.ties else high <= 0, len(bits))
        if len(left := np.flatnonzero(answers == UNDECIDED)):
            answers[left] = self._in_batches(bits[left])
        for k in np.flatnonzero(answers == UNDECIDED):
            answers[k] = question.answer(bits[k].tolist())
        return answers

    def _in_batches(self, bits: Any) -> Any:
        if self._tables is None:
            return np.full(len(bits), UNDECIDED, np.uint8)
        domain = Rounded((step.program for group in self._plan for step in group), shared=False)
        starts = range(0, len(bits), self._batch)
        with np.errstate(all="ignore"):
            found = [self._run(bits[at : at + self._batch], self._tables, domain) for at in starts]
        return np.concatenate(found)

    def _run(self, bits: Any, tables: dict[str, tuple[Ball, Ball]], domain: Rounded) -> Any:
        """Arrays are indexed by input and position. An axis of length 1 stands for all."""
        embedding = self._question.model.embedding
        ones = np.pad(bits, ((0, 0), (len(embedding.prefix), len(embedding.suffix)))).astype(bool)
        stream = {name: _picked(ones, *rows) for name, rows in tables.items()}
        for group in self._plan:
            written: dict[str, Ball] = {}
            for step in group:
                written.update(zip(step.names, self._step(step, stream, domain), strict=True))
            stream |= written
        (margin,) = self._apply(self._question.model.readout.program, stream, False, domain)
        yes, no = domain.positive(margin)
        no = margin.mid < -margin.error if self._question.ties else no
        return three_valued(np.ravel(yes), np.ravel(no), len(bits))

    def _apply(
        self, program: Program, stream: dict[str, Ball], everywhere: bool, domain: Rounded
    ) -> list[Ball]:
        inputs = [stream[name] for name in program.inputs]
        return program.call(domain, inputs if everywhere else [_at(x, self._place) for x in inputs])

    def _step(self, step: _Step, stream: dict[str, Ball], domain: Rounded) -> list[Ball]:
        head = step.head
        values = self._apply(step.program, stream, step.everywhere or head is not None, domain)
        if head is None:
            return values
        if isinstance(head, RelayHead):
            states = domain.scan(head, [[_at(x, i) for i in range(self._size)] for x in values])
            parts = np.broadcast_arrays(np.zeros((1, 1)), *(x[k] for k in range(3) for x in states))
            joined = np.split(np.concatenate(parts[1:], axis=-1), 3, axis=-1)
            return [Ball(joined[0], joined[1], joined[2], all(x.whole for x in states))]
        if head.pooling == "product":
            return [_UNKNOWN] * len(values)
        queries = self._apply(head.programs[0], stream, step.everywhere, domain)
        keys = self._apply(head.programs[1], stream, True, domain)
        offset, visible = self._geometry(head, step.everywhere)
        slots = {OFFSET.payload: Ball(offset, 0.0, abs(offset), True)}
        slots |= {query_slot(k).payload: _widened(x, -1) for k, x in enumerate(queries)}
        slots |= {key_slot(k).payload: _widened(x, -2) for k, x in enumerate(keys)}
        (score,) = head.score_program.run(domain, slots)
        sees = visible.any(axis=-1)
        visible = visible | ~sees[..., None]
        pooled = domain.attended(head.pooling, score, visible, [_widened(x, -2) for x in values])
        return [Ball(x.mid * sees, x.error * sees, x.size, x.whole) for x in pooled]

    def _geometry(self, head: Head, everywhere: bool) -> tuple[Any, Any]:
        """Each pair's offset, and whether the query sees the key."""
        if (head.mask, everywhere) not in self._geometries:
            places = range(self._size) if everywhere else [self._place]
            visible = np.zeros((1, len(places), self._size), bool)
            for row, i in zip(visible[0], places, strict=True):
                row[head.mask.visible(i, self._size)] = True
            offset = np.arange(self._size, dtype=float) - np.array(places)[None, :, None]
            alike = (visible == visible[:, :1]).all()
            self._geometries[head.mask, everywhere] = offset, visible[:, :1] if alike else visible
        return self._geometries[head.mask, everywhere]


def _picked(ones: Any, zero: Ball, one: Ball) -> Ball:
    if one is zero:
        return zero
    mid, error, size = (np.where(ones, one[k], zero[k]) for k in range(3))
    return Ball(mid, error, size, zero.whole and one.whole)


def _at(x: Ball, place: int) -> Ball:
    def column(part: Any) -> Any:
        return part[..., place : place + 1] if np.ndim(part) and part.shape[-1] > 1 else part

    return Ball(column(x.mid), column(x.error), column(x.size), x.whole)


def _widened(x: Ball, axis: int) -> Ball:
    mid, error, size = (np.expand_dims(np.atleast_2d(x[k]), axis) for k in range(3))
    return Ball(mid, error, size, x.whole)


def _plan(model: Transformer) -> tuple[list[list[_Step]], list[str]]:
    """Groups of simultaneous steps, and the embedding's channels that they read."""
    needed = dict.fromkeys(names_in(model.readout.terms), False)  # whether at every position

    def need(terms: Iterable[Term], everywhere: bool) -> None:
        for name in names_in(terms):
            needed[name] = needed.get(name, False) or everywhere

    plan: list[list[_Step]] = []
    for layer in reversed(model.layers):
        for stage in reversed(layer.stages):
            wanted = {name: needed.pop(name) for name in stage if name in needed}
            plan.append([])
            for everywhere in {*wanted.values()}:
                names = tuple(name for name in wanted if wanted[name] == everywhere)
                plan[-1].append(_Step(names, Program(stage[name] for name in names), everywhere))
                need(plan[-1][-1].program.roots, everywhere)
        written = (name for head in layer.heads for name in head.writes)
        wanted = {name: needed.pop(name) for name in written if name in needed}
        plan.append([])
        for head in layer.heads:
            if names := tuple(name for name in head.writes if name in wanted):
                everywhere = any(wanted[name] for name in names)
                values: Sequence[Term] = head.reads
                if isinstance(head, Head):
                    values = [head.values[name] for name in names]
                    need(head.query, everywhere)
                    need(head.key, True)
                need(values, True)
                plan[-1].append(_Step(names, Program(values), everywhere, head))
    return plan[::-1], [*needed]


def _embedding(
    question: Question, length: int, channels: Sequence[str]
) -> dict[str, tuple[Ball, Ball]] | None:
    """Each channel along the word of zeros and the word of ones; None if one may be undefined."""
    try:
        streams = [embed(question.model, [letter] * length, Exact()) for letter in question.letters]
        with ctx.workprec(256):
            pairs = {name: [_row(stream[name]) for stream in streams] for name in channels}
    except (UndecidedError, UndefinedError):
        return None
    return {
        name: (zero, zero if all(map(np.array_equal, zero, one)) else one)
        for name, (zero, one) in pairs.items()
    }


def _row(column: Sequence[Value]) -> Ball:
    if all(type(x) is int and abs(x) < 2**53 for x in column):
        mid = np.array([column], float)
        return Ball(mid, 0.0, abs(mid), True)
    balls = [arb(x) for x in enclose(column)]
    mid = np.array([[float(x.mid()) for x in balls]])
    error = np.array([[0 if x == 0 else 2 * float(x.rad()) + 2.0**-1000 for x in balls]])
    return Ball(mid, error + ROUNDING * abs(mid), abs(mid))
