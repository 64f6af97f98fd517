"""The one loop that runs a plan. A `Runner` says what each kind of step does to its columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from attnproof.models.plan.lowering import Plan
from attnproof.models.plan.steps import Affine, Attend, Map, Scan, Step
from attnproof.models.terms.scalars import Scalars

C = TypeVar("C")


class Runner(ABC, Generic[C]):
    """A column holds one name's values: a list, an array, or whatever stands for them.

    Each method returns a column for each of the step's `names`. Columns are shared between
    layers, so never change one in place.
    """

    @abstractmethod
    def map(self, step: Map, stream: Mapping[str, C]) -> Sequence[C]: ...
    @abstractmethod
    def attend(self, step: Attend, stream: Mapping[str, C]) -> Sequence[C]: ...
    @abstractmethod
    def scan(self, step: Scan, stream: Mapping[str, C]) -> Sequence[C]: ...

    def affine(self, step: Affine, stream: Mapping[str, C]) -> Sequence[C]:
        return self.map(step, stream)


class Pointwise(Runner[C]):
    """A column is one value of a domain: that at a single position, or an array over many."""

    def __init__(self, domain: Scalars[C]) -> None:
        self.domain = domain

    def map(self, step: Map, stream: Mapping[str, C]) -> Sequence[C]:
        return step.program.run(self.domain, stream)


def run_steps(steps: Iterable[Step], stream: Mapping[str, C], runner: Runner[C]) -> dict[str, C]:
    stream = dict(stream)
    for step in steps:
        if isinstance(step, Affine):
            columns = runner.affine(step, stream)
        elif isinstance(step, Map):
            columns = runner.map(step, stream)
        elif isinstance(step, Attend):
            columns = runner.attend(step, stream)
        else:
            columns = runner.scan(step, stream)
        stream.update(zip(step.names, columns, strict=True))
    return stream


def run_embedding(plan: Plan, stream: Mapping[str, C], runner: Runner[C]) -> dict[str, C]:
    """From the tokens' channels, the position and the length to the first stream."""
    return _channels(plan, run_steps(plan.embedding, stream, runner))


def each_layer(
    plan: Plan, stream: Mapping[str, C], runner: Runner[C], layers: slice = slice(None)
) -> Iterator[dict[str, C]]:
    """The stream after each of these layers."""
    for steps in plan.layers[layers]:
        stream = _channels(plan, run_steps(steps, stream, runner))
        yield stream


def run_layers(
    plan: Plan, stream: Mapping[str, C], runner: Runner[C], layers: slice = slice(None)
) -> dict[str, C]:
    last = dict(stream)
    for last in each_layer(plan, stream, runner, layers):  # noqa: B007
        pass
    return last


def run_readout(plan: Plan, stream: Mapping[str, C], runner: Runner[C]) -> list[C]:
    """A column for each of the read-out's terms."""
    results = run_steps(plan.readout, stream, runner)
    return [results[name] for name in plan.readout[-1].names]


def _channels(plan: Plan, stream: Mapping[str, C]) -> dict[str, C]:
    return {channel: stream[channel] for channel in plan.channels}
