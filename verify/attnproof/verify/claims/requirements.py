"""Claims that hold only of a model of a stated kind."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, get_args

from attnproof.models.circuits.simulator import Simulator
from attnproof.models.errors import InputError
from attnproof.models.transformer.audit import ACTIVATIONS, MASKS, Audit, audit
from attnproof.models.transformer.heads import Pooling
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim, Note
from attnproof.verify.claims.function import FunctionProblem
from attnproof.verify.problems.formula import Formula
from attnproof.verify.problems.problem import Point, Problem, Size
from attnproof.verify.problems.sizes import SizeRequest
from attnproof.verify.runtime.limits import LimitError
from attnproof.verify.tracing.bindings import Bindings
from attnproof.verify.tracing.user_code import user_code

_KINDS = {field.name: field.type for field in fields(Audit) if field.name != "places"}
_VOCABULARY = {
    "pooling": frozenset({*get_args(Pooling), "scan"}),
    "masks": MASKS,
    "activations": ACTIVATIONS,
}


class UnmetRequirementError(LimitError):
    """Stops the check: no input is at fault, so the claim is unknown rather than refuted."""


@dataclass(frozen=True)
class Requirement:
    """A property beyond the audit's. `failure` gives None if it holds, or says why not."""

    text: str
    failure: Callable[[Transformer], str | None]

    def __post_init__(self) -> None:
        vars(self).update(bindings=Bindings(self))


def requires(
    *subjects: Transformer | Simulator | Requirement, **properties: object
) -> Callable[[Claim], AuditedClaim]:
    """Decorate a claim so that it is proved only if its models have these audited properties.

    A number is wanted exactly, or give a range. For pooling, masks and activations, give the
    names that are allowed. The models are those that the claim calls, unless some are given.
    """
    models = [x.round if isinstance(x, Simulator) else x for x in subjects]
    if not all(isinstance(x, Transformer | Requirement) for x in models):
        raise InputError("write @requires(layers=2, ...), with models or Requirements before them")
    extra = [x for x in models if isinstance(x, Requirement)]
    wanted = {name: _allowed(name, value) for name, value in properties.items()}
    if not wanted and not extra:
        raise InputError(f"requires() needs a property out of {list(_KINDS)}")
    named = [x for x in models if isinstance(x, Transformer)]
    return lambda claim: AuditedClaim(claim, named, wanted, extra)


class AuditedClaim(Claim):
    """`inner`, with requirements that are checked before each size is decided."""

    def __init__(
        self,
        inner: Claim,
        models: Iterable[Transformer],
        wanted: Mapping[str, Collection[Any]],
        extra: Iterable[Requirement],
    ) -> None:
        if not isinstance(inner, Claim) or isinstance(inner, Note):
            raise InputError("put @requires(...) above @claim(...)")
        self.inner, self.models, self.wanted, self.extra = inner, [*models], wanted, [*extra]
        self._passed: list[Transformer] = []
        texts = [*(_wish(*pair) for pair in wanted.items()), *(x.text for x in self.extra)]
        whose = " and ".join(dict.fromkeys(model.name for model in self.models)) or "its models"
        note = f"Required of {whose}: {'; '.join(texts)}."
        self.about = replace(inner.about, notes=(*inner.about.notes, note))
        self.sizes = inner.sizes

    def instances(self, request: SizeRequest = None) -> list[Size]:
        self.check_bindings()
        return self.inner.instances(request)

    def locate(self, size: Size, shown: Any) -> tuple[Problem, Point]:
        return self.inner.locate(size, shown)

    def remarks(self, proved: Sequence[Size], witness: Any) -> Sequence[str]:
        return self.inner.remarks(proved, witness)

    def problem(self, size: Size) -> Problem:
        problem = self.inner.problem(size)
        called = _called_models(problem)
        if not self.models and not called:
            raise UnmetRequirementError(
                "cannot tell which model the requirements are for; write requires(model, ...)"
            )
        for model in self.models or called:
            if model not in self._passed:
                if failures := list(self._failures(model)):
                    raise UnmetRequirementError(
                        f"{model.name} fails the audit: {'; '.join(failures)}"
                    )
                self._passed.append(model)
        return problem

    def _failures(self, model: Transformer) -> Iterator[str]:
        facts = audit(model)
        for name, allowed in self.wanted.items():
            value = getattr(facts, name)
            if not all(x in allowed for x in (value if name in _VOCABULARY else [value])):
                yield f"required {_wish(name, allowed)}, found {_found(facts, name, allowed)}"
        for requirement in self.extra:
            with user_code():
                failure = requirement.failure(model)
            if failure is not None:
                yield f"required {requirement.text}, but {failure}"


def _called_models(problem: Problem) -> list[Transformer]:
    # A plain claim may call other models on other inputs.
    plain = isinstance(problem, FunctionProblem) and problem.trace is None
    if plain or not isinstance(problem, Formula):
        return []
    return [call.model for call in problem.calls]


def _allowed(name: str, value: object) -> Collection[Any]:
    if name not in _KINDS:
        raise InputError(f"the audit has no property {name!r}; it has {list(_KINDS)}")
    if name in _VOCABULARY:
        names = [value] if isinstance(value, str) else value
        if isinstance(names, Collection) and all(x in _VOCABULARY[name] for x in names):
            return sorted(names)
        raise InputError(f"{name} takes names out of {sorted(_VOCABULARY[name])}, not {value!r}")
    if type(value) is _KINDS[name]:
        return [value]
    if _KINDS[name] is int and isinstance(value, range) and value.step == 1 and value:
        return value
    kinds = "True or False" if _KINDS[name] is bool else "a whole number or a range"
    raise InputError(f"{name} takes {kinds}, not {value!r}")


def _wish(name: str, allowed: Collection[Any]) -> str:
    if isinstance(allowed, range):
        return f"{name} from {allowed.start} to {allowed[-1]}"
    listed = ", ".join(map(str, allowed))
    return f"{name} within {{{listed}}}" if name in _VOCABULARY else f"{name} = {listed}"


def _found(facts: Audit, name: str, allowed: Collection[Any]) -> str:
    value = getattr(facts, name)
    if name == "activations":
        return facts.where(value - {*allowed})
    if name in _VOCABULARY:
        return ", ".join(sorted(value))
    return f"{value} ({because})" if (because := facts.evidence(name)) else str(value)
