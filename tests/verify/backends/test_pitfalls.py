"""Ways in which the libraries under us could give a wrong answer."""

import pickle
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
import sympy
from flint import arb, ctx

from attnproof.models import (
    Builder,
    InputError,
    exp,
    log,
    relu,
    sign,
    sqrt,
    variable,
    where,
)
from attnproof.models.errors import UndecidedError
from attnproof.models.numbers import exact, format_number, parse_number
from attnproof.models.replay import terms as plain
from attnproof.models.replay.algebraic import real_root
from attnproof.models.terms.substitution import substitute
from attnproof.verify import claim, integers, prove, reals, words
from attnproof.verify.backends import second_opinion, solver
from attnproof.verify.backends.polynomial import FLINT, SYMPY, TooLargeError, expand, vanishes
from attnproof.verify.backends.smtlib import write_script
from attnproof.verify.backends.sympy_terms import to_sympy
from attnproof.verify.engine import portfolio
from attnproof.verify.engine.method import Candidate, Holds
from attnproof.verify.methods.smt import Smt
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import InternalError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work

x, y = variable("x"), variable("y")


def status(*conditions, variables=()):
    return solver.solve(conditions, variables, Work.start().watched()).status


def test_no_division_is_an_integer_division():
    assert status(where(x > 0, 1, 0) / 2 != 0) == "sat"
    assert (
        status(x == 7, x / -2 != Fraction(-7, 2), variables=[Variable("x", integer=True)])
        == "unsat"
    )


