"""The precision study: how much room a model has at each length, and what rounding does to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from attnproof.models import clock
from attnproof.models.errors import InputError
from attnproof.models.run.semantics import check_tokens
from attnproof.models.transformer.heads import Head
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.conformance import Conformance
from attnproof.verify.engine.sweep import prove
from attnproof.verify.engine.verdict import SizeResult, Verdict
from attnproof.verify.problems.sizes import SizeRequest, refuse_all
from attnproof.verify.runtime.limits import LimitError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Progress, ignore

if TYPE_CHECKING:
    from attnproof.verify.precision.emulation import Summation

FORMAT_NAMES = ("float16", "bfloat16", "float32", "float64")
SUMMATIONS = ("sequential", "pairwise", "exact")
_DEFAULT_LENGTHS = (*range(1, 17), 24, 32, 48, 64, 96, 128)


@dataclass(frozen=True)
class Failure:
    """A word that exact arithmetic gets right, and a format does not."""

    length: int
    input: list[Any]
    overflow: bool  # a score is infinite or NaN


@dataclass(frozen=True)
class LengthStudy:
    """`margin` is certified over all words. The rest is measured on `words` of them."""

    length: int
    verdict: str
    margin: float | None
    words: int
    bits: int | None  # None: more than a double has
    failures: Mapping[str, Failure] = field(default_factory=dict)
    exhaustive: bool = False  # every word was tried; otherwise `bits` is only a lower bound


@dataclass(frozen=True)
class Study:
    verdict: Verdict  # on the model in exact arithmetic
    summation: str
    lengths: tuple[LengthStudy, ...]
    reason: str | None = None  # why it ended early

    @property
    def first_failures(self) -> dict[str, Failure | None]:
        """For each format, at the least of the lengths studied."""
        return {
            name: next((x.failures[name] for x in self.lengths if name in x.failures), None)
            for name in FORMAT_NAMES
        }


def study_precision(
    model: Transformer,
    spec: Any,
    size: SizeRequest = None,
    *,
    tolerance: object = 0,
    summation: Summation = "sequential",
    words: Iterable[Sequence[Any]] = (),
    on_progress: Callable[[Progress], None] = ignore,
    **options: Any,
) -> Study:
    """Half of the time may go to the proofs. The options are the fields of `Settings`.

    `words` are tried as well, and their lengths join those that are studied.
    """
    from attnproof.verify.runtime.isolation import run_isolated

    settings, started = Settings(**options), clock.now()
    claim = Conformance(model, spec, tolerance=tolerance)
    if summation not in SUMMATIONS:
        raise InputError(f"summation is one of {list(SUMMATIONS)}, not {summation!r}")
    if not all(isinstance(head, Head) for head in model.heads()):
        raise InputError(f"{model.name} has a recurrent head, and the study is for attention only")
    refuse_all(size, "precision")
    if size in (None, ()):
        size = [n for n in _DEFAULT_LENGTHS if _accepts(model, n)] or None
    own = [tuple(map(claim.space.alphabet.index, check_tokens(model, [*w]))) for w in words]
    size = sorted({*(each["length"] for each in claim.instances(size)), *map(len, own)})
    options["timeout"] = settings.timeout / 2
    verdict = prove(claim, size, on_progress=on_progress, **options)
    decided = {result.size["length"]: result for result in verdict.sizes}
    lengths = [each["length"] for each in claim.instances(size)]
    if verdict.witness is not None:
        lengths = [length for length in lengths if length < verdict.witness.size["length"]]
    rows: list[LengthStudy] = []

    def job(send: Callable[[Any], None]) -> None:
        for done, length in enumerate(lengths):
            send(Progress(f"{claim.name} length {length}", "rounding", done, len(lengths)))
            send(
                _at_length(
                    claim,
                    length,
                    decided.get(length),
                    summation,
                    settings.seed,
                    [w for w in own if len(w) == length],
                )
            )

    def receive(message: LengthStudy | Progress) -> None:
        if isinstance(message, LengthStudy):
            rows.append(message)
        else:
            on_progress(message)

    reason = None
    try:
        left = started + settings.timeout - clock.now()
        with claim.in_use():
            run_isolated(job, seconds=left, memory_mb=settings.memory, on_message=receive)
    except LimitError as limit:
        if len(rows) < len(lengths):
            reason = f"at length {lengths[len(rows)]}: {limit}"
    return Study(verdict, summation, tuple(rows), reason)


def _accepts(model: Transformer, length: int) -> bool:
    with suppress(InputError):
        return model.sequence_length(length) > 0
    return False


def _at_length(
    claim: Conformance,
    length: int,
    exact: SizeResult | None,
    summation: Summation,
    seed: int,
    own: Sequence[tuple[int, ...]],
) -> LengthStudy:
    from attnproof.verify.precision.emulation import FORMATS
    from attnproof.verify.precision.trials import Trials

    proof = exact if exact is not None and exact.status == "proved" else None
    trials = Trials(claim.problem({"length": length}), proof is not None, seed, own)
    failures = {
        name: Failure(length, trials.tokens(found[0]), found[1])
        for name in FORMAT_NAMES
        if (found := trials.wrong(FORMATS[name], summation)) is not None
    }
    verdict = "proved" if proof else "unknown"
    # A yes-or-no condition has no score. Its margin of 1 only says that it is right.
    margin = proof.margin if proof and claim.model.readout.kind != "accept" else None
    return LengthStudy(
        length,
        verdict,
        margin,
        len(trials.words),
        trials.bits_needed(),
        failures,
        trials.exhaustive,
    )
