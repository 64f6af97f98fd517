"""A reference that is nearly right gets an error that says what to type."""

import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("prove mine", "did you mean mine.py?"),
        ("prove mine.py:right", "did you mean mine.py::right?"),
        ("prove mine::right", "did you mean mine.py::right?"),
        ("prove brackets.cr", "try `attnproof check`"),
        ("show mine", "did you mean mine.py?"),
        ("show mine.py:first", "did you mean mine.py::first?"),
        ("check p4 --spec mine.py", "--spec mine.py::NAME"),
        ("check p4 --spec mine.py:odd", "--spec mine.py::odd"),
        ("show net.pt", "from_module"),
        ("show net.safetensors", "from_module"),
        ("show saved/weights.npz", "the weights folder itself, 'saved'"),
    ],
)
def test_the_error_says_what_to_type(cli, command, advice):
    shutil.copy(EXAMPLES / "first.py", "mine.py")
    shutil.copy(EXAMPLES / "programs" / "brackets.cr", ".")
    Path("saved").mkdir()
    for name in ("net.pt", "net.safetensors", "saved/weights.npz", "saved/model.json"):
        Path(name).touch()
    outcome = cli(*command.split())
    assert outcome.status == 2
    assert advice in outcome.err


def test_a_file_does_not_hide_a_built_in_name(cli):
    Path("parity.py").write_text("raise SystemExit")
    Path("two-layer.py").write_text("raise SystemExit")
    assert cli("check", "two-layer", "--spec", "parity", "--size", 2).status == 0
