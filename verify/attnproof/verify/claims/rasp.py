"""A RASP program as a specification. Tracr's own evaluator says what it means."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from attnproof.models.errors import InputError
from attnproof.models.programs.rasp_graph import MODULE, Variable, evaluated, is_rasp, variables_of
from attnproof.models.terms.letters import Word
from attnproof.verify.claims.alternatives import Alternatives
from attnproof.verify.claims.specs import Spec
from attnproof.verify.problems.problem import Replay

__all__ = ["RaspSpec", "is_rasp", "rasp_spec"]


@dataclass(frozen=True)
class RaspSpec(Spec):
    variables: tuple[Variable, ...] = ()

    def blamed(self, replay: Replay) -> Replay:
        """With a note on the first variable that the model gets wrong."""
        from attnproof.verify.diagnosis.variables import with_wrong_variable

        return with_wrong_variable(replay, self.variables)


def rasp_spec(program: Any) -> Spec:
    if not isinstance(program, sys.modules[MODULE].SOp):
        raise InputError("a RASP specification is an S-Op, not a selector")
    variables = tuple(variables_of(program))
    name = f"the RASP program {program.name}"
    plain, symbolic = partial(evaluated, program), partial(_symbolic, variables)
    return RaspSpec(name, plain, symbolic, variables=variables)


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
