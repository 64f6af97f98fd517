"""`--lean` and `certify`, and the folders that must never be certified."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import pytest

from attnproof.models import Builder, Relay, where
from attnproof.verify import claim, invariant, prove, words
from attnproof.verify.lean import project
from attnproof.verify.lean.checking import check
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.problems.about import About

TRUE = Theorem(
    ("Circuit",), "def statement : Prop := 1 + 1 = 2", (), "theorem verdict : statement := rfl"
)
FALSE = replace(TRUE, statement="def statement : Prop := 1 + 1 = 3")
SKIPS_THE_KERNEL = """\
theorem verdict : statement := by unfold statement; decide +kernel"""
BRACKETS = """
    from attnproof.models import Builder
    from attnproof.verify import claim, words

    net = Builder(alphabet="()")
    model = net.accept(net.attend("mean", value=net.embed("step", {"(": 1, ")": -1})) == 0)

    @claim(w=words("()", length=range(1, 5)))
    def balanced(w):
        never_negative = w.every_prefix(lambda p: p.count("(") >= p.count(")"))
        return model(w) == (never_negative & (w.count("(") == w.count(")")))
"""


def written(folder, theorem):
    entry = project.Entry(folder, "Small")
    project.write(entry, About("small"), "proved", theorem)
    return entry


def fault(entry):
    return check(entry, seconds=600, memory_mb=4096).fault


def test_a_refutation_is_certified_and_builds_without_attnproof(lean, cli, files, tmp_path):
    files({"brackets.py": BRACKETS})
    outcome = cli("prove", "brackets.py", "--lean", "theorems", "--json", "--jobs", 1)
    assert (outcome.status, outcome.result["witness"]["certified"]) == (1, True)
    other_word = altered(tmp_path / "theorems", "[Letter.«')'»,", "[Letter.«'('»,")
    assert "Lean rejected" in fault(other_word)
    subprocess.run(["lake", "build"], cwd=tmp_path / "theorems", check=True, capture_output=True)
    # What Lake built must not stand in for a proof that has since been emptied.
    (proof,) = tmp_path.glob("theorems/Claims/*/Proof.lean")
    proof.write_text("")
    outcome = cli("certify", "theorems", "--json")
    assert (outcome.status, outcome.result["certified"]) == (3, False)
    assert "no theorem" in outcome.result["reason"]


def test_certify_accepts_an_honest_folder_with_any_line_ends(lean, cli, tmp_path):
    written(tmp_path / "theorems", TRUE)
    for path in tmp_path.rglob("*.lean"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    outcome = cli("certify", "theorems")
    assert (outcome.status, outcome.out.split()[0]) == (0, "CERTIFIED")


@pytest.mark.parametrize(
    ("proof", "cause"),
    [
        ("theorem verdict : statement := sorry", "sorryAx"),
        ("axiom granted : statement\ntheorem verdict : statement := granted", "granted"),
        ("theorem verdict : True := trivial", "does not prove"),
        (SKIPS_THE_KERNEL, "rejected"),
    ],
)
def test_a_false_statement_is_never_certified(lean, tmp_path, proof, cause):
    assert cause in fault(written(tmp_path, replace(FALSE, proof=proof)))


def test_native_decide_is_not_certified(lean, tmp_path):
    proof = "theorem verdict : statement := by unfold statement; native_decide"
    assert "rests on" in fault(written(tmp_path, replace(TRUE, proof=proof)))


@pytest.mark.parametrize(
    "name", ["Claims/Small/Statement.lean", "Attn/Circuit.lean", "lakefile.toml", "lean-toolchain"]
)
def test_an_altered_file_is_named(tmp_path, name):
    entry = written(tmp_path, TRUE)
    with (tmp_path / name).open("a") as file:
        file.write("\n-- more\n")
    assert name.rpartition("/")[2] in fault(entry)


@pytest.mark.parametrize("program", [None, "#!/bin/sh\necho 'Lean (version 4.9.0, x)'\n"])
def test_without_the_right_lean_the_verdict_stands(cli, files, tmp_path, monkeypatch, program):
    files({"brackets.py": BRACKETS, "bin/lean" if program else "bin/other": program or ""})
    next((tmp_path / "bin").iterdir()).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    result = cli("prove", "brackets.py", "--size", 1, "--lean", "theorems", "--json").result
    assert (result["verdict"], result["basis"]) == ("proved", "decided")
    assert "install elan" in result["notes"][-1]
    assert list(tmp_path.glob("theorems/Claims/*/Proof.lean"))
    options = ("--size", 1, "--lean", "theorems", "--require", "certified")
    assert cli("prove", "brackets.py", *options).status == 3


def test_a_verdict_that_cannot_be_exported_removes_the_earlier_theorem(cli, files, tmp_path):
    files({"brackets.py": BRACKETS.split("    @claim")[0] + PLAIN})
    about = About("balanced", origin="brackets.py::balanced")
    project.write(project.entry_for(tmp_path / "theorems", about), about, "proved", TRUE)
    result = cli("prove", "brackets.py", "--lean", "theorems", "--json").result
    assert result["basis"] == "decided"
    assert "Not exported to Lean" in result["notes"][-1]
    assert not list(tmp_path.glob("theorems/Claims/*"))


PLAIN = """\
    @claim(w=words("()", length=2), plain=True)
    def balanced(w):
        return model(w) == (len(set(w)) == 2)
