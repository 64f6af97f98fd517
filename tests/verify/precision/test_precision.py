from fractions import Fraction
from random import Random

import numpy as np
import pytest
from flint import arb
from support.softmax_models import random_model, vote

from attnproof.models import Builder, Relay, p4, relu, save, two_layer
from attnproof.models.replay import transformer as plain
from attnproof.verify.precision.emulation import FORMATS, Emulator, Format, Rounding
from attnproof.verify.softmax import study_precision


@pytest.mark.parametrize("seed", range(20))
def test_doubles_follow_the_model(seed):
    random = Random(seed)
    model = random_model(random)
    alphabet = model.embedding.alphabet
    words = np.array([random.choices(range(len(alphabet)), k=5) for _ in range(3)])
    summation = random.choice(["sequential", "pairwise", "exact"])
    scores = Emulator(model, 5).scores(words, FORMATS["float64"], summation)
    exact = [float(arb(plain.run(model, word.tolist())[0][0])) for word in words]
    assert scores[:, 0, 0] == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize("name", ["float16", "float32"])
def test_emulated_rounding_is_that_of_the_hardware(name):
    random = np.random.default_rng(0)
    xs = random.normal(size=4000) * 2.0 ** random.integers(-160, 140, 4000)
    xs = np.concatenate([xs, np.arange(2040, 2060), [65519, 65520, 0]])
    native = FORMATS[name]
    with np.errstate(all="ignore"):
        assert (Format(native.bits, native.max_exponent).round(xs) == native.round(xs)).all()


@pytest.mark.parametrize(("name", "stuck"), [("float16", 2048), ("bfloat16", 256)])
def test_the_order_of_a_sum_matters(name, stuck):
    def mean_of_ones(summation):
        domain = Rounding(FORMATS[name], summation)
        return domain.pool("softmax", np.zeros((1, 4096)), [np.eye(1, 4096)])[0][0]

    assert mean_of_ones("sequential") == 1 / stuck
    assert mean_of_ones("pairwise") == mean_of_ones("exact") == 1 / 4096


def test_four_layers():
    study = study_precision(p4(), "parity", "2,3,32,64,128,256", jobs=1)
    assert study.verdict.proved
    assert all(row.margin > 0.999 for row in study.lengths)
    for row, bits in zip(study.lengths[2:], (11, 13, 14, 16), strict=True):
        assert abs(row.bits - bits) <= 1
    firsts = study.first_failures
    assert (firsts["float16"].length, firsts["float16"].overflow) == (3, True)
    assert (firsts["bfloat16"].length, firsts["bfloat16"].overflow) == (32, False)
    assert firsts["float32"] is None
    assert firsts["float64"] is None


def test_where_single_precision_gives_out():
    emulator, word = Emulator(p4(), 830), np.array([[1] * 737 + [0] * 93])

    def score(name, summation):
        return emulator.scores(word, FORMATS[name], summation)[0, 0, 0]

    assert score("float32", "sequential") < 0
    assert score("float32", "pairwise") == score("float64", "sequential") == 1


def test_each_format_fails_in_its_turn():
    net = Builder([0, 1])
    share = net.attend("share", value=net.embed("x", {1: 1}), pooling="softmax")
    big = net.map("big", share + 2**60)
    study = study_precision(net.positive(big - 2**60 - Fraction(1, 2)), "majority", 3, jobs=1)
    assert study.lengths[0].margin == pytest.approx(1 / 6)
    assert study.lengths[0].bits is None
    firsts = study.first_failures
    assert firsts.pop("float16").overflow
    assert all(sum(failure.input) >= 2 for failure in firsts.values())


def test_the_command(cli, tmp_path):
    options = ("--spec", "parity", "--size", "1,4,20", "--jobs", 1, "--report", "study.html")
    outcome = cli("precision", "two-layer", *options, "--json")
    assert outcome.status == 0
    margins = [row["margin"] for row in outcome.result["lengths"]]
    assert margins[0] == pytest.approx(two_layer().scores([1]).approx)
    assert margins == sorted(margins, reverse=True)
    assert outcome.result["first_failures"]["float64"] is None
    page = (tmp_path / "study.html").read_text()
    assert "<svg" in page
    assert "mantissa bits" in page


def test_a_model_that_is_wrong_anyway_is_not_blamed_on_rounding(cli, tmp_path):
    save(vote(bias=Fraction(1, 100)), tmp_path / "vote.json")
    outcome = cli("precision", "vote.json", "--spec", "majority", "--size", "1..4", "--jobs", 1)
    assert outcome.status == 1
    assert "REFUTED" in outcome.out
    assert outcome.out.count("none found") == 4


def test_bad_input(cli, tmp_path):
    net = Builder([0, 1])
    latch = net.positive(net.preisach("on", signal=net.embed("x", {1: 1}), relays=[Relay(1, 0)]))
    save(latch, tmp_path / "latch.json")
    for arguments, cause in (
        (("latch.json",), "recurrent head"),
        (("p3", "--size", 600), "max_len"),
        (("p4", "--report", "study.pdf"), ".html"),
        (("p4", "--timeout", 0), "timeout"),
    ):
        outcome = cli("precision", *arguments, "--spec", "parity")
        assert outcome.status == 2
        assert cause in outcome.err


def test_words_with_no_exact_answer_hide_no_rounding_failure():
    net = Builder([0, 1])
    share = net.attend("share", value=net.embed("x", {1: 1}), pooling="softmax")
    lead = net.map("big", share + 2**60) - 2**60 - Fraction(1, 2)
    model = net.positive(lead + Fraction(1, 10**9) / relu(share - Fraction(1, 2)))
    (row,) = study_precision(model, "majority", 5, jobs=1).lengths
    assert (row.verdict, row.bits, [*row.failures]) == ("unknown", None, [*FORMATS])


def copier(one):
    net = Builder([0, one])
    x = net.embed("x", {one: one})
    unit = net.attend("unit", value=1, query=[1], key=[x > 0], pooling="softmax")
    return net.output(x * unit, at="tokens")


def test_a_value_is_compared_exactly():
    model = copier(2**60 + 1)
    assert study_precision(model, lambda w: w, 1, jobs=1).first_failures["float64"]
    loose = study_precision(model, lambda w: w, 1, tolerance=10**400, jobs=1)
    assert loose.first_failures["float64"] is None


def test_the_empty_word():
    (row,) = study_precision(copier(1), lambda w: w, 0, jobs=1).lengths
    assert (row.length, row.words, row.failures) == (0, 1, {})


@pytest.mark.parametrize("command", ["precision", "accuracy"])
def test_all_lengths_are_not_quietly_taken_for_a_few(cli, command):
    outcome = cli(command, "p4", "--spec", "parity", "--size", "all")
    assert outcome.status == 2
    assert "one length at a time" in outcome.err
