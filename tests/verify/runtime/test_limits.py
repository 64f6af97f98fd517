import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
from support.processes import ATTNPROOF, wait_until

from attnproof.verify import claim, integers, prove, words
from attnproof.verify.runtime.isolation import run_isolated
from attnproof.verify.runtime.limits import ChildDiedError, InternalError, OutOfTimeError


def test_a_job_that_ignores_the_time_is_killed():
    before = psutil.Process().children()
    with pytest.raises(OutOfTimeError):
        run_isolated(lambda _: 3 ** (10**10), seconds=0.2)
    assert psutil.Process().children() == before


def test_a_crash_is_a_limit_and_a_bug_is_an_internal_error():
    with pytest.raises(ChildDiedError):
        run_isolated(lambda _: os.kill(os.getpid(), signal.SIGKILL), seconds=30)
    with pytest.raises(InternalError, match="ZeroDivisionError"):
        run_isolated(lambda _: 1 / 0, seconds=30)


def test_a_sweep_keeps_what_it_has():
    @claim(w=words("a", length=range(1, 9)))
    def slow(w):
        time.sleep(600 * (len(w) == 4))
        return True

    verdict = prove(slow, timeout=2, jobs=1)
    assert verdict.kind == "unknown"
    assert verdict.reason.startswith("proved for length 1 to 3; at length 4: timed out")


def test_the_memory_cap_covers_building():
    def pause():
        time.sleep(0.002)

    @claim(n=integers(0, 1))
    def greedy(n):
        hoard = [b"x" * 10**6 for _ in range(400) if not pause()]
        time.sleep(600)
        return bool(hoard)

    verdict = prove(greedy, memory=100)
    assert verdict.kind == "unknown"
    assert "memory" in verdict.reason


def test_a_solver_that_ignores_its_limit_is_killed(cli, tmp_path):
    squarings = "\n".join(f"x{k + 1} := x{k}*x{k} + 1/3" for k in range(30))
    (tmp_path / "a.slp").write_text(f"{squarings}\nz := sign(x30 - 7)^2")
    (tmp_path / "b.slp").write_text("z := 1 + 0*x0")
    outcome = cli("equiv", "a.slp", "b.slp", "--method", "z3", "--timeout", 1, "--json")
    assert (outcome.status, outcome.result["verdict"]) == (3, "unknown")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_command_leaves_no_child(tmp_path, stop):
    if stop == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("only Linux tells a child that its parent was killed")
    (tmp_path / "endless.py").write_text(
        "from attnproof.verify import claim, words\n"
        "endless = claim(w=words('ab', length=25))(lambda w: w == w)\n"
    )
    arguments = ["prove", "endless.py", "--method", "enumerate", "--jobs", "2"]
    # A shell starts its background jobs with Ctrl-C ignored, and their children inherit that.
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [*ATTNPROOF, *arguments], cwd=tmp_path, stderr=subprocess.PIPE, preexec_fn=listening
    ) as command:
        try:
            wait_until(lambda: len(psutil.Process(command.pid).children(recursive=True)) >= 3)
            family = psutil.Process(command.pid).children(recursive=True)
            command.send_signal(stop)
            errors = command.communicate(timeout=60)[1]
        finally:
            command.kill()
    assert command.returncode == (130 if stop == signal.SIGINT else -stop)
    assert b"Traceback" not in errors
    wait_until(lambda: not any(map(_is_alive, family)))


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
