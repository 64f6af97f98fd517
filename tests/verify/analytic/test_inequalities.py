"""Each rule proves a true claim, and a false one beside it is refuted."""

from fractions import Fraction as F

import pytest
from support.in_process import decided

from attnproof.models import PI, cos, erf, exp, gelu, implies, log, relu, sigmoid, sin, sqrt, tanh
from attnproof.models.terms.node import variable
from attnproof.verify import (
    About,
    Argument,
    Obligation,
    assume,
    claim,
    integers,
    prove,
    reals,
    words,
)

TINY = F(1, 10**9)
ANY, UNIT = reals(), reals(-1, 1)

# A claim with a slack e, true at e = 0 and false at e = TINY.
TIGHT = {
    "tangent": (lambda x, e: exp(x) >= 1 + x + e, ANY),
    "open end": (lambda x, e: (x == 0) | (exp(x) > 1 + x + e * x * x * x * x + e * x), ANY),
    "third order": (lambda x, e: exp(x) >= 1 + x + (F(1, 2) + e) * x * x, reals(0)),
    "rational corner": (lambda x, e: log(3 * x) <= 3 * x - 1 - e, reals(F(1, 100))),
    "kinks": (lambda x, e: abs(sin(x)) <= (1 - e) * abs(x), ANY),
    "limit": (lambda x, e: (sigmoid(x) < 1 - e) & (tanh(x) > -1), ANY),
    "erf tail": (lambda x, e: 1 - erf(x) <= exp(-x * x) - e, reals(0)),
    "growth": (lambda x, e: x**3 <= 2 * exp(x) * (1 - 10**7 * e * x), reals(0)),
    "root": (lambda x, e: sqrt(x) * exp(x) >= x + e, reals(0)),
    "identity": (lambda x, e: sin(2 * x) == (2 + e) * sin(x) * cos(x), ANY),
    "circle": (lambda x, e: sin(x) ** 2 + cos(x) ** 2 == 1 + e, ANY),
    "softmax": (lambda x, e: sigmoid(x) + sigmoid(-x) == 1 + e, ANY),
    "whole": (lambda x, e: x * exp(-x) <= exp(-1) - e, integers()),
    "remainder": (lambda x, e: exp(x % 1) < exp(1) - e, reals(-2, 2)),
    "heptagon": (lambda x, e: cos(PI / 7) - cos(2 * PI / 7) + cos(3 * PI / 7) == F(1, 2) + e, UNIT),
}


@pytest.mark.parametrize("name", TIGHT)
def test_a_tight_claim_is_proved_and_the_next_one_refuted(name):
    statement, space = TIGHT[name]
    assert decided(claim(x=space)(lambda x: statement(x, 0)), "analytic").status == "proved"
    assert decided(claim(x=space)(lambda x: statement(x, TINY)), "analytic").status == "refuted"


@pytest.mark.parametrize(("share", "status"), [(F(9, 10), "proved"), (F(101, 100), "refuted")])
def test_taylor_settles_a_corner_in_two_variables(share, status):
    near = reals(0, F(1, 50))
    stated = claim(x=near, y=near)(lambda x, y: exp(x) + exp(y) - 2 - x - y >= share * x * y)
    assert decided(stated).status == status


@pytest.mark.parametrize(("bound", "status"), [(169_972, "proved"), (169_971, "refuted")])
def test_gelu_stays_near_relu_on_the_whole_line(bound, status):
    stated = claim(x=ANY)(lambda x: abs(gelu(x) - relu(x)) <= F(bound, 10**6))
    assert decided(stated).status == status


def test_a_slanted_edge_goes_to_the_solver():
    rising = decided(claim(x=ANY, y=ANY)(lambda x, y: implies(x <= y, exp(x) <= exp(y))))
    assert rising.status == "proved"
    assert "z3" in rising.trusted
    strictly = claim(x=ANY, y=ANY)(lambda x, y: implies(x <= y, exp(x) < exp(y)))
    assert decided(strictly).status == "refuted"


def test_a_thin_set_of_failures_has_a_rational_witness():
    result = decided(claim(x=ANY)(lambda x: exp(-(10**12) * (x * x - 2) ** 2) <= F(1, 2)))
    assert abs(result.witness.input**2 - 2) < F(1, 10**6)


@pytest.mark.parametrize(
    "statement", [lambda x: exp(x) != 2, lambda x: exp(x) - 2 * x >= 2 - 2 * log(2)]
)
def test_meeting_at_an_irrational_point_is_unknown_and_names_the_box(statement):
    result = decided(claim(x=ANY)(statement), "analytic")
    assert result.status == "unknown"
    assert "x in [0.693147180559945" in result.reason


@pytest.mark.parametrize(
    "statement",
    [
        lambda x: log(x) <= x,
        lambda x: 0 * log(x) + exp(x) > 0,
        lambda x: exp(1 / (3 * x - 1)) > 0,
        lambda x: exp(1 / (exp(x) - 2)) > 0,
        lambda x: sqrt(sin(x) - TINY) >= 0,
        lambda x: (exp(x) - 1) / (exp(x) - 1) == 1,
    ],
)
def test_undefined_is_never_proved(statement):
    assert decided(claim(x=reals(0, 1))(statement), "analytic").status == "unknown"


def test_assumptions_open_an_end():
    @claim(x=ANY)
    def below_the_diagonal(x):
        assume(x > 0)
        return (log(x) < x) & (sin(x) / x < 1)

    assert decided(below_the_diagonal).status == "proved"


@pytest.mark.parametrize(("upper", "kind"), [(1, "proved"), (2, "unknown")])
def test_obligations_may_use_exp(upper, kind):
    x = variable("x")
    bound = Obligation("taylor", exp(x) <= 1 + x + x * x, given=[x <= upper])
    verdict = prove(Argument(About("bound"), [bound]))
    assert verdict.kind == kind
    assert verdict.proved or "fails at x = 2" in verdict.reason


@pytest.mark.parametrize(("gap", "status"), [(1, "proved"), (2, "refuted")])
def test_quadratic_gap(gap, status):
    stated = claim(c=integers(), j=integers())(
        lambda c, j: (j == c) | (2 * c * j - j * j <= c * c - gap)
    )
    assert decided(stated).status == status


def test_only_whole_variables_have_gaps():
    stated = claim(c=reals(), j=integers())(lambda c, j: (j == c) | ((c - j) ** 2 >= 1))
    assert decided(stated).status == "refuted"


def test_an_obligation_for_every_length_is_decided_at_every_length():
    lemma = claim(w=words("ab", length="all"))(lambda w: w.count("a") <= 20)
    verdict = prove(Argument(About("lemma"), [lemma]), jobs=1)
    assert verdict.kind == "unknown"
    assert "fails at" in verdict.reason
