"""Claims about every value of a constant, beside trying inputs on the plain executor."""

import runpy
import tempfile
from pathlib import Path
from random import Random

from harness import Figure, attnproof, timed

EXAMPLES = Path(__file__).parents[1] / "examples"
SAMPLES = 32


def listing_seconds(file, name, length, words):
    """Every word at just one value of the constant, from a sample of them."""
    problem = runpy.run_path(str(EXAMPLES / file))[name].problem({"length": length})
    random = Random(0)
    sample = timed(lambda: [problem.replay(problem.sample(random)) for _ in range(SAMPLES)])
    return sample * words / SAMPLES


def measure():
    baseline = f"every word at one value of the constant (extrapolated from {SAMPLES})"
    for file, name, length, letters in (
        ("temperature.py", "within_a_quarter", 8, 2),
        ("flip_flop.py", "recalls", 20, 3),
    ):
        run = attnproof("prove", EXAMPLES / file, "--size", length, "--jobs", 1)
        listing = listing_seconds(file, name, length, letters**length)
        job = f"`prove examples/{file}` at length {length}, for every value of its constant"
        yield Figure(job, run.seconds, baseline, listing, run.peak_mb)
    with tempfile.TemporaryDirectory() as folder:
        wider = Path(folder) / "flip_flop.py"
        wider.write_text((EXAMPLES / wider.name).read_text().replace("reals(1)", "reals(0)"))
        run = attnproof("threshold", wider, "--parameter", "slope", "--size", 12, "--jobs", 1)
    listing = listing_seconds("flip_flop.py", "recalls", 12, 3**12)
    job = "`threshold` on the flip-flop's slope at length 12, to 1/1000"
    yield Figure(job, run.seconds, baseline, listing, run.peak_mb)
