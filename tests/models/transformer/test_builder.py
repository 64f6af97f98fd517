from fractions import Fraction

import numpy as np
import pytest

from attnproof.models import Builder, InputError, Mask, Relay, at_key, audit, parse_slp, relu
from attnproof.models.terms.vector import exact_floats
from attnproof.models.transformer.matrices import Attention, FeedForward, LayerNorm
from attnproof.verify import claim, prove, reals, words
from attnproof.verify.claims.equivalence import ModelEquivalence


def approximately(outputs):
    return np.array([[getattr(x, "approx", x) for x in row] for row in outputs], dtype=float)


@pytest.mark.parametrize("placement", [None, "pre", "post"])
def test_a_matrix_layer_matches_numpy(placement):
    random = np.random.default_rng(0)
    table, q, k, v, o, w1, w2, b1, b2, gain = (
        random.normal(size=shape)
        for shape in [(2, 3), (2, 3), (2, 3), (2, 3), (3, 2), (4, 3), (3, 4), 4, 3, 3]
    )

    def norm(at, x):
        centred = x - x.mean(1, keepdims=True)
        return gain * centred / np.sqrt(x.var(1, keepdims=True) + 0.25) if at == placement else x

    x = table[[0, 1, 1, 0]]
    for _ in range(2):
        read = norm("pre", x)
        weights = np.tril(np.exp(read @ q.T @ (read @ k.T).T / 2))
        x = norm("post", x + weights / weights.sum(1, keepdims=True) @ read @ v.T @ o.T)
        x = norm("post", x + np.maximum(norm("pre", x) @ w1.T + b1, 0) @ w2.T + b2)

    table, q, k, v, o, w1, w2, b1, b2, exact_gain = exact_floats(
        [table, q, k, v, o, w1, w2, b1, b2, gain]
    )
    net = Builder("ab")
    stream = net.embed("x", dict(zip("ab", table, strict=True)))
    head = Attention(
        query=q, key=k, value=v, output=o, scale=Fraction(1, 2), pooling="softmax", mask="causal"
    )
    normed = placement and LayerNorm(placement, Fraction(1, 4), exact_gain)
    for _ in range(2):
        net.layer(stream, head, feed_forward=FeedForward(w1, w2, b1, b2), norm=normed)
    model = net.output(stream, at="tokens")
    assert approximately(model("abba")) == pytest.approx(x)
    facts = audit(model)
    assert (facts.layers, facts.width, facts.bilinear, facts.multiplies) == (2, 3, True, False)
    assert (facts.layer_norm, facts.activation_depth) == (placement is not None, 1)


def test_steps_see_a_stream_as_it_is_when_they_are_written():
    net = Builder()
    x = net.input("x")
    before = net.map("before", x)
    net.layer([x], Attention(value=[[1]]))
    model = net.output(
        before, net.map("after", x), net.attend("first", value=x, pooling="leftmost")
    )
    assert model([1, 3]) == [3, 5, 3]


def test_vectors_with_lists_and_integer_arrays():
    net = Builder()
    x = net.input("x", width=2)
    w = np.array([[1, -1], [-1, 1]])
    size = net.map("size", [1, 1] @ relu(w @ x))
    model = net.output(size, x @ [[1, 2], [3, 4]], 1 - x * x[0] + np.array([1, 0]))
    assert model(np.array([[2, 5]])) == [3, 17, 24, -2, -9]


def test_a_circuit_is_an_activation():
    circuit = parse_slp("input a, b; s := a + b; p := a * b; output s, p")
    net = Builder()
    x = net.input("x")
    model = net.output(net.map("y", circuit(x, net.attend("first", value=x, pooling="leftmost"))))
    assert prove(claim(v=reals(length=3))(lambda v: model(v) == [v[0] + v[2], v[0] * v[2]])).proved
    assert audit(model).multiplies


