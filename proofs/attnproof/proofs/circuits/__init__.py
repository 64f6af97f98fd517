"""Average-hard attention and arithmetic circuits (Ehrmuth and Strieker, arXiv 2605.04683)."""

from attnproof.proofs.arrangement import arranged

_THEOREMS = ("simulate-u7", "simulate-s9", "simulate-d9", "simulate-h8", "upper-bound-all-lengths")

CLAIMS = arranged(
    __name__,
    theorems=_THEOREMS,
    examples=("enumerate-u7", "enumerate-s9", "enumerate-d9", "enumerate-h8"),
    given=_THEOREMS,
)
