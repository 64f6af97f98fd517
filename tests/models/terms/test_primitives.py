"""Each row of the table works in every domain and back end, with no code of its own there."""

import math
from fractions import Fraction

import pytest

import attnproof.models as m
from attnproof.models.domains.balls import Balls
from attnproof.models.domains.floats import Floats
from attnproof.models.replay import transformer as plain
from attnproof.models.run.semantics import execute
from attnproof.models.terms.primitives import DEFINITIONS
from attnproof.verify import claim, prove, words

POINTS = {"a": Fraction(-3, 2), "b": Fraction(1, 3), "c": 40, "d": -40}
IN_FLOATS = {
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "tanh": math.tanh,
    "silu": lambda x: x / (1 + math.exp(-x)),
    "gelu_tanh": lambda x: x * (1 + math.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
}


def of_the_mean(name, points):
    net = m.Builder(list(points))
    return net.output(getattr(m, name)(net.attend("mean", value=net.embed("x", points))))


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("token", POINTS)
def test_every_executor_gives_the_same_value(name, token):
    model, expected = of_the_mean(name, POINTS), IN_FLOATS[name](float(POINTS[token]))
    ((replayed,),), ((ball,),) = plain.run(model, [token]), execute(model, [token], Balls())
    assert ball.overlaps(replayed)
    assert float(ball) == pytest.approx(expected, abs=1e-12)
    assert execute(model, [token], Floats()) == [[pytest.approx(expected, abs=1e-12)]]


@pytest.mark.parametrize("name", DEFINITIONS)
@pytest.mark.parametrize("method", ["enumerate", "branch-and-bound", "counting"])
def test_a_bound_is_proved_and_one_just_below_it_refuted(name, method):
    model = of_the_mean(name, {"a": 0, "b": 1})
    greatest, slack = Fraction(IN_FLOATS[name](1)).limit_denominator(10**9), Fraction(1, 10**6)

    def below(bound):
        return prove(claim(w=words("ab", length=4))(lambda w: model(w) < bound), method=method)

    assert below(greatest + slack).proved
    assert list(below(greatest - slack).witness.input) == list("bbbb")


@pytest.mark.parametrize("name", DEFINITIONS)
def test_it_keeps_its_name_in_audits_and_files(name, tmp_path):
    m.save(of_the_mean(name, POINTS), tmp_path / "m.json")
    assert "attnproof-model/2" in (tmp_path / "m.json").read_text()
    assert m.audit(m.load(tmp_path / "m.json")).activations == {name}


def test_rms_norm_does_not_centre():
    net = m.Builder("ab")
    model = net.output(net.rms_norm("y", net.embed("x", {"a": [1, 7], "b": [0, 0]}), gain=2))
    assert model("a") == [Fraction(2, 5), Fraction(14, 5)]
    with pytest.raises(m.UndefinedError):
        model("ba")
