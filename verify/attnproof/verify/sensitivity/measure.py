"""Measures one Boolean function at one length: exactly if that is affordable, else by samples."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import log, sqrt
from typing import Any

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, exact, ratio
from attnproof.models.transformer.model import Transformer
from attnproof.verify.bounds.dense.reach import dense_flow
from attnproof.verify.onelayer.form import OneLayer
from attnproof.verify.onelayer.question import ask, longest_length
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work
from attnproof.verify.sensitivity.circuits import CircuitOracle
from attnproof.verify.sensitivity.deep import DeepOracle
from attnproof.verify.sensitivity.edges import count_edges, ones, truth_table
from attnproof.verify.sensitivity.one_layer import OneLayerOracle
from attnproof.verify.sensitivity.oracle import Oracle
from attnproof.verify.sensitivity.sampling import lower_bound, mean_of, sample, upper_bound

MAX_LENGTH = 100_000
MAX_EXACT_BITS = 30
MAX_SAMPLES = 10**9

# The defaults follow from estimates made of the model's structure, so that a run can be repeated.
_EXACT_SECONDS = 20.0
_EXACT_BITS = 26
_USUAL_LONGEST, _BRIEF_LENGTH = 12, 4
_FEWEST_SAMPLES, _MOST_SAMPLES = 100, 200_000


@dataclass(frozen=True)
class Sensitivity:
    """Where signs are undecided, the figures count only the flips that certainly matter.

    `interval` allows for every outcome of those signs, and for sampling error.
    """

    length: int
    average: Rational | float
    interval: tuple[float, float]
    maximum: int | None  # of one input; only a lower bound unless `exact`
    influences: tuple[Rational | float | None, ...]  # None for a bit that no sample flipped
    undecided: int  # inputs, or sampled flips
    method: str
    accepted: int | None = None  # inputs with the answer yes
    samples: int | None = None
    confidence: float = 1.0
    influence_error: float | None = None  # for all bits together, at that confidence
    output: str | None = None  # of a circuit

    @property
    def exact(self) -> bool:
        return self.samples is None and not self.undecided

    @property
    def edges(self) -> int | None:
        """Of the cube, on which the answer changes."""
        return int(self.average * 2 ** (self.length - 1)) if self.exact else None

    def to_json(self) -> dict[str, Any]:
        fields = {
            "length": self.length,
            "average_sensitivity": float(self.average),
            "exact": self.exact,
            "confidence_interval": None if self.exact else list(self.interval),
            "confidence": None if self.exact else self.confidence,
            "max_sensitivity": self.maximum,
            "influences": [x if x is None else float(x) for x in self.influences],
            "influence_error": self.influence_error,
            "undecided": self.undecided,
            "accepted": self.accepted,
            "edges": self.edges,
            "samples": self.samples,
            "method": self.method,
            "output": self.output,
        }
        return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Sampling:
    """`samples` forces sampling, and `exact` a truth table. With neither, the cost decides."""

    samples: int | None = None
    exact: bool = False
    confidence: float = 0.99
    seconds: float = 3.0  # that the default number of samples should take, roughly

    def __post_init__(self) -> None:
        if self.samples is not None and self.exact:
            raise InputError("give either --exact or --samples")
        if self.samples is not None and not 1 <= self.samples <= MAX_SAMPLES:
            raise InputError(f"the number of samples is from 1 to {MAX_SAMPLES:,}")
        if not 0 < self.confidence < 1:
            raise InputError("the confidence lies strictly between 0 and 1, as in 0.99")


class ModelSubject:
    output = None

    def __init__(self, model: Transformer, **reading: Any) -> None:
        self.question, self.name = ask(model, **reading), model.name
        self.answer = self.question.text

    @cached_property
    def layer(self) -> OneLayer | None:
        with suppress(NotApplicableError):
            return OneLayer(self.question)
        return None

    @property
    def relus(self) -> int:
        """That the one-head bound is shown for."""
        return 1 if self.layer is None else self.layer.relus

    def usual_lengths(self, *, brief: bool) -> Sequence[int]:
        model, cap = self.question.model, _BRIEF_LENGTH if brief else _USUAL_LONGEST
        first = max(1, model.min_length)
        last = max(first, min(cap, longest_length(model) or cap))
        return range(last if brief else first, last + 1)

    def check(self, length: int, sampling: Sampling) -> None:
        if not 1 <= length <= MAX_LENGTH:
            raise InputError(f"sensitivity is measured at lengths from 1 to {MAX_LENGTH:,}")
        self.question.model.sequence_length(length)
        _check_exact(length, sampling)

    def oracle(self, length: int) -> Oracle:
        if self.layer is not None:
            with suppress(NotApplicableError):
                return OneLayerOracle(self.question, self.layer.at(length))
        if self.question.original is not None and dense_flow(self.question.original):
            from attnproof.verify.sensitivity.dense import DenseOracle

            return DenseOracle(self.question, length)
        return DeepOracle(self.question, length)

    def measure(self, length: int, sampling: Sampling, work: Work) -> Sensitivity:
        return measure(self.oracle(length), length, sampling, work)


class CircuitSubject:
    """One output of a circuit whose inputs are bits."""

    relus = 1

    def __init__(self, circuit: Circuit, output: str, threshold: Rational | None) -> None:
        if output not in circuit.output_names:
            raise InputError(f"the circuit has no output {output!r}; it has {circuit.output_names}")
        self.name, self.output, self.length = circuit.name, output, len(circuit.inputs)
        self.answer = f"the output is above {threshold or 0}"
        self._oracle = CircuitOracle(circuit, output, threshold)

    def usual_lengths(self, *, brief: bool) -> Sequence[int]:
        return [self.length]

    def check(self, length: int, sampling: Sampling) -> None:
        if not self.length:
            raise InputError("the circuit has no inputs to flip")
        if length != self.length:
            raise InputError(f"the circuit has {self.length} inputs, so it has no length {length}")
        _check_exact(self._oracle.width, sampling)

    def measure(self, length: int, sampling: Sampling, work: Work) -> Sensitivity:
        return replace(measure(self._oracle, length, sampling, work), output=self.output)


def _check_exact(bits: int, sampling: Sampling) -> None:
    if sampling.exact and bits > MAX_EXACT_BITS:
        raise InputError(f"a truth table is limited to {MAX_EXACT_BITS} bits, and this has {bits}")


def sensitivity(
    subject: Transformer | Circuit,
    length: int | None = None,
    *,
    samples: int | None = None,
    exact: bool = False,
    confidence: float = 0.99,
    output: str | None = None,
    letters: Sequence[object] | None = None,
    label: object = None,
    threshold: object = None,
    **options: Any,
) -> Sensitivity:
    """In this process. The options are the fields of `Settings`, such as `seed` and `jobs`."""
    sampling = Sampling(samples, exact, confidence)
    outputs = [] if output is None else [output]
    first, *others = subjects(subject, outputs, letters, label, threshold)
    if others:
        raise InputError("the circuit has several outputs; name one with output=")
    if length is None and isinstance(first, ModelSubject):
        raise InputError("give the length at which to measure the model")
    length = first.length if length is None else length  # type: ignore[union-attr]
    first.check(length, sampling)
    return first.measure(length, sampling, Work.start(Settings(**options)))


def subjects(
    subject: Transformer | Circuit,
    outputs: Sequence[str],
    letters: Sequence[object] | None,
    label: object,
    threshold: object,
) -> Sequence[ModelSubject] | Sequence[CircuitSubject]:
    """The model, or the circuit's outputs: those named, or else all."""
    level = None if threshold is None else exact(threshold)
    if isinstance(subject, Circuit):
        if letters or label is not None:
            raise InputError("--letters and --label are for models, and this is a circuit")
        return [CircuitSubject(subject, name, level) for name in outputs or subject.output_names]
    if not isinstance(subject, Transformer):
        raise InputError(f"sensitivity takes a model of words or a circuit, not {subject!r}")
    if outputs:
        raise InputError("--output is for circuits, and this is a model")
    return [ModelSubject(subject, letters=letters, label=label, threshold=level)]