def test_layer_norm_keeps_only_the_sign():
    net = Builder("ab")
    lead = net.attend("lead", value=net.embed("vote", {"a": 1, "b": -1}))
    model = net.output(net.layer_norm("unit", [lead, -lead], gain=[2, 1], bias=1))
    assert (model("aab"), model("b")) == ([3, 0], [-1, 2])


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (lambda net, x: np.array([[0.1, 1]]) @ x, "exact_floats"),
        (lambda net, x: [[1, 2, 3]] @ x, "2 entries does not fit 3"),
        (lambda net, x: x + np.array([1]), "does not fit 1"),
        (lambda net, x: net.embed("e", {"a": [1], "b": [1, 2]}), "differ in length"),
        (lambda net, x: net.layer([x[0], x[0]]), "distinct channels"),
        (lambda net, x: net.layer(x, Attention(value=[1, 0])), "list of rows"),
        (lambda net, x: net.map("m", at_key(x[0])), "belong in the `score`"),
        (lambda net, x: net.attend("h", value=x, mask="past"), "mask is one of"),
        (lambda net, x: net.attend("h", value=x, query=x[0], key=x[1]), "lists"),
        (lambda net, x: net.classify([1, 2]), "dict from label"),
        (lambda net, x: x["c"], "use one of"),
        (lambda net, x: (-1) ** net.position("i"), r"1 - 2 \* \(i % 2\)"),
        (lambda net, x: Builder("ab", prefix="BOS"), r"\['BOS'\]"),
    ],
)
def test_a_wrong_step_says_what_to_write(step, advice):
    net = Builder("ab")
    with pytest.raises(InputError, match=advice):
        step(net, net.one_hot("x"))


def pooled(pooling, alphabet="ab", shift=0, at="last"):
    net = Builder(alphabet, name=pooling)
    x = net.input("x") if alphabet is None else net.embed("x", {"a": 1})
    return net.output(
        net.attend("top", value=x, query=[1], key=[x], pooling=pooling) + shift, at=at
    )


@pytest.mark.parametrize("alphabet", ["ab", None])
@pytest.mark.parametrize("at", ["last", "tokens"])
def test_equivalence_of_words_and_reals(alphabet, at):
    left, right = pooled("leftmost", alphabet, at=at), pooled("average", alphabet, at=at)
    assert prove(ModelEquivalence(left, right), "1..3").proved
    off = pooled("rightmost", alphabet, Fraction(1, 100), at)
    assert prove(ModelEquivalence(left, off, tolerance="0.01"), "1..3").proved
    witness = prove(ModelEquivalence(left, off, tolerance="0.009")).witness
    assert len(witness.input) == 1
    assert (witness.actual, witness.expected) == (left(witness.input), off(witness.input))


def test_equivalence_across_kinds_of_output():
    net = Builder("ba")
    lead = net.attend("lead", value=net.embed("vote", {"a": 1, "b": -1}))
    labelled = net.classify({0: Fraction(1, 6), 1: lead})
    assert prove(ModelEquivalence(net.accept(lead > 0), net.positive(lead))).proved
    witness = prove(ModelEquivalence(labelled, net.positive(lead))).witness
    assert (len(witness.input), witness.actual, witness.expected) == (7, 0, 1)
    assert prove(ModelEquivalence(labelled, net.positive(lead), inputs=words("a", length=7))).proved


def test_a_tolerance_holds_between_a_label_and_a_value_but_not_between_labels():
    net = Builder([0, 1])
    x = net.embed("x", {1: 1})
    label, value = net.classify({0: 1 - x, 1: x}), net.output(x + Fraction(1, 1000))
    for pair in ((label, value), (value, label)):
        assert prove(ModelEquivalence(*pair, tolerance="0.001"), 2).proved
        assert prove(ModelEquivalence(*pair, tolerance="0.0009"), 2).kind == "refuted"
    opposite = ModelEquivalence(label, net.classify({0: x, 1: 1 - x}), tolerance=2)
    assert "within" not in opposite.about.statement
    assert prove(opposite, 2).kind == "refuted"


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (pooled("average", "abc"), "reads the tokens"),
        (pooled("average", None), "real tokens"),
        (pooled("average", at="tokens"), "at each position"),
    ],
)
def test_models_that_cannot_be_compared(other, cause):
    with pytest.raises(InputError, match=cause):
        ModelEquivalence(pooled("leftmost"), other)


@pytest.mark.parametrize("offsets", [lambda: [-1, -1, 0], lambda: iter([-1, 0])])
def test_the_offsets_of_a_mask_are_a_set(offsets):
    net = Builder("ab")
    x = net.embed("x", {"a": 1})
    model = net.output(net.attend("mean", value=x, mask=Mask(offsets=offsets())))
    never_half = claim(w=words("ab", length=2))(lambda w: model(w) != Fraction(1, 2))
    assert prove(never_half, method="z3").witness.input in (["a", "b"], ["b", "a"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: Mask(max_offset=0.5),
        lambda: Mask(offsets={0.5}),
        lambda: Mask(offsets=1),
        lambda: Relay(0.1, 0),
        lambda: Relay(1, 0, weight=0.1),
        lambda: Relay(1, 0, signal=0.5),
    ],
)
def test_masks_and_relays_take_exact_numbers_only(make):
    with pytest.raises(InputError):
        make()


def test_a_relay_holds_whole_floats_as_ints():
    assert repr(Relay(1.0, np.int64(0))) == repr(Relay(1, 0))
