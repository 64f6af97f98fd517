"""Tools for softmax models: arguments about every length, and the precision study."""

from attnproof.verify.precision.study import LengthStudy, Study, study_precision
from attnproof.verify.softmax.encodings import POLYNOMIAL_ENCODINGS
from attnproof.verify.softmax.unfolding import (
    HeadTerms,
    Unfolded,
    logarithm_of,
    plugged,
    reads,
    unfold,
)

__all__ = [
    "POLYNOMIAL_ENCODINGS",
    "HeadTerms",
    "LengthStudy",
    "Study",
    "Unfolded",
    "logarithm_of",
    "plugged",
    "reads",
    "study_precision",
    "unfold",
]
