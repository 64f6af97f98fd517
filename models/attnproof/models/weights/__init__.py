"""Compiled and trained weights as models: folders on disk, and live Tracr and PyTorch objects."""

from attnproof.models.weights.ablation import ablate, parts_of
from attnproof.models.weights.folder import Weights, load_weights, save_weights, weights_of
from attnproof.models.weights.modules.importing import from_module
from attnproof.models.weights.torch_import import from_torch
from attnproof.models.weights.tracr_import import from_tracr

__all__ = [
    "Weights",
    "ablate",
    "from_module",
    "from_torch",
    "from_tracr",
    "load_weights",
    "parts_of",
    "save_weights",
    "weights_of",
]
