from fractions import Fraction

import pytest

from attnproof.models import InputError, parse_slp
from attnproof.verify import CircuitEquivalence, prove


def compare(left, right, **options):
    return prove(CircuitEquivalence(parse_slp(left), parse_slp(right)), **options)


@pytest.mark.parametrize("method", [None, "polynomial", "sympy", "z3"])
def test_an_identity_is_proved_and_a_near_one_refuted(method):
    square = "z := (x + y)^2"
    assert compare(square, "z := x^2 + 2*x*y + y^2", method=method).proved
    wrong = compare(square, "z := x^2 + 2.00000000000000000001*x*y + y^2", method=method)
    assert wrong.witness.input == {"x": 1, "y": 1}


def test_signs_multiply():
    assert compare("z := sign(x*y)", "z := sign(x)*sign(y)").proved


def test_signs_of_equal_polynomials_are_one_atom():
    assert compare("z := sign(x*(y + w))", "z := sign(x*y + w*x)", method="sympy").proved


def test_a_difference_at_one_rational_point():
    witness = compare("z := sign(7919*x - 104729)^2", "z := 1 + 0*x").witness
    assert (witness.input, witness.actual) == ({"x": Fraction(104729, 7919)}, {"z": 0})


def test_a_dead_zone():
    witness = compare("z := sign(x)", "z := (sign(x - 1e-9) + sign(x + 1e-9))/2").witness
    assert 0 < abs(witness.input["x"]) <= Fraction(1, 10**9)


def test_a_difference_at_an_irrational_point_is_replayed_exactly(cli, tmp_path):
    (tmp_path / "a.slp").write_text("z := sign(sign(x^2 - 2)^2 + sign(y^3 - x - 1)^2)")
    (tmp_path / "b.slp").write_text("z := 1 + 0*x*y")
    witness = cli("equiv", "a.slp", "b.slp", "--json").result["witness"]
    assert witness["input"]["x"]["coefficients"] == ["-2", "0", "1"]
    x, y = (witness["input"][name]["approx"] for name in "xy")
    assert y**3 == pytest.approx(x + 1)
    assert (witness["actual"], witness["expected"]) == ({"z": "0"}, {"z": "1"})


@pytest.mark.parametrize("method", [None, "z3", "enumerate"])
def test_bits_are_not_reals(method):
    assert compare("bit x; z := x*x", "bit x; z := x", method=method).proved
    assert compare("bit x, y; z := x*y", "bit x, y; z := x", method=method).refuted


def test_a_nonzero_normal_form_alone_refutes_nothing():
    assert (
        compare("bit x, y; z := (x + y)^2", "bit x, y; z := x + y + 2*x*y", method="sympy").kind
        != "refuted"
    )
    assert compare("z := x*x", "z := x").refuted


def test_ports_match_by_name_and_otherwise_by_position():
    by_name = compare("input a, b; s := a - b; t := a", "input b, a; t := a; s := a - b")
    assert by_name.proved
    assert "by name, and outputs by name" in by_name.notes[0]
    by_position = compare("input a, b; s := a - b", "input q, p; r := q - p")
    assert by_position.proved
    assert "by position, and outputs by position" in by_position.notes[0]
    assert compare("input a, b; s := a - b", "input q, p; r := p - q").refuted


def test_unequal_ports_are_refused():
    with pytest.raises(InputError, match="unequal ports"):
        compare("z := x", "z := x + y")


def test_thirty_squarings_are_proved_equal_to_themselves():
    text = "\n".join(f"x{k + 1} := (x{k} + 1)^2" for k in range(30))
    assert compare(text, text).proved


def sorting_network(pairs):
    wires, lines = [f"x{k}" for k in range(5)], []
    for k, (i, j) in enumerate(pairs):
        a, b = wires[i], wires[j]
        lines += [f"l{k} = ({a} + {b} - sign({a} - {b})*({a} - {b}))/2", f"h{k} = {a} + {b} - l{k}"]
        wires[i], wires[j] = f"l{k}", f"h{k}"
    return "\n".join([*lines, *(f"o{k} = {wire}" for k, wire in enumerate(wires))])


def test_a_product_with_a_sign_stays_linear():
    bubble = sorting_network([(j, j + 1) for i in range(4) for j in range(4 - i)])
    best = [(0, 1), (3, 4), (2, 4), (2, 3), (0, 3), (0, 2), (1, 4), (1, 3), (1, 2)]
    assert compare(bubble, sorting_network(best), method="z3", timeout=20).proved
    assert compare(bubble, sorting_network(best[:-1]), method="z3", timeout=20).refuted
    step = compare("z := (1 + sign(x))*y", "z := (sign(x)^2 + sign(x))*y", method="z3")
    assert step.witness.input == {"x": 0, "y": 1}


@pytest.mark.parametrize("lowest", [0, 1])
def test_adders_are_compared_whatever_the_order_of_their_inputs(lowest):
    bits = ", ".join(f"{name}{k}" for name in "ab" for k in range(32))
    shared = f"bit {bits}; " + "".join(
        f"g{k} = a{k}*b{k}; p{k} = a{k} + b{k} - 2*g{k}; " for k in range(32)
    )
    ripple = "c0 = 0; " + "".join(f"c{k + 1} = g{k} + p{k}*c{k}; " for k in range(32))
    chains = ["*".join([f"g{j}", *(f"p{k}" for k in range(j + 1, 32))]) for j in range(lowest, 32)]
    ahead = f"c32 = {' + '.join(chains)}; "
    verdict = compare(f"{shared}{ripple}output c32", f"{shared}{ahead}output c32", timeout=30)
    assert verdict.kind == ("refuted" if lowest else "proved")
