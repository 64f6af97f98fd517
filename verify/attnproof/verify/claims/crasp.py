"""A C-RASP program as a specification."""

from functools import partial
from typing import Any

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import InputError
from attnproof.models.programs.crasp import CRasp
from attnproof.models.run.semantics import execute
from attnproof.models.terms.letters import Token, Word
from attnproof.models.terms.node import lift
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.specs import Spec


def crasp_spec(program: CRasp, model: Transformer) -> Spec:
    """Of a model that is read at every token, it wants the program's result on each prefix."""
    if model.embedding.alphabet is None:
        raise InputError(f"{model.name} reads real numbers, and C-RASP reads tokens")
    each = model.readout.per_position
    own = program.model(model.embedding.alphabet, at="tokens" if each else "last")
    name = f"the C-RASP program {program.name}"
    return Spec(name, partial(_plain, program, each), partial(_symbolic, own))


def _plain(program: CRasp, each: bool, tokens: list[Token]) -> Any:
    if not tokens and not each:
        raise InputError("C-RASP gives no result on the empty word")
    return program(tokens) if each else program(tokens)[-1]


def _symbolic(model: Transformer, word: Word) -> Any:
    if hasattr(word, "through"):  # its length is unknown
        return model(word)
    if not len(word):
        return NotImplemented
    results = [lift(row[0]) for row in execute(model, list(word), Symbolic())]
    return results if model.readout.per_position else results[0]
