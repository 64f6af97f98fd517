from fractions import Fraction
from math import comb

import numpy as np
import pytest
from support.bit_models import by_definition, inputs, random_model
from support.markup import HOSTILE, Parsed

from attnproof.models import Builder, InputError, construction, exp, load, parse_slp, where
from attnproof.verify.onelayer import majority_sensitivity
from attnproof.verify.runtime.journal import Journal
from attnproof.verify.runtime.splitting import Split
from attnproof.verify.runtime.work import Work
from attnproof.verify.sensitivity import edges, sensitivity, study
from attnproof.verify.sensitivity.growth import fitted_exponent
from attnproof.verify.sensitivity.sampling import lower_bound, upper_bound


@pytest.mark.parametrize(
    ("name", "length", "accepted", "changing"),
    [
        ("model-x", 4, 9, 12),
        ("model-x", 8, 164, 254),
        ("model-x", 12, 2682, 4790),
        ("model-x", 16, 46292, 80982),
        ("model-x", 20, 741889, 1450130),
        ("model-x-hard", 4, 8, 8),
        ("model-x-hard", 8, 112, 192),
        ("model-x-hard", 12, 1536, 3072),
    ],
)
def test_reference_counts(name, length, accepted, changing):
    result = sensitivity(construction(name), length, jobs=1)
    assert (result.exact, result.accepted, result.edges) == (True, accepted, changing)


