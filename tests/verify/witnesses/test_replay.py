import json
import shutil
from pathlib import Path

import pytest
from support.brackets import BROKEN, RIGHT
from support.markup import HOSTILE
from support.weights import copier

WITNESS = Path("out/recognises_dyck.json")
HEADER = "from attnproof.verify import assume, claim, integers, reals\n"


@pytest.fixture
def saved(cli, tmp_path):
    (tmp_path / "dyck.py").write_text(BROKEN)
    assert cli("prove", "dyck.py", "--json").result["witness"]["file"] == str(WITNESS)
    return json.loads(WITNESS.read_text())


def test_a_fuzzed_witness_fails_until_the_model_is_mended(cli, tmp_path):
    (tmp_path / "dyck.py").write_text(BROKEN)
    assert cli("fuzz", "dyck.py", "--json").result["witness"]["input"] == [")", "("]
    again = cli("replay", WITNESS, "--json")
    assert (again.status, again.result["verdict"]) == (1, "refuted")
    assert again.result["model_changed"] is False
    assert "dyck.py::recognises_dyck" in again.err
    (tmp_path / "dyck.py").write_text(RIGHT)
    mended = cli("replay", WITNESS)
    assert mended.status == 0
    assert "The model has changed" in mended.out
    assert "PROVED" not in mended.out


def test_from_another_folder_after_a_move_or_with_a_named_target(cli, saved, tmp_path, monkeypatch):
    assert str(tmp_path) not in json.dumps(saved)
    for name in ("elsewhere", "mail/inbox"):
        (tmp_path / name).mkdir(parents=True)
    sent = Path(shutil.copy(WITNESS, tmp_path / "mail/inbox"))
    assert cli("replay", sent).status == 1
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert cli("replay", tmp_path / WITNESS).status == 1
    lost = cli("replay", sent)
    assert lost.status == 2
    assert "cannot find dyck.py" in lost.err
    Path("mine.py").write_text(RIGHT.replace("recognises_dyck", "renamed"))
    assert cli("replay", sent, "mine.py").status == 0
    shutil.copy(tmp_path / "dyck.py", sent.parent)
    assert cli("replay", sent).status == 1


def test_a_dry_run_or_a_named_target_never_runs_the_file_named(cli, saved, tmp_path):
    (tmp_path / "dyck.py").write_text("open('ran', 'w')\n" + BROKEN)
    (tmp_path / "mine.py").write_text(RIGHT)
    assert "dyck.py::recognises_dyck" in cli("replay", WITNESS, "--dry-run").out
    assert cli("replay", WITNESS, "mine.py").status == 0
    assert not Path("ran").exists()


def test_witnesses_of_check_simulate_and_equiv(cli, tmp_path):
    def replayed(*command):
        file = cli(*command, "--json", "--jobs", 1).result["witness"]["file"]
        assert cli("replay", file).status == 1
        return file

    copier([30, 0]).write(tmp_path / "net")
    (tmp_path / "spec.py").write_text("def last(w): return [w[-1]] * len(w)")
    file = replayed("check", "net", "--spec", "spec.py::last")
    copier([30, 60]).write(tmp_path / "net")
    assert cli("replay", file, "--json").result["model_changed"] is True
    assert cli("replay", file).status == 0

    (tmp_path / "a.slp").write_text("z := sign(x*x - 2) * sign(x*x - 2)")
    (tmp_path / "b.slp").write_text("z := 1 + 0*x")
    file = replayed("simulate", "a.slp", "--rounds", 1)
    assert cli("replay", file, "simulate", "a.slp", "--rounds", 4).status == 0
    file = replayed("equiv", "a.slp", "b.slp")
    assert json.loads(Path(file).read_text())["input"]["x"]["coefficients"]  # a root of 2
    shutil.copy("a.slp", "b.slp")
    mended = cli("replay", file, "--json")
    assert (mended.status, mended.result["model_changed"]) == (0, True)


def test_the_saved_outputs_are_not_believed(cli, saved):
    WITNESS.write_text(json.dumps(saved | {"input": ["(", ")"]}))
    assert cli("replay", WITNESS).status == 0


