import shutil
import subprocess

import pytest

from attnproof.verify.lean.project import VERSION


@pytest.fixture(scope="session")
def lean():
    program = shutil.which("lean")
    shown = (
        program and subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    )
    if f"version {VERSION}," not in (shown or ""):
        pytest.skip(f"Lean {VERSION} is not on the path")
