"""Loading dense weights, beside making a rational of each."""

import sys
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

from harness import Figure, timed

from attnproof.models import load

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def measure() -> Iterator[Figure]:
    from support.weights import dense_torch

    weights = dense_torch(0, width=128, hidden=520, layers=2)
    floats = [x for array in weights.arrays.values() for x in array.ravel().tolist()]
    with tempfile.TemporaryDirectory() as scratch:
        folder = weights.write(Path(scratch))
        seconds = timed(lambda: load(folder))
    yield Figure(
        f"`load` a folder of {len(floats):,} dense weights",
        seconds,
        "making a `Fraction` of each weight",
        timed(lambda: list(map(Fraction, floats))),
        target="under 1 s",
        met=seconds < 1,
    )
