"""Whole models, a token at a time, and the autoregressive loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from typing import Any

from flint import ctx, fmpq

from attnproof.models.errors import InputError
from attnproof.models.preisach.ramps import folded_evaluator
from attnproof.models.preisach.streaming import ExactStream
from attnproof.models.replay.outputs import certified_outputs, output_of
from attnproof.models.replay.terms import enter, evaluator
from attnproof.models.run.semantics import check_tokens
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Term, names_in
from attnproof.models.transformer.heads import RelayHead
from attnproof.models.transformer.model import LENGTH, POSITION, Stage, Transformer

PRECISION = 256  # bits of a ball, where a value is irrational


def why_not_streamable(model: Transformer) -> str | None:
    """None if each position depends on earlier ones only through relays."""
    embedding = model.embedding
    for head in model.heads():
        if not isinstance(head, RelayHead):
            return f"head {head.name!r} is attention, which needs the whole sequence"
    if embedding.suffix or model.readout.positions == "first":
        return "it is read at a marker or at the first position"
    if LENGTH.payload in names_in(x for stage in embedding.stages for x in stage.values()):
        return "it reads the length of its input"
    return None


def relay_heads(model: Transformer) -> list[list[RelayHead]]:
    """The heads of each layer, for a model that can be streamed."""
    if reason := why_not_streamable(model):
        raise InputError(f"{model.name} cannot be streamed: {reason}")
    return [[h for h in layer.heads if isinstance(h, RelayHead)] for layer in model.layers]


def _compiled(stages: Sequence[Stage]) -> Callable[[dict[str, Any]], None]:
    steps = [(tuple(stage), folded_evaluator(stage.values())) for stage in stages]

    def apply(row: dict[str, Any]) -> None:
        for names, evaluate in steps:
            row.update(zip(names, evaluate(row), strict=True))

    return apply


class Decoder:
    """Runs a model whose heads are all relays. Only their stacks are kept between tokens.

    Values are exact, or certified intervals where they are irrational.
    """

    def __init__(self, model: Transformer) -> None:
        self.model, self.count = model, 0
        self._heads = [[(h, evaluator(h.signals)) for h in heads] for heads in relay_heads(model)]
        self._stages = [
            _compiled(model.embedding.stages),
            *(_compiled(x.stages) for x in model.layers),
        ]
        self._readout = folded_evaluator(model.readout.terms)
        self._blank = dict.fromkeys(model.channels, fmpq(0))
        self._any_length = Transformer(model.channels, model.embedding, (), model.readout)
        self.streams = [[ExactStream(head) for head, _ in heads] for heads in self._heads]
        # The signals and the output of each head at the last token, layer by layer.
        self.activity: list[tuple[list[Any], Any]] = []
        self._position = 0
        with ctx.workprec(PRECISION):
            for marker in model.embedding.prefix:
                self._advance(marker)

    def step(self, token: Any) -> Any:
        """The model's output at this token."""
        self.take(token)
        return self.output()

    def take(self, token: Any) -> None:
        """Read a token whose output is not wanted, and so may be undefined or tied."""
        self.model.sequence_length(max(self.count + 1, self.model.min_length))
        (checked,) = check_tokens(self._any_length, [token])
        if any(
            isinstance(x, Term | Letter) for x in (checked if type(checked) is tuple else [checked])
        ):
            raise InputError("a decoder takes concrete tokens; inside a claim, call the model")
        with ctx.workprec(PRECISION):
            self._row = self._advance(checked)
            self.count += 1

    def output(self) -> Any:
        with ctx.workprec(PRECISION):
            return output_of(self.model.readout, self._readout(self._row))

    def fork(self) -> Decoder:
        """A decoder in the same state, which goes its own way from here."""
        other = copy(self)
        other.streams = [[stream.fork() for stream in layer] for layer in self.streams]
        return other

    def _advance(self, token: Any) -> dict[str, Any]:
        embedding, row = self.model.embedding, dict(self._blank)
        if isinstance(token, tuple):
            row.update(zip(embedding.inputs, map(enter, token), strict=True))
        else:
            row.update((channel, enter(x)) for channel, x in embedding.table[token].items())
        if embedding.position_table is not None:
            added = embedding.position_table[self._position]
            for channel, x in zip(added, evaluator(added.values())({}), strict=True):
                row[channel] += x
        self._position += 1
        row[POSITION.payload] = fmpq(self._position)
        self._stages[0](row)
        self.activity = []
        for heads, streams, stages in zip(self._heads, self.streams, self._stages[1:], strict=True):
            signals = [evaluate(row) for _, evaluate in heads]
            for (head, _), stream, samples in zip(heads, streams, signals, strict=True):
                y = stream.step(samples)
                row[head.output] = enter(y)
                self.activity.append((samples, y))
            stages(row)
        return row


def generate(
    model: Transformer, prompt: Iterable[Any], feedback: Callable[[Any], Any] | None = None
) -> Iterator[Any]:
    """The autoregressive loop: yields the output at the last token, which is then the next token.

    `feedback` turns an output into a token, or returns None to stop. A model that cannot be
    streamed is run again on the whole sequence for each token.
    """
    tokens = list(prompt)
    if not tokens:
        raise InputError("the prompt needs at least one token")
    if why_not_streamable(model) is None:
        decoder = Decoder(model)
        step = decoder.step
        for token in tokens[:-1]:
            decoder.take(token)
    else:
        seen = tokens[:-1]

        def step(token: Any) -> Any:
            seen.append(token)
            return certified_outputs(model, check_tokens(model, seen))[-1]

    token = tokens[-1]
    while token is not None:
        output = step(token)
        yield output
        token = output if feedback is None else feedback(output)
