"""The Lake project on disk: the library, and a statement, a proof and a record for each claim."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

from attnproof.models.errors import InputError
from attnproof.models.files import about_file, read_bytes, read_json, write_atomically
from attnproof.verify.lean.syntax import comment
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.problems.about import About

VERSION = "4.33.0"
LIBRARY = Path(__file__).with_name("library")
TOOLCHAIN = f"leanprover/lean4:v{VERSION}\n"
_FORMAT = 1
_RECORD = "claim.json"
# A warning fails the build, so that `sorry` does.
_LAKEFILE = """\
name = "attnproof_claims"
defaultTargets = ["Claims"]

[[lean_lib]]
name = "Attn"
globs = ["Attn.+"]

[[lean_lib]]
name = "Claims"
globs = ["Claims.+"]
leanOptions = { warningAsError = true }
"""
_SETTINGS = {"lakefile.toml": _LAKEFILE, "lean-toolchain": TOOLCHAIN}
_OPTIONS = """\
set_option autoImplicit false
set_option linter.unusedVariables false
set_option linter.unusedSimpArgs false
set_option maxRecDepth 100000
set_option maxHeartbeats 0
set_option synthInstance.maxHeartbeats 0
set_option synthInstance.maxSize 1000000"""


@dataclass(frozen=True)
class Record:
    """What attnproof exported. The digest shows whether the statement was edited since."""

    claim: str
    origin: str
    verdict: str
    statement_sha256: str


@dataclass(frozen=True)
class Entry:
    """One claim of a project."""

    project: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.project / "Claims" / self.name

    @property
    def module(self) -> str:
        return f"Claims.{self.name}"

    def record(self) -> Record:
        data = read_json(self.folder / _RECORD)
        if isinstance(data, dict) and data.pop("format", None) == _FORMAT:
            same_keys = data.keys() == Record.__annotations__.keys()
            if same_keys and all(isinstance(x, str) for x in data.values()):
                return Record(**data)
        raise InputError("this is no record that this attnproof wrote", self.folder / _RECORD)

    def remove(self) -> None:
        with about_file(self.folder):
            for name in (_RECORD, "Statement.lean", "Proof.lean"):
                (self.folder / name).unlink(missing_ok=True)
            if self.folder.is_dir() and not any(self.folder.iterdir()):
                self.folder.rmdir()


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def check_folder(project: Path) -> None:
    """Before the work: never write into a Lean project of the user's own."""
    if project.exists() and not project.is_dir():
        raise InputError("is a file; --lean takes a folder", project)
    lakefile = project / "lakefile.toml"
    ours = lakefile.exists() and read_bytes(lakefile).startswith(_LAKEFILE.encode().split(b"\n")[0])
    taken = ("lakefile.toml", "lakefile.lean", "lean-toolchain", "Attn", "Claims")
    if not ours and any((project / name).exists() for name in taken):
        raise InputError("holds another Lean project; give --lean a folder of its own", project)


def entry_for(project: Path, about: About) -> Entry:
    """Its name follows the claim's, unless another claim has taken that."""
    words = re.findall(r"[A-Za-z0-9]+", about.name)
    stem = "".join(word[0].upper() + word[1:] for word in words)[:60]
    # A capital could still spell a keyword, such as Type, or a namespace that statements use.
    entry = Entry(project, f"{stem if stem[:1].isalpha() else 'Claim' + stem}_")
    number = 1
    while (Entry(project, f"{entry.name}{number}").folder / _RECORD).exists():
        record = Entry(project, f"{entry.name}{number}").record()
        if (record.claim, record.origin) == (about.name, about.origin):
            break
        number += 1
    return Entry(project, f"{entry.name}{number}")


def entries(project: Path) -> list[Entry]:
    """Every folder that Lake would build, whether or not it has a record."""
    found = [Entry(project, path.name) for path in sorted(project.glob("Claims/*/"))]
    if not found:
        raise InputError("holds no exported claim; write one with --lean", project)
    return found


def imported(source: bytes) -> list[str]:
    """The modules of the library that this source needs, each after its own imports."""
    found: list[str] = []
    for name in re.findall(rb"^import Attn\.(\w+)\s*$", source, re.MULTILINE):
        if (path := library_file(name.decode())).exists():
            found += [*imported(path.read_bytes()), name.decode()]
    return list(dict.fromkeys(found))


def library_file(module: str) -> Path:
    return LIBRARY / "Attn" / f"{module}.lean"


def fixed_files(*sources: bytes) -> dict[str, bytes]:
    """What a project holds beside these sources, by path."""
    files = {name: text.encode() for name, text in _SETTINGS.items()}
    for module in imported(b"\n".join(sources)):
        files[f"Attn/{module}.lean"] = library_file(module).read_bytes()
    return files


def write(entry: Entry, about: About, verdict: str, theorem: Theorem) -> None:
    def source(imports: list[str], heading: str, body: str) -> bytes:
        parts = ["\n".join(f"import {module}" for module in imports), comment(heading), _OPTIONS]
        parts += [f"namespace {entry.module}\nopen Attn", body, f"end {entry.module}\n"]
        return "\n\n".join(parts).encode()

    heading = "\n".join(filter(None, [f"{about.name}: {verdict}", about.statement, *theorem.notes]))
    statement = source([f"Attn.{x}" for x in theorem.reads], heading, theorem.statement)
    proof = source(
        [f"{entry.module}.Statement", *(f"Attn.{x}" for x in theorem.uses)],
        "Lean checks this file, so it needs no reading.",
        f"{theorem.proof}\n\n#print axioms verdict",
    )
    for name, content in fixed_files(statement, proof).items():
        write_atomically(entry.project / name, content)
    write_atomically(entry.folder / "Statement.lean", statement)
    write_atomically(entry.folder / "Proof.lean", proof)
    record = Record(about.name, about.origin, verdict, digest(statement))
    write_atomically(entry.folder / _RECORD, json.dumps({"format": _FORMAT, **asdict(record)}))
