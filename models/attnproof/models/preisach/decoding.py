"""Whole models, a token at a time, and the autoregressive loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from flint import ctx

from attnproof.models.domains.balls import Balls
from attnproof.models.errors import InputError, UndecidedError
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.preisach.ramps import folded_evaluator
from attnproof.models.preisach.streaming import ExactStream
from attnproof.models.replay.outputs import certified_outputs, output_of
from attnproof.models.replay.terms import enter
from attnproof.models.run.semantics import check_token, check_tokens
from attnproof.models.run.stepping import Stepper, why_not_causal
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Term
from attnproof.models.transformer.heads import Head, RelayHead
from attnproof.models.transformer.model import Transformer

PRECISION = 256  # bits of a ball, where a value is irrational


def why_not_streamable(model: Transformer) -> str | None:
    """None if each position depends on earlier ones only through relays."""
    for head in model.heads():
        if isinstance(head, Head):
            return f"head {head.name!r} is attention, which needs the whole sequence"
        if not isinstance(head, RelayHead):
            return f"head {head.name!r} is not made of relays"
    return why_not_causal(model)


def require_streamable(model: Transformer) -> None:
    if reason := why_not_streamable(model):
        raise InputError(f"{model.name} cannot be streamed: {reason}")


class _Certified(Stepper[Any]):
    """Values are exact, or certified intervals where they are irrational."""

    def __init__(self, model: Transformer) -> None:
        with ctx.workprec(PRECISION):
            super().__init__(model, Balls())

    def step(self, token: Any) -> Any:
        """The model's output at this token."""
        self.take(token)
        return self.output()

    def take(self, token: Any) -> None:
        """Read a token whose output is not wanted, and so may be undefined or tied."""
        checked = check_token(self.model, token)
        entries = checked if type(checked) is tuple else [checked]
        if any(isinstance(x, Term | Letter) for x in entries):
            raise InputError("a decoder takes concrete tokens; inside a claim, call the model")
        with ctx.workprec(PRECISION):
            super().take(checked)

    def output(self) -> Any:
        with ctx.workprec(PRECISION):
            return output_of(self.model.readout, self.scores())


class FoldedStepper(_Certified):
    """The model's own heads, with a quick way through wide layers of ReLUs."""

    def __init__(self, model: Transformer) -> None:
        self._evaluators: dict[Map | Scan, Callable[[Mapping[str, Any]], list[Any]]] = {}
        super().__init__(model)

    def map(self, step: Map | Scan, stream: Mapping[str, Any]) -> list[Any]:
        if step not in self._evaluators:
            self._evaluators[step] = folded_evaluator(step.reads)
        return self._evaluators[step](stream)


class Decoder(FoldedStepper):
    """Runs a model whose heads are all relays. Only their stacks are kept between tokens."""

    def __init__(self, model: Transformer) -> None:
        require_streamable(model)
        # The signals and the output of each head at the last token, layer by layer.
        self.activity: list[tuple[list[Any], Any]] = []
        super().__init__(model)

    @property
    def streams(self) -> list[list[ExactStream]]:
        """Of each layer's heads."""
        rest = iter(self.memories)
        return [[next(rest) for _ in layer.heads] for layer in self.model.layers]

    def take(self, token: Any) -> None:
        self.activity = []
        super().take(token)

    def start(self, step: Attend | Scan) -> ExactStream:
        assert isinstance(step.head, RelayHead)
        return ExactStream(step.head)

    def scan(self, step: Scan, stream: Mapping[str, Any]) -> list[Any]:
        samples = self.map(step, stream)
        self.activity.append((samples, y := self.memory().step(samples)))
        return [enter(y)]


def generate(
    model: Transformer, prompt: Iterable[Any], feedback: Callable[[Any], Any] | None = None
) -> Iterator[Any]:
    """The autoregressive loop: yields the output at the last token, which is then the next token.

    `feedback` turns an output into a token, or returns None to stop. A model that sees later
    tokens is run again on the whole sequence for each token.
    """
    tokens = list(prompt)
    if not tokens:
        raise InputError("the prompt needs at least one token")
    decoder = None
    if why_not_causal(model) is None:
        decoder = _Certified(model) if why_not_streamable(model) else Decoder(model)
    seen: list[Any] = []

    def step(new: Sequence[Any]) -> Any:
        nonlocal decoder
        if isinstance(decoder, Decoder):
            return _last_output(decoder, new)
        seen.extend(new)
        if decoder is not None:
            with suppress(UndecidedError):
                return _last_output(decoder, new)
            decoder = None  # a whole run can raise its precision
        return certified_outputs(model, check_tokens(model, seen))[-1]

    while tokens[-1] is not None:
        output = step(tokens)
        yield output
        tokens = [output if feedback is None else feedback(output)]


def _last_output(decoder: _Certified, tokens: Sequence[Any]) -> Any:
    for token in tokens:
        decoder.take(token)
    return decoder.output()
