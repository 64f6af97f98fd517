import math
from fractions import Fraction as F
from pathlib import Path

import pytest

from attnproof.models import Builder, InputError, exp
from attnproof.verify import claim, integers, reals, requires, threshold, words

FLIP_FLOP = (Path(__file__).parents[3] / "examples" / "flip_flop.py").read_text()

CLIPPED = """
from attnproof.models import Builder, relu

def build(exactness):
    net = Builder([0, 1])
    vote = net.attend("mean", value=net.embed("v", {0: -1, 1: 1})) * int(exactness)
    return net.positive(2 * (relu(vote) - relu(vote - 1)) - 1)
"""


def ends(statement, space, **options):
    (found,) = threshold(claim(b=space)(statement), "b", jobs=1, **options)
    return found.fails_at, found.holds_from, found.reason


def test_the_flip_flop_needs_the_golden_ratio_at_length_3(cli, tmp_path):
    (tmp_path / "ff.py").write_text(FLIP_FLOP.replace("reals(1)", "reals(0)"))
    flags = "--parameter slope --size 2..3 --within 1/50 --jobs 1 --json --report plot.html"
    outcome = cli("threshold", "ff.py", *flags.split())
    two, three = ([F(x["fails_at"]), F(x["holds_from"])] for x in outcome.results)
    assert (outcome.status, two) == (0, [0, F(1, 50)])
    assert three[0] < math.log((1 + math.sqrt(5)) / 2) < three[1] <= three[0] + F(1, 50)
    assert "<svg" in (tmp_path / "plot.html").read_text()


def test_the_ends_of_the_range():
    assert ends(lambda b: exp(b) > 5, reals(2)) == (None, 2, None)
    assert ends(lambda b: exp(b) > 5, reals(0, 1)) == (1, None, None)
    assert ends(lambda b: 100 * exp(b) > 1, integers()) == (-5, -4, None)


def test_a_claim_that_holds_early_and_fails_later():
    assert ends(lambda b: (b < 5) | (b > 6), reals(0), within=1)[:2] == (6, 7)


def test_an_undefined_bound_is_stepped_round():
    low, high, reason = ends(lambda b: 1 / b < 3, reals(0, 1), within=F(1, 10))
    assert low <= F(1, 3) < high <= low + F(1, 10)
    assert reason is None


def test_an_undecided_value_is_no_end():
    low, high, reason = ends(lambda b: exp(b) != 2, reals(0, 1), within=F(1, 4))
    assert (low, high) == (None, 1)
    assert "undecided at b = " in reason


def test_requirements_stay_in_force():
    net = Builder()
    model = net.output(net.input("x"))
    stated = requires(layers=5)(claim(b=reals(0, 2))(lambda b: model([b]) > 1))
    (found,) = threshold(stated, "b", jobs=1)
    assert found.holds_from is None
    assert "fails the audit" in found.reason


def test_a_function_from_a_value_to_a_model(cli, tmp_path):
    (tmp_path / "clipped.py").write_text(CLIPPED)
    flags = "--parameter exactness --between 1 8 --within 1 --spec majority --size 5 --jobs 1"
    outcome = cli("threshold", "clipped.py::build", *flags.split(), "--json")
    result = outcome.result
    assert (result["fails_at"], result["holds_from"], result["only_tried"]) == ("2", "3", True)
    assert "Nothing is proved between" in result["notes"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"parameter": "c"}, "it has \\['b'\\]"), ({"parameter": "b", "within": 0}, "above 0")],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        threshold(claim(b=reals())(lambda b: b > 0), **options)


@pytest.mark.parametrize("least", [{1: 9, 2: 1, 3: 0}, {1: 1, 2: 8, 3: 9}])
def test_no_value_outside_the_range_is_tried(least):
    stated = claim(w=words("a", length=range(1, 4)), b=integers(0, 10))(
        lambda w, b: b >= least[len(w)]
    )
    found = threshold(stated, "b", jobs=1)
    assert [x.holds_from for x in found] == [*least.values()]
    assert all(0 <= value <= 10 for x in found for value, _ in x.tried)
