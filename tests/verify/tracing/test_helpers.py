"""A helper in another file may no more tell a stand-in from a token than the claim itself may."""

import pytest
from support.processes import python

CLAIM = """
from attnproof.verify import claim, prove, words
from attnproof.models import implies
{top}

@claim(w=words([0, 1, "+"], length=2))
def digits_repeat(w):
    {inside}
    return implies({helper}(w[0]), w[1] == w[0])
"""
HELPERS = {
    "isinstance": "def is_digit(t):\n    return isinstance(t, int)",
    "type": "def is_digit(t):\n    return type(t) == int",
    "is": "ONE = 1\ndef is_digit(t):\n    return t is ONE",
    "match": "def is_digit(t):\n match t:\n  case int(): return True\n return False",
    "except": "def is_digit(t):\n try: return t.real >= 0\n except Exception: return False",
    "a second helper": "def is_digit(t):\n return f(t)\ndef f(t):\n return isinstance(t, int)",
    "a method": "class A:\n def f(self, t):\n  return isinstance(t, int)\nis_digit = A().f",
}
IMPORTS = {
    "from": ("from tools.kinds import is_digit", "pass", "is_digit"),
    "dotted": ("import tools.kinds", "pass", "tools.kinds.is_digit"),
    "late": ("", "from tools.kinds import is_digit", "is_digit"),
}


def written(files, helper, way="from", tail=""):
    top, inside, name = IMPORTS[way]
    source = CLAIM.format(top=top, inside=inside, helper=name)
    files({"tools/kinds.py": helper, "c.py": source + tail})


@pytest.mark.parametrize("name", HELPERS)
def test_each_test_of_a_type_is_refused_at_the_helpers_line(name, cli, files):
    written(files, HELPERS[name])
    outcome = cli("prove", "c.py")
    assert outcome.status == 2
    assert "kinds.py:" in outcome.err


@pytest.mark.parametrize("way", ["dotted", "late"])
def test_however_the_helper_is_imported(way, cli, files):
    written(files, HELPERS["isinstance"], way)
    outcome = cli("prove", "c.py")
    assert outcome.status == 2
    assert "kinds.py:2: a symbolic value is only a stand-in" in outcome.err


def test_a_helper_that_asks_each_token_gives_the_right_verdict(cli, files):
    written(files, "def is_digit(t):\n    return t.map(lambda x: isinstance(x, int))")
    assert cli("prove", "c.py", "--json").result["verdict"] == "refuted"


ON_NUMBERS = """
from attnproof.verify import claim, integers
from tools import f

@claim(x=integers(0, 3))
def at_most(x):
    return f(x) <= {most}
"""
FOR_BOTH_KINDS = {
    "isinstance": "def f(x):\n return min(x, 9) if isinstance(x, int) else x + 0",
    "type": "f = lambda x: int(x) if type(x) == int else x",
    "except": "def f(x):\n try: x = sum(x)\n except TypeError: pass\n return x",
}


@pytest.mark.parametrize("name", FOR_BOTH_KINDS)
@pytest.mark.parametrize(("most", "verdict"), [(3, "proved"), (2, "refuted")])
def test_a_helper_may_serve_both_numbers_and_stand_ins(name, most, verdict, cli, files):
    files({"tools.py": FOR_BOTH_KINDS[name], "c.py": ON_NUMBERS.format(most=most)})
    assert cli("prove", "c.py", "--json").result["verdict"] == verdict


@pytest.mark.parametrize(
    "helper",
    [
        "def f(x):\n return x if isinstance(x, int) else 0",
        "def f(x):\n return sum(y for y in [x] if isinstance(y, int))",
        "def f(x):\n try: return x.numerator\n except AttributeError: return 0",
    ],
)
def test_but_not_drop_a_stand_in(helper, cli, files):
    files({"tools.py": helper, "c.py": ON_NUMBERS.format(most=2)})
    outcome = cli("prove", "c.py")
    assert outcome.status == 2
    assert "tools.py:" in outcome.err


@pytest.mark.parametrize("start", ["fork", "fresh"])
def test_a_script_is_checked_too(start, files, tmp_path):
    written(files, HELPERS["isinstance"], tail="\nprint(prove(digits_repeat))\n")
    done = python("c.py", cwd=tmp_path, ATTNPROOF_START=start)
    assert "PROVED" not in done.stdout
    assert "kinds.py:2: a symbolic value is only a stand-in" in done.stderr


def is_list(x):
    return isinstance(x, list | tuple)


def test_a_helper_is_left_as_it_was():
    from attnproof.verify import claim, words

    before = is_list.__code__
    whole = claim(w=words("ab", length=2))(lambda w: is_list(w))
    assert whole.problem({"length": 2}).trace.goal is True
    assert is_list.__code__ is before
