"""What a symbolic specification gives where its outputs are Python values, None among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Value
from attnproof.verify.problems.no_output import NO_OUTPUT


@dataclass(frozen=True)
class Alternatives:
    """Each value with its condition. On every word, exactly one condition holds."""

    pairs: Sequence[tuple[Any, Value]]


class Sometimes(Letter):
    """A wanted output that is free on the words where none of its conditions holds."""

    __slots__ = ()


def resolved(outputs: list[Any], wanted_for: Callable[[Any], Any]) -> list[Any] | None:
    """The outputs with letters for alternatives. None if only a run on each word can judge."""
    try:
        return [_letter(x, wanted_for) if isinstance(x, Alternatives) else x for x in outputs]
    except InputError:  # no word need reach that value; if one does, its replay reports it
        return None


def _letter(alternatives: Alternatives, wanted_for: Callable[[Any], Any]) -> Any:
    tests: dict[Any, list[Value]] = {}
    for value, test in alternatives.pairs:
        tests.setdefault(wanted_for(value), []).append(test)
    if tests.keys() <= {None, NO_OUTPUT}:
        return next(iter(tests))
    if NO_OUTPUT in tests:
        raise InputError("no output is allowed on some words")
    cases = {x: algebra.disjoin(own) for x, own in tests.items() if x is not None}
    return Sometimes(cases) if None in tests else Letter(cases)
