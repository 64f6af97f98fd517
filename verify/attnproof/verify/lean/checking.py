"""Has Lean check one exported claim. This is the one place that finds a theorem certified.

The statement and the proof are compiled afresh, away from the folder, against attnproof's own
copy of the library. So the folder's build products and settings have no say.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from attnproof.models.errors import InputError
from attnproof.models.files import read_bytes, write_atomically
from attnproof.verify.lean.project import (
    LIBRARY,
    TOOLCHAIN,
    VERSION,
    Entry,
    digest,
    fixed_files,
    imported,
    library_file,
)
from attnproof.verify.runtime.isolation import run_isolated
from attnproof.verify.runtime.limits import LimitError

AXIOMS = frozenset({"propext", "Classical.choice", "Quot.sound"})
_INSTALL = (
    "install elan (https://lean-lang.org/install), which fetches the version that the folder's "
    "lean-toolchain names"
)
_LONGEST_MESSAGE = 300


@dataclass(frozen=True)
class Check:
    """`fault` says why the theorem is not certified."""

    fault: str | None
    axioms: tuple[str, ...] = ()

    @property
    def certified(self) -> bool:
        return self.fault is None


class _RejectedError(Exception):
    pass


def check(entry: Entry, *, seconds: float, memory_mb: float) -> Check:
    # The parent owns the folder, since a child that is killed cannot tidy up.
    with TemporaryDirectory(prefix="attnproof-lean-") as work:
        try:
            return run_isolated(
                lambda send: _check(entry, Path(work)), seconds=seconds, memory_mb=memory_mb
            )
        except LimitError as limit:
            return Check(f"Lean {limit}")


def _check(entry: Entry, work: Path) -> Check:
    try:
        statement, proof = _unaltered_sources(entry)
        lean = _Lean(work)
        for module in imported(statement + b"\n" + proof):
            lean.provide(module)
        lean.compile(f"{entry.module}.Statement", statement)
        before = lean.compiled_files()
        # The audit puts every declaration through the kernel, so once is enough.
        lean.compile(f"{entry.module}.Proof", proof, "-Ddebug.skipKernelTC=true")
        if not before.items() <= lean.compiled_files().items():
            raise _RejectedError("compiling the proof changed the statement or the library")
        modules = f"{entry.module}.Statement", f"{entry.module}.Proof"
        *lines, last = ["", *lean.run("--run", str(LIBRARY / "Audit.lean"), *modules).splitlines()]
    except (_RejectedError, InputError) as fault:
        return Check(str(fault))
    axioms = tuple(sorted(line.removeprefix("axiom ") for line in lines if line))
    if last != "audited":
        return Check("Lean's audit of the proof did not finish")
    if extra := [axiom for axiom in axioms if axiom not in AXIOMS]:
        return Check(f"the proof rests on {', '.join(extra)}", axioms)
    return Check(None, axioms)


def _text(path: Path) -> bytes:
    """As written, even after a checkout that changed the line ends."""
    return read_bytes(path).replace(b"\r\n", b"\n")


def _unaltered_sources(entry: Entry) -> tuple[bytes, bytes]:
    """A reader of the folder must see the very text that is checked."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", entry.name):
        raise _RejectedError("attnproof gives no folder this name")
    statement, proof = (_text(entry.folder / name) for name in ("Statement.lean", "Proof.lean"))
    if digest(statement) != entry.record().statement_sha256:
        raise _RejectedError("Statement.lean was changed after it was exported")
    for name, content in fixed_files(statement, proof).items():
        if _text(entry.project / name) != content:
            raise _RejectedError(f"{name} is not the one that this attnproof ships")
    if (entry.project / "lakefile.lean").exists():
        raise _RejectedError("the folder has a lakefile.lean, which attnproof did not write")
    return statement, proof


def _cache() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("ATTNPROOF_LEAN_CACHE") or Path(home, "attnproof", "lean"))


class _Lean:
    """Lean, in a folder that holds only what is compiled here."""

    def __init__(self, work: Path) -> None:
        program = shutil.which("lean")
        if program is None:
            raise _RejectedError(f"there is no `lean` on the path; {_INSTALL}")
        self._program, self._work = os.path.abspath(program), work
        (work / "lean-toolchain").write_text(TOOLCHAIN)  # for elan
        try:
            self._version = self.run("--version").strip()
        except _RejectedError as error:
            raise _RejectedError(f"`lean` does not run ({error}); {_INSTALL}") from None
        if f"version {VERSION}," not in self._version:
            found = self._version[:_LONGEST_MESSAGE]
            raise _RejectedError(f"Lean {VERSION} is needed, not {found!r}; {_INSTALL}")

    def run(self, *arguments: str) -> str:
        environment = {k: x for k, x in os.environ.items() if not k.startswith("LEAN_")}
        try:
            done = subprocess.run(
                [self._program, *arguments],
                cwd=self._work,
                env=environment | {"LEAN_PATH": str(self._work)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except OSError as error:
            raise _RejectedError(str(error)) from None
        if done.returncode:
            output = done.stdout + done.stderr
            start = re.search(r"^.*error", output, re.MULTILINE)
            message = " ".join(output[start.start() if start else 0 :].split())
            raise _RejectedError(f"Lean rejected it: {message[:_LONGEST_MESSAGE]}")
        return done.stdout

    def compile(self, module: str, source: bytes, *options: str) -> Path:
        path = Path(*module.split("."))
        write_atomically(self._work / f"{path}.lean", source)
        self.run("-j1", *options, f"{path}.lean", "-o", f"{path}.olean")
        return self._work / f"{path}.olean"

    def provide(self, module: str) -> None:
        """A module of the library, which is compiled once for each text and each Lean."""
        source = library_file(module).read_bytes()
        below = [library_file(name).read_bytes() for name in imported(source)]
        key = digest(b"\0".join([self._version.encode(), source, *below]))
        cached = _cache() / f"{module}-{key[:32]}.olean"
        if cached.is_file():
            write_atomically(self._work / "Attn" / f"{module}.olean", read_bytes(cached))
            return
        compiled = self.compile(f"Attn.{module}", source)
        try:
            write_atomically(cached, compiled.read_bytes())
        except InputError:
            return  # without a cache it is only slower

    def compiled_files(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self._work.rglob("*.olean")}
