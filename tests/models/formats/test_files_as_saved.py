"""Files as other programs and people save them."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from attnproof.models import Circuit, InputError, exact_floats, load, parse_slp
from attnproof.models.float_bits import nonzero, rationals
from attnproof.models.preisach import read_signal
from attnproof.verify import CircuitEquivalence, prove


def samples(text, **options):
    Path("u.csv").write_text(text)
    return [str(x) for chunk in read_signal("u.csv", **options) for (x,) in chunk]


def test_a_default_gives_way_to_a_value_under_another_key_of_the_same_name(cli, faults):
    assert cli("equiv", faults / "triple.graphml", faults / "identity.graphml").status == 1
    text = (faults / "triple.graphml").read_text().replace('<data key="d2">1/2</data>', "")
    Path("six.graphml").write_text(text)
    assert cli("run", "six.graphml", "1", "--json").result["output"] == {"m": "6"}
    Path("two.graphml").write_text(text.replace("<default>1<", "<default>2<", 1))
    assert "several different defaults" in cli("show", "two.graphml").err


def test_decimal_commas(cli, faults):
    one = "run", "pal", faults / "comma_one_column.csv", "--column", 1
    assert "decimal comma" in cli(*one).err
    outputs = ["41/104", "183/208", "21/52"]
    assert cli(*one, "--decimal", "comma").out.split()[:3] == outputs
    assert cli("run", "pal", faults / "comma_semicolon.csv", "--column", 2).out.split() == outputs
    assert samples("t\tF\n0,5\t1,250\n1\t-2,5e1\n", columns=["F"]) == ["5/4", "-25"]
    assert samples("1,5 2,25\n", columns=[2], decimal="comma") == ["9/4"]
    assert samples("title\n1,5\n", columns=[2], decimal="point") == ["5"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a;b\n1;1,250\n", "may group thousands"),
        ("a;b\n1;0,5\n2;1.250\n", "has a point"),
        ("0,5 1,25\n", "decimal comma"),
        ("3,05\n", "decimal comma"),
    ],
)
def test_an_ambiguous_comma_is_named(cli, text, cause):
    with pytest.raises(InputError, match=cause):
        samples(text, columns=[2])


def test_names_above_a_row_of_units(cli, faults):
    named = cli("run", "pal", faults / "units_row.csv", "--column", "load")
    assert named.out.split() == cli("run", "pal", "0.2,0.9", "--json").result["output"]
    assert samples("Test 4\ntime;Load\n[s];[kN]\nraw;raw\n0;7\n", columns=["load"]) == ["7"]


def test_lines_pick_the_samples_out_of_a_long_file(cli, faults):
    command = "run", "pal", faults / "long_header.txt", "--column", 1
    assert "--lines" in cli(*command).err
    wanted = cli("run", "pal", "0.5,0.1,-0.5,0.2", "--json").result["output"]
    assert cli(*command, "--lines", "37..40").out.split() == wanted
    assert samples("gain 5\nt,u\n0,1\n1,2\nend 9\n", columns=["u"], lines=range(3, 5)) == ["1", "2"]


def test_what_abc_writes_after_the_gates_is_a_comment(cli, faults):
    assert cli("equiv", faults / "and.aag", faults / "trailer.aig").status == 0
    Path("named.aig").write_bytes(b"aig 3 2 0 1 1\n6\n\x02\x02i0 x\ncs\x00\xff\ni1 y\n")
    assert list(load("named.aig").input_names) == ["x", "i1"]


@pytest.mark.parametrize("name", ["and.blif", "and.v"])
def test_a_format_that_abc_reads_says_how_to_convert_it(cli, faults, name):
    Path(name).write_text((faults / "and.blif").read_text())
    assert f"read {name}; strash; write_aiger" in cli("equiv", faults / "and.aag", name).err


def test_truth_tables_prove_multipliers_equal_and_refute_a_wrong_gate(cli, faults):
    result = cli("equiv", faults / "mul8a.aag", faults / "mul8b.aag", "--json").result
    assert (result["verdict"], result["method"]) == ("proved", "truth-table")
    left, right = load(faults / "mul8a.aag"), load(faults / "mul8b.aag")
    (name, _), (_, other) = right.outputs[-2:]
    outputs = (*right.outputs[:-2], (name, other), right.outputs[-1])
    wrong = CircuitEquivalence(left, Circuit(right.gates, outputs, boolean=True))
    assert prove(wrong, method="truth-table").refuted


@pytest.mark.parametrize("width", [1, 2, 5, 23])
def test_truth_tables_find_the_one_input_that_differs(width):
    names = [f"x{k}" for k in range(width)]
    product = "*".join(x if k % 3 else f"(1 - {x})" for k, x in enumerate(names))
    needle, zero = (parse_slp(f"bit {', '.join(names)}; y := {y}") for y in (product, "0*x0"))
    witness = prove(CircuitEquivalence(needle, zero), method="truth-table", jobs=1).witness
    assert [*witness.input.values()] == [int(k % 3 > 0) for k in range(width)]
    assert prove(CircuitEquivalence(needle, needle), method="truth-table", jobs=1).proved


def test_nesting_up_to_the_limit_loads(faults):
    assert load(faults / "sign_nest_199.slp").depth == 3 * 199
    assert parse_slp("z = " + "1+x*(" * 199 + "x" + ")" * 199).depth == 2 * 199


@pytest.mark.parametrize("encoding", ["ANSI", "shift_jis"])
def test_an_encoding_that_cannot_be_read_is_bad_input(cli, faults, encoding):
    text = (faults / "graphml_encoding.graphml").read_text()
    Path("g.graphml").write_text(text.replace("ANSI", encoding))
    outcome = cli("show", "g.graphml")
    assert (outcome.status, "encoding" in outcome.err) == (2, True)


@pytest.mark.parametrize("dtype", ["<f2", "<f4", ">f4", "<f8"])
def test_floats_are_read_from_their_bits(dtype):
    form = np.finfo(dtype)
    array = np.array([0, -0.0, form.smallest_subnormal, -form.tiny, 0.1, -3, form.max], dtype)
    assert rationals(array) == exact_floats(array) == [Fraction(float(x)) for x in array]
    assert nonzero(array).tolist() == (array != 0).tolist()
