import pytest

from attnproof.models import (
    OFFSET,
    Builder,
    InputError,
    Relay,
    at_key,
    construction,
    exp,
    layer_norm,
    log,
    maximum,
    relu,
    sign,
    sqrt,
    where,
)
from attnproof.models.transformer.audit import audit
from attnproof.verify import Conformance, claim, prove, reals, words
from attnproof.verify.claims.requirements import Requirement, requires


@pytest.mark.parametrize(
    ("name", "width", "pooling", "bilinear", "uses_sign"),
    [
        ("u7", 7, {"average", "product"}, False, False),
        ("s9", 9, {"average"}, True, True),
        ("d9", 9, {"average"}, True, False),
        ("h8", 8, {"leftmost"}, True, False),
    ],
)
def test_the_simulators(name, width, pooling, bilinear, uses_sign):
    facts = audit(construction(name))
    assert (facts.layers, facts.width, facts.pooling) == (2, width, pooling)
    assert (facts.bilinear, facts.uses_sign, facts.multiplies) == (bilinear, uses_sign, True)
    assert not facts.divides
    assert not facts.uses_positions


def with_activation(activation, place):
    net = Builder()
    x, y = net.input("x"), net.input("y")
    if place == "embedding":
        return net.output(net.map("z", activation(x, y)))
    if place == "value":
        return net.output(net.attend("z", value=activation(x, y)))
    if place == "key":
        return net.output(net.attend("z", value=x, query=[1], key=[activation(x, y)]))
    mean = net.attend("mean", value=x)
    result = activation(mean, y)
    return net.output(net.map("z", result) if place == "layer" else result)


@pytest.mark.parametrize("place", ["embedding", "value", "key", "layer", "read-out"])
@pytest.mark.parametrize(
    ("activation", "kinds", "multiplies", "uses_sign"),
    [
        (lambda x, y: sqrt(2) * x - y, set(), False, False),
        (lambda x, y: relu(x) + maximum(x, y), {"relu"}, False, False),
        (lambda x, y: x * y, {"product"}, True, False),
        (lambda x, y: exp(log(x) + log(y)), {"exp", "log"}, True, False),
        (lambda x, y: 1 / x, {"division"}, True, False),
        (lambda x, y: sign(x), {"sign"}, False, True),
        (lambda x, y: where(x > 0, y, 0), {"sign"}, False, True),
        (lambda x, y: x % 2, {"mod"}, False, True),
        (lambda x, y: layer_norm([x, y, 0], 1)[0], {"layer norm"}, False, False),
    ],
)
def test_an_activation_is_found_wherever_it_stands(place, activation, kinds, multiplies, uses_sign):
    facts = audit(with_activation(activation, place))
    assert (facts.activations, facts.multiplies, facts.uses_sign) == (kinds, multiplies, uses_sign)
    assert facts.linear_embedding == (place != "embedding" or not kinds)
    assert facts.linear_readout == (place != "read-out" or not kinds)
    assert facts.bilinear == (place != "key" or kinds <= {"layer norm"})


def test_position_encodings_are_not_activations_until_they_meet_a_token():
    net = Builder("ab")
    a, i = net.embed("a", {"a": 1}), net.position("i")
    code = net.map("code", log(i) + i * i + i % 2)
    facts = audit(net.output(code))
    assert (facts.activations, facts.uses_positions, facts.length_dependent) == (set(), True, False)
    assert audit(net.output(net.map("both", a * code))).multiplies
    assert audit(net.output(net.map("share", i / net.length("n")))).length_dependent


@pytest.mark.parametrize(
    ("score", "bilinear"),
    [
        (lambda x: (x + 1) * (at_key(x) - 2) - abs(OFFSET), True),
        (lambda x: -((x - at_key(x)) ** 2), False),
        (lambda x: x * at_key(x) * OFFSET, False),
        (lambda x: where(x == at_key(x), 1, 0), False),
    ],
)
def test_bilinear_scores(score, bilinear):
    net = Builder()
    x = net.input("x")
    assert audit(net.output(net.attend("z", value=x, score=score(x)))).bilinear == bilinear


def test_heads_masks_and_depth():
    net = Builder()
    x = net.input("x")
    a = net.attend("a", value=x, mask="causal", pooling="softmax")
    b = net.preisach("b", signal=x, relays=[Relay(1, 0)])
    c = net.attend("c", value=net.map("deep", relu(relu(a) - b)))
    facts = audit(net.accept((c > 0) ^ (c > 1)))
    assert (facts.layers, facts.heads, facts.heads_per_layer, facts.relay_heads) == (2, 3, 2, 1)
    assert (facts.masks, facts.activation_depth) == ({"causal", "none"}, 2)
    assert facts.places["sign"] == ("the read-out",)


def test_a_head_can_multiply_or_compare_without_any_activation():
    net = Builder()
    x = net.input("x")
    facts = audit(net.output(net.attend("all", value=x, pooling="product")))
    assert (facts.multiplies, facts.uses_sign) == (True, False)
    assert facts.evidence("multiplies") == "the pooling of head 'all' of layer 1"
    facts = audit(net.output(net.preisach("on", signal=x, relays=[Relay(1, 0)])))
    assert (facts.uses_sign, facts.activations) == (True, set())


def parity_by_remainder():
    net = Builder([0, 1], name="cheat")
    mean = net.attend("mean", value=net.embed("bit", {1: 1}))
    return net.output(mean * net.length("n") % 2)


def test_an_unmet_requirement_is_named_and_never_proved():
    model = parity_by_remainder()

    @claim(w=words([0, 1], length=3))
    def parity(w):
        return model(w) == sum(w) % 2

    for inner in (parity, Conformance(model, "parity", length=3)):
        assert prove(requires(layers=range(3), pooling=["average", "softmax"])(inner)).proved
        verdict = prove(requires(layers=1, uses_sign=False, length_dependent=False)(inner))
        assert verdict.kind == "unknown"
        assert "uses_sign = False, found True (mod in the read-out)" in verdict.reason
        assert "length_dependent" in verdict.reason
        assert "layers" not in verdict.reason
    small = Requirement("a short name", lambda model: f"it is {model.name}")
    assert "a short name, but it is cheat" in prove(requires(small)(parity)).reason


def test_requirements_need_a_model():
    trivial = claim(x=reals())(lambda x: x == x)
    assert "cannot tell which model" in prove(requires(layers=1)(trivial)).reason
    assert prove(requires(construction("s9"), width=9)(trivial)).proved


@pytest.mark.parametrize(
    "properties", [{}, {"layer": 2}, {"layers": True}, {"bilinear": 1}, {"pooling": "hard"}]
)
def test_a_mistyped_requirement_is_refused(properties):
    with pytest.raises(InputError):
        requires(**properties)