def test_remainders_follow_python():
    assert prove(
        claim(n=integers(-9, 9))(lambda n: (n != -7) | (n % 2 == 1) & (n // 2 == -4)), method="z3"
    ).proved


@pytest.mark.parametrize(
    "statement",
    [lambda x: sqrt(x) >= 0, lambda x: 0 * log(x) == 0, lambda x: 0**0 * x**-1 * 0 == 0],
)
def test_roots_logarithms_and_powers_need_their_domain(statement):
    assert prove(claim(x=reals(-1, 1))(statement)).kind == "unknown"


def test_a_root_is_proved_inside_its_domain():
    assert prove(claim(x=reals(0))(lambda x: sqrt(x) * sqrt(x) == x)).proved


def test_users_names_never_reach_the_solver():
    names = ["a!1", "g0", "v0", "p|q", "h\0one", "h\0two", ") (assert false"]
    increasing = [variable(a) < variable(b) for a, b in pairwise(names)]
    assert status(*increasing) == "sat"
    assert not any(name in write_script(increasing).text for name in names if name not in "g0v0")


def test_nothing_undecided_has_a_truth_value():
    verdict = prove(claim(x=reals())(lambda x: x == x))
    for undecided in (x == y, verdict, solver.Answer("unknown")):
        with pytest.raises(TypeError):
            bool(undecided)


def test_a_solver_error_voids_the_run():
    with pytest.raises(InternalError):
        solver.solve_text("(assert (> missing 0.0))", Work.start().watched())
    assert second_opinion.ask_cvc5("(assert (> missing 0.0))") == "unknown"


def test_a_variable_that_the_solver_leaves_free_gets_a_value():
    assert prove(claim(x=reals(), y=reals())(lambda x, y: x != 3)).witness.input == {"x": 3, "y": 0}


def test_cvc5_is_compared_with_z3(monkeypatch):
    square = claim(x=reals())(lambda x: x * x >= 0)
    assert "cvc5 agreed with z3." in prove(square, cross_check=True).notes
    monkeypatch.setattr(solver, "_ask_z3", lambda text, seconds: solver.Answer("unsat"))
    with pytest.raises(InternalError, match="cvc5 says sat"):
        solver.solve([x > 0], (), Work.start(Settings(cross_check=True)))


@pytest.mark.parametrize(
    ("finding", "statement"),
    [(Holds(), lambda x: x > 100), (Candidate((1,)), lambda x: x * x >= 0)],
)
def test_a_method_that_disagrees_with_the_replay_is_an_internal_error(
    monkeypatch, finding, statement
):
    monkeypatch.setattr(Smt, "decide", lambda *_: finding)
    with pytest.raises(InternalError):
        portfolio.decide(claim(x=reals())(statement).problem({}), Work.start(Settings(method="z3")))


def test_sampling_is_not_a_proof():
    assert (
        prove(claim(v=integers())(lambda v: 7 * v + 3 != 86418), method="sampling").kind
        == "unknown"
    )


@pytest.mark.parametrize("ring", [FLINT, SYMPY])
def test_polynomial_identities_are_exact(ring):
    assert vanishes((x + 1) ** 2 - x * x - 2 * x - 1, ring)
    assert not vanishes((x + Fraction(1, 10**20)) * (x + 1) - x * x - x, ring)
    assert not vanishes(sign(x) * sign(x) - 1, ring)


def test_expansion_is_refused_before_it_can_abort():
    power = x + y
    for _ in range(30):
        power = power * power
    with pytest.raises(TooLargeError):
        expand(power)


def test_substitution_is_simultaneous():
    assert substitute([x - y], {"x": y, "y": x})[0] is y - x


def test_sympy_gets_symbols_and_rationals_but_no_text():
    expression = to_sympy(variable("I") * variable("I") + relu(variable("2^3")) / 3)
    values = dict.fromkeys(expression.free_symbols, 2)
    assert expression.subs(values) == sympy.Rational(14, 3)


def test_deep_terms_are_walked_without_recursion():
    horner = x
    for k in range(5000):
        horner = relu(horner * x + k % 2)
    assert substitute([horner], {"x": 1}) == [2501]
    assert pickle.loads(pickle.dumps(horner)) is horner
    assert write_script([horner > 0]).text
    assert len(repr(horner)) < 300


def test_numpy_integers_do_not_overflow():
    assert exact(Fraction(np.int64(2**40))) ** 2 == 2**80
    assert substitute([np.int64(2**40) * x * np.int64(2**40)], {"x": 1}) == [2**80]


def test_an_inexact_float_is_refused():
    with pytest.raises(InputError, match="Fraction"):
        x + 0.1
    assert x + 2.0 is x + 2


@pytest.mark.parametrize(
    "text", ["1/-3", "--1", "1.2.3", "nan", "1/0", "1e3000000", "", "1_0", "٣"]
)
def test_numbers_are_parsed_strictly(text):
    with pytest.raises(InputError):
        parse_number(text)


def test_long_rationals_pass_the_limit_on_digits():
    number = Fraction(2, 3) ** 9000
    assert parse_number(format_number(number)) == number
    assert status(x == number, x * 3 > 2) == "unsat"


def test_a_comparison_of_overlapping_balls_is_undecided():
    third, wide = arb(1) / 3, arb(0, 1)
    assert plain.is_zero(third - third) is None
    (rectified,) = plain.evaluator([relu(x)])({"x": wide})
    assert rectified.contains(1)
    assert plain.positive(rectified) is None


def test_a_ball_that_is_not_finite_decides_nothing():
    with pytest.raises(UndecidedError):
        plain.evaluator([exp(exp(x))])({"x": plain.enter(10**6)})


def test_equal_irrational_scores_are_never_guessed():
    net = Builder(alphabet="a")
    i = net.position("i")
    key = net.map("key", exp(i) * exp(1 - i))
    model = net.output(net.attend("best", value=i, query=[1], key=[key], pooling="leftmost"))
    verdict = prove(claim(w=words("a", length=3))(lambda w: model(w) == 2), method="enumerate")
    assert verdict.kind == "unknown"
    assert "tie" in verdict.reason


def test_the_callers_precision_is_left_alone():
    before = ctx.prec
    assert real_root([-2, 0, 1], 1) > Fraction(14142135623730950488016887, 10**25)
    assert ctx.prec == before


def test_algebraic_arithmetic_is_exact():
    two, three = real_root([-2, 0, 1], 1), real_root([-3, 0, 1], 1)
    assert (two + three) * (three - two) == 1
    assert two * three == real_root([-6, 0, 1], 1)
    assert 1 / two == two / 2
    assert -two == real_root([2, 0, -1], 0) < two
    assert real_root([0, -4, 0, 1], 2) == 2
