"""What programs and files made with the released commit rely on."""

import inspect
import json
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from attnproof.verify.cli.main import command_group

RELEASED = Path(__file__).parents[0] / "data" / "released"
SURFACE = json.loads((RELEASED / "surface.json").read_text())


def test_every_name_takes_its_released_parameters_in_their_order():
    for reference, parameters in SURFACE["names"].items():
        module, _, path = reference.partition(":")
        found = import_module(f"attnproof.{module}")
        for name in path.split("."):
            found = getattr(found, name)
        if parameters:
            now = {k: p for k, p in inspect.signature(found).parameters.items() if k != "self"}
            assert [name for name in now if name in parameters] == parameters, reference
            for place, (name, new) in enumerate(now.items()):
                if name not in parameters:
                    after = new.kind is new.KEYWORD_ONLY or place >= len(parameters)
                    assert after, f"{reference} moves a parameter for {name}"
                    assert new.default is not new.empty, f"{reference} needs {name}"


def test_every_command_has_its_released_flags():
    commands = command_group().commands
    for name, flags in SURFACE["commands"].items():
        now = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
        assert set(flags) - {"--help"} <= now, name


@pytest.mark.parametrize(
    ("file", "given", "output"),
    [
        ("induction.json", "abcab", "c"),
        ("matrices.json", "bab", 1),
        ("relays.json", "0,3,1,2", [0, 6, 3, 4]),
        ("weights", "1,2,2", [2, 2, 1]),
        *(
            (f"determinant.{suffix}", "2,0,0,0,3,0,0,0,1/4", {"det": "3/2", "orientation": "1"})
            for suffix in ("json", "graphml", "slp")
        ),
    ],
)
def test_saved_files_give_their_answers(cli, file, given, output):
    assert cli("run", RELEASED / file, given, "--json").result["output"] == output


def test_a_saved_witness_is_still_refuted_by_the_same_model(cli):
    shutil.copytree(RELEASED, "released")
    outcome = cli("replay", "released/out/strict_majority.json", "--json")
    assert (outcome.status, outcome.result["model_changed"]) == (1, False)


def test_the_released_keys_of_a_result(cli):
    result = cli("prove", RELEASED / "wrong.py", "--json").result
    keys = "claim statement source verdict method seconds scope trusted notes reason witness sizes"
    assert set(keys.split()) <= result.keys()
    assert {"all_sizes", "sizes", "inputs", "numbers", "assumptions"} <= result["scope"].keys()
    assert {"input", "expected", "actual", "file", "size", "divergence"} <= result["witness"].keys()
