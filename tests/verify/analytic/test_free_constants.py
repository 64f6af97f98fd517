"""Models built from a claim's arguments."""

from fractions import Fraction as F

import pytest
from support.in_process import decided

from attnproof.models import (
    OFFSET,
    Attention,
    Builder,
    InputError,
    at_key,
    exp,
    save,
)
from attnproof.verify import claim, prove, reals, words

BITS = words([0, 1], length=3)


def by_scale(c):
    net = Builder([0, 1], prefix=["BOS"], suffix=["END"])
    bit = net.embed("c", {1: 1})  # named as the claim's argument is
    net.embed("constant c", {0: 5})  # and as the channel that carries it would be
    got = net.attend("got", value=bit, query=[1], key=[bit], scale=c, pooling="softmax")
    return net.output(got, at="tokens")


def by_score(c):
    net = Builder([0, 1], prefix=["BOS"], suffix=["END"])
    bit = net.embed("c", {1: 1})
    got = net.attend("got", value=bit, score=at_key(c * bit) + 0 * OFFSET, pooling="softmax")
    return net.output(got, at="tokens")


def by_embedding(c):
    net = Builder([0, 1], prefix=["BOS"], suffix=["END"])
    bit, key = net.embed("c", {1: 1}), net.embed("key", {1: c})
    return net.output(
        net.attend("got", value=bit, query=[1], key=[key], pooling="softmax"), at="tokens"
    )


def by_matrix(c):
    net = Builder([0, 1], prefix=["BOS"], suffix=["END"])
    x = net.embed("x", {0: [0, 1, 0], 1: [1, 1, 0], "BOS": [0, 1, 0], "END": [0, 1, 0]})
    value = [[0, 0, 0], [0, 0, 0], [1, 0, 0]]
    net.layer(x, Attention(value=value, query=[[0, 1, 0]], key=[[c, 0, 0]], pooling="softmax"))
    return net.output(x[2], at="tokens")


@pytest.mark.parametrize("build", [by_scale, by_score, by_embedding, by_matrix])
@pytest.mark.parametrize(("others", "status"), [(5, "proved"), (4, "refuted")])
def test_a_constant_means_the_same_wherever_it_stands(build, others, status):
    @claim(w=BITS, c=reals(-2, 2))
    def closed_form(w, c):
        ones = w.count(1)
        return build(c)(w) == [ones * exp(c) / (ones * exp(c) + others - ones)] * 3

    assert decided(closed_form, length=3).status == status


def normed(eps):
    net = Builder()
    x = net.input("x")
    return net.output(net.layer_norm("y", [x, -x], eps=eps)[0])


@pytest.mark.parametrize(("most", "status"), [(F(9, 16), "proved"), (F(57, 100), "refuted")])
def test_eps_may_be_free(most, status):
    stated = claim(x=reals(1), eps=reals(0, most))(lambda x, eps: normed(eps)([x]) >= F(4, 5))
    assert decided(stated).status == status


def test_a_negative_eps_is_not_proved():
    stated = claim(eps=reals(F(-1, 2), 0))(lambda eps: normed(eps)([1]) >= 1)
    with pytest.raises(InputError, match="eps >= 0"):
        decided(stated)


@pytest.mark.parametrize(("most", "status"), [(F(1, 2), "proved"), (F(3, 5), "refuted")])
def test_a_scan_may_decay_by_a_free_constant(most, status):
    def decaying(rate):
        net = Builder([0, 1])
        bit = net.embed("bit", {1: 1})
        return net.output(net.scan("s", signal=bit, start=0, step=lambda s, x: rate * s + x))

    stated = claim(w=BITS, rate=reals(0, most))(lambda w, rate: decaying(rate)(w) <= F(7, 4))
    assert decided(stated, length=3).status == status


def labelled(bias):
    net = Builder("ab")
    return net.classify({"a": net.embed("a", {"a": 1}), "b": bias})


@pytest.mark.parametrize(
    ("most", "status"), [(F(9, 10), "proved"), (1, "unknown"), (F(11, 10), "refuted")]
)
def test_labels_tie_at_one_value_of_a_constant(most, status):
    @claim(w=words("ab", length=1), bias=reals(F(1, 2), most))
    def repeats(w, bias):
        return labelled(bias).generate(w, 2) == [w[0], w[0]]

    assert decided(repeats, length=1).status == status


def test_it_is_neither_saved_nor_run_outside_its_claim(tmp_path):
    built = []
    claim(c=reals())(lambda c: built.append(by_scale(c)) or c == c).problem({})
    with pytest.raises(InputError, match="free constants c"):
        save(built[0], tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="only inside a @claim"):
        built[0]([0, 1])


@pytest.mark.parametrize(("least", "kind"), [(1, "proved"), (-1, "refuted")])
def test_a_free_weight_at_every_length(least, kind):
    def first_bit(gain):
        net = Builder([0, 1])
        return net.output(net.attend("got", value=net.embed("x", {1: gain}), pooling="leftmost"))

    @claim(w=words([0, 1], length="all"), gain=reals(least))
    def amplifies(w, gain):
        return first_bit(gain)(w) >= w[0]

    assert prove(amplifies, jobs=1).kind == kind
