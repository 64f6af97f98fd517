"""Preisach attention (Frydrych, arXiv 2605.23603)."""

from attnproof.proofs.arrangement import arranged

CLAIMS = arranged(
    __name__,
    theorems=(
        "machines-simulate",
        "one-vector-head-suffices",
        "stack-equals-relays",
        "head-is-rate-independent",
        "range-by-pal",
        "range-by-attention",
        "relay-is-attention",
    ),
    examples=(
        "stack-equals-relays-bounded",
        "head-reads-stack",
        "streaming-equals-head",
        "network-equals-table",
        "transformer-is-stutter-invariant",
        "pumping",
        "since-to-pal",
        "pal-to-since",
        "pal-to-efo",
    ),
    given=("everett-sum", "max-in-constant-depth-all-sizes"),
)
