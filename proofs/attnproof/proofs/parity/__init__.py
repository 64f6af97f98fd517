"""PARITY and one-layer sensitivity (Kozachinskiy, Steifer and Wałęga, arXiv 2602.05896)."""

from attnproof.proofs.arrangement import arranged

_THEOREMS = (
    "four-layer-all-lengths",
    "four-layer-causal-all-lengths",
    "one-layer-heads",
    "one-head-sensitivity",
)

CLAIMS = arranged(
    __name__,
    theorems=_THEOREMS,
    examples=("one-layer-polynomials", "one-layer-elimination"),
    given=(*_THEOREMS, "one-head-small"),
)
