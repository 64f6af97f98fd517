import time
from fractions import Fraction

import pytest
from support.brackets import BROKEN, RIGHT, defined_by

from attnproof.models import Builder, InputError, Relay, total, variable
from attnproof.verify import (
    About,
    Argument,
    Note,
    Obligation,
    assume,
    claim,
    fuzz,
    integers,
    reals,
    words,
)


@pytest.mark.parametrize("seed", [1, 2])
def test_broken_brackets_shrink_to_the_shortest_word(seed):
    verdict = fuzz(defined_by(BROKEN)["recognises_dyck"], seed=seed)
    assert (verdict.kind, verdict.witness.input) == ("refuted", [")", "("])
    assert (verdict.witness.expected, verdict.witness.actual) == (False, True)


def test_a_right_model_is_tested_and_never_proved(cli, tmp_path):
    (tmp_path / "right.py").write_text(RIGHT)
    text = cli("fuzz", "right.py", "--examples", 30, "--size", "1..2", "--report", "r.html")
    assert text.status == 0
    assert text.out.startswith("TESTED")
    assert "proved" not in text.out.lower()  # although it tried every input
    assert "PROVED" not in (tmp_path / "r.html").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["r.html", "right.py"]


def test_a_seed_fixes_the_inputs_and_the_scope_names_only_sizes_tried():
    right = defined_by(RIGHT)["recognises_dyck"]
    runs = [fuzz(right, examples=8, seed=seed) for seed in (5, 5, 6)]
    drawn = [[(r.size, r.details) for r in verdict.sizes] for verdict in runs]
    assert drawn[0] == drawn[1] != drawn[2]
    assert len(runs[0].sizes) <= 8
    assert not runs[0].proved


def test_long_runs_ties_and_thresholds_are_found():
    @claim(w=words("ab", length=32))
    def not_all_b(w):
        return total(c == "b" for c in w) < 30

    @claim(x=reals(), y=reals())
    def never_tie(x, y):
        return (x != y) | (x == 0)

    net = Builder()
    relay = net.output(net.preisach("on", signal=net.input("u"), relays=[Relay(7919, 7907)]))

    @claim(u=reals(length=1))
    def switches_above_only(u):
        return relay(u) == (u[0] > 7919)

    assert fuzz(not_all_b).witness.input.count("b") >= 30
    assert fuzz(never_tie).witness.input == {"x": 1, "y": 1}
    assert fuzz(switches_above_only).witness.input == [7919]


def test_margins_steer_the_search(monkeypatch):
    @claim(x=integers(0, 10**6), y=reals(0, 1))
    def misses_a_window(x, y):
        gap = x * (7 + y / 10**6) - 7 * 612_345
        return (gap > 140) | (gap < -140)

    assert fuzz(misses_a_window, examples=60).witness.input == {"x": 612_325, "y": 0}
    monkeypatch.setattr("attnproof.verify.fuzzing.search.descend", lambda *_: None)
    assert fuzz(misses_a_window, examples=60).kind == "tested"


def test_unmet_assumptions_and_undefined_values_are_not_tested():
    @claim(x=integers(0, 3))
    def vacuous(x):
        assume(x > 3)
        return False

    @claim(x=integers(-2, 2))
    def divides(x):
        return x / x == 1

    assert "meets the assumptions" in fuzz(vacuous, examples=10).reason
    assert "division by zero (on the input 0)" in fuzz(divides, examples=30).reason


def test_an_error_in_the_claim_is_no_counterexample():
    @claim(w=words("ab", length=range(1, 4)))
    def reads_too_far(w):
        return w[2] == w[2]

    with pytest.raises(InputError, match=r"test_fuzz.py:\d+: IndexError"):
        fuzz(reads_too_far)


def test_the_time_limit_gives_unknown():
    @claim(x=reals())
    def hangs(x):
        time.sleep(60)

    verdict = fuzz(hangs, timeout=0.2)
    assert verdict.kind == "unknown"
    assert "timed out" in verdict.reason


def test_a_claim_about_all_sizes_is_fuzzed_at_small_ones():
    def argument(source):
        bounded = defined_by(source)["recognises_dyck"]
        return Argument(About("all"), [Obligation("o", variable("x") ** 2 >= 0)], bounded=bounded)

    tested = fuzz(argument(RIGHT), examples=5)
    assert (tested.kind, tested.scope.all_sizes) == ("tested", False)
    assert fuzz(argument(BROKEN), "2").witness.input == [")", "("]
    assert fuzz(Note(About("argued"))).kind == "noted"


def test_the_claims_of_other_commands(cli, tmp_path):
    (tmp_path / "a.slp").write_text("z := sign(x - 5/7) * sign(x - 5/7) + 0*y")
    (tmp_path / "b.slp").write_text("z := 1 + 0*x*y")
    witness = cli("fuzz", "equiv", "a.slp", "b.slp", "--json").result["witness"]
    assert Fraction(witness["input"]["x"]) == Fraction(5, 7)
    assert cli("fuzz", "simulate", "a.slp", "--examples", 3).status == 0
    assert cli("fuzz", "simulate", "a.slp", "--rounds", 1).status == 1
    assert cli("fuzz", "two-layer", "--spec", "majority", "--size", "1..3").status == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["right.py", "--examples", 0], "number of examples"),
        (["right.py", "--sead", 1], "No such option"),
        (["missing.py"], "missing.py"),
        (["check", "p4"], "--spec"),
    ],
)
def test_bad_usage(cli, tmp_path, arguments, cause):
    (tmp_path / "right.py").write_text(RIGHT)
    outcome = cli("fuzz", *arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err
