import json
import os
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, settings

from attnproof.verify.cli.main import run

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# pytest-xdist keeps a thread, for which every check would start a fresh interpreter.
os.environ.setdefault("ATTNPROOF_START", "fork")

ROOT = Path(__file__).parents[1]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def results(self):
        return json.loads(self.out)["results"]

    @property
    def result(self):
        (only,) = self.results
        return only


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return invoke


@pytest.fixture(scope="session")
def faults():
    """Inputs on which an earlier release was wrong."""
    return ROOT / "tests" / "data" / "faults"


@pytest.fixture
def files(tmp_path):
    """Writes `{path: text}` into the test's folder."""

    def write(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(dedent(text))

    return write


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """Outside test data, which is not part of the repository."""
    folder = ROOT.parent / "shared"
    if not (folder / "corpus").is_dir():
        pytest.skip("the outside corpus is absent")
    return folder
