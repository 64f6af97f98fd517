import os
import subprocess
import sys
import time

ATTNPROOF = (sys.executable, "-m", "attnproof.verify")


def wait_until(condition, seconds=120):
    """The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def python(*arguments, cwd=None, **environment):
    """A process of its own, which chooses how to start its children as a user's would."""
    inherited = {k: x for k, x in os.environ.items() if k != "ATTNPROOF_START"}
    return subprocess.run(
        [sys.executable, "-B", *map(str, arguments)],
        cwd=cwd,
        env=inherited | environment,
        capture_output=True,
        text=True,
    )
