"""How the layer-by-layer proof of a token-reading program grows with the length."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Figure, timed

_TOKENS = "abcd"
_SHORT, _LONG = 6, 60


def _histogram():
    from tracr.rasp import rasp

    return rasp.SelectorWidth(rasp.Select(rasp.tokens, rasp.tokens, rasp.Comparison.EQ))


def _compile(parent: Path) -> None:
    from tracr.compiler import compiling

    from attnproof.models import from_tracr, save_weights

    for length in (_SHORT, _LONG):
        compiled = compiling.compile_rasp_to_model(
            _histogram(), set(_TOKENS), length + 1, mlp_exactness=20_000
        )
        save_weights(from_tracr(compiled), parent / str(length))


def measure():
    from attnproof.models import load
    from attnproof.verify import Conformance, prove

    with tempfile.TemporaryDirectory() as parent:
        subprocess.run([sys.executable, __file__, parent], check=True)  # JAX starts threads
        short, long = (
            Conformance(load(Path(parent) / str(n)), _histogram(), length=n)
            for n in (_SHORT, _LONG)
        )

    def seconds(claim, method):
        return timed(lambda: prove(claim, jobs=1, method=method).require())

    seconds(short, "layers")
    small, large = seconds(short, "layers"), seconds(long, "layers")
    yield Figure(
        f"Tracr's histogram over {len(_TOKENS)} tokens at length {_LONG}, layer by layer",
        large,
        f"the same at length {_SHORT}",
        small,
        growth=f"x{large / small:.1f} from length {_SHORT} to {_LONG}",
        target="at most x300",
        met=large <= 300 * small,
    )


if __name__ == "__main__":
    _compile(Path(sys.argv[1]))
