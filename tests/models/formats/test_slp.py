from fractions import Fraction

import pytest

from attnproof.models import InputError, load, parse_slp
from attnproof.models.circuits.plain import gate_values
from attnproof.models.formats.slp import format_slp

CLEAN = "# a comment\ninput x, y;\nt := (x + 3/2*y)^2 - 0.1;\nz := sign(t) * x;\noutput t, z;\n"


def outputs(circuit, *inputs):
    values = gate_values(circuit, inputs)
    return [values[gate] for _, gate in circuit.outputs]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-x^2", -9),
        ("2^3^2 + 0*x", 512),
        ("x/2/3", Fraction(1, 2)),
        ("12/4*x", 9),
        ("2/3^2*x", Fraction(2, 3)),
        ("x^2/3", 3),
        ("1 - 2*x - x", -8),
        ("x - -x", 6),
        ("-2^2*x", -12),
        ("x/(1 + 1)", Fraction(3, 2)),
        ("1e-2*x + .5", Fraction(53, 100)),
        ("(x - 3)^0", 1),
        ("x**2 +\n 1", 10),
        ("(x\n + 1)", 4),
        ("x \N{MINUS SIGN} 1", 2),
    ],
)
def test_expressions_have_their_usual_value(text, value):
    assert outputs(parse_slp(f"input x\nz = {text}"), 3) == [value]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(" ", "\t").encode(),
        CLEAN.replace("comment", "Wałęga ✓ \u2028 x := 1").encode(),
        CLEAN.replace(";", "").replace(":=", "=").replace("^", "**").encode(),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(tmp_path, saved):
    (path := tmp_path / "circuit.slp").write_bytes(saved)
    assert load(path) == parse_slp(CLEAN)


def test_ports_default_to_natural_order():
    circuit = parse_slp("o10 := i10 + i2\no9 := i1*i2\nspare := i1")
    assert (circuit.input_names, circuit.output_names) == (["i1", "i2", "i10"], ["o9", "o10"])
    assert parse_slp("b := a*a; c := b + 1; d := a + a").output_names == ["c", "d"]


def test_a_chain_of_one_operator_is_one_gate():
    circuit = parse_slp("s := a + b + c; p := s*a*b")
    assert (circuit.depth, circuit.fan_in("add"), circuit.fan_in("mul")) == (2, 3, 3)


@pytest.mark.parametrize(
    ("text", "name"),
    [("a*b + c", "FNC0"), ("sign(a + b + c)", "FSAC0[sign]"), ("a*b*c", "FAC0")],
)
def test_complexity_class(text, name):
    assert parse_slp(f"z := {text}").complexity_class == name


def test_assignments_may_come_in_any_order():
    assert outputs(parse_slp("z := y*y; y := x + 1"), 2) == [9]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a := x\nb := x +* 2", 2, "syntax error"),
        ("a := 2x", 1, "syntax error"),
        ("a := 1.2.3", 1, "syntax error"),
        ("a := (x + 1\nb := 2", 2, "'\\(' on line 1"),
        ("\na := b + 1\nb := a", 2, "cycle"),
        ("a := a + 1", 1, "cycle"),
        ("input x\n\na := y", 3, "'y' is undefined"),
        ("a := x\noutput b", 2, "'b' is undefined"),
        ("a := x\na := y", 2, "assigned again"),
        ("input x\nx := 1", 2, "input 'x' is assigned"),
        ("input x, x", 1, "twice"),
        ("input x", 1, "no outputs"),
        ("", 1, "no outputs"),
        ("a := 1/x", 1, "divisor must be a constant"),
        ("a := x/(2 - 2)", 1, "division by zero"),
        ("a := x\nb := x² + y³", 2, "write a power as"),
        ("a := x^-1", 1, "exponent"),
        ("a := x^(1/2)", 1, "exponent"),
        ("a := x^999999999999", 1, "limit"),
        ("a := exp(x)", 1, "not a function"),
        ("a := __import__('os')", 1, "not a function"),
        pytest.param("a := " + "(" * 5000 + "x" + ")" * 5000, 1, "nested", id="nesting"),
        pytest.param("a := " + "9" * 20_000, 1, "limit", id="digits"),
        ("a := 1e3000000", 1, "limit"),
    ],
)
def test_bad_text_names_the_line_and_the_cause(text, line, cause):
    with pytest.raises(InputError, match=cause) as caught:
        parse_slp(text)
    assert caught.value.line == line


def test_the_command_line_gives_one_message_with_the_file(cli, tmp_path):
    (tmp_path / "bad.slp").write_text("a := x\na := y\n")
    outcome = cli("simulate", "bad.slp", "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err == "attnproof: error: bad.slp:2: 'a' is assigned again (first on line 1)\n"


def test_long_numbers_and_long_chains_survive_writing():
    lines = [f"x{k + 1} := x{k}*2 + 1/3" for k in range(3000)]
    circuit = parse_slp("\n".join([*lines, f"z := x3000 + {'7' * 6000}"]))
    assert outputs(parse_slp(format_slp(circuit)), 5) == outputs(circuit, 5)
