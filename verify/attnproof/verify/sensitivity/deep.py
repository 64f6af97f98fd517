"""The answers of a model of any depth.

A batch runs in doubles with an error bound, each channel only where the answer needs it: at the
read position, or everywhere. Signs that this leaves open go to the plain executor.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from flint import arb, ctx

from attnproof.models.domains.symbolic import Exact
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.plan.liveness import pruned
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Step
from attnproof.models.run.batches import Batches
from attnproof.models.run.driver import run_steps
from attnproof.models.run.semantics import embed
from attnproof.models.terms.node import Value, walk
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import Head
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


class _InBalls(Batches):
    domain: Rounded

    def reshaped(self, change: Callable[..., Any], *values: Ball) -> Ball:
        mid, error, size = (change(*(x[k] for x in values)) for k in range(3))
        return Ball(mid, error, size, all(x.whole for x in values))

    def whole_numbers(self, array: Any) -> Ball:
        return Ball(array, 0.0, abs(array), True)

    def pooled(self, head: Head, score: Ball, visible: Any, values: Sequence[Ball]) -> list[Ball]:
        if head.pooling == "product":
            return [_UNKNOWN] * len(values)
        sees = visible.any(axis=-1)
        pooled = self.domain.attended(head.pooling, score, visible | ~sees[..., None], values)
        return [Ball(x.mid * sees, x.error * sees, x.size, x.whole) for x in pooled]


class DeepOracle(Oracle):
    method = "intervals"
    every_flip = False

    def __init__(self, question: Question, length: int) -> None:
        model = question.model
        self._question, self.positions = question, range(length)
        self._size, self._place = model.sequence_length(length), model.read_positions(length)[-1]
        self._compiled: Any = None
        steps, read = pruned(plan_of(model).body, model.readout.terms, for_proof=False)
        self._steps, self._tables = steps, _embedding(question, length, [*read])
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

    def _span(self, step: Step) -> int:
        everywhere = len(step.only_read) < len(step.names)
        return int(self._size ** (everywhere + isinstance(step, Attend)))

    def _operations(self, step: Step) -> int:
        own = sum(1 + len(each.args) // 4 for x in _programs(step) for each in x.steps)
        if isinstance(step, Map):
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
        programs = [program for step in self._steps for program in _programs(step)]
        runner = _InBalls(Rounded(programs, shared=False), self._size, [self._place])
        starts = range(0, len(bits), self._batch)
        with np.errstate(all="ignore"):
            found = [self._run(bits[at : at + self._batch], self._tables, runner) for at in starts]
        return np.concatenate(found)

    def _run(self, bits: Any, tables: dict[str, tuple[Ball, Ball]], runner: _InBalls) -> Any:
        embedding = self._question.model.embedding
        ones = np.pad(bits, ((0, 0), (len(embedding.prefix), len(embedding.suffix)))).astype(bool)
        stream = {name: _picked(ones, *rows) for name, rows in tables.items()}
        stream = run_steps(self._steps, stream, runner)
        (margin,) = runner.run(self._question.model.readout.program, stream, everywhere=False)
        yes, no = runner.domain.positive(margin)
        no = margin.mid < -margin.error if self._question.ties else no
        return three_valued(np.ravel(yes), np.ravel(no), len(bits))


def _programs(step: Step) -> list[Program]:
    if isinstance(step, Map):
        return [part.program for part in step.parts]
    return [step.head.programs[2] if isinstance(step, Attend) else step.head.program]


def _picked(ones: Any, zero: Ball, one: Ball) -> Ball:
    if one is zero:
        return zero
    mid, error, size = (np.where(ones, one[k], zero[k]) for k in range(3))
    return Ball(mid, error, size, zero.whole and one.whole)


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
