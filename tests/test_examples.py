import ast
from fractions import Fraction
from pathlib import Path

import pytest

from attnproof.models import Builder
from attnproof.verify import Conformance, prove

EXAMPLES = Path(__file__).parents[1] / "examples"

# For each example, a slip in its model and the length of the shortest input that shows it.
SLIPS = {
    "anbncn": ("early_a + early_b", "early_a", 3),
    "dyck1": ("overdrawn + relu(surplus)", "surplus", 2),
    "first": ("key=[-position]", "key=[position]", 2),
    "histogram": ("1 / share - 1", "1 / share", 1),
    "index_lookup": ("query=[2 * x, -1]", "query=[3 * x, -1]", None),
    "induction_head": ('"rightmost"', '"leftmost"', 2),
    "literal_weights": ("first_bias=[-1, 0]", "first_bias=[0, 0]", 1),
    "majority": ("vote) > 0", "vote) >= 0", 2),
    "previous_token": ("2 * (i - 1)", "2 * i", 2),
    "sort": ("relu(gaps - 1)", "relu(gaps - 2)", 2),
}


@pytest.mark.parametrize("name", SLIPS)
def test_an_example_is_proved_and_a_slip_in_it_refuted(cli, tmp_path, name):
    file = EXAMPLES / f"{name}.py"
    text = file.read_text()
    imported = {node.module for node in ast.parse(text).body if isinstance(node, ast.ImportFrom)}
    assert imported <= {"itertools", "attnproof.models", "attnproof.verify"}
    assert cli("prove", file, "--size", "1..9", "--jobs", 1, "--json").result["verdict"] == "proved"
    right, wrong, shortest = SLIPS[name]
    assert text.count(right) == 1
    (tmp_path / "slip.py").write_text(text.replace(right, wrong))
    result = cli("prove", "slip.py", "--jobs", 1, "--json").result
    assert result["verdict"] == "refuted"
    assert shortest in (None, len(result["witness"]["input"]))


@pytest.mark.parametrize("method", [None, "z3"])
@pytest.mark.parametrize(("name", "length"), [("majority", 40), ("previous_token", 24)])
def test_far_beyond_enumeration(cli, name, length, method):
    forced = ["--method", method] if method else []
    result = cli("prove", EXAMPLES / f"{name}.py", "--size", length, "--json", *forced).result
    assert (result["verdict"], result["scope"]["sizes"]) == ("proved", f"length {length}")


@pytest.mark.parametrize("method", [None, "z3"])
def test_a_fault_that_first_shows_at_length_21(method):
    net = Builder([0, 1])
    model = net.positive(net.attend("mean", value=net.embed("v", {0: -1, 1: 1})) - Fraction(1, 20))
    verdict = prove(Conformance(model, "majority"), "1..40", method=method, jobs=1)
    assert (len(verdict.witness.input), sum(verdict.witness.input)) == (21, 11)
    assert verdict.scope.sizes == "length 1 to 20"


def test_saved_queries_come_from_z3(cli, tmp_path):
    result = cli("prove", EXAMPLES / "dyck1.py", "--size", 12, "--emit-smt", "q", "--json").result
    assert (result["verdict"], result["method"]) == ("proved", "z3")
    assert list((tmp_path / "q").glob("*.smt2"))
