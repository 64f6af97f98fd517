from dataclasses import replace
from fractions import Fraction

import pytest
import sympy
from support.bit_models import inputs, random_model

from attnproof.models import Builder, Relay, construction, exp, gelu, load, relu, total
from attnproof.models.terms.node import lift
from attnproof.verify import prove
from attnproof.verify.onelayer import ThresholdAgreement, thresholds
from attnproof.verify.onelayer.display import written
from attnproof.verify.runtime.limits import NotApplicableError

x1, x2, x3, x4 = BITS = sympy.symbols("x1:5", real=True)


def test_the_forms_of_model_x():
    shown = written(thresholds(construction("model-x"), 4))
    assert shown.definitions["N1"] == -31 + 14 * x1 + 27 * x2 + 6 * x3 + 16 * x4
    assert shown.definitions["D1"] == 14 + x1 - x2 + 2 * x3
    assert (len(shown.polynomials), shown.degree, shown.explicit) == (3 + 2**3, 2, True)


@pytest.mark.parametrize("name", ["model-x", "model-x-hard"])
def test_the_sympy_expressions_give_the_models_answers(name):
    model = construction(name)
    shown = written(thresholds(model, 4))
    for bits in inputs(4):
        point = dict(zip(BITS, bits, strict=True))
        named = {
            sympy.Symbol(k, real=True): x.xreplace(point) for k, x in shown.definitions.items()
        }
        values = [sympy.S(p.expanded.xreplace(point)) for p in shown.polynomials]
        assert values == [p.factored.xreplace(named | point) for p in shown.polynomials]
        signs = {sympy.Symbol(f"T{k}"): value > 0 for k, value in enumerate(values, 1)}
        assert bool(shown.formula.xreplace(signs)) == model(bits)


@pytest.mark.parametrize("seed", range(14))
def test_random_models_equal_their_formulas(seed):
    problem = ThresholdAgreement(random_model(seed), length=3).problem({"length": 3})
    statuses = [problem.replay(bits).status for bits in inputs(3)]
    assert "fails" not in statuses
    assert "holds" in statuses


@pytest.mark.parametrize("shift", [0, -1])
def test_a_constant_answer_needs_no_polynomial(shift):
    net = Builder([0, 1])
    model = net.positive(net.attend("one", value=net.embed("x", {0: 1, 1: 1})) + shift)
    shown = written(thresholds(model, 2))
    assert (shown.polynomials, bool(shown.formula)) == ((), shift == 0)
    assert prove(ThresholdAgreement(model, length=2, first_order=True)).proved


def own_bit_model(pooling):
    net = Builder([0, 1])
    x, i = net.embed("x", {1: 1}), net.position("i")
    o = net.attend("o", query=[2 * x - 1], key=[x + i % 2], value=3 * x - i % 3, pooling=pooling)
    return net.positive(relu(o - x) - relu(-o) - Fraction(1, 3))


@pytest.mark.parametrize(
    "model",
    [construction("model-x-hard"), own_bit_model("average"), own_bit_model("softmax")],
    ids=["hard", "own bit", "irrational weights"],
)
def test_z3_eliminates_the_quantifiers(model):
    verdict = prove(ThresholdAgreement(model, length=3, first_order=True), timeout=60)
    assert (verdict.kind, verdict.method) == ("proved", "z3")


@pytest.mark.parametrize("method", ["z3", "enumerate"])
@pytest.mark.parametrize("shift", [-9, 9])
def test_a_wrong_polynomial_is_refuted(method, shift):
    def shifted(question, length):
        found = thresholds(question, length)
        return replace(found, forms={**found.forms, "N1": lift(found.forms["N1"] + shift)})

    claim = ThresholdAgreement(construction("model-x"), length=4, extract=shifted)
    verdict = prove(claim, method=method)
    assert (verdict.kind, verdict.method) == ("refuted", method)


@pytest.mark.parametrize(
    ("finish", "kinds"),
    [
        (lambda net, s: net.classify({0: 1 - s, 1: s}), ["proved", "unknown", "proved"]),
        (lambda net, s: net.positive(s + 0 * (1 / (2 * s - 1))), ["proved", "unknown", "proved"]),
        (lambda net, s: net.positive(s + 0 * (1 / (s + 1))), ["proved"] * 3),
    ],
)
def test_z3_proves_no_agreement_where_the_model_has_no_answer(finish, kinds):
    net = Builder([0, 1])
    model = finish(net, net.attend("share", value=net.embed("x", {1: 1}), pooling="softmax"))
    verdict = prove(ThresholdAgreement(model, length=range(1, 4), first_order=True))
    assert [size.status for size in verdict.sizes] == kinds


def test_a_constant_of_unknown_sign_leaves_the_formula_factored():
    net = Builder([0, 1])
    share = net.attend("share", value=net.embed("x", {1: 1}))
    model = net.positive(relu(2 * share - 1) + exp(1) * exp(-1) - 1)
    assert thresholds(model, 3).explicit is None
    assert prove(ThresholdAgreement(model, length=3), method="z3").proved


def test_many_relus_stay_factored():
    net = Builder([0, 1])
    mean = net.attend("mean", value=net.embed("x", {1: 1}))
    model = net.positive(total((-1) ** k * relu(40 * mean - k) for k in range(40)) - 3)
    shown = written(thresholds(model, 5))
    assert (shown.explicit, len(shown.polynomials), shown.degree) == (False, 41, 1)
    assert prove(ThresholdAgreement(model, length=5), method="enumerate").proved


def test_imported_weights_with_layer_norms(shared):
    claim = ThresholdAgreement(load(shared / "corpus/weights/torch-majority8"), length=8)
    problem = claim.problem({"length": 8})
    assert {problem.replay(bits).status for bits in inputs(8)[5::201]} == {"holds"}


def test_models_out_of_reach_get_the_reason():
    net = Builder([0, 1])
    x = net.embed("x", {1: 1})
    mean = net.attend("mean", value=x)
    for score, reason in [
        (net.attend("again", value=mean), "2 layers"),
        (gelu(mean), "erf"),
        (net.attend("all", value=x, pooling="product"), "multiplies"),
        (net.preisach("relay", signal=x, relays=[Relay(1, 0)]), "recurrent"),
    ]:
        with pytest.raises(NotApplicableError, match=reason):
            thresholds(net.positive(score), 3)


def test_the_command(cli):
    ptf = cli("sensitivity", "model-x", "--ptf", "--size", "4", "--json").result["ptf"]
    assert ptf["checks"] == {"agreeing_inputs": 16, "undecided_inputs": 0, "z3": "proved"}
    assert ptf["definitions"][0]["latex"] == "x_{1} - x_{2} + 2 x_{3} + 14"
    deep = cli("sensitivity", "two-layer", "--ptf", "--json")
    assert (deep.status, deep.result["average_sensitivity"]) == (3, 4)
    assert "2 layers" in deep.result["ptf"]["reason"]
