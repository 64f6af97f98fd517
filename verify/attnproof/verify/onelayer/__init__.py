"""What one layer of attention can compute: threshold polynomials, and limits for all weights."""

from attnproof.verify.onelayer.agreement import ThresholdAgreement
from attnproof.verify.onelayer.lower_bounds import (
    HeadsNeeded,
    OneHeadLimit,
    first_excluded_length,
    majority_sensitivity,
    one_head_bound,
)
from attnproof.verify.onelayer.parity_family import OneLayerParity
from attnproof.verify.onelayer.polynomials import Thresholds, thresholds

__all__ = [
    "HeadsNeeded",
    "OneHeadLimit",
    "OneLayerParity",
    "ThresholdAgreement",
    "Thresholds",
    "first_excluded_length",
    "majority_sensitivity",
    "one_head_bound",
    "thresholds",
]
