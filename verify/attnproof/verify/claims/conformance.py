"""The claim that a model of words meets a specification."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from random import Random
from typing import Any

from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.numbers import Rational, exact, parse_number
from attnproof.models.programs.crasp import CRasp
from attnproof.models.run.calls import Call, record, shaped
from attnproof.models.terms import functions
from attnproof.models.terms.letters import Letter, Token
from attnproof.models.terms.node import Term
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.alternatives import Sometimes, resolved
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.crasp import crasp_spec
from attnproof.verify.claims.expected_outputs import Wanted
from attnproof.verify.claims.rasp import RaspSpec, is_rasp, rasp_spec
from attnproof.verify.claims.specs import Spec, as_spec
from attnproof.verify.problems.about import About
from attnproof.verify.problems.formula import Formula, Trace
from attnproof.verify.problems.no_output import NO_OUTPUT
from attnproof.verify.problems.problem import Point, Problem, Replay, Run, Size
from attnproof.verify.problems.provenance import stored_weights, with_provenance
from attnproof.verify.problems.spaces import words
from attnproof.verify.tracing.helpers import checking_helpers
from attnproof.verify.tracing.misuse import watching
from attnproof.verify.tracing.user_code import user_code

DEFAULT_LONGEST = 8
_PROBES = 256


class Conformance(Claim):
    """On every word, the model outputs what the specification says, to within `tolerance`.

    The specification is a built-in name, a function of the list of tokens, or a RASP program.
    The lengths are by default all up to the model's `max_len`, or up to 8 if it has none.
    Where it gives None any output will do; or, with `strict_none`, no output will.
    """

    def __init__(
        self,
        model: Transformer,
        spec: str | Spec | Callable[[list[Any]], Any],
        *,
        tolerance: object = 0,
        length: int | Iterable[int] | None = None,
        strict_none: bool = False,
    ) -> None:
        if not isinstance(model, Transformer):
            raise InputError(
                f"a {type(model).__name__} is not a model; convert it with load(), from_tracr() "
                "or from_torch()"
            )
        self.model, self.spec, self.strict_none = model, _specification(spec, model), strict_none
        self.tolerance = _tolerance(tolerance, model)
        self.weights = stored_weights(model)
        alphabet = model.embedding.alphabet
        if alphabet is None:
            raise InputError(f"{model.name} reads real numbers; state what it does with @claim")
        if self.spec.alphabets and not any({*alphabet} <= known for known in self.spec.alphabets):
            wanted = sorted(self.spec.alphabets[0], key=str)
            raise InputError(f"{self.spec.name} needs the tokens {wanted}, not {list(alphabet)}")
        if len(model.readout.terms) > 1 and model.readout.kind == "value":
            raise InputError(f"{model.name} outputs vectors; state what it does with @claim")
        self.space = words(alphabet, length=_lengths(model) if length is None else length)
        self.sizes = self.space.sizes
        within = f" to within {self.tolerance}" if self.tolerance else ""
        self.about = About(
            f"{model.name} computes {self.spec.name}",
            f"The output of {model.name} equals {self.spec.name}{within}."
            + " Where that is None, no output is allowed." * strict_none,
            inputs=self.space.describe(),
        )
        self.about = with_provenance(self.about, [model])

    def instances(self, request: Any = None) -> list[Size]:
        sizes = super().instances(request)
        for size in sizes:
            self.model.sequence_length(size["length"])
        return sizes

    def problem(self, size: Size) -> ConformanceProblem:
        return ConformanceProblem(self, size)

    def remarks(self, proved: Sequence[Size], witness: Any) -> Sequence[str]:
        if self.weights is None:
            return ()
        from attnproof.verify.diagnosis.float_check import RoundedRun

        wanted = Wanted(self.model, self.spec, self.tolerance, True, self.strict_none)
        run = RoundedRun(self.model, self.weights, wanted.on, self.tolerance)
        if witness is None:
            return run.on_proved([size["length"] for size in proved])
        notes = run.on_witness(witness)
        if self.model.readout.kind == "value" and not self.tolerance:
            notes.append("Softmax seldom gives a number exactly; --tolerance allows a difference.")
        if self.weights.description.family == "tracr":
            notes.append(
                "Tracr's mlp_exactness may be too small for this length; `attnproof threshold` "
                "searches for one that is enough."
            )
        return notes


def _specification(spec: Any, model: Transformer) -> Spec:
    if isinstance(spec, CRasp):
        return crasp_spec(spec, model)
    if is_rasp(spec):
        return rasp_spec(spec)
    if not (isinstance(spec, str | Spec) or callable(spec)):
        raise InputError(
            f"a specification is a function or a RASP program, not a {type(spec).__name__}"
        )
    return as_spec(spec)


def _tolerance(given: object, model: Transformer) -> Rational:
    """Only numbers can be near each other. A float is the decimal that was typed."""
    try:
        tolerance = parse_number(str(given)) if isinstance(given, str | float) else exact(given)
    except InputError as error:
        raise InputError(f"the tolerance: {error.cause}") from None
    if tolerance < 0:
        raise InputError("a tolerance cannot be negative")
    return tolerance if model.readout.kind == "value" else 0


def _lengths(model: Transformer) -> range:
    embedding, shortest = model.embedding, max(1, model.min_length)
    limits = [] if model.max_length is None else [model.max_length]
    if embedding.position_table is not None:
        limits.append(len(embedding.position_table) - len(embedding.prefix + embedding.suffix))
    return range(shortest, max(shortest, min(limits, default=DEFAULT_LONGEST)) + 1)


class ConformanceProblem(Formula):
    """`wanted` is the symbolic output for each read position, if the specification has one."""

    def __init__(self, claim: Conformance, size: Size) -> None:
        self.model, self.spec, self.tolerance = claim.model, claim.spec, claim.tolerance
        self.space, self.size = claim.space, size
        self.variables = tuple(self.space.variables("w", size))
        stored = claim.weights is not None
        self._wanted = Wanted(self.model, self.spec, self.tolerance, stored, claim.strict_none)
        self._word = self.space.stand_in([v.term for v in self.variables])
        self.call: Call = record([], self.model, self._word)

    @cached_property
    def wanted(self) -> list[Any] | None:
        if self.spec.symbolic is None:
            return None
        with user_code(), watching(), checking_helpers(self.spec.symbolic):
            outputs = self.spec.symbolic(self._word)
        if outputs is NotImplemented:
            return None
        return resolved(self._wanted.per_position(outputs, len(self._word)), self.wanted_for)

    @cached_property
    def trace(self) -> Trace | None:  # type: ignore[override]
        """Made only when a method asks, since that of a long program is large."""
        if self.wanted is None:
            return None
        self.skips_outputs = any(x is None or isinstance(x, Sometimes) for x in self.wanted)
        goal = functions.all_of(map(self.agrees, self.call.outputs, self.wanted))
        return Trace(goal.value(), calls=(self.call,))

    @property
    def calls(self) -> tuple[Call, ...]:
        return (self.call,)

    def agrees(self, output: Any, wanted: Any) -> Term:
        if wanted is None:
            return functions.all_of([])
        if wanted is NO_OUTPUT:
            return functions.any_of([])
        if isinstance(wanted, Sometimes):
            cases = wanted.cases.items()
            return functions.all_of(functions.implies(c, self.agrees(output, x)) for x, c in cases)
        if isinstance(output, Letter):
            return output.matches(wanted)
        if isinstance(wanted, Letter):
            wanted = wanted.apply(self._wanted.as_number)
        gap = functions.subtract(
            output, self._wanted.as_number(wanted) if isinstance(wanted, str) else wanted
        )
        if self.tolerance and self.model.readout.kind == "value":
            return (gap <= self.tolerance) & (gap >= -self.tolerance)
        return gap == 0

    def expected(self, tokens: Sequence[Token]) -> list[Any]:
        """The wanted token or exact number at each read position; None where any will do."""
        return self._wanted.on(tokens)

    def wanted_for(self, value: Any) -> Any:
        """The same for one output of the specification."""
        return self._wanted.one(value)

    def constrains(self, point: Point) -> bool:
        return any(x is not None for x in self.expected(self.space.plain(point)))

    def contradiction(self) -> Problem | None:
        """Nothing is proved by a specification that wants nothing, say for lack of `return`."""
        random = Random(0)
        if not self.call.scores or any(
            self.constrains(self.sample(random)) for _ in range(_PROBES)
        ):
            return None
        return _NothingWanted(self)

    def replay(self, point: Point) -> Replay:
        from attnproof.models.replay.outputs import with_rising_precision
        from attnproof.verify.problems.judge import undecided

        tokens = self.space.plain(point)
        expected = self.expected(tokens)
        try:
            return with_rising_precision(lambda: self._compare(tokens, expected))
        except (UndecidedError, UndefinedError) as error:
            return undecided(error)

    def _compare(self, tokens: list[Token], expected: list[Any]) -> Replay:
        from attnproof.models.replay import transformer as plain
        from attnproof.models.replay.outputs import shown_output
        from attnproof.verify.problems.margins import judge_output

        readout, rows = self.model.readout, plain.run(self.model, tokens)
        judged = [
            judge_output(readout, row, wanted, self.tolerance)
            for row, wanted in zip(rows, expected, strict=True)
            if wanted is not None
        ]
        answers = [right for right, _ in judged]
        if False not in answers and None in answers:
            raise UndecidedError("an output is too close to call, and may be an exact tie")
        return Replay(
            "fails" if False in answers else "holds" if answers or not rows else "excluded",
            shaped(readout, expected),
            shaped(readout, [shown_output(readout, row) for row in rows]),
            runs=(Run(self.model, tuple(tokens)),),
            margin=min((margin for _, margin in judged), default=None),
            skipped=len(judged) < len(rows),
        )

    def explain(self, point: Point, replay: Replay) -> Replay:
        from attnproof.verify.diagnosis.divergence import explained

        replay = explained(replay, self.tolerance, self.expected)
        return self.spec.blamed(replay) if isinstance(self.spec, RaspSpec) else replay

    def input_at(self, point: Point) -> Any:
        return self.space.plain(point)

    def point_of(self, shown: Any) -> Point:
        return self.space.point(shown)


class _NothingWanted(Problem):
    """The statement that the specification leaves every output free, on every input."""

    points_are_everything = True

    def __init__(self, problem: ConformanceProblem) -> None:
        self._problem, self.size, self.variables = problem, problem.size, problem.variables

    def replay(self, point: Point) -> Replay:
        return Replay("fails" if self._problem.constrains(point) else "holds")

    @property
    def replay_seconds(self) -> float:
        return 1e-5

    def input_at(self, point: Point) -> Any:
        return self._problem.input_at(point)

    def point_of(self, shown: Any) -> Point:
        return self._problem.point_of(shown)
