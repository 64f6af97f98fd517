import math
from fractions import Fraction
from itertools import product
from pathlib import Path
from random import Random

import pytest

from attnproof.models import InputError, parse_slp, semiring
from attnproof.verify import ModularEquivalence, prove
from attnproof.verify.engine.method import Holds
from attnproof.verify.methods.modular import ModularNormalForm
from attnproof.verify.runtime.work import Work

PATHS = "input a, b, c, d; z := a*b + c*d"


@pytest.mark.parametrize(
    ("name", "inputs", "value"),
    [
        ("rationals", ["1/2", 3, 4, 5], Fraction(43, 2)),
        ("integers", [2, 3, 4, 5], 26),
        ("mod-7", ["1/2", 3, 4, -2], 4),
        ("Boolean", [1, 1, 1, 1], 1),
        ("boolean", [1, 0, 0, 1], 0),
        ("min-plus", [2, 3, 4, 5], 5),
        ("min-plus", ["inf", 3, 4, 5], 9),
        ("min-plus", ["inf", 10**400, 4, "inf"], math.inf),
    ],
)
def test_a_circuit_over_each_semiring(name, inputs, value):
    assert semiring(name).evaluate(parse_slp(PATHS), inputs)[-1] == value


@pytest.mark.parametrize(
    ("name", "text", "x", "cause"),
    [
        ("integers", "z := x/2", 2, "constant 1/2"),
        ("integers", "z := x*x", "1/2", "not whole"),
        ("mod-3", "z := x/6", 1, "multiple of 3"),
        ("mod-3", "z := sign(x)", 1, "not an ordered ring"),
        ("boolean", "z := 1 - x", 1, "no subtraction"),
        ("boolean", "z := x*x", 2, "only 0 and 1"),
        ("mod-6", "z := x*x", 1, "not a prime"),
        ("tropical", "z := x*x", 1, "min-plus"),
    ],
)
def test_what_has_no_meaning_is_refused(name, text, x, cause):
    with pytest.raises(InputError, match=cause):
        semiring(name).evaluate(parse_slp(text), [x])


@pytest.mark.parametrize(
    ("left", "right", "prime", "equal"),
    [
        ("z := x^7 + y", "z := x + y", 7, True),
        ("z := x^6 + y", "z := 1 + 0*x + y", 7, False),
        ("z := (x + y)^3", "z := x^3 + y^3", 3, True),
        ("z := (x + y)^3", "z := x^3 + y^3", 5, False),
        ("z := x/2", "z := 3*x", 5, True),
        ("bit x; z := x*x", "z := 1*x", 5, True),
        ("z := (x + y)^2", "z := x*x + 2*x*y + y*y", 2**127 - 1, True),
        ("z := 7", "z := 2", 5, True),
    ],
)
def test_equality_is_of_functions_on_the_field(left, right, prime, equal):
    verdict = prove(ModularEquivalence(parse_slp(left), parse_slp(right), prime), jobs=1)
    assert verdict.kind == ("proved" if equal else "refuted")


def test_one_bad_input_among_a_trillion_is_found():
    names = [f"x{k}" for k in range(40)]
    left, right = (parse_slp(f"z := {c}*{'*'.join(names)}") for c in (1, 2))
    assert set(prove(ModularEquivalence(left, right, 2)).witness.input.values()) == {1}


@pytest.mark.parametrize("method", ["z3", "enumerate"])
def test_other_methods_agree(method):
    cube, same, square = (parse_slp(f"z := {text}") for text in ("x*x*x", "x/4", "x*x"))
    assert prove(ModularEquivalence(cube, same, 3), method=method).proved
    assert prove(ModularEquivalence(cube, square, 3), method=method).refuted


def test_the_normal_form_agrees_with_every_input():
    random, outcomes = Random(0), set()

    def polynomial():
        terms = (f"x^{random.randint(0, 5)}*y^{random.randint(0, 5)}" for _ in range(2))
        return parse_slp(f"input x, y; z := ({' + '.join(terms)})^{random.randint(1, 3)}")

    for prime in (2, 3) * 40:
        problem = ModularEquivalence(polynomial(), polynomial(), prime).problem({})
        found = ModularNormalForm().decide(problem, Work.start().watched())
        points = product(range(prime), repeat=2)
        equal = all(problem.replay(point).status == "holds" for point in points)
        assert isinstance(found, Holds) == equal
        outcomes.add(equal)
    assert outcomes == {True, False}


def test_alphatensor_is_right_modulo_two_only(cli, shared):
    files = [shared / f"corpus/circuits/{n}-444.slp" for n in ("alphatensor-mod2", "schoolbook")]
    assert cli("equiv", *files, "--modulus", 2).status == 0
    assert cli("equiv", *files, "--modulus", 3).status == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["simulate", "c.slp", "--semiring", "integers"], "average of integers"),
        (["simulate", "c.slp", "--semiring", "integers", "--construction", "h8"], "the constant"),
        (["simulate", "c.slp", "--semiring", "mod-5"], "over 5 tokens divides by zero"),
        (["simulate", "c.slp", "--semiring", "boolean"], "1 + 1 = 1"),
        (["simulate", "c.slp", "--semiring", "min-plus"], "a sum is a minimum"),
        (["run", "s9", "[[1,1,0,1,3]]", "--semiring", "min-plus"], "a sum is a minimum"),
        (["equiv", "c.slp", "c.slp", "--modulus", 4], "not a prime"),
        (["equiv", "c.slp", "c.slp", "--modulus", 0], "not a prime"),
        (["equiv", "s9", "d9", "--modulus", 2], "is for circuits"),
        (["equiv", "c.slp", "c.slp", "--tolerance", 1], "is for models"),
        (["equiv", "c.slp", "s9"], "attnproof compile"),
    ],
)
def test_commands_say_why_they_refuse(cli, arguments, cause):
    Path("c.slp").write_text(PATHS)
    outcome = cli(*arguments)
    assert (outcome.status, cause in outcome.err) == (2, True), outcome.err


def test_commands_take_a_semiring(cli):
    Path("c.slp").write_text(PATHS)
    assert cli("simulate", "c.slp", "--semiring", "rationals").status == 0
    assert cli("run", "c.slp", "inf,3,4,5", "--semiring", "min-plus").out == "z = 9\n"
    assert cli("run", "c.slp", "2,3,4,5", "--semiring", "mod-7").out == "z = 5\n"
