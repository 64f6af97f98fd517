import shutil
import subprocess

import pytest

from attnproof.verify.lean.checking import check
from attnproof.verify.lean.project import VERSION, Entry, write
from attnproof.verify.problems.about import About


@pytest.fixture(scope="session")
def lean():
    program = shutil.which("lean")
    shown = (
        program and subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    )
    if f"version {VERSION}," not in (shown or ""):
        pytest.skip(f"Lean {VERSION} is not on the path")


@pytest.fixture
def rejection(lean, tmp_path):
    """Why Lean does not certify a theorem, or None if it does."""

    def fault(theorem):
        write(entry := Entry(tmp_path, "Tried"), About("tried"), "proved", theorem)
        return check(entry, seconds=900, memory_mb=4096).fault

    return fault
