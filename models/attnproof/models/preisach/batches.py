"""Whole models on float signals, a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from attnproof.models.domains.arrays import FUNCTIONS, Arrays
from attnproof.models.domains.floats import Floats
from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational
from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.preisach.decoding import require_streamable
from attnproof.models.preisach.streaming import Doubles, FloatStream, as_doubles
from attnproof.models.run.driver import (
    Pointwise,
    run_embedding,
    run_layers,
    run_readout,
)
from attnproof.models.terms.node import Op
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import RelayHead
from attnproof.models.transformer.model import POSITION, Transformer

_VALUES_AT_ONCE = 2**22  # bounds the memory of a program's registers


class _Columns(Arrays):
    """A value is an array over the positions of a chunk, or one number for all of them."""

    def constant(self, value: Rational) -> Any:
        return np.float64(Floats().constant(value))

    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[Any]
    ) -> Any:
        products = (self.constant(c) * x for c, x in zip(coefficients, xs, strict=True))
        return sum(products, self.constant(constant))

    def product(self, xs: Sequence[Any]) -> Any:
        return reduce(np.multiply, xs)

    def mod(self, x: Any, modulus: Rational) -> Any:
        return x % self.constant(modulus)

    def reciprocal(self, x: Any) -> Any:
        return np.where(x == 0, np.nan, 1 / x)

    def function(self, op: Op, x: Any) -> Any:
        return FUNCTIONS[op](x)

    def pi(self) -> Any:
        return np.float64(np.pi)

    def pool(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("attention needs the whole sequence")


class _Chunks(Pointwise[Any]):
    """Each relay head carries its stack from one chunk to the next."""

    def __init__(self, streams: Iterator[FloatStream], length: int, before: int) -> None:
        super().__init__(_Columns())
        self._streams, self._length, self._before = streams, length, before
        self.activity: list[tuple[Doubles, Doubles]] = []

    def run(self, program: Program, stream: Mapping[str, Any]) -> list[Any]:
        with np.errstate(all="ignore"):
            return [np.broadcast_to(x, self._length) for x in program.run(self.domain, stream)]

    def map(self, step: Map, stream: Mapping[str, Any]) -> list[Any]:
        return self.run(step.program, stream)

    def attend(self, step: Attend, stream: Mapping[str, Any]) -> NoReturn:
        raise InputError("attention needs the whole sequence")

    def scan(self, step: Scan, stream: Mapping[str, Any]) -> list[Any]:
        samples = np.stack(self.run(step.head.program, stream), axis=1)
        _require_finite(samples, f"the signal of head {step.head.name!r}", self._before)
        self.activity.append((samples, next(self._streams).feed(samples)))
        return [self.activity[-1][1]]


class FloatDecoder:
    """Runs a model of real inputs whose heads are all relays, on doubles."""

    def __init__(self, model: Transformer) -> None:
        require_streamable(model)
        embedding, plan = model.embedding, plan_of(model)
        if not embedding.inputs:
            raise InputError(f"{model.name} reads letters, not a signal")
        self.model, self.count, self._position = model, 0, 0
        self._streams = [FloatStream(head) for head in model.heads() if isinstance(head, RelayHead)]
        programs = [x.program for x in (*plan.embedding, *plan.body) if isinstance(x, Map)]
        registers = len(model.channels) + max((len(p.steps) for p in programs), default=0)
        self._rows_at_once = max(1, _VALUES_AT_ONCE // registers)
        # The signals and the output of each head over the last chunk, layer by layer.
        self.activity: list[tuple[Doubles, Doubles]] = []
        for marker in embedding.prefix:
            self._advance(
                {c: _Columns().constant(x) for c, x in embedding.table[marker].items()}, 1
            )

    def feed(self, chunk: ArrayLike) -> NDArray[Any]:
        """The output at each sample: a row of them, if the model outputs several numbers."""
        return self.outputs(self.take(chunk))

    def take(self, chunk: ArrayLike) -> Doubles:
        """A row of scores for each sample. They need to be finite only where they are read."""
        inputs = self.model.embedding.inputs
        samples = as_doubles(chunk, len(inputs), self.count)
        self.model.sequence_length(max(self.count + len(samples), self.model.min_length, 1))
        outputs, activities = [], []
        for start in range(0, max(len(samples), 1), self._rows_at_once):
            part = samples[start : start + self._rows_at_once]
            outputs.append(self._advance(dict(zip(inputs, part.T, strict=True)), len(part)))
            activities.append(self.activity)
            self.count += len(part)
        if len(outputs) == 1:
            return outputs[0]
        self.activity = [
            (np.concatenate([u for u, _ in parts]), np.concatenate([y for _, y in parts]))
            for parts in zip(*activities, strict=True)
        ]
        return np.concatenate(outputs)

    def _advance(self, given: dict[str, Any], length: int) -> NDArray[Any]:
        embedding, domain = self.model.embedding, _Columns()
        stream: dict[str, Any] = dict.fromkeys(self.model.channels, np.float64(0)) | given
        first, self._position = self._position, self._position + length
        for channel in self.model.channels if embedding.position_table else ():
            rows = (embedding.position_table or ())[first : self._position]
            added = Program(row.get(channel, 0) for row in rows).call(domain, ())
            stream[channel] = stream[channel] + np.array(added)
        stream[POSITION.payload] = np.arange(first + 1.0, self._position + 1)
        plan, runner = plan_of(self.model), _Chunks(iter(self._streams), length, self.count)
        stream = run_layers(plan, run_embedding(plan, stream, runner), runner)
        self.activity = runner.activity
        return np.stack(run_readout(plan, stream, runner), axis=1)

    def outputs(self, scores: NDArray[Any]) -> NDArray[Any]:
        """From the scores of the latest samples."""
        readout = self.model.readout
        _require_finite(scores, "the output", self.count - len(scores))
        if readout.kind == "argmax":
            winners: NDArray[np.intp] = scores.argmax(axis=1)
            return np.array(readout.labels, dtype=object)[winners]
        if readout.kind == "positive":
            return (scores[:, 0] > 0).astype(np.int64)
        return scores[:, 0] if scores.shape[1] == 1 else scores


def _require_finite(values: NDArray[Any], what: str, before: int) -> None:
    finite = np.isfinite(values)
    if not finite.all():
        place = before + np.argwhere(~finite)[0][0] + 1
        raise InputError(f"{what} is not a finite number at sample {place}")
