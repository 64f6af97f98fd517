"""A check works in whatever state its process is, and what it has finished is not lost."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.brackets import BROKEN
from support.processes import ATTNPROOF, python

from attnproof.models import InputError, clock
from attnproof.models.jit import compiled
from attnproof.verify import claim, integers, prove
from attnproof.verify.runtime import cluster_worker
from attnproof.verify.runtime.isolation import run_isolated
from attnproof.verify.runtime.journal import Journal
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work

NOTEBOOK = '''
import linecache, tempfile, threading
from attnproof.verify import *

def hold():
    tempfile._once_lock.acquire()
    threading.Event().wait()

threading.Thread(target=hold, daemon=True).start()
while not tempfile._once_lock.locked():
    pass
cell = """
@claim(x=integers(0, 3))
def small(x):
    assume(x != 2)
    with tempfile._once_lock:
        return x < 4
"""
linecache.cache["<cell>"] = len(cell), None, cell.splitlines(True), "<cell>"
names = {k: x for k, x in globals().items() if k != "__file__"}
exec(compile(cell, "<cell>", "exec"), names)
print(prove(names["small"], timeout=60).require().scope.assumptions)
'''


def test_a_notebook_cell_is_proved_while_another_thread_holds_a_lock(files, tmp_path):
    files({"main.py": NOTEBOOK})
    done = python("main.py", cwd=tmp_path)
    assert done.stdout == "('x != 2',)\n", done.stderr


def test_every_kind_of_command_works_in_a_fresh_interpreter(cli, monkeypatch, root):
    monkeypatch.setenv("ATTNPROOF_START", "fresh")
    assert run_isolated(lambda _: "pytest" in sys.modules, seconds=60) is False
    Path("b.py").write_text(BROKEN)
    outcome = cli("prove", "b.py", "--report", "r.md", "--json")
    assert outcome.result["witness"]["input"] == [")", "("]
    assert "left out" not in Path("r.md").read_text()
    assert cli("replay", outcome.result["witness"]["file"]).status == 1
    assert cli("fuzz", "b.py").status == 1
    assert cli("simulate", root / "examples" / "determinant.slp").status == 0
    assert cli("run", "pal", "0,1").status == 0


def test_workers_start_fresh_too(monkeypatch):
    monkeypatch.setenv("ATTNPROOF_START", "fresh")
    work = Work.start(Settings(jobs=2))
    assert list(work.map("squares", lambda x: x * x, range(5), at_once=True)) == [0, 1, 4, 9, 16]


def test_what_cannot_travel_is_forked_or_else_refused(monkeypatch):
    lock, stop = threading.Lock(), threading.Event()
    holds = claim(x=integers(0, 1))(lambda x: (x < 2) & (not lock.locked()))
    threading.Thread(target=stop.wait).start()
    try:
        monkeypatch.setenv("ATTNPROOF_START", "auto")
        assert prove(holds).proved
    finally:
        stop.set()
    monkeypatch.setenv("ATTNPROOF_START", "fresh")
    with pytest.raises(InputError, match="cannot be sent to a fresh interpreter"):
        prove(holds)


def test_time_with_the_clock_stopped_is_outside_every_limit():
    def compiling(_):
        with clock.stopped():
            time.sleep(3.5)
        return "done"

    assert run_isolated(lambda _: run_isolated(compiling, seconds=3), seconds=3) == "done"


def test_a_kernel_compiles_with_the_clock_stopped_and_no_cache(monkeypatch):
    changes, names = [], {}
    monkeypatch.setattr(clock, "on_change", changes.append)
    exec("def double(x): return 2 * x", names)  # numba has nowhere to keep code without a file
    assert compiled(names["double"])(21) == 42
    assert changes[:2] == [True, False]


def test_a_worker_on_another_python_is_named_at_once():
    pytest.importorskip("distributed")
    _, error = cluster_worker.run_part(("3.99", ""), "", b"", b"", 1, 1)
    assert "and this check 3.99" in str(error)


@pytest.mark.parametrize("order", [1, -1])
def test_a_faulty_claim_costs_no_other_verdict(cli, faults, order):
    targets = [f"{faults}/json_lost.py::{name}" for name in ("good", "typo")[::order]]
    outcome = cli("prove", *targets, "--json", "--report", "r.html")
    assert (outcome.status, "not in the alphabet" in outcome.err) == (2, True)
    assert [result["verdict"] for result in outcome.results] == ["proved", "unknown"][::order]
    assert "PROVED" in Path("r.html").read_text()


def test_progress_that_cannot_be_saved_is_only_a_warning(tmp_path, capsys):
    (tmp_path / "progress").write_text("in the way")
    Journal(tmp_path, "claim").append("digest", [(0, 1)])
    assert "progress is not saved" in capsys.readouterr().err


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_a_closed_standard_output_loses_no_report(faults, tmp_path, flags):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*ATTNPROOF, "prove", faults / "claim_dropped.py", "--report", "r.md", *flags]
    assert subprocess.run(command, stdout=writer, cwd=tmp_path).returncode == 141
    os.close(writer)
    assert "1 proved, 1 refuted" in (tmp_path / "r.md").read_text()
