"""A word of unknown length lacks some of what a word has, and no claim may profit from that."""

import pytest

CLAIM = """
from attnproof.verify import claim, words

@claim(w=words("ab", length="all"))
def short(w):
{body}
"""
BODIES = {
    "a missing method": "try:\n    w.index\nexcept AttributeError:\n    return w.length > 0\n",
    "hasattr": "if not hasattr(w, 'index'):\n    return w.length > 0\n",
    "its type": "if not isinstance(w, tuple):\n    return w.length > 0\n",
}


@pytest.mark.parametrize("name", BODIES)
def test_a_claim_that_is_true_only_of_the_stand_in_is_not_proved(name, cli, tmp_path):
    lines = [*BODIES[name].splitlines(), "return w.length < 100"]
    (tmp_path / "c.py").write_text(CLAIM.format(body="\n".join(f"    {x}" for x in lines)))
    result = cli("prove", "c.py", "--json", "--timeout", 3, "--method", "counters").result
    assert result["verdict"] == "unknown"
    assert "c.py" in result["reason"]


COUNTER = "seen = [0]\n\ndef early():\n    seen[0] += 1\n    return seen[0] < 100\n"


@pytest.mark.parametrize("module", ["helpers", "tools.helpers"])
@pytest.mark.parametrize("late", [False, True])
def test_state_in_an_imported_module_is_no_constant(module, late, cli, files):
    line = f"import {module}\n"
    body = f"    {line}" * late + f"    {module}.seen[0] = 0\n"
    body += f"    return w.every_position(lambda k: {module}.early())"
    files({f"{module.replace('.', '/')}.py": COUNTER, "c.py": line + CLAIM.format(body=body)})
    result = cli("prove", "c.py", "--json", "--timeout", 3, "--method", "automaton").result
    assert result["verdict"] == "unknown"
    assert "called once for all positions" in result["reason"]
