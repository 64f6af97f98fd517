"""The claim that a model, fed its own outputs, continues each prompt as a specification says."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.run.calls import Call, record
from attnproof.models.run.generation import check_generation
from attnproof.models.terms.letters import Token
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.conformance import Conformance, _NothingWanted
from attnproof.verify.claims.expected_outputs import Wanted
from attnproof.verify.claims.specs import Spec
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.problem import Point, Problem, Replay, Run, Size
from attnproof.verify.problems.provenance import stored_weights, with_provenance

_PROBES = 256


@dataclass(frozen=True)
class Reference:
    """A model in the place of a specification: its outputs, or the tokens that it generates."""

    model: Transformer
    steps: int | None = None

    def __call__(self, word: list[Any]) -> Any:
        return self.model(word) if self.steps is None else self.model.generate(word, self.steps)


def conformance(
    model: Transformer, spec: Any, *, generate: int | None = None, **options: Any
) -> Conformance | Generation:
    """`Conformance` or `Generation`. The specification may be another model."""
    if not isinstance(spec, Transformer):
        return _claim(model, spec, generate, options)
    alphabets = [set(x.embedding.alphabet or ()) for x in (model, spec)]
    if not alphabets[0] <= alphabets[1]:
        raise InputError(f"{spec.name} does not read every token of {model.name}")
    if spec.readout.kind == "value":
        raise InputError(f"{spec.name} outputs numbers; compare with it by equiv --tolerance")
    claim = _claim(model, Spec(spec.name, Reference(spec, generate)), generate, options)
    claim.about = with_provenance(claim.about, [spec])
    return claim


def _claim(
    model: Transformer, spec: Any, steps: int | None, options: Any
) -> Conformance | Generation:
    if steps is None:
        by_model = isinstance(getattr(spec, "plain", None), Reference)
        return (_AgainstModel if by_model else Conformance)(model, spec, **options)
    return Generation(model, spec, steps, **options)


class _AgainstModel(Conformance):
    def remarks(self, proved: Sequence[Size], witness: Any) -> Sequence[str]:
        """The cross-check in floats would run the other model in Arb on hundreds of words."""
        return ()


class Generation(Claim):
    """After every prompt, the `steps` tokens that the model generates are the specification's.

    The size is the prompt's length; by default, each that leaves room for the steps.
    """

    def __init__(
        self,
        model: Transformer,
        spec: str | Spec | Callable[[list[Any]], Any],
        steps: int,
        *,
        length: int | Iterable[int] | None = None,
        **options: Any,
    ) -> None:
        plain = Conformance(model, spec, length=length, **options)
        self.steps = check_generation(model, max(model.min_length, 1), steps)
        if not self.steps:
            raise InputError("generate at least one token")
        if length is None and model.max_length is not None:
            usual = list(plain.sizes["length"])
            plain = Conformance(model, spec, length=usual[: len(usual) - steps + 1], **options)
        self.model, self.spec, self.strict_none = model, plain.spec, plain.strict_none
        self.space, self.sizes, self.weights = plain.space, plain.sizes, plain.weights
        tokens = "the token" if steps == 1 else f"the {steps} tokens"
        self.about = replace(
            plain.about,
            name=f"{model.name} generates {self.spec.name}",
            statement=f"Fed its own outputs, {model.name} generates {tokens} of {self.spec.name}."
            + " Where that is None, no output is allowed." * self.strict_none,
        )

    def instances(self, request: Any = None) -> list[Size]:
        sizes = super().instances(request)
        for size in sizes:
            self.model.sequence_length(size["length"])
            check_generation(self.model, size["length"], self.steps)
        return sizes

    def problem(self, size: Size) -> GenerationProblem:
        return GenerationProblem(self, size)


class _WantedTokens(Wanted):
    def __init__(self, claim: Generation, length: int) -> None:
        super().__init__(claim.model, claim.spec, 0, claim.weights is not None, claim.strict_none)
        self._readout = replace(claim.model.readout, positions="tokens")
        self._places = {length: claim.steps}

    def per_position(self, result: Any, length: int) -> list[Any]:
        lone = self._places[length] == 1 and (result is None or isinstance(result, str | int))
        return super().per_position([result] if lone else result, length)


class GenerationProblem(Formula):
    """Only the prompt varies. The first wrong token settles it, so nothing after that is run."""

    trace, wanted, tolerance = None, None, 0

    def __init__(self, claim: Generation, size: Size) -> None:
        self.model, self.spec, self.steps = claim.model, claim.spec, claim.steps
        self.space, self.size = claim.space, size
        self.variables = tuple(self.space.variables("w", size))
        self._wanted = _WantedTokens(claim, len(self.variables))

    @property
    def calls(self) -> tuple[Call, ...]:
        """They show which models run at which lengths. Their tokens mean nothing."""
        plain, letter = self.spec.plain, self.space.alphabet[0]
        models = [self.model, *([plain.model] if isinstance(plain, Reference) else [])]
        lengths = range(len(self.variables), len(self.variables) + self.steps)
        return tuple(record([], model, [letter] * n) for model in models for n in lengths)

    def expected(self, tokens: Sequence[Token]) -> list[Any]:
        return self._wanted.on(tokens)

    def constrains(self, point: Point) -> bool:
        return any(x is not None for x in self.expected(self.space.plain(point)))

    def contradiction(self) -> Problem | None:
        random = Random(0)
        if any(self.constrains(self.sample(random)) for _ in range(_PROBES)):
            return None
        return _NothingWanted(self)  # type: ignore[arg-type]

    def replay(self, point: Point) -> Replay:
        from attnproof.models.replay.outputs import with_rising_precision
        from attnproof.verify.problems.judge import undecided

        prompt = self.space.plain(point)
        expected = self.expected(prompt)
        try:
            return with_rising_precision(lambda: self._compare(prompt, expected))
        except (UndecidedError, UndefinedError) as error:
            return undecided(error)

    def _compare(self, prompt: list[Token], expected: list[Any]) -> Replay:
        from attnproof.models.replay import transformer as plain
        from attnproof.models.replay.outputs import output_of, shown_output
        from attnproof.verify.problems.margins import judge_output

        readout, actual, runs, margins = self.model.readout, list[Any](), [], []
        rows = self._in_one_run(prompt, expected)
        for wanted in expected:
            runs.append(Run(self.model, (*prompt, *actual)))
            row = rows[len(actual)] if rows else plain.run(self.model, runs[-1].tokens)[-1]
            if wanted is not None:
                right, margin = judge_output(readout, row, wanted, 0)
                margins.append(margin)
                if right is False:
                    return Replay(
                        "fails",
                        expected,
                        [*actual, shown_output(readout, row)],
                        runs=tuple(runs),
                        margin=margin,
                        notes=("Generation was stopped at the first wrong token.",),
                        culprit=len(actual),
                    )
            actual.append(output_of(readout, row))
        return Replay(
            "holds" if margins else "excluded",
            expected,
            actual,
            runs=tuple(runs),
            margin=min(margins, default=None),
            skipped=None in expected,
        )

    def _in_one_run(self, prompt: list[Token], expected: list[Any]) -> Sequence[Any]:
        """A causal model shows each step on the wanted text, up to its first wrong token."""
        from attnproof.models.replay import transformer as plain

        model, weights = self.model, stored_weights(self.model)
        flow = weights and weights.flow
        if not flow or not flow.causal or flow.reads_length or flow.tokens.suffix:
            return ()
        if not model.readout.per_position or not all(x in self.space.alphabet for x in expected):
            return ()
        with suppress(UndefinedError):  # perhaps only past the first wrong token
            return plain.run(model, [*prompt, *expected[:-1]])[-self.steps :]
        return ()

    def input_at(self, point: Point) -> Any:
        return self.space.plain(point)

    def point_of(self, shown: Any) -> Point:
        return self.space.point(shown)