@pytest.mark.parametrize("n", [1, 2, 3, 7, 8, 21])
def test_majority_has_its_closed_form(n):
    result = sensitivity(construction("majority"), n, jobs=1)
    share = Fraction(comb(n - 1, (n - 1) // 2), 2 ** (n - 1))
    assert result.influences == (share,) * n
    assert (result.average, result.maximum) == (majority_sensitivity(n), n // 2 + 1)


@pytest.mark.parametrize("seed", [3, 5, 8, 13])
def test_figures_match_the_definition(seed, monkeypatch):
    monkeypatch.setattr(edges, "_CHUNK", 1)
    model = random_model(seed, tails=["relu"])
    result = sensitivity(model, 7)
    wanted = by_definition(lambda bits: np.ravel(model(bits))[-1], 7)
    assert (result.average, result.maximum, result.influences) == wanted


def test_boofun_agrees():
    boofun = pytest.importorskip("boofun")
    model = construction("model-x")
    theirs = boofun.create([model(bits[::-1]) for bits in inputs(6)])
    ours = sensitivity(model, 6)
    assert list(theirs.influences()) == pytest.approx([*map(float, ours.influences)])
    assert theirs.total_influence() == pytest.approx(float(ours.average))


def test_four_layers_have_the_sensitivity_of_parity():
    model = construction("p4")
    assert sensitivity(model, 9).influences == (1,) * 9
    sampled = sensitivity(model, 300, samples=60, jobs=1)
    assert (sampled.average, sampled.undecided, sampled.interval[1]) == (300, 0, 300)


def test_sampled_intervals_hold_the_truth():
    x = sensitivity(construction("model-x"), 20, samples=20_000)
    assert x.interval[0] < 2.7659 < x.interval[1] < x.interval[0] + 0.3
    assert x == sensitivity(construction("model-x"), 20, samples=20_000, jobs=1)
    assert x != sensitivity(construction("model-x"), 20, samples=20_000, seed=1)
    for n in (1000, 1001):
        result = sensitivity(construction("majority"), n, samples=10_000, jobs=1)
        assert 0 < result.interval[0] < majority_sensitivity(n) < result.interval[1] < 100


@pytest.mark.parametrize("chances", [[0.98, 0, 0, 0, 0.02], [0.1, 0.2, 0.4, 0.2, 0.1]])
def test_bounds_fail_no_more_often_than_stated(chances):
    mean = np.dot(chances, range(5))
    histograms = np.random.default_rng(0).multinomial(150, chances, size=300)
    assert sum(upper_bound(h, 0.05) < mean for h in histograms) <= 15
    assert sum(lower_bound(h, 0.05) > mean for h in histograms) <= 15
    assert max(upper_bound(h, 0.05) - lower_bound(h, 0.05) for h in histograms) < 1


def tied_model(layers):
    """Its score is exactly 0 on two ones, in a way that no bound can show."""
    net = Builder([0, 1])
    count = net.embed("x", {1: 1})
    for layer in range(layers):
        count = net.attend(f"mean{layer}", value=count)
    return net.positive(exp(2) * exp(3) * count - exp(5) / 2)


@pytest.mark.parametrize("layers", [1, 2])
def test_undecided_signs_are_counted(layers):
    result = sensitivity(tied_model(layers), 4)
    assert (result.exact, result.undecided, result.accepted) == (False, 6, 5)
    assert result.interval == (0, 3)
    sampled = sensitivity(tied_model(layers), 4, samples=40)
    assert sampled.undecided > 0 == sampled.average
    assert sampled.interval[1] > 3


def test_an_undefined_score_is_undecided():
    net = Builder([0, 1])
    mean = net.attend("mean", value=net.embed("x", {0: -1, 1: 1}))
    assert sensitivity(net.positive(1 / mean), 4).undecided == 6


def test_other_alphabets_and_read_outs():
    net = Builder("abc")
    mean = net.attend("mean", value=net.embed("x", {"c": 1}))
    majority = sensitivity(construction("majority"), 5).average
    labels = net.classify({"few": 1 - 2 * mean, "many": 2 * mean - 1, "never": -1})
    assert sensitivity(labels, 5, letters="ac", label="many").average == majority
    assert sensitivity(labels, 4, letters="ac", label="many").undecided == 6
    assert sensitivity(net.output(mean), 5, letters="ac", threshold=Fraction(1, 2)).edges == 30
    assert sensitivity(net.output(where(2 * mean > 1, 1, 0)), 5, letters="bc").edges == 30
    for model, options, cause in [
        (labels, {}, "--letters"),
        (labels, {"letters": "ac"}, "--label"),
        (labels, {"letters": "az"}, "no letter 'z'"),
        (net.output(mean), {"letters": "ac"}, "--threshold"),
        (net.output(mean, mean), {"letters": "ac"}, "vectors"),
    ]:
        with pytest.raises(InputError, match=cause):
            sensitivity(model, 3, **options)


CIRCUIT = """
input a, b, c, d, e, f, g, h;
x := a + b - 2*a*b
gates := (1 - a*b) * (1 - c*(1 - d)) * (1 - e*f*g)
mixed := x*c + (1 - c)*h
vote := sign(a + 2*b + c + d + e + f/3 + g - 3.5)
none := 1
output gates, mixed, vote, none;
"""


@pytest.mark.parametrize("output", ["gates", "mixed", "vote", "none"])
def test_circuits(output):
    circuit = parse_slp(CIRCUIT)
    k = circuit.output_names.index(output)
    wanted = by_definition(lambda bits: circuit(*bits)[k].value() > 0, 8)
    result = sensitivity(circuit, output=output)
    assert (result.average, result.maximum, result.influences) == wanted
    sampled = sensitivity(circuit, output=output, samples=3000)
    assert sampled.interval[0] <= wanted[0] <= sampled.interval[1]
    assert sampled.influences == pytest.approx(wanted[2], abs=sampled.influence_error or 0)


def test_a_wide_parity_circuit_is_sampled():
    lines = [f"p{i} := p{i - 1} + x{i} - 2*p{i - 1}*x{i}" for i in range(1, 70)]
    result = sensitivity(parse_slp("\n".join(lines)), samples=200)
    assert (result.average, result.exact) == (70, False)


def test_aiger_files(cli, shared):
    path = shared / "corpus/circuits/c17.aig"
    circuit, results = load(path), cli("sensitivity", path, "--json").results
    assert [r["output"] for r in results] == circuit.output_names
    for k, result in enumerate(results):
        wanted = by_definition(lambda bits, k=k: circuit(*bits)[k].value(), 5)
        assert result["average_sensitivity"] == wanted[0]


def test_imported_weights_take_the_fast_path(shared):
    result = sensitivity(load(shared / "corpus/weights/torch-majority8"), 8)
    assert (result.method, result.exact, result.edges) == ("one-layer", True, 280)


def test_json(cli):
    outcome = cli("sensitivity", "majority", "--size", "8", "--size", "length=40", "--json")
    exact, sampled = outcome.results
    assert outcome.status == 0
    assert exact.items() >= {"length": 8, "average_sensitivity": 2.1875, "exact": True}.items()
    low, high = sampled["confidence_interval"]
    assert sampled["exact"] is False
    assert low < sampled["majority"] < high


def test_report_and_plot(cli, tmp_path):
    (tmp_path / "m.py").write_text(
        "from attnproof.models import *\n"
        f"net = Builder('()', name={HOSTILE!r})\n"
        "m = net.accept(net.attend('d', value=net.embed('x', {'(': 1, ')': -1})) >= 0)\n"
    )
    options = ["--ptf", "--report", "r.html", "--report", "r.tex", "--plot", "p.svg"]
    outcome = cli("sensitivity", "m.py::m", "--size", "1..3", *options)
    assert outcome.status == 0
    assert "\x1b" not in outcome.out
    page = Parsed((tmp_path / "r.html").read_text())
    assert "svg" in page.tags
    assert "script" not in page.tags
    assert {"PARITY", "majority", "bound for 1 head, 0 ReLUs"} <= {*page.texts}
    assert (tmp_path / "p.svg").read_text().startswith("<svg")


def test_a_time_limit_keeps_the_finished_lengths(cli):
    outcome = cli("sensitivity", "p4", "--size", "2,28", "--exact", "--timeout", "1.5", "--json")
    done, cut = outcome.results
    assert (outcome.status, done["average_sensitivity"], cut["average_sensitivity"]) == (3, 2, None)
    assert "timed out" in cut["reason"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("majority --size 0", "from 1 to"),
        ("majority --size 200000", "from 1 to"),
        ("majority --size width=3", "only size"),
        ("majority --size 31 --exact", "30 bits"),
        ("majority --samples 0", "samples"),
        ("majority --samples 5 --exact", "either"),
        ("majority --confidence 95", "confidence"),
        ("majority --threshold 1", "--threshold"),
        ("majority --output z", "for circuits"),
        ("majority --report r.pdf", ".html"),
        ("majority --plot p.png", ".svg"),
        ("p3 --size 600", "max_len"),
        ("s9", "real numbers"),
        ("missing.json", "no such file"),
        ("sum.slp", "not Boolean"),
        ("sum.slp --threshold 1 --size 3", "2 inputs"),
        ("sum.slp --output y", "no output"),
    ],
)
def test_bad_input(cli, tmp_path, arguments, cause):
    (tmp_path / "sum.slp").write_text("z := a + b")
    outcome = cli("sensitivity", *arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


@pytest.mark.parametrize("effort", ["--size 24 --exact", "--size 2000 --samples 30000"])
def test_a_measurement_resumes_from_its_saved_parts(cli, monkeypatch, tmp_path, effort):
    command = f"sensitivity model-x {effort} --out work --json".split()
    with monkeypatch.context() as interrupted:
        interrupted.setattr(Work, "is_long", True)
        interrupted.setattr(Journal, "discard", lambda _: None)
        first = cli(*command)
    monkeypatch.setattr(Split, "_advance", None)  # no part can be worked out again
    again = cli(*command)
    assert (again.status, again.results) == (0, first.results)
    assert not (tmp_path / "work" / "progress").exists()


def test_the_fit_and_its_interval():
    exponent, (low, high) = fitted_exponent([4, 16], [2, 4], [1, 4], [2, 8])
    assert (exponent, low, high) == pytest.approx((0.5, 0.5, 1.5))
    assert fitted_exponent([4, 16], [2, 0], [1, 0], [2, 1]) == (None, None)


def test_the_study_separates_one_layer_from_four(cli):
    options = "--shape 2 2 --size 16,128 --models 1 --samples 4000 --steps 10 --json"
    drawn, searched, deep = cli("sensitivity-study", *options.split()).results
    assert searched["averages"][1] > drawn["averages"][1]
    assert searched["exponent_interval"][1] < 0.8 < deep["exponent_interval"][0]
    again = next(study([(2, 2)], [16, 128], models=1, samples=4000, steps=0))
    assert list(again.averages) == drawn["averages"]


def test_a_circuit_whose_numbers_outgrow_a_machine_word():
    circuit = parse_slp("z := sign((a/3 + b*7 - c)^40 - (d + 6*b + 0.5)^40)")
    wanted = by_definition(lambda bits: circuit(*bits).value() > 0, 4)
    result = sensitivity(circuit)
    assert (result.average, result.maximum, result.influences) == wanted
