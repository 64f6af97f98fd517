"""The witness file: a claim's name, the command that states it, model hashes and an exact input."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any

import msgspec

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.errors import InputError
from attnproof.models.files import about_file, read_json, write_atomically
from attnproof.models.formats.model_json import fingerprint
from attnproof.models.transformer.model import Transformer
from attnproof.verify.engine.verdict import Verdict
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.problems.problem import Replay
from attnproof.verify.problems.sizes import MAX_SIZE

FORMAT = "attnproof-witness/1"
_LONGEST_NAME = 80

_Word = Annotated[str, msgspec.Meta(pattern=r"^[^\0]*$")]  # no path holds a NUL


class Subject(msgspec.Struct, frozen=True):
    """A model or circuit that the input was run on."""

    name: str
    sha256: str


class Record(msgspec.Struct, kw_only=True):
    format: str
    attnproof: str = ""  # the release that wrote it
    claim: str
    statement: str = ""
    command: list[_Word]  # its name and own arguments, such as ["check", "m.json", "--spec=sort"]
    folder: _Word = "."  # where the command ran, relative to this file
    files: list[_Word] = []  # the arguments that were files there
    models: list[Subject] = []
    size: dict[str, Annotated[int, msgspec.Meta(ge=0, le=MAX_SIZE)]]
    input: Any
    expected: Any = None
    actual: Any = None


def subjects(replay: Replay) -> list[Subject]:
    used: list[Transformer | Circuit] = [*{run.model: None for run in replay.runs}]
    return [Subject(each.name, fingerprint(each)) for each in (*used, *replay.circuits)]


def save_witness(
    verdict: Verdict, folder: Path, command: Sequence[str], taken: Collection[Path] = ()
) -> Verdict:
    """The verdict with its witness's `file` set. Only an older witness is ever overwritten."""
    witness = verdict.witness
    if witness is None:
        return verdict
    named = (re.sub(r"^--[\w-]+=", "", word).partition("::")[0] for word in command[1:])
    record = Record(
        format=FORMAT,
        attnproof=version("attnproof"),
        claim=verdict.claim,
        statement=verdict.about.statement,
        command=list(command),
        folder=os.path.relpath(Path.cwd(), folder.resolve()),
        files=[name for name in named if _is_file_argument(name, command[0])],
        models=subjects(witness.replay),
        size=dict(witness.size),
        input=to_json(witness.input),
        expected=to_json(witness.expected),
        actual=to_json(witness.actual),
    )
    path = _free_path(folder, verdict.claim, taken)
    lines = (f' "{key}": {json.dumps(x)}' for key, x in msgspec.to_builtins(record).items())
    write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")
    return replace(verdict, witness=replace(witness, file=path))


def _is_file_argument(name: str, command: str) -> bool:
    """A catalogue name is none, even if a folder happens to be called the same."""
    return os.path.exists(name) and (command != "prove" or name.endswith(".py"))


def _free_path(folder: Path, claim: str, taken: Collection[Path]) -> Path:
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", claim).strip("-")[:_LONGEST_NAME] or "claim"
    digest = hashlib.sha256(claim.encode(errors="replace")).hexdigest()[:8]
    stems = chain([stem], (f"{stem}-{digest}" + (f"-{k}" if k else "") for k in count()))
    paths = (folder / f"{each}.json" for each in stems)
    return next(path for path in paths if path not in taken and _may_write(path, claim))


def _may_write(path: Path, claim: str) -> bool:
    try:
        return not os.path.lexists(path) or read_witness(path).claim == claim
    except InputError:
        return False


def read_witness(path: Path) -> Record:
    document = read_json(path)
    with about_file(path):
        stated = document.get("format") if isinstance(document, dict) else None
        if not isinstance(stated, str) or not stated.startswith("attnproof-witness/"):
            raise InputError("not a witness file; a refutation saves one under out/")
        if stated != FORMAT:
            raise InputError(f"the format is {stated!r}; this release reads {FORMAT}")
        try:
            return msgspec.convert(document, Record)
        except msgspec.ValidationError as error:
            raise InputError(f"not a valid witness: {error}") from None
