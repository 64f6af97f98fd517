"""Recurrent heads and the future masks, which reach every method through the plan."""

from itertools import product

import pytest

from attnproof.models import Builder, InputError, load, save, total, where
from attnproof.models.domains.symbolic import Exact
from attnproof.models.run.semantics import execute
from attnproof.models.run.stepping import Stepper
from attnproof.verify import claim, prove, words

SEES = {
    None: lambda i, j: True,
    "causal": lambda i, j: j <= i,
    "strict": lambda i, j: j < i,
    "future": lambda i, j: j >= i,
    "strict future": lambda i, j: j > i,
}


def matches(mask):
    """At each position, how many of the visible tokens equal its own."""
    net = Builder("ab")
    x = net.one_hot("x")
    return net.output(net.linear_attention("n", query=x, key=x, value=1, mask=mask), at="tokens")


@pytest.mark.parametrize("mask", SEES)
def test_linear_attention_is_the_sum_over_visible_positions(mask, tmp_path):
    save(matches(mask), tmp_path / "m.json")
    for model, w in product((matches(mask), load(tmp_path / "m.json")), product("ab", repeat=4)):
        expected = [sum(w[i] == w[j] for j in range(4) if SEES[mask](i, j)) for i in range(4)]
        assert model(w) == expected
        assert execute(model, w, Exact()) == [[x] for x in expected]


@pytest.mark.parametrize("method", ["z3", "diagram", "enumerate", "branch-and-bound"])
def test_the_right_mask_is_proved_and_its_neighbour_refuted(method):
    def counts_later_ones(model):
        @claim(w=words("ab", length=4))
        def counts(w):
            return model(w) == [total(c == w[i] for c in w[i + 1 :]) for i in range(4)]

        return prove(counts, method=method)

    assert counts_later_ones(matches("strict future")).proved
    assert counts_later_ones(matches("future")).refuted


@pytest.mark.parametrize(
    ("mask", "expected"), [("future", [1, 2, 3]), ("strict future", [2, 3, 0])]
)
def test_attention_under_a_future_mask(mask, expected):
    net = Builder()
    head = net.attend("next", value=net.input("x"), pooling="leftmost", mask=mask)
    model = net.output(head, at="tokens")
    assert model([1, 2, 3]) == expected
    assert execute(model, [1, 2, 3], Exact()) == [[x] for x in expected]


def mixed(mask="causal"):
    net = Builder("ab", prefix=["BOS"])
    x = net.embed("x", {"a": 1, "b": -2})
    run = net.scan("run", signal=x, start=0, step=lambda run, x: where(x > 0, run + 1, 0))
    best = net.attend("best", query=[1], key=[run], value=net.position("i"), mask=mask)
    return net.output(best + run, at="tokens")


def test_a_token_at_a_time_is_the_whole_run():
    model = mixed()
    for w in product("ab", repeat=5):
        stepper, outputs = Stepper(model, Exact()), []
        for token in w:
            stepper.fork().take("a")  # must leave no trace
            stepper.take(token)
            outputs += stepper.scores()
        assert outputs == model(w)


def test_a_model_that_looks_ahead_cannot_be_stepped():
    with pytest.raises(InputError, match="'best' depends on later tokens"):
        Stepper(mixed("future"), Exact())
