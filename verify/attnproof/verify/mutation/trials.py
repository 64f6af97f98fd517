"""Decides a claim again for each mutant of its models."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from attnproof.models.errors import InputError
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.runnable import with_inputs
from attnproof.verify.engine.sweep import prove
from attnproof.verify.engine.verdict import SizeResult, Verdict, conclude
from attnproof.verify.mutation.changes import KINDS, Mutant, mutants
from attnproof.verify.mutation.swapping import models_of, with_model
from attnproof.verify.problems.sizes import SizeRequest
from attnproof.verify.runtime.limits import LimitError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Progress

DEFAULT_LIMIT = 100
_LEAST_SECONDS = 10.0
_SLOWDOWN = 10


@dataclass(frozen=True)
class Trial:
    mutant: Mutant
    verdict: Verdict

    @property
    def outcome(self) -> Literal["caught", "survived", "undecided"]:
        verdict = self.verdict
        return "caught" if verdict.refuted else "survived" if verdict.proved else "undecided"


@dataclass(frozen=True)
class Mutations:
    """`verdict` is of the unchanged claim, and None if it has no model to change."""

    claim: str
    verdict: Verdict | None
    trials: tuple[Trial, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def survivors(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.outcome == "survived"]


def mutate(
    claim: Claim,
    size: SizeRequest = None,
    *,
    limit: int = DEFAULT_LIMIT,
    kinds: Collection[str] = KINDS,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    **options: Any,
) -> Mutations:
    """Try up to `limit` mutants of each model, if the claim holds. Options are `prove`'s."""
    if not isinstance(claim, Claim):
        raise InputError(f"mutate() takes a claim, such as a function under @claim, not {claim!r}")
    if limit < 1:
        raise InputError("the limit is at least 1")
    settings, form = Settings(**options), with_inputs(claim)
    try:
        models = [] if form is None else _models(form, size, settings)
    except LimitError as error:
        return Mutations(claim.name, _unknown(claim, str(error)))
    if form is None or not models:
        return Mutations(claim.name, None, notes=("It calls no transformer that can be changed.",))
    form = form.described(name=claim.name)
    # Mutants are tried without the audit, but the claim itself must pass it.
    stated = form if claim.about.all_sizes else claim
    verdict = prove(stated, size, on_progress=on_progress, **options)
    if not verdict.proved:
        return Mutations(
            claim.name, verdict, notes=("Mutants are tried only on a claim that holds.",)
        )
    notes = [
        "The claim is about all sizes; mutants are tried at small ones."
    ] * claim.about.all_sizes
    seconds = min(settings.timeout, max(_LEAST_SECONDS, _SLOWDOWN * verdict.seconds))
    trials = []
    for model in models:
        chosen, sampled = _chosen(model, limit, kinds, settings.seed)
        notes += [f"A sample of {limit} mutants of {model.name}; see --limit."] * sampled
        for done, mutant in enumerate(chosen):
            on_progress(Progress(claim.name, f"mutants of {model.name}", done, len(chosen)))
            changed = with_model(form, model, mutant.model)
            trials.append(Trial(mutant, _decided(changed, size, options | {"timeout": seconds})))
    return Mutations(claim.name, verdict, tuple(trials), tuple(notes))


def _models(claim: Claim, size: SizeRequest, settings: Settings) -> list[Transformer]:
    from attnproof.verify.runtime.isolation import run_isolated

    largest = claim.instances(size)[-1]
    with claim.in_use():
        return run_isolated(
            lambda _: models_of(claim, largest), seconds=settings.timeout, memory_mb=settings.memory
        )


def _chosen(
    model: Transformer, limit: int, kinds: Collection[str], seed: int
) -> tuple[Sequence[Mutant], bool]:
    sample = list(islice(mutants(model, kinds=kinds, seed=seed), limit + 1))
    if len(sample) <= limit:
        return list(mutants(model, kinds=kinds)), False
    return sorted(sample[:limit], key=lambda mutant: mutant.place), True


def _decided(claim: Claim, size: SizeRequest, options: dict[str, Any]) -> Verdict:
    try:
        return prove(claim, size, **options)
    except InputError as error:
        return _unknown(claim, str(error))


def _unknown(claim: Claim, reason: str) -> Verdict:
    return conclude(claim.about, [{}], [SizeResult({}, "unknown", reason=reason)], 0.0)
