import os
import signal
import sys
import time
from fractions import Fraction
from functools import partial
from subprocess import check_output

import numpy as np
import pytest

from attnproof.models import Builder, InputError, load, load_weights
from attnproof.verify import Conformance, claim, prove, words
from attnproof.verify.engine.verdict import SizeResult
from attnproof.verify.runtime.identity import digest_of
from attnproof.verify.runtime.journal import Journal
from attnproof.verify.runtime.limits import ChildDiedError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work
from attnproof.verify.tracing.user_code import UserFile


def two_jobs():
    return Work.start(Settings(jobs=2))


def test_results_come_in_order_from_other_processes():
    def task(part):
        time.sleep(0.05 * (part == 0))
        return part, os.getpid()

    results = list(two_jobs().map("test", task, range(20), at_once=True))
    assert [part for part, _ in results] == list(range(20))
    assert len({pid for _, pid in results} - {os.getpid()}) == 2


def test_a_lost_workers_part_is_run_again(tmp_path):
    def task(part):
        if part == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    assert list(two_jobs().map("test", task, range(8), at_once=True)) == list(range(8))


def test_a_part_that_always_dies_is_never_skipped():
    def task(part):
        return os.kill(os.getpid(), signal.SIGKILL) if part == 3 else part

    with pytest.raises(ChildDiedError):
        list(two_jobs().map("test", task, range(8), at_once=True))


def test_leaving_early_cancels_the_rest_and_hides_later_errors():
    def task(part):
        if part == 1:
            raise InputError("a later part")
        time.sleep(600 if part else 0.2)
        return os.getpid()

    results = two_jobs().map("test", task, range(8), at_once=True)
    worker = next(results)
    results.close()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


@pytest.mark.parametrize("jobs", [1, 3])
def test_sizes_side_by_side_give_the_shortest_witness(jobs):
    @claim(w=words("ab", length=range(1, 9)))
    def short_of_four_bs(w):
        first_trace = not hasattr(short_of_four_bs, "slowed")
        short_of_four_bs.slowed = True
        time.sleep(first_trace * 2 / 5)
        return w.count("b") < 4

    verdict = prove(short_of_four_bs, jobs=jobs, method="z3")
    assert (verdict.witness.input, verdict.scope.sizes) == (["b"] * 4, "length 1 to 3")


def test_a_journal_returns_plain_data_and_drops_damaged_lines(tmp_path):
    journal = Journal(tmp_path, "claim")
    result = SizeResult({"length": 3}, "proved", "z3", details={"least": Fraction(1, 3)})
    journal.append("digest", [(0, result), (1, np.arange(3)), (2, object()), (3, (True, [2**80]))])
    found = journal.read("digest")
    assert (found[0], found[1].tolist(), found[3], len(found)) == (
        result,
        [0, 1, 2],
        (True, [2**80]),
        3,
    )
    (file,) = journal.folder.iterdir()
    file.write_text(file.read_text().replace("z3", "z4")[:-5])
    assert list(journal.read("digest")) == [1]
    file.rename(file.with_name("other.jsonl"))
    assert journal.read("other") == {}


def conformance(weight=1, limit=0, tolerance=0):
    net = Builder(alphabet=[0, 1])
    model = net.output(net.attend("mean", value=net.embed("bit", {1: weight})))
    table = {"limit": limit}

    def helper(w):
        return max(sum(w), table["limit"])

    return Conformance(model, lambda w: Fraction(helper(w), len(w)), tolerance=tolerance)


def test_a_digest_follows_the_model_the_claim_and_what_its_functions_read():
    used = conformance()
    used.problem({"length": 2}).replay((0, 1))
    assert digest_of(used) == digest_of(conformance()) is not None
    variants = [
        conformance(),
        conformance(weight=2),
        conformance(limit=1),
        conformance(tolerance=1),
    ]
    assert len({digest_of(variant) for variant in variants}) == 4
    assert digest_of(lambda w: w[0]) != digest_of(lambda w: w[1])
    assert digest_of(partial(max, 1)) != digest_of(partial(min, 1))


def test_a_function_that_reads_the_outside_has_no_digest(tmp_path):
    assert digest_of(lambda w: (tmp_path / "answers").read_text()) is None
    assert digest_of(lambda w: os.getenv("ANSWER")) is None
    assert digest_of(lambda w: check_output(["./reference", *w])) is None
    assert digest_of(lambda w: load_weights("folder")(w)) is None
    assert digest_of(lambda w, get=load: get("model.json")(w)) is None


READS_A_GLOBAL = "LIMIT = {}\ndef spec(w): return LIMIT"
EDITED = {
    "helpers/inner.py": (
        READS_A_GLOBAL,
        "import helpers.inner\nspec = lambda w: helpers.inner.spec",
    ),
    "my-packages/helper.py": (READS_A_GLOBAL, "from helper import spec"),
    "site-packages/helper.py": (READS_A_GLOBAL, "from helper import spec"),
    "member/helper.py": (
        "import enum\nclass E(enum.Enum):\n A = 1\n def run(self): return {}\nspec = E.A",
        "from helper import spec",
    ),
    "wrapper/helper.py": (
        "import functools\nclass W: pass\nspec = functools.update_wrapper(W(), len)\nspec.k = {}",
        "from helper import spec",
    ),
    "cached/helper.py": (
        "import functools\nclass S:\n @functools.cache\n def __call__(self): return {}\nspec = S()",
        "from helper import spec",
    ),
}


@pytest.mark.parametrize("name", EDITED)
def test_a_digest_follows_an_edit_of_a_helper(name, tmp_path, monkeypatch):
    (text, main), helper = EDITED[name], tmp_path / name
    helper.parent.mkdir()
    (tmp_path / "main.py").write_text(main)
    monkeypatch.syspath_prepend(helper.parent)

    def digest():
        try:
            return digest_of(UserFile(tmp_path / "main.py").names["spec"])
        finally:
            for module in ("helper", "helpers", "helpers.inner"):
                sys.modules.pop(module, None)

    helper.write_text(text.format(1))
    os.utime(helper, (0, 0))
    before = digest()
    assert before == digest() is not None
    helper.write_text(text.format(22))
    assert digest() != before
