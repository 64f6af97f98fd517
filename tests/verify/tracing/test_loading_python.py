"""A file means what it would mean under `python file.py`, and loses no claim."""

import os
import sys

import pytest
from support.processes import python

HEAD = "from attnproof.models import *\nfrom attnproof.verify import *\n"
AT_MOST = f"""{HEAD}
@claim(w=words("ab", length=4))
def few(w):
    {{}}
    return w.count("a") <= limit
"""
COUNTER = f"""{HEAD}
net = Builder("ab")
model = net.accept(net.attend("share", value=net.embed("a", dict(a=1))) * net.length("n") >= 2)
"""


def verdicts(outcome):
    return [result["verdict"] for result in outcome.results]


def test_two_files_each_see_their_own_neighbour(cli, faults):
    old, new = (faults / "neighbours" / side / "claims.py" for side in ("old", "new"))
    assert verdicts(cli("prove", old, new, "--json")) == ["proved", "refuted"]
    assert cli("equiv", f"{old}::model", f"{new}::model").status == 1


def test_a_neighbour_comes_before_the_search_path(faults, tmp_path):
    folder = faults / "neighbours"
    command = "-m", "attnproof.verify", "prove", folder / "new" / "claims.py"
    done = python(*command, cwd=tmp_path, PYTHONPATH=str(folder / "old"))
    assert done.stdout.startswith("REFUTED")


@pytest.mark.parametrize("start", ["fork", "fresh"])
@pytest.mark.parametrize(
    ("module", "line"),
    [
        ("tools/sizes.py", "from tools.sizes import limit"),
        ("sizes.py", "import importlib; limit = importlib.import_module('sizes').limit"),
        ("random.py", "from random import limit"),  # which attnproof has loaded
        ("sched.py", "from sched import limit"),  # which it has not
    ],
)
def test_late_imports_find_the_files_own_neighbours(cli, files, monkeypatch, start, module, line):
    monkeypatch.setenv("ATTNPROOF_START", start)
    for side, limit in (("old", 4), ("new", 3)):
        files({f"{side}/{module}": f"limit = {limit}", f"{side}/c.py": AT_MOST.format(line)})
    path, library = list(sys.path), sys.modules["random"]
    assert verdicts(cli("prove", "old/c.py", "new/c.py", "--json")) == ["proved", "refuted"]
    assert (sys.path, sys.modules["random"]) == (path, library)
    assert not {"sizes", "tools"} & sys.modules.keys()


