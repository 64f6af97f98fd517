"""`prove --lean` as a whole process, beside the same proof without Lean."""

import shutil
import tempfile
from pathlib import Path

from harness import Figure, attnproof

EXAMPLES = Path(__file__).parents[1] / "examples"


def measure():
    if shutil.which("lean") is None:
        return
    with tempfile.TemporaryDirectory() as folder:
        certified = ("--lean", folder, "--require", "certified")
        attnproof("prove", EXAMPLES / "majority.py", *certified)  # compiles the library
        for name in (
            "majority.py",
            "dyck1.py",
            "previous_token.py",
            "anbncn.py",
            "induction_head.py",
        ):
            run, plain = (attnproof("prove", EXAMPLES / name, *flags) for flags in (certified, ()))
            yield Figure(
                f"`prove {name} --lean`, all lengths",
                run.seconds,
                "without Lean",
                plain.seconds,
                run.peak_mb,
                target="within 60 s",
                met=run.seconds <= 60,
            )
