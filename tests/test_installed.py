"""The package as users get it."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from support.processes import python


def pip(*arguments):
    quiet = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]
    subprocess.run([sys.executable, "-m", "pip", *arguments, *quiet], check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_beside_a_users_own_models_package(root, faults, tmp_path, source):
    target, home = tmp_path / "installed", tmp_path / "home"
    if source == "wheel":
        pip("wheel", root, "--wheel-dir", tmp_path)
        (package,) = tmp_path.glob("*.whl")
        assert {
            name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(package).namelist()
        } == {"attnproof", "pytest_attnproof.py"}
    elif (root / ".git").exists():
        package = f"git+file://{root}"
    else:
        pytest.skip("not a git checkout")
    pip("install", package, "--target", target, "--no-compile")
    (home / "models").mkdir(parents=True)
    (home / "models" / "__init__.py").write_text("raise SystemExit('the wrong models')")
    (home / "c.slp").write_text("z := x*y + 1")
    script = (
        "import sys, attnproof.verify.cli.main as main; print(main.__file__);"
        "sys.exit(main.run(['simulate', 'c.slp']))"
    )
    environment = os.environ | {"PYTHONPATH": str(target)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=home, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(target))
    assert "PROVED" in done.stdout
    # pytest would rewrite the asserts of a project's own `models` or `verify`.
    for package in ("models", "verify") if source == "wheel" else ():
        suite = tmp_path / f"uses_{package}"
        shutil.copytree(faults / "unrelated_suite", suite)
        (suite / "models").rename(suite / package)
        test = suite / "test_unrelated.py"
        test.write_text(test.read_text().replace("models", package))
        assert "1 passed" in python("-m", "pytest", cwd=suite, PYTHONPATH=str(target)).stdout


def test_help_imports_no_heavy_library():
    script = (
        "import sys; from attnproof.verify.cli.main import run; run(['--help']);"
        "print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    heavy = {
        "z3",
        "cvc5",
        "flint",
        "sympy",
        "networkx",
        "matplotlib",
        "numpy",
        "numba",
        "hypothesis",
    }
    assert "simulate" in done.stdout
    assert heavy.isdisjoint(done.stderr.split())
