"""Softmax transformers that compute PARITY."""

from itertools import accumulate
from typing import Any

from attnproof.models import Term, Transformer, p3, p4, two_layer
from attnproof.proofs.parity.all_lengths import SHORT, all_lengths
from attnproof.verify import About, Claim, Conformance, claim, requires, words
from attnproof.verify.softmax import POLYNOMIAL_ENCODINGS

_FOUR = "Kozachinskiy, Steifer and Wałęga, arXiv 2602.05896"
_OURS = "The model is our reconstruction from a summary, and its constants are not the authors'."
_LENGTHS = range(1, 17)


def _audited(statement: Claim, model: Transformer, **properties: Any) -> Claim:
    """Softmax over dot products, one hidden ReLU layer for each layer, and no layer norm."""
    return requires(
        model,
        POLYNOMIAL_ENCODINGS,
        pooling="softmax",
        relay_heads=0,
        bilinear=True,
        activations="relu",
        activation_depth=1,
        layer_norm=False,
        **properties,
    )(statement)


def _four_layers(statement: Claim, model: Transformer, masks: str) -> Claim:
    return _audited(statement, model, layers=4, length_dependent=False, masks=masks)


def _parity(model: Transformer, name: str, subject: str, source: str, note: str = _OURS) -> Claim:
    return Conformance(model, "parity", length=_LENGTHS).described(
        name=f"parity/{name}",
        statement=f"{subject} outputs 1 at the last position exactly on an odd number of ones.",
        source=source,
        notes=(note,),
    )


def _prefixes(model: Transformer) -> Claim:
    @claim(w=words((0, 1), length=_LENGTHS))
    def every_prefix(w: Any) -> Term:
        same: Term = model(w) == [ones % 2 for ones in accumulate(w)]
        return same

    return every_prefix.described(
        name="parity/four-layer-prefixes",
        statement="With causal attention, P4 outputs at every position the parity of its prefix.",
        source=_FOUR,
        notes=(_OURS,),
    )


def _every_length(model: Transformer, name: str, subject: str) -> Claim:
    about = About(
        f"parity/{name}",
        f"At every length from 1 on, {subject} outputs 1 exactly on an odd number of ones.",
        _FOUR,
        inputs="all non-empty words over {0, 1}",
        notes=(_OURS, f"Counting covers the lengths up to {SHORT}, and inequalities all others."),
    )
    return all_lengths(model, about)


_FULL, _CAUSAL, _EVERYWHERE = p4(), p4(causal=True), p4(causal=True, every_position=True)
_THREE, _TWO = p3(), two_layer()

CLAIMS = [
    _four_layers(_parity(_FULL, "four-layer", "P4", _FOUR), _FULL, "none"),
    _four_layers(
        _parity(_CAUSAL, "four-layer-causal", "With causal attention, P4", _FOUR), _CAUSAL, "causal"
    ),
    _four_layers(_prefixes(_EVERYWHERE), _EVERYWHERE, "causal"),
    _four_layers(_every_length(_FULL, "four-layer-all-lengths", "P4"), _FULL, "none"),
    _four_layers(
        _every_length(_CAUSAL, "four-layer-causal-all-lengths", "P4 with causal attention"),
        _CAUSAL,
        "causal",
    ),
    _audited(
        _parity(_THREE, "three-layer", "P3", "arXiv 2501.02535"),
        _THREE,
        layers=3,
        length_dependent=False,
    ),
    _audited(
        _parity(
            _TWO,
            "two-layer",
            "The two-layer model, whose encoding reads the length,",
            "Chiang and Cholak, 2022",
            "The model is our reconstruction.",
        ),
        _TWO,
        layers=2,
        length_dependent=True,
    ),
]
