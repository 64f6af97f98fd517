"""A RASP program as a specification. Tracr's own evaluator says what it means."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.programs.rasp_graph import MODULE, Variable, is_rasp, native, variables_of
from attnproof.models.terms.letters import Token, Word
from attnproof.verify.claims.alternatives import Alternatives
from attnproof.verify.claims.specs import Spec

__all__ = ["RaspSpec", "is_rasp", "rasp_spec"]


@dataclass(frozen=True)
class RaspSpec(Spec):
    variables: tuple[Variable, ...] = ()


def rasp_spec(program: Any) -> Spec:
    if not isinstance(program, sys.modules[MODULE].SOp):
        raise InputError("a RASP specification is an S-Op, not a selector")
    variables = tuple(variables_of(program))
    name = f"the RASP program {program.name}"
    plain, symbolic = partial(_plain, program), partial(_symbolic, variables)
    return RaspSpec(name, plain, symbolic, variables=variables)


class _Evaluation:
    """Tracr's evaluator on one input, working out a shared expression only once."""

    def __init__(self) -> None:
        self._known: dict[int, Any] = {}
        evaluator = sys.modules[MODULE].DefaultRASPEvaluator()
        self._evaluate, evaluator.evaluate = evaluator.evaluate, self.value

    def value(self, expression: Any, xs: Sequence[Any]) -> Any:
        if id(expression) not in self._known:
            self._known[id(expression)] = self._evaluate(expression, xs)
        return self._known[id(expression)]


def _plain(program: Any, tokens: list[Token]) -> Any:
    return _Evaluation().value(program, [native(token) for token in tokens])


def _symbolic(variables: Sequence[Variable], word: Word) -> Any:
    """NotImplemented if the program may raise or has too many cases. It then runs on each word."""
    from attnproof.models.programs.cases import MayRaiseError
    from attnproof.models.programs.conditions import possible_outputs
    from attnproof.models.programs.frames import TooManyCasesError

    if hasattr(word, "through"):
        return NotImplemented
    try:
        return [*map(Alternatives, possible_outputs(variables, list(word)) if len(word) else ())]
    except (MayRaiseError, TooManyCasesError):
        return NotImplemented
