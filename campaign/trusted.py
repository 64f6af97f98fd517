"""Lists the source files that proofs run. `python -m campaign.trusted PAGE` rewrites the page."""

import os
import pkgutil
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from io import StringIO
from pathlib import Path
from types import FrameType

from numba.core.dispatcher import Dispatcher

import attnproof.models
import attnproof.verify
from attnproof.verify import Claim, Note, prove
from attnproof.verify.claims.every_length import wants_every_length
from attnproof.verify.cli.main import run
from attnproof.verify.cli.targets import catalogue, find_claims
from attnproof.verify.engine.method import Holds
from attnproof.verify.runtime.settings import Settings
from campaign import running
from campaign.families import make_case
from campaign.judging import attempt, methods_for

ROOT = Path(__file__).parents[1]
FILES = re.compile(r"(<!-- files -->\n).*?(<!-- /files -->)", re.DOTALL)
COMMANDS = (
    ("prove", "examples/majority.py", "--size=3"),
    ("check", "examples/majority.py", "--spec=majority", "--size=3"),
    ("equiv", "examples/determinant.slp", "examples/sarrus.slp"),
)
_SOURCE = re.compile(r".*/attnproof/((?:models|verify)/.*)\.py")
_CASES, _SECONDS = 1000, 3
_EVERY_LENGTH = "Claims for all lengths"


@contextmanager
def watching() -> Iterator[set[str]]:
    """Afterwards, the set holds each file in which a function ran, in forked children too."""
    files, seen = set[str](), set[str]()
    with tempfile.TemporaryFile("a+") as log:

        def note(frame: FrameType, event: str, _: object) -> None:
            if (name := frame.f_code.co_filename) not in seen:
                seen.add(name)
                os.write(log.fileno(), f"{name}\n".encode())
                # Compiled kernels leave no frames, so count those that the file can call.
                for value in list(frame.f_globals.values()):
                    for kernel in vars(value).values() if isinstance(value, type(os)) else [value]:
                        if isinstance(kernel, Dispatcher):
                            path = kernel.py_func.__code__.co_filename
                            os.write(log.fileno(), f"{path}\n".encode())

        sys.settrace(note)
        try:
            yield files
        finally:
            sys.settrace(None)
        log.seek(0)
        files.update(x[1] for line in log if (x := _SOURCE.fullmatch(line.strip())))


def import_everything() -> None:
    """So that a file is not listed merely for being imported."""
    for package in (attnproof.models, attnproof.verify):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith("__main__"):
                with suppress(ModuleNotFoundError):
                    import_module(module.name)


def of_cases(seed: int, count: int) -> Iterator[tuple[str, set[str]]]:
    """A method's name and files, for each proof among these cases of the campaign."""
    plan = running.Plan(seed)
    for result in running.run(plan, range(count)):
        proved = {each.method.split()[0] for each in result.judgements if each.outcome == "proved"}
        case = make_case(seed, result.index)
        with case.surroundings():
            for method in methods_for(case, proved) if proved else ():
                settings = Settings(jobs=1, method=method.name)
                with watching() as files:
                    found = attempt(method, case, settings, result.tally)
                if isinstance(found, Holds):
                    yield method.name, files


def of_claims(claims: Iterable[Claim]) -> Iterator[tuple[str, set[str]]]:
    for claim in claims:
        if not isinstance(claim, Note) and not claim.about.recorded_false:
            with watching() as files:
                verdict = prove(claim, {k: sorted(x)[:3] for k, x in claim.sizes.items()}, jobs=1)
            if verdict.proved:
                yield "catalogue", files


def at_every_length() -> set[str]:
    """A case's claim is read when the case is made, so the reading is traced on these instead."""
    examples = [x for path in sorted(ROOT.glob("examples/*.py")) for x in find_claims(str(path))]
    claims = [x for x in (*examples, *catalogue()) if wants_every_length(x, None)]
    with watching() as files:
        for claim in claims:
            prove(claim, jobs=1, timeout=_SECONDS)
    return files


def of_commands() -> set[str]:
    with watching() as files, redirect_stdout(StringIO()):
        for name, *arguments in COMMANDS:
            paths = [str(ROOT / x) if x.startswith("examples") else x for x in arguments]
            if run([name, *paths, "--jobs=1"]) != 0:
                raise RuntimeError(f"{name} {arguments} is no longer proved")
    return files


def listed(page: str) -> set[str]:
    groups = re.findall(r"`([\w/]+)/\{([\w, ]+)\}`", page)
    return {f"{folder}/{name}" for folder, names in groups for name in names.split(", ")}


def _row(title: str, files: Iterable[str]) -> str:
    folders = defaultdict(list)
    for path in sorted(files):
        folder, _, name = path.rpartition("/")
        folders[folder].append(name)
    cell = " ".join(f"`{folder}/{{{', '.join(names)}}}`" for folder, names in folders.items())
    return f"| {title} | {cell} |\n"


def table() -> str:
    import_everything()
    by_method = defaultdict[str, set[str]](set)
    for name, files in of_cases(0, _CASES):
        by_method[name] |= files
    by_methods = set[str]().union(*by_method.values())
    around = of_commands() - {x for x in by_methods if "/methods/" in x}
    in_catalogue = set[str]().union(*(files for _, files in of_claims(catalogue())))
    rows = [_row("Loading, stating, deciding and printing", around)]
    rows += [_row(f"`{name}`", by_method[name] - around) for name in sorted(by_method)]
    rows += [_row("The catalogue", in_catalogue - around - by_methods)]
    rows += [_row(_EVERY_LENGTH, at_every_length() - around - by_methods - in_catalogue)]
    return "| for | files |\n|---|---|\n" + "".join(rows)


if __name__ == "__main__":
    page, rows = Path(sys.argv[1]), table()
    page.write_text(FILES.sub(lambda match: match[1] + rows + match[2], page.read_text()))