def test_a_neighbour_named_like_a_library_does_not_reach_attnproof(files, tmp_path):
    files({"c/z3.py": "1 / 0", "c/flint.py": "1 / 0", "c/c.py": AT_MOST.format("limit = 4")})
    done = python("-m", "attnproof.verify", "prove", "c/c.py", "--report", "r.md", cwd=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("start", ["fork", "fresh"])
def test_what_one_file_changes_does_not_reach_the_next(cli, files, monkeypatch, start):
    monkeypatch.setenv("ATTNPROOF_START", start)
    changes = "import os, sizes\nsizes.limit = 3\nos.environ['EXTRA'] = '1'\nos.chdir('..')\n"
    late = AT_MOST.format("import os, sizes; limit = sizes.limit + len(os.getenv('EXTRA', ''))")
    files({"sizes.py": "limit = 2", "a.py": changes + late, "b.py": late})
    here, outcome = os.getcwd(), cli("prove", "a.py", "b.py", "--json")
    assert verdicts(outcome) == ["proved", "refuted"]
    assert (outcome.results[1]["witness"]["expected"], os.getcwd()) == ("<= 2", here)


def test_a_specification_imports_from_its_own_folder(cli, files):
    spec = "def spec(w):\n    from build import least\n    return w.count('a') >= least"
    files({"m/build.py": COUNTER + "least = 2", "m/m.py": "from build import model"})
    files({"s/build.py": "least = 3", "s/s.py": spec, "m/s.py": spec})
    assert cli("check", "m/m.py", "--spec", "m/s.py::spec", "--size", 4).status == 0
    assert cli("check", "m/m.py", "--spec", "s/s.py::spec", "--size", 4).status == 1


def test_a_claim_that_a_loop_overwrites_is_decided_and_replayed(cli, faults):
    outcome = cli("prove", faults / "claim_dropped.py", "--json")
    assert verdicts(outcome) == ["refuted", "proved"]
    assert cli("replay", outcome.results[0]["witness"]["file"]).status == 1


@pytest.mark.parametrize(
    "keeping",
    ["table = {'x': made(3)}", "nested = [[made(3)]]", "made(3)", "class Suite: one = made(3)"],
)
def test_no_claim_is_dropped_wherever_it_is_kept(cli, files, keeping):
    made = "def made(k): return claim(w=words('ab', length=4))(lambda w: w.count('a') <= k)\n"
    files({"c.py": f"{HEAD}{made}true = made(4)\n{keeping}"})
    assert verdicts(cli("prove", "c.py", "--json")) == ["proved", "refuted"]


def test_parts_of_claims_and_claims_that_the_file_decided_are_not_added(cli, files):
    text = """
def build():
    short = Conformance(model, lambda w: w.count("a") >= 2, length=3)
    return Argument(About("whole"), lambda: [short], bounded=short)
whole = build()
audited = requires(layers=1)(Conformance(model, lambda w: w.count("a") > 1).described(name="x"))
assert prove(Conformance(model, lambda w: True)).refuted
"""
    files({"c.py": COUNTER + text})
    assert verdicts(cli("prove", "c.py", "--json")) == ["proved", "proved"]


def test_a_specification_in_a_loop_is_refused(cli, faults):
    outcome = cli("prove", faults / "spec_late_binding.py")
    assert (outcome.status, outcome.out) == (2, "")
    assert "spec_late_binding.py:8: k was given another value" in outcome.err


@pytest.mark.parametrize(
    "made",
    [
        "Conformance(model, at_least)",
        "Conformance(model, functools.partial(at_least))",
        "Conformance(model, functools.cache(at_least))",
        "Conformance(model, Judge().judge)",
        "Conformance(model, Spec('s', lambda w: table['f'](w)))",
        "Conformance(model, lambda w: w.count('a') >= sizes.k)",
        "Argument(About('a'), lambda: [Obligation('o', variable('x') ** 2 + k >= 2)])",
        "requires(Requirement('r', lambda m: None if k else 'no'))(Conformance(model, 'first'))",
        "Note(About('n'), lambda: [str(k)])",
    ],
)
def test_every_callable_gets_the_binding_check(cli, files, made):
    text = f"""
import functools, sizes
def at_least(w): return w.count("a") >= k
table = dict(f=at_least)
class Judge:
    def judge(self, w): return w.count("a") >= k
claims = []
for k in (1, 2):
    sizes.k = k
    claims.append({made})
"""
    files({"c.py": COUNTER + text, "sizes.py": ""})
    outcome = cli("prove", "c.py")
    assert outcome.status == 2
    assert "k was given another value" in outcome.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("k = variable('k')\nObligation('o', implies(k in {1, 2}, k > 5))", "a set member"),
        ("{1: 5}.get(variable('k'), 0)", "a dict key"),
        (
            "net = Builder(); x = net.map('x', net.input('raw') - 100)\n"
            "c = claim(x=reals(0))(lambda x, channel=x: channel >= 0)",
            "reads 'x', which is no input",
        ),
        (
            "import random\ndef build():\n    net = Builder('ab')\n"
            "    return net.output(net.embed('x', {'a': random.getrandbits(64)}))\n"
            "c = claim(w=words('ab', length=1))(lambda w: build()(w) >= 0)",
            "says something else",
        ),
    ],
)
def test_python_that_would_mean_something_else_is_refused(cli, files, text, cause):
    files({"c.py": HEAD + text})
    outcome = cli("prove", "c.py")
    assert outcome.status == 2
    assert cause in outcome.err


def test_pytest_collects_marked_listed_and_overwritten_claims(files, faults, tmp_path):
    more = """
import pytest
false = lambda: claim(w=words("ab", length=1))(lambda w: w[0] == "a")
listed, used = [false()], [false()]
marked = pytest.mark.filterwarnings("default")(false())
class TestInside:
    inside = false()
@pytest.mark.parametrize("each", used)
def test_an_ordinary_test_keeps_its_own(each):
    assert each.sizes
"""
    files({"test_c.py": (faults / "claim_dropped.py").read_text() + more})
    assert "4 failed, 2 passed" in python("-m", "pytest", "-q", cwd=tmp_path).stdout