def test_an_input_that_is_now_excluded_undefined_or_slow(cli, tmp_path):
    def state(space, body):
        Path("c.py").write_text(f"{HEADER}@claim(x={space})\ndef c(x):\n    {body}\n")

    state("reals()", "return x != 10**30 + 1")
    assert cli("prove", "c.py").status == 1
    assert cli("replay", "out/c.json").status == 1
    for space, body, status, text in [
        ("reals(0, 1)", "return False", 0, "outside the claim"),
        ("reals()", "assume(x < 0); return False", 0, "outside the claim"),
        ("reals()", "return 1 / (x - 10**30 - 1) != 0", 3, "division by zero"),
    ]:
        state(space, body)
        outcome = cli("replay", "out/c.json")
        assert (outcome.status, text in outcome.out) == (status, True)
    Path("c.py").write_text("import time; time.sleep(60)")
    assert cli("replay", "out/c.json", "--timeout", 0.2).status == 3


def test_any_name_gets_a_file_of_its_own_and_nothing_else_is_overwritten(cli, tmp_path):
    names = ["../../escape", "a/b", "a b", "a b", HOSTILE, "x" * 500, "証明", "keep"]
    lines = [f"c{k} = no.described(name={name!r})\n" for k, name in enumerate(names)]
    source = f"{HEADER}no = claim(x=integers(0, 1))(lambda x: x == 0)\n{''.join(lines)}del no"
    Path("c.py").write_text(source)
    Path("here").mkdir()
    Path("here/keep.json").write_text("[1]")
    results = cli("prove", "c.py", "--json", "--out", "here").results
    files = [Path(result["witness"]["file"]) for result in results]
    assert len(set(files)) == len(names)
    assert {file.parent for file in files} == {Path("here")}
    assert Path("here/keep.json").read_text() == "[1]"
    assert cli("replay", files[4], "--json").result["claim"] == HOSTILE


def test_bad_witness_files_are_refused(cli, saved):
    whole = json.dumps(saved)
    for content, cause in [
        (whole[: len(whole) // 2], "not valid JSON"),
        ("", "not valid JSON"),
        ([1, 2], "not a witness file"),
        ({"format": 1, "results": []}, "not a witness file"),
        (saved | {"format": "attnproof-witness/2"}, "this release reads"),
        ({k: x for k, x in saved.items() if k != "input"}, "missing required field `input`"),
        (saved | {"size": {"length": -1}}, "not a valid witness"),
        (saved | {"size": {"width": 2}}, "the claim has the sizes"),
        (saved | {"input": ["(", "x"]}, "does not fit"),
        (saved | {"input": ["("]}, "needs 2 values"),
        (saved | {"command": ["run", "dyck.py"]}, "claims come from"),
        (saved | {"command": ["prove", "dyck.py", "--report=r.html"]}, "No such option"),
        (saved | {"folder": "\0"}, "not a valid witness"),
    ]:
        WITNESS.write_text(content if isinstance(content, str) else json.dumps(content))
        outcome = cli("replay", WITNESS)
        assert (outcome.status, outcome.out) == (2, "")
        assert cause in outcome.err
    WITNESS.write_text("\ufeff" + json.dumps(saved, indent="\t"), newline="\r\n")
    assert cli("replay", WITNESS).status == 1


@pytest.mark.parametrize("command", ["prove", "fuzz"])
@pytest.mark.parametrize(
    "flag", [("--out", "file"), ("--report", "file/r.html"), ("--report", "r.pdf")]
)
def test_an_unwritable_output_is_reported_before_the_work(cli, command, flag):
    Path("file").write_text("")
    Path("c.py").write_text("open('ran', 'w')")
    outcome = cli(command, "c.py", *flag)
    assert (outcome.status, flag[1] in outcome.err) == (2, True)
    assert not Path("ran").exists()


def test_a_blocked_default_folder_costs_only_the_file(cli):
    Path("out").write_text("mine")
    Path("dyck.py").write_text(BROKEN)
    outcome = cli("prove", "dyck.py", "--json")
    assert (outcome.status, outcome.result["witness"]["file"]) == (1, None)
    assert "give --out DIR" in outcome.err
