"""The same claim about another model."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cache, wraps
from random import Random
from types import FunctionType
from typing import Any, TypeAlias

from attnproof.models.circuits.simulator import Simulator
from attnproof.models.formats.model_json import fingerprint
from attnproof.models.run import calls
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.function import FunctionClaim
from attnproof.verify.problems.problem import Size

Swap: TypeAlias = Callable[[Transformer], Transformer]


def with_model(claim: Claim, original: Transformer, other: Transformer) -> Claim:
    """`other` stands wherever the claim holds or calls a model equal to `original`.

    It must read the same tokens and have the same kind of read-out, as every mutant does.
    """
    digest = fingerprint(original)

    def swap(model: Transformer) -> Transformer:
        same = model is original or (model.name == original.name and fingerprint(model) == digest)
        return other if same else model

    return _swapped(claim, swap)


def models_of(claim: Claim, size: Size) -> list[Transformer]:
    """The distinct models that `with_model` can replace at this size. It builds the problem."""
    found: list[Transformer] = []

    def note(model: Transformer) -> Transformer:
        found.append(model)
        return model

    problem = _swapped(claim, note).problem(size)
    if not found and problem.points_are_everything:
        problem.replay(problem.sample(Random(0)))  # some claims call their models only when run
    return list({(m.name, fingerprint(m)): m for m in dict.fromkeys(found)}.values())


def _swapped(claim: Claim, swap: Swap) -> Claim:
    other = copy(claim)
    if isinstance(other, FunctionClaim):
        other.function = _with_calls_swapped(other.function, swap)
        return other
    vars(other).update({name: _attribute(value, swap) for name, value in vars(claim).items()})
    return other


def _attribute(value: Any, swap: Swap) -> Any:
    if isinstance(value, Transformer):
        return swap(value)
    if isinstance(value, Simulator):
        return replace(value, round=swap(value.round))
    if isinstance(value, FunctionType):  # it may build a model for each size
        return lambda *given, **named: _attribute(value(*given, **named), swap)
    if type(value) in (list, tuple):
        return type(value)(_attribute(item, swap) for item in value)
    return _swapped(value, swap) if isinstance(value, Claim) else value


def _with_calls_swapped(function: Callable[..., object], swap: Swap) -> Callable[..., object]:
    """A function can get its models from anywhere, so they are replaced where it calls them."""

    @wraps(function)
    def swapped(**arguments: Any) -> object:
        previous = calls.stand_in.set(cache(swap))  # through the module, which can be pickled
        try:
            return function(**arguments)
        finally:
            calls.stand_in.reset(previous)

    return swapped
