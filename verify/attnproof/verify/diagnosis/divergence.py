"""Where a model first leaves its intended values on a counterexample.

This works in floating point and only points the way: no verdict rests on it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

from flint import arb

from attnproof.models import clock
from attnproof.models.domains.floats import Floats
from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational
from attnproof.models.run.semantics import Stream, finish, read_out, streams
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op
from attnproof.verify.problems.margins import judge_output
from attnproof.verify.problems.problem import Divergence, Replay, Run

_NEAR = 0.02
_SECONDS = 5.0
_NEIGHBOURS = 4

Found: TypeAlias = tuple[Divergence, str]
WantedOn: TypeAlias = Callable[[Sequence[Any]], list[Any]]


def explained(replay: Replay, tolerance: Rational = 0, wanted_on: WantedOn | None = None) -> Replay:
    """For a replay whose first run misses `expected`, which a second run may have supplied.

    `wanted_on` gives the outputs wanted on other words, so that one that passes can be compared.
    """
    runs = replay.runs
    if not runs or any(run.model.embedding.alphabet is None for run in runs):
        return replay
    found = _first_difference(*runs) if len(runs) == 2 else None
    traces = [
        _Trace(run, wanted if run.model.readout.per_position else [wanted], tolerance, wanted_on)
        for run, wanted in zip(runs, (replay.expected, replay.actual), strict=False)
        if found is None and wanted is not None
    ]
    for look in (_Trace.cause, _Trace.first_blur, _Trace.output_channel):
        for trace in traces:
            found = found or (look(trace) if trace.wrong else None)
    if found is None:
        return replay
    return replace(replay, divergence=found[0], notes=(*replay.notes, found[1]))


def _first_difference(run: Run, other: Run) -> Found | None:
    """Between two models with the same channels, such as one and an edited copy of it."""
    first, second = run.model, other.model
    if first.channels != second.channels or len(first.layers) != len(second.layers):
        return None
    if first.sequence_length(len(run.tokens)) != second.sequence_length(len(other.tokens)):
        return None
    pairs = zip(
        streams(first, run.tokens, Floats()), streams(second, other.tokens, Floats()), strict=True
    )
    for layer, (own, theirs) in enumerate(pairs):
        gaps = [(abs(x - theirs[c][i]), c, i) for c in own for i, x in enumerate(own[c])]
        gap, channel, i = max(gaps, key=lambda entry: entry[0], default=(0, "", 0))
        if gap > _NEAR:
            place = _place(run, layer, i, channel, _short(theirs[channel][i]), own[channel][i])
            return place, f"This is where {first.name} first differs from {second.name}."
    return None


class _Trace:
    """The channels `name:value` of one name are a one-hot variable, as Tracr labels them."""

    def __init__(
        self, run: Run, wanted: Sequence[Any], tolerance: Rational, wanted_on: WantedOn | None
    ) -> None:
        self.run, self._model, self._stop = run, run.model, clock.now() + _SECONDS
        self._wanted, self._tolerance, self._wanted_on = wanted, tolerance, wanted_on
        self._read = run.model.read_positions(len(run.tokens))
        self.streams = list(streams(run.model, run.tokens, Floats()))
        finite = all(math.isfinite(x) for s in self.streams for xs in s.values() for x in xs)
        self.wrong = self._wrong_outputs(self.streams[-1]) if finite else []
        start = len(run.model.embedding.prefix)
        everywhere = [*self.wrong, *self._read, *range(start, start + len(run.tokens))]
        self._positions = list(dict.fromkeys(everywhere))  # the wrong ones first

    def cause(self) -> Found | None:
        """The first variable that mends the output when it is given a clean value."""
        for layer, name, channels in self._variables():
            for mended, note in self._repairs(layer, name, channels):
                if clock.now() < self._stop and self._mends(mended, layer):
                    stream = self.streams[layer]
                    changes = [(i, c) for i in self._positions for c in channels]
                    gaps = [mended[c][i] - stream[c][i] for i, c in changes]
                    gaps = gaps if len(channels) > 1 else [*map(abs, gaps)]
                    i, c = changes[max(range(len(gaps)), key=lambda k: round(gaps[k], 2))]
                    return _place(self.run, layer, i, c, round(mended[c][i]), stream[c][i]), note
        return None

    def first_blur(self) -> Found | None:
        """The first variable that is not one-hot, unless it is the same on a word that passes."""
        for layer, name, channels in self._variables():
            blurred, stream = self._blurred(layer, channels), self.streams[layer]
            if len(channels) > 1 and blurred and self._differs(layer, channels):
                i = blurred[0]
                c = max(channels, key=lambda c: min(abs(stream[c][i]), abs(stream[c][i] - 1)))
                note = self._describe(layer, name, channels, i)
                place = _place(self.run, layer, i, c, "0 or 1", stream[c][i])
                return place, f"{note} Rounding it alone does not mend the output."
        return None

    def output_channel(self) -> Found | None:
        """The channel that a wrong output is read from, at the layer that last changed it."""
        readout, i = self._model.readout, self.wrong[0]
        intended = wanted = self._wanted[self._read.index(i)]
        if readout.kind == "argmax" and wanted in readout.labels:
            term, intended = readout.terms[readout.labels.index(wanted)], 1
        elif readout.kind == "value":
            term = readout.terms[0]
        else:
            return None
        shift, weights, atoms = algebra.parts(term.value())
        if shift or weights != (1,) or atoms[0].op is not Op.VAR:
            return None
        channel = atoms[0].payload
        columns = [stream[channel] for stream in self.streams]
        writes = [n for n in range(1, len(columns)) if columns[n] is not columns[n - 1]]
        layer = max([n for n in writes if columns[n] != columns[n - 1]] or writes, default=0)
        if readout.kind == "argmax" and abs(columns[layer][i] - 1) <= _NEAR:
            return None
        last = read_out(self._model, self.streams[-1], Floats())[self._read.index(i)]
        if readout.kind == "argmax" and not all(-_NEAR <= x <= 1 + _NEAR for x in last):
            intended = f"more than {_short(max(last))}"  # these scores are not one-hot
        note = f"The output of {self._model.name} is read from {channel}"
        note += "." if writes else ", which no layer writes."
        return _place(self.run, layer, i, channel, intended, columns[layer][i]), note

    def _wrong_outputs(self, stream: Stream[float]) -> list[int]:
        readout, wrong = self._model.readout, []
        rows = read_out(self._model, stream, Floats())
        for i, row, wanted in zip(self._read, rows, self._wanted, strict=False):
            scores = [bool(x) if readout.kind == "accept" else arb(x) for x in row]
            if isinstance(wanted, Rational) or (readout.kind == "argmax" and wanted is not None):
                wrong += [] if judge_output(readout, scores, wanted, self._tolerance)[0] else [i]
        return wrong

    def _variables(self) -> Iterator[tuple[int, str, list[str]]]:
        """Layer by layer, the variables and single channels that it changed."""
        groups: dict[str, list[str]] = {}
        for channel in self._model.channels:
            groups.setdefault(channel.partition(":")[0], []).append(channel)
        for layer, stream in enumerate(self.streams):
            for name, channels in groups.items():
                if not layer or any(stream[c] != self.streams[layer - 1][c] for c in channels):
                    yield layer, name, channels

    def _blurred(self, layer: int, channels: Sequence[str]) -> list[int]:
        stream = self.streams[layer]
        return [i for i in self._positions if not _clean([stream[c][i] for c in channels])]

    def _repairs(
        self, layer: int, name: str, channels: Sequence[str]
    ) -> Iterator[tuple[Stream[float], str]]:
        stream, blurred = self.streams[layer], self._blurred(layer, channels)
        if blurred and (len(channels) > 1 or self._whole_when_shorter(layer, channels[0])):
            note = self._describe(layer, name, channels, blurred[0])
            for choice in (0, 1):
                mended = _rounded(stream, channels, blurred, choice)
                yield mended, f"{note} With it rounded, the output is right."
        other = self._neighbour
        if (
            layer
            and other
            # A count or a score rightly differs from word to word; a flag may be the fault.
            and all(
                min(abs(x), abs(x - 1)) <= _NEAR for c in channels for x in other.streams[layer][c]
            )
            and self._differs(layer, channels)
            and not other._blurred(layer, channels)
        ):
            note = f"Given the {name} that it has on {list(other.run.tokens)}, which passes, "
            mended = stream | {c: other.streams[layer][c] for c in channels}
            yield mended, f"{note}{self._model.name} is right here too."

    def _mends(self, stream: Stream[float], layer: int) -> bool:
        return not self._wrong_outputs(finish(self._model, stream, Floats(), layer))

    def _describe(self, layer: int, name: str, channels: Sequence[str], i: int) -> str:
        entries = [(c, self.streams[layer][c][i]) for c in channels]
        values = ", ".join(f"{c} = {_short(x)}" for c, x in entries if abs(x) > _NEAR)
        kind = "one-hot" if len(channels) > 1 else "whole, as it is on a shorter input"
        return f"In {self._model.name}, {name} should be {kind}, but {values}."

    def _differs(self, layer: int, channels: Sequence[str]) -> bool:
        """From the neighbour that passes, if there is one."""
        own, other = self.streams[layer], self._neighbour
        return other is None or any(
            abs(own[c][i] - other.streams[layer][c][i]) > _NEAR
            for c in channels
            for i in self._positions
        )

    def _whole_when_shorter(self, layer: int, channel: str) -> bool:
        """An embedding is as its author meant it, and an average over one token shows nothing."""
        if not layer or len(self.run.tokens) < 3 or not self._shorter:
            return False
        return all(_clean([x]) for x in self._shorter[layer][channel])

    @cached_property
    def _shorter(self) -> list[Stream[float]]:
        try:
            return list(streams(self._model, self.run.tokens[:-1], Floats()))
        except InputError:  # the model takes no shorter input
            return []

    @cached_property
    def _neighbour(self) -> _Trace | None:
        """A word with one token changed, on which the model is right."""
        if self._wanted_on is None:
            return None
        tokens, alphabet = self.run.tokens, self._model.embedding.alphabet or ()
        words = (
            (*tokens[:i], alphabet[alphabet.index(tokens[i]) - 1], *tokens[i + 1 :])
            for i in reversed(range(len(tokens)))
        )
        traces = (
            _Trace(Run(self._model, word), self._wanted_on(word), self._tolerance, None)
            for word in islice(words, _NEIGHBOURS)
            if clock.now() < self._stop
        )
        return next((trace for trace in traces if not trace.wrong), None)


def _clean(values: Sequence[float]) -> bool:
    """One whole number; or several, of which at most one is 1 and the rest are 0."""
    if len(values) == 1:
        return abs((values[0] + 0.5) % 1 - 0.5) <= _NEAR
    return all(min(abs(x), abs(x - 1)) <= _NEAR for x in values) and sum(values) < 1.5


def _rounded(
    stream: Stream[float], channels: Sequence[str], positions: Sequence[int], choice: int
) -> Stream[float]:
    """To the nearest clean value, or for a choice of 1 the second nearest."""
    mended = stream | {c: list(stream[c]) for c in channels}
    for i in positions:
        order = sorted(channels, key=lambda c: -stream[c][i])
        if len(order) == 1:
            x = stream[order[0]][i]
            mended[order[0]][i] = sorted((x // 1, x // 1 + 1), key=lambda y: abs(y - x))[choice]
        else:
            for c in channels:
                mended[c][i] = float(c == order[choice])
    return mended


def _place(run: Run, layer: int, i: int, channel: str, intended: Any, actual: float) -> Divergence:
    embedding = run.model.embedding
    token = [*embedding.prefix, *run.tokens, *embedding.suffix][i]
    return Divergence(layer, i, channel, intended, _short(actual), repr(token))


def _short(x: float) -> float:
    return float(f"{x:.5g}")