def measure(oracle: Oracle, length: int, sampling: Sampling, work: Work) -> Sensitivity:
    affordable = oracle.width <= _EXACT_BITS and oracle.seconds * 2**oracle.width <= _EXACT_SECONDS
    affordable = affordable or 2**oracle.width <= 2 * _FEWEST_SAMPLES
    if sampling.exact or not oracle.width or (affordable and sampling.samples is None):
        return _from_table(oracle, length, work)
    enough = int(min(_MOST_SAMPLES, sampling.seconds / oracle.sample_seconds))
    samples = sampling.samples or max(_FEWEST_SAMPLES, int(float(f"{enough:.1g}")))
    return _from_samples(oracle, length, samples, sampling.confidence, work)


def _from_table(oracle: Oracle, length: int, work: Work) -> Sensitivity:
    table, open_signs = truth_table(oracle, work)
    width, undecided = oracle.width, ones(open_signs)
    least = most = count_edges(table, width, open_signs if undecided else None)
    if undecided:
        most = count_edges(table, width, open_signs, doubt=True)
    low, high = (ratio(2 * sum(count.edges), 2**width) for count in (least, most))
    influences = _spread([ratio(2 * edges, 2**width) for edges in least.edges], oracle, length)
    copies = 2 ** (length - width)
    return Sensitivity(
        length,
        low,
        (float(low), float(high)),
        least.most,
        influences,
        undecided * copies,
        oracle.method,
        accepted=ones(table) * copies,
    )


def _from_samples(
    oracle: Oracle, length: int, samples: int, confidence: float, work: Work
) -> Sensitivity:
    tally, risk = sample(oracle, samples, work.settings.seed, work), 1 - confidence
    pairs = zip(tally.flips.tolist(), tally.tries.tolist(), strict=True)
    fewest = int(tally.tries.min())
    # Hoeffding's bound for each bit, and the union of the bits.
    error = sqrt(log(2 * oracle.width / risk) / (2 * fewest)) if fewest else 1.0
    return Sensitivity(
        length,
        mean_of(tally.certain),
        (lower_bound(tally.certain, risk / 2), upper_bound(tally.possible, risk / 2)),
        int(tally.certain.nonzero()[0][-1]) if oracle.every_flip else None,
        _spread([flips / tries if tries else None for flips, tries in pairs], oracle, length),
        tally.undecided,
        oracle.method,
        samples=samples,
        confidence=confidence,
        influence_error=min(1.0, error),
    )


def _spread(by_column: Sequence[Any], oracle: Oracle, length: int) -> tuple[Any, ...]:
    by_position = dict(zip(oracle.positions, by_column, strict=True))
    return tuple(by_position.get(position, 0) for position in range(length))
