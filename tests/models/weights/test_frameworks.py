"""Runs the tests against the real libraries, each in its own process, since they start threads."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("library", ["torch", "modules", "tracr", "transformers"])
def test_against_the_real_library(library, root, tmp_path):
    if find_spec(needed := {"modules": "torch"}.get(library, library)) is None:
        pytest.skip(f"{needed} is not installed")
    file = Path(__file__).with_name(f"with_{library}.py")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", "--basetemp", tmp_path, file],
        cwd=root,
        env=os.environ | {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