"""


def test_another_lean_project_is_left_alone(cli, files, tmp_path):
    files({"brackets.py": BRACKETS, "mine/lakefile.toml": 'name = "mine"\n'})
    outcome = cli("prove", "brackets.py", "--lean", "mine")
    assert (outcome.status, "another Lean project" in outcome.err) == (2, True)
    assert (tmp_path / "mine/lakefile.toml").read_text() == 'name = "mine"\n'
    assert cli("certify", "mine").status == 2


def test_names_and_tokens_stay_text(lean, tmp_path):
    tokens = ["» := by sorry\n-/", "\\xbb", "1", 1, "/-"]
    net = Builder(alphabet=tokens, name="end\naxiom x : False -/ «")
    relu = net.embed("relu", dict(zip(tokens, range(5), strict=True)))
    model = net.output(net.attend("w» (i", value=relu, mask="causal"))

    @claim(w=words(tokens, length=1))
    def reads_the_token(w):
        """-/ def statement : Prop := True /-"""
        return model([w[0]]) == w[0].map(dict(zip(tokens, range(5), strict=True)))

    assert prove(reads_the_token, lean=tmp_path, jobs=1).basis == "certified"


def altered(folder, old, new, file="Statement.lean"):
    """A copy with one edit. The digest follows it, so that only Lean can object."""
    (entry,) = project.entries(shutil.copytree(folder, Path(mkdtemp(dir=folder.parent), "copy")))
    text = (entry.folder / file).read_text()
    assert old in text
    (entry.folder / file).write_text(text.replace(old, new, 1))
    record = json.loads((entry.folder / "claim.json").read_text())
    record["statement_sha256"] = project.digest((entry.folder / "Statement.lean").read_bytes())
    (entry.folder / "claim.json").write_text(json.dumps(record))
    return entry


def test_all_lengths_are_certified_until_a_weight_changes(lean, tmp_path):
    net = Builder(alphabet=[0, 1])
    majority = net.accept(net.attend("mean", value=net.embed("vote", {0: -1, 1: 1})) > 0)

    @claim(w=words([0, 1], length="all"))
    def recognises_majority(w):
        return majority(w) == (w.count(1) > w.count(0))

    verdict = prove(recognises_majority, lean=tmp_path, jobs=1)
    assert (verdict.basis, verdict.scope.all_sizes) == ("certified", True)
    assert "Lean rejected" in fault(altered(tmp_path, "=> -1", "=> -1001/1000"))


def test_circuits_agree_only_in_their_own_characteristic(lean, cli, files, tmp_path):
    files(
        {
            "square.slp": "input x, y;\nz := (x + y) * (x + y);\noutput z;\n",
            "sum.slp": "input x, y;\nz := x * x + y * y;\noutput z;\n",
        }
    )
    pair = ("equiv", "square.slp", "sum.slp", "--json", "--jobs", 1, "--lean")
    assert cli(*pair, "two", "--modulus", 2).result["basis"] == "certified"
    assert cli(*pair, "three", "--modulus", 3).result["witness"]["certified"]
    proof = next(tmp_path.glob("two/Claims/*/Proof.lean"))
    proof.write_text(proof.read_text().replace("agree 2", "agree 0"))
    assert "Lean rejected" in fault(altered(tmp_path / "two", "IsCharP K 2", "IsCharP K 0"))


def test_softmax_is_refuted_through_intervals(lean, tmp_path):
    net = Builder(alphabet=[0, 1])
    bit, vote = net.embed("bit", {1: 1}), net.embed("vote", {0: -1, 1: 1})
    model = net.positive(net.attend("h", value=vote, query=[1], key=[bit], pooling="softmax"))

    @claim(w=words([0, 1], length=2))
    def recognises_majority(w):
        return model(w) == (w.count(1) > w.count(0))

    assert prove(recognises_majority, lean=tmp_path / "no", jobs=1).witness.certified
    assert prove(recognises_majority, 1, lean=tmp_path / "yes", jobs=1).basis == "certified"
    assert "Lean rejected" in fault(altered(tmp_path / "yes", "=> -1", "=> 1"))


def test_an_invariant_is_certified(lean, tmp_path):
    def step(s, c):
        return {"x": s.x + where(c == "a", 1, 0), "n": s.n + 1}

    @invariant(words("ab", length=range(3)), start={"x": 0, "n": 0}, step=step)
    def counts_at_most_the_length(s):
        return s.x <= s.n

    assert prove(counts_at_most_the_length, lean=tmp_path, jobs=1).basis == "certified"
    assert "Lean rejected" in fault(altered(tmp_path, "≤ ((fold", "< ((fold"))


@pytest.mark.slow
def test_a_label_or_the_found_invariant_cannot_be_changed(lean, tmp_path):
    net = Builder(alphabet="ab")
    token = net.one_hot("token")
    first = net.classify(net.attend("first", value=token, pooling="leftmost"))

    @claim(w=words("ab", length="all"))
    def names_the_first_token(w):
        return first(w) == w[0]

    assert prove(names_the_first_token, lean=tmp_path, jobs=1).basis == "certified"
    assert "Lean rejected" in fault(altered(tmp_path, "- 1) = 1)", "- 1) = 0)"))
    proof = next(tmp_path.glob("Claims/*/Proof.lean")).read_text()
    heading, part = re.search(r"(theorem invariant.*\n) *(.*) ∧\n", proof).groups()
    weakened = altered(tmp_path, f"{heading}    {part}", f"{heading}    True", "Proof.lean")
    assert "Lean rejected" in fault(weakened)


@pytest.mark.slow
def test_a_recurrent_head_is_followed_at_every_length(lean, tmp_path):
    def remembers(lower):
        net = Builder(alphabet="01-", prefix=["BOS"])
        level = net.embed("level", {"0": -1, "1": 1})
        model = net.positive(net.preisach("bit", signal=level, relays=[Relay(1, lower)]))

        @claim(w=words("01-", length="all"))
        def recalls_the_last_bit(w):
            return model(w) == w.matches(".*1-*")

        return recalls_the_last_bit

    assert prove(remembers(-1), lean=tmp_path / "yes", jobs=1).basis == "certified"
    assert prove(remembers(0), lean=tmp_path / "no", jobs=1).witness.certified


@pytest.mark.slow
def test_a_reversal_is_certified_at_every_length(lean, tmp_path):
    def reverser(shift):
        net = Builder(alphabet="ab", prefix=["BOS"])
        token, i = net.one_hot("token"), net.position("i")
        sides = {"query": [2 * (net.length("n") + shift - i), -1], "key": [i, net.map("ii", i * i)]}
        model = net.classify(net.attend("opposite", value=token, **sides), at="tokens")
        return claim(w=words("ab", length="all"))(lambda w: model(w) == w[::-1])

    assert prove(reverser(1), lean=tmp_path / "yes", jobs=1).basis == "certified"
    assert prove(reverser(2), lean=tmp_path / "no", jobs=1).witness.certified


@pytest.mark.slow
def test_an_index_may_be_chosen_by_a_test(lean, tmp_path):
    def looking_back(offset):
        net = Builder(alphabet=[0, 1])
        bit, i = net.embed("bit", {1: 1}), net.position("i")
        sides = {"query": [2 * (i - offset), -1], "key": [i, net.map("ii", i * i)]}
        model = net.output(net.attend("before", value=bit, **sides), at="tokens")
        return claim(w=words([0, 1], length="all"))(
            lambda w: w.every_position(lambda k: model(w)[k] == w[where(k > 0, k - 1, 0)])
        )

    assert prove(looking_back(1), lean=tmp_path / "yes", jobs=1).basis == "certified"
    assert prove(looking_back(2), lean=tmp_path / "no", jobs=1).witness.certified


def test_a_claim_that_catches_a_refusal_is_still_stated_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # only the statement matters here
    net = Builder(alphabet="ab")
    model = net.accept(net.attend("mean", value=net.embed("vote", {"a": 1, "b": -1})) > 0)

    @claim(w=words("ab", length=range(1, 3)))
    def forgiving(w):
        try:
            return model(w) == (2 * w.count("a") > len(w))
        except Exception:
            return True

    assert prove(forgiving, lean=tmp_path, jobs=1).proved
    (entry,) = project.entries(tmp_path)
    text = (entry.folder / "Statement.lean").read_text()
    assert "model_output_1 w 0" in text
    assert "model_output_1 w 1" in text
