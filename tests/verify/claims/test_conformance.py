"""`check` on small models, each with one of the faults that real compiled models have."""

from fractions import Fraction

import numpy as np
import pytest
from support.weights import blank_tracr, copier, length_counter, random_torch, share_of_a

from attnproof.models import Builder, InputError
from attnproof.models.weights import load_weights
from attnproof.verify import Spec, prove
from attnproof.verify.claims.conformance import Conformance

SPECS = """
from fractions import Fraction

def last(w): return [w[-1]] * len(w)
def length(w): return [len(w)] * len(w)
def share(w): return [Fraction(w.count("a"), len(w))] * len(w)
def joined(w): return ["".join(w)] * len(w)
def raises(w):
    return [w[0] if w != ["b", "a"] else 1 / 0] * len(w)
def exits(w): raise SystemExit(0)
def short(w): return w[1:]
def single(w): return w[0]
def nested(w): return [w] * len(w)
def unordered(w): return set(w)
def endless(w):
    while True: yield "a"
def forgetful(w): w.reverse()
def nan(w): return [float("nan")] * len(w)
def free(w): return [None] * len(w)
def chatty(w):
    print("thinking")
    return [w[0]] * len(w)
table = ["a", "b"]
"""


@pytest.fixture
def check(cli, tmp_path):
    (tmp_path / "specs.py").write_text(SPECS)

    def run(folder, spec, *options):
        spec = spec if spec in ("first", "parity") else f"specs.py::{spec}"
        path = folder.write(tmp_path / "net")
        return cli("check", path, "--spec", spec, "--json", "--jobs", 1, *options)

    return run


@pytest.mark.parametrize(
    ("right", "wrong", "spec", "witness"),
    [
        # e^1.5 is less than 5, so five other tokens outweigh the first.
        (copier([3, 0, 0, 0, 0, 0]), copier([1.5, 0, 0, 0, 0, 0]), "first", "abbbbb"),
        (copier([9, 18, 27]), copier([9, 18, 27], mask="causal"), "last", "ab"),
        (copier([9, 0]), copier([9, 0], labels="ba"), "first", "a"),
        # The ramp reaches 25 * (1/5 - 1/6) / 2 < 1/2 at length 4.
        (length_counter(100), length_counter(25), "length", "aaaa"),
        (share_of_a(20), share_of_a(5), "share", "a"),
    ],
    ids=["soft attention", "causal mask", "wrong read-out", "inexact MLP", "leak to BOS"],
)
def test_each_fault_is_refuted_at_its_shortest_length(right, wrong, spec, witness, check):
    assert check(right, spec, "--tolerance", "1/1000").status == 0
    outcome = check(wrong, spec, "--tolerance", "1/1000")
    found = "".join(outcome.result["witness"]["input"])
    assert outcome.status == 1
    assert found in (witness, witness.translate(str.maketrans("ab", "ba")))
    assert "in float32, apart from the verdict: this input fails there too" in outcome.out


def test_a_value_that_is_no_label_is_wrong(check):
    assert len(check(copier([9, 0]), "joined").result["witness"]["input"]) == 2


def test_an_untrained_model_is_refuted(check):
    witness = check(random_torch(0), "parity").result["witness"]
    assert witness["expected"] == sum(witness["input"]) % 2 != witness["actual"]


def test_a_tie_is_unknown(check):
    outcome = check(blank_tracr([], ["a", "b"], 1), "first")
    assert outcome.status == 3
    assert "tie" in outcome.result["reason"]


def test_zero_over_zero_is_named(check):
    folder = random_torch(0, layer_norm_eps=0)
    folder.arrays["layers.1.norm1.weight"][:] = folder.arrays["layers.1.norm1.bias"][:] = 0
    folder.arrays["layers.1.linear2.weight"][:] = folder.arrays["layers.1.linear2.bias"][:] = 0
    outcome = check(folder, "parity", "--size", 1)
    assert outcome.status == 3
    assert "0 by 0" in outcome.result["reason"]


