"""Finds the claims and models that the command line names."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from difflib import get_close_matches
from importlib.metadata import entry_points
from os.path import isfile
from pathlib import Path
from typing import Any, TypeVar

import click

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.simulator import Simulator
from attnproof.models.constructions import builders, construction
from attnproof.models.errors import InputError
from attnproof.models.formats.load import load
from attnproof.models.programs.crasp import CRasp, read_crasp
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.claims.specs import SPECS
from attnproof.verify.report.terminal import printable
from attnproof.verify.tracing import registry
from attnproof.verify.tracing.user_code import UserFile, named_in_file

CATALOGUE_GROUP = "attnproof.catalogue"

T = TypeVar("T")
Subject = Transformer | Circuit | Simulator


def catalogue(prefix: str = "") -> Iterator[Claim]:
    """An entry point named `parity` leads to a module whose `CLAIMS` are named `parity/...`."""
    points = {point.name: point for point in entry_points(group=CATALOGUE_GROUP)}
    prefix = prefix.rstrip("/")
    for name in sorted(points):
        if not prefix or prefix.partition("/")[0] == name:
            for claim in points[name].load().CLAIMS:
                if not prefix or f"{claim.name}/".startswith(f"{prefix}/"):
                    yield claim.described(origin=claim.name)


def find_claims(target: str) -> list[Claim]:
    """A catalogue name or prefix, `file.py` or `file.py::claim`."""
    file, _, name = target.partition("::")
    if not file.lower().endswith(".py"):
        if claims := list(catalogue(target)) if target.strip("/") else []:
            return claims
        prefixes = sorted(point.name for point in entry_points(group=CATALOGUE_GROUP))
        paper = target.partition("/")[0]
        names = [claim.name for claim in catalogue(paper)] if paper in prefixes else prefixes
        if isfile(target) and (is_program(target) or target.lower().endswith(".json")):
            raise InputError("this holds no claims; try `attnproof check` with a --spec", target)
        close = _file_meant(target) or get_close_matches(target, names)
        raise InputError(
            f"{target!r} is no Python file, and is not in `attnproof list`{_offer(close)}"
        )
    found = _claims_among(UserFile(Path(file)).names)
    if not found:
        raise InputError("the file has no claims; put @claim(w=words(...)) above a function", file)
    if name and name not in found:
        raise InputError(f"the file has no claim called {name!r}; it has {list(found)}", file)
    chosen = {name: found[name]} if name else _once_each(found)
    return [claim.described(origin=f"{file}::{key}") for key, claim in chosen.items()]


def _file_meant(reference: str) -> list[str]:
    """An existing Python file that was named without its suffix, or with one colon for two."""
    parts = re.fullmatch(r"(.+?)(?:\.py)?(?:::?(\w+))?", reference)
    if not parts or not isfile(f"{parts[1]}.py"):
        return []
    return [f"{parts[1]}.py" + (f"::{parts[2]}" if parts[2] else "")]


def _offer(references: list[str]) -> str:
    return f"; did you mean {' or '.join(references)}?" if references else ""


def _once_each(named: Mapping[str, T]) -> dict[str, T]:
    """A value with two names keeps the first."""
    first = {id(value): key for key, value in reversed([*named.items()])}
    return {key: value for key, value in named.items() if first[id(value)] == key}


def _claims_among(names: Mapping[str, object]) -> dict[str, Claim]:
    """Claims at the top level, and those in lists there, as `name[0]`.

    Any other claim that the file made, say in a loop or in a dict, is `its_name#1`.
    """
    found = {key: value for key, value in names.items() if isinstance(value, Claim)}
    for key, value in names.items():
        for place, item in enumerate(value if isinstance(value, list | tuple) else ()):
            if isinstance(item, Claim):
                found[f"{key}[{place}]"] = item
    made, entries = registry.made_by(names), list(found.items())
    age = {id(claim): k for k, claim in enumerate(made.claims)}
    for key, claim in registry.numbered(made.besides(found.values())).items():
        later = (
            k for k, (_, other) in enumerate(entries) if age.get(id(other), 0) > age[id(claim)]
        )
        entries.insert(next(later, len(entries)), (key, claim))
    return dict(entries)


def is_program(reference: str) -> bool:
    return reference.lower().endswith(".cr")


def read_program(reference: str) -> CRasp:
    program = read_crasp(reference)
    for line, warning in program.parsed.warnings:
        click.echo(printable(f"attnproof: warning: {reference}:{line}: {warning}"), err=True)
    return program


@contextmanager
def specification(reference: str) -> Iterator[Any]:
    """A built-in name, a .cr file, or `file.py::name` with that file's neighbours in place."""
    if is_program(reference):
        yield read_program(reference)
        return
    if "::" not in reference and reference not in SPECS and (meant := _file_meant(reference)):
        example = meant[0] if "::" in meant[0] else f"{meant[0]}::NAME"
        raise InputError(f"name the file and its function or program, as in --spec {example}")
    with named_in_file(reference) if "::" in reference else nullcontext(reference) as spec:
        yield spec


def _subjects_in(file: str) -> dict[str, Subject]:
    names = UserFile(Path(file)).names
    found = _once_each({key: x for key, x in names.items() if isinstance(x, Subject)})
    if not found:
        raise InputError("the file defines no model and no circuit at its top level", file)
    return found


def find_subjects(reference: str) -> list[Subject]:
    """Like `find_subject`, but a Python file may hold several."""
    if "::" in reference or not reference.lower().endswith(".py"):
        return [find_subject(reference)]
    return list(_subjects_in(reference).values())


def find_subject(reference: str) -> Subject:
    """A file, a weights folder, `file.py[::name]`, or the name of a built-in construction."""
    if "::" in reference:
        with named_in_file(reference, Subject) as subject:
            if not isinstance(subject, Subject):
                raise InputError(f"{reference} is not a model or a circuit")
            return subject
    if reference.lower().endswith(".py"):
        (name, subject), *others = (found := _subjects_in(reference)).items()
        if others:
            raise InputError(f"it defines {list(found)}; name one, as in ::{name}", reference)
        return subject
    if Path(reference).exists():
        return load(reference)
    if reference.lower() in builders():
        return construction(reference)
    known, offer = sorted(builders()), _offer(_file_meant(reference))
    raise InputError(f"no such file, and not one of the built-in {known}{offer}", reference)


def find_model(reference: str) -> Transformer:
    subject = find_subject(reference)
    if isinstance(subject, Circuit):
        raise InputError("this is a circuit, and a model is needed", reference)
    return subject.round if isinstance(subject, Simulator) else subject
