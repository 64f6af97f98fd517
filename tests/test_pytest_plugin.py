import os
import subprocess
import sys
from pathlib import Path

from support.brackets import BROKEN

MORE = """
from attnproof.verify import About, Note, integers

@claim(x=integers(0, 3))
def holds(x):
    return x * x < 10

@claim(x=integers(0, 3))
def undefined(x):
    return x / x == 1

known_false = recognises_dyck.described(recorded_false=True)
_hidden = recognises_dyck
argued = Note(About("argued"))

def test_ordinary():
    assert dyck("()")
"""


def run_pytest(*arguments):
    command = [sys.executable, "-m", "pytest", "-p", "attnproof.pytest_plugin", "-v", *arguments]
    alone = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, env=alone, capture_output=True, text=True).stdout


def test_claims_are_collected_and_a_failure_shows_its_witness(cli):
    Path("test_brackets.py").write_text(BROKEN + MORE)
    output = run_pytest()
    for line in (
        "recognises_dyck FAILED",
        "holds PASSED",
        "undefined FAILED",
        "known_false PASSED",
        "argued SKIPPED",
        "2 failed, 3 passed, 1 skipped",
        'input     [")", "("]',
        "attnproof replay out/test_brackets/recognises_dyck.json",
    ):
        assert line in output
    assert cli("replay", "out/test_brackets/recognises_dyck.json").status == 1
    fuzzed = run_pytest(
        "--attnproof-fuzz=50", "--attnproof-size=2", "-m", "attnproof", "-k", "dyck"
    )
    assert "(hypothesis, " in fuzzed


def test_the_plugin_imports_nothing_of_the_checker():
    code = (
        "import attnproof.pytest_plugin, sys; print([m for m in sys.modules if 'attnproof.' in m])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "['attnproof.pytest_plugin']"
