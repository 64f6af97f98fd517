"""The claim that a compiled circuit computes what its transformer does."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from random import Random
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.compiler import compile_model
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.run.calls import Call, record
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Value
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.problems.about import About
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.problems.formula import Formula, Trace
from attnproof.verify.problems.problem import Point, Replay, Run, Size
from attnproof.verify.problems.sizes import size_values
from attnproof.verify.problems.spaces import reals, words
from attnproof.verify.runtime.limits import LimitError


class Compilation(Claim):
    """On every input of these lengths, `compile_model` gives the model's output."""

    def __init__(self, model: Transformer, *, length: int | Iterable[int]) -> None:
        embedding = model.embedding
        self.model, self.sizes = model, {"length": size_values(length)}
        self.space = (
            reals(length=length, width=len(embedding.inputs))
            if embedding.alphabet is None
            else words(embedding.alphabet, length=length)
        )
        self.about = About(
            f"{model.name} equals its circuit",
            f"The circuit compiled from {model.name} computes the same outputs.",
            inputs=self.space.describe(),
        )

    def problem(self, size: Size) -> CompiledProblem:
        return CompiledProblem(self, size, compile_model(self.model, size["length"]))


class CompiledProblem(Formula):
    """The variables are the circuit's inputs."""

    def __init__(self, claim: Compilation, size: Size, circuit: Circuit) -> None:
        self.model, self.space, self.size, self.circuit = claim.model, claim.space, size, circuit
        self.variables = tuple(self.space.variables("x", size))

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        return (record([], self.model, self.space.stand_in([v.term for v in self.variables])),)

    @cached_property
    def trace(self) -> Trace:  # type: ignore[override]
        values = self.circuit.evaluate([v.term for v in self.variables], Symbolic())
        wanted = [x for row in self.calls[0].scores for x in as_outputs(self.model, row)]
        pairs = zip(self.circuit.outputs, wanted, strict=True)
        goal = algebra.conjoin(algebra.equal(values[gate], x) for (_, gate), x in pairs)
        return Trace(goal, calls=self.calls)

    @property
    def replay_seconds(self) -> float:
        return 1e-4 + 4e-6 * len(self.circuit.gates)

    def sample(self, random: Random) -> Point:
        """Often from very few values, since ties are where pooling goes wrong."""
        few = range(random.choice((2, 3)))
        if self.model.embedding.alphabet is None and random.random() < 2 / 3:
            return tuple(random.choice(few) for _ in self.variables)
        return super().sample(random)

    def replay(self, point: Point) -> Replay:
        from attnproof.models.circuits.plain import gate_values
        from attnproof.models.replay import transformer as plain
        from attnproof.models.replay.terms import leave
        from attnproof.verify.problems.judge import undecided

        tokens = tuple(tuple(x) if isinstance(x, list) else x for x in self.space.plain(point))
        try:
            rows, values = plain.run(self.model, tokens), gate_values(self.circuit, point)
        except (UndecidedError, UndefinedError) as error:
            return undecided(error)
        kind, expected = self.model.readout.kind, []
        for row in rows:
            if kind == "argmax":
                expected.append(row.index(max(row)))
            else:
                expected += map(leave, row) if kind == "value" else [int(row[0] > 0)]
        actual = [values[gate] for _, gate in self.circuit.outputs]
        replay = Replay("holds", expected, actual, runs=(Run(self.model, tokens),))
        return replay if expected == actual else replace(replay, status="fails")

    def cross_check(self, trials: int) -> str | None:
        """None if the two agree on this many random inputs; else where they do not."""
        random = Random(0)
        for point in (self.sample(random) for _ in range(trials)):
            replay = self.replay(point)
            if replay.status == "undecided":
                raise LimitError(f"cannot cross-check the circuit: {replay.reason}")
            if replay.status != "holds":
                return f"the circuit differs from the model on {to_json(self.input_at(point))}"
        return None

    def input_at(self, point: Point) -> Any:
        return self.space.plain(point)

    def point_of(self, shown: Any) -> Point:
        return self.space.point(shown)


def as_outputs(model: Transformer, scores: Sequence[Value]) -> list[Value]:
    """The numbers that the circuit should give at one read position."""
    match model.readout.kind:
        case "accept":
            return [algebra.indicator(scores[0])]
        case "positive":
            return [algebra.indicator(algebra.positive(scores[0]))]
        case "argmax":
            return Symbolic().pool("leftmost", scores, [range(len(scores))])
    return list(scores)
