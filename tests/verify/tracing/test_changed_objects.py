"""Claims that are made in a loop must not all read the last contents of one object."""

import pytest
from support.processes import python

HEAD = """
import argparse, dataclasses, functools, numpy
from attnproof.models import Builder
from attnproof.verify import Conformance, claim, words

@dataclasses.dataclass(slots=True)
class Slotted:
    most: int = 0

class Plain:
    most = 0
    def set(self, most):
        self.most = most
    def spec(self, w):
        return int(self.most >= 3)

net = Builder("ab")
always = net.accept(net.embed("a", dict(a=1)) >= 0)
"""
# At most 1 is false, and at most 3 is true.
LOOP = """
held = {start}
for most in (1, 3):
    {change}
    @claim(w=words("ab", length=3))
    def few(w{default}):
        return w.count("a") <= {read}
"""
CHANGES = {
    "a dict": ("{}", "held['most'] = most", "held['most']"),
    "a dict that grows": ("{}", "held[most] = most", "max(held.values())"),
    "a list": ("[0]", "held[0] = most", "held[0]"),
    "a list that grows": ("[]", "held.append(most)", "held[-1]"),
    "a set": ("set()", "held.add(most)", "max(held)"),
    "a nested list": ("{'a': ([0],)}", "held['a'][0][0] = most", "held['a'][0][0]"),
    "an array": ("numpy.zeros(1, int)", "held[0] = most", "int(held[0])"),
    "an object": ("Plain()", "held.most = most", "held.most"),
    "a setter": ("Plain()", "held.set(most)", "held.most"),
    "slots": ("Slotted()", "held.most = most", "held.most"),
    "a class": ("Plain()", "Plain.most = most", "held.most"),
    "a namespace": ("argparse.Namespace()", "held.most = most", "held.most"),
}


def looped(start, change, read, default=""):
    return HEAD + LOOP.format(start=start, change=change, read=read, default=default)


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_in_place_is_refused(name, cli, files):
    files({"c.py": looped(*CHANGES[name])})
    outcome = cli("prove", "c.py")
    assert outcome.status == 2
    assert "held was changed in place" in outcome.err


def test_a_default_argument_is_no_copy(cli, files):
    files({"c.py": looped(*CHANGES["a dict"], default=", held=held")})
    assert cli("prove", "c.py").status == 2


@pytest.mark.parametrize(
    "spec", ["held.spec", "functools.partial(lambda own, w: own.spec(w), held)"]
)
def test_so_is_one_behind_a_specification(spec, cli, files):
    loop = f"held = Plain()\nfor held.most in (1, 3):\n    Conformance(always, {spec}, length=2)\n"
    files({"c.py": HEAD + loop})
    outcome = cli("prove", "c.py")
    assert outcome.status == 2
    assert "changed in place" in outcome.err


@pytest.mark.parametrize(
    "parts",
    [
        ("{}", "held['most'] = most", "held['most']", ", held=dict(held)"),
        ("{}", "held[most] = most", "held[most]", ", most=most"),
        ("[]", "held.append(most)", "held[k]", ", k=len(held) - 1"),
        ("Plain()", "held.last = most", "most + held.most", ", most=most"),
    ],
    ids=["a copy", "a table that fills", "a list that fills", "an attribute that is not read"],
)
def test_claims_that_keep_their_own_values_get_their_own_verdicts(parts, cli, files):
    files({"c.py": looped(*parts)})
    verdicts = [result["verdict"] for result in cli("prove", "c.py", "--json").results]
    assert sorted(verdicts) == ["proved", "refuted"]


def test_a_specification_may_keep_a_log(cli, files):
    source = """
log, calls = [], {"count": 0}

def spec(w):
    log.append(w)
    calls["count"] += 1
    return 1

accepts = Conformance(always, spec, length=2)
spec("ab")
"""
    files({"c.py": HEAD + source})
    assert cli("prove", "c.py").status == 0


def test_a_script_may_change_a_setting_and_prove_again(files, tmp_path):
    source = """
from attnproof.verify import prove

held = Plain()
spec = Conformance(always, held.spec, length=2)

@claim(w=words("ab", length=3))
def few(w):
    return w.length * held.most >= 9

for held.most in (1, 3):
    print(prove(few).kind, prove(few, "all").kind, prove(spec).kind)
"""
    files({"c.py": HEAD + source})
    assert python("c.py", cwd=tmp_path).stdout.split() == ["refuted"] * 3 + ["proved"] * 3
