"""C-RASP files on the command line, which become models once their alphabet is known."""

import re
from collections.abc import Sequence

import click

from attnproof.models.errors import InputError
from attnproof.models.programs.crasp import CRasp
from attnproof.models.terms.letters import Token
from attnproof.models.transformer.model import Transformer
from attnproof.verify.cli.targets import Subject, find_subject, is_program, read_program

alphabet_option = click.option(
    "--alphabet",
    metavar="TOKENS",
    help="The tokens of a .cr program, as abc or as if,then,else. By default, those it names.",
)


def find_together(
    references: Sequence[str], alphabet: str | None, spec: object = None
) -> list[Subject]:
    """Programs read `alphabet`, or else the tokens of a model beside them, or all they name."""
    found = [read_program(x) if is_program(x) else find_subject(x) for x in references]
    programs = [x for x in found if isinstance(x, CRasp)]
    model = next((x for x in found if isinstance(x, Transformer)), None)
    named = [t for x in (*programs, spec) if isinstance(x, CRasp) for t in x.tokens]
    tokens: Sequence[Token] | None = [*dict.fromkeys(named)] or None
    if alphabet is not None and not programs:
        raise InputError("--alphabet is for a .cr program; a model has its own")
    if alphabet is not None:
        tokens = _typed(alphabet, named)
    elif model is not None and model.embedding.alphabet is not None:
        tokens = model.embedding.alphabet
    each = model is not None and model.readout.per_position
    return [
        x.model(tokens, at="tokens" if each else "last") if isinstance(x, CRasp) else x
        for x in found
    ]


def find_program(reference: str, alphabet: str | None, spec: object) -> Transformer:
    (model,) = find_together([reference], alphabet, spec)
    assert isinstance(model, Transformer)
    return model


def _typed(text: str, named: Sequence[str]) -> list[str]:
    """Spaces separate tokens if there are any; then commas; and otherwise each character is one."""
    if text in named:
        return [text]
    if len(text.split()) > 1:
        return [x if "," in named else re.sub(r"(?<=.),$", "", x) for x in text.split()]
    if "," in text and "," not in named:
        return [x for x in text.strip().split(",") if x]
    return list(text.strip())