def test_the_scope_says_what_is_proved(check):
    outcome = check(copier([9, 0, 0], mask="causal"), "chatty")
    scope = outcome.result["scope"]
    assert scope["sizes"] == "length 1 to 3"
    assert "stored weights" in scope["numbers"]
    assert "-1e30" in scope["assumptions"][0]
    assert "all 14 sampled inputs pass" in outcome.out


@pytest.mark.parametrize(
    ("labels", "status", "remark"),
    [(["a", "b"], 0, "1 of 2 sampled inputs FAIL"), (["b", "a"], 1, "rounding hides the fault")],
)
def test_float32_is_reported_and_never_decides(labels, status, remark, check):
    folder = blank_tracr([], labels, 1)
    folder.arrays["unembed"][3] = 2**30  # absorbs the rest in float32, which then picks label 0
    folder.arrays["unembed"][:2] = np.eye(2)
    if status:
        folder.description["input"]["alphabet"] = ["b"]
    outcome = check(folder, "first")
    assert outcome.status == status
    assert remark in outcome.out


@pytest.mark.parametrize(
    ("spec", "options", "causes"),
    [
        ("raises", (), ("specs.py:9", "ZeroDivisionError", "['b', 'a']")),
        ("exits", (), ("SystemExit",)),
        ("short", (), ("wrong shape", "a list of 0")),
        ("single", (), ("wrong shape", "returned 'a'")),
        ("nested", (), ("wrong shape",)),
        ("unordered", (), ("wrong shape", "a set")),
        ("endless", (), ("wrong shape",)),
        ("forgetful", (), ("returned None",)),
        ("nan", (), ("not a finite number",)),
        ("table", (), ("not a list",)),
        ("absent", (), ("defines no 'absent'",)),
        ("first", ("--size", "1..3"), ("max_len of 2",)),
        ("first", ("--tolerance", "small"), ("tolerance", "not a number")),
        ("first", ("--tolerance", "-1"), ("negative",)),
        ("parity", (), ("needs the tokens",)),
    ],
)
def test_bad_requests(spec, options, causes, check):
    outcome = check(copier([9, 0]), spec, *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert all(cause in outcome.err for cause in causes), outcome.err


def test_a_specification_that_wants_nothing_proves_nothing(check):
    assert check(copier([9, 0]), "free").status == 3


def mean_model():
    net = Builder("ab")
    return net.output(net.attend("mean", value=net.embed("is_a", {"a": 1})))


def test_one_wanted_input_among_many_is_enough():
    def rare(w):
        return 1 if w == ["a"] * 11 else None

    assert prove(Conformance(mean_model(), rare, length=11), jobs=1).proved


def test_a_rounded_float_never_refutes_an_exact_model():
    def mean(w):
        return np.mean([c == "a" for c in w])

    assert prove(Conformance(mean_model(), mean, length=[1, 2, 4]), jobs=1).proved
    assert prove(Conformance(mean_model(), mean, length=3, tolerance=1e-12), jobs=1).proved
    with pytest.raises(InputError, match="not exact"):
        prove(Conformance(mean_model(), mean, length=3), jobs=1)


@pytest.mark.parametrize(
    ("third", "proved"), [(1 / 3, True), (Fraction(1, 3), True), (0.3333, False)]
)
def test_a_label_that_was_a_float_matches_the_number_it_rounds(third, proved, tmp_path):
    model = load_weights(copier([9], labels=[1 / 3, 0.1]).write(tmp_path))
    claim = Conformance(model, lambda w: np.array([third if w[0] == "a" else 0.1]))
    assert prove(claim, jobs=1).proved == proved


def test_default_lengths_follow_the_model(tmp_path):
    folder = copier([9, 0, 0])
    del folder.description["input"]["max_len"]
    folder.description["input"]["min_len"] = 2
    assert Conformance(load_weights(folder.write(tmp_path)), "first").sizes == {"length": [2, 3]}
    assert Conformance(mean_model(), len).sizes == {"length": list(range(1, 9))}


def test_a_symbolic_specification_cannot_look_a_term_up_in_a_set():
    def rule(w):
        return int(w.count("a") in {1, 2})

    with pytest.raises(InputError):
        prove(Conformance(mean_model(), Spec("rule", rule, rule), length=1), jobs=1)
