"""What is checked: circuits, transformers, and the terms that they are written in."""

from typing import TYPE_CHECKING

from attnproof.models.circuits.circuit import Circuit, Gate
from attnproof.models.circuits.semirings import Semiring, semiring
from attnproof.models.circuits.simulator import Simulator, encode
from attnproof.models.compiler import compile_model
from attnproof.models.constructions import construction
from attnproof.models.constructions.parity import p3, p4, two_layer
from attnproof.models.discovery import lazy_exports
from attnproof.models.errors import InputError, UndecidedError, UndefinedError
from attnproof.models.formats.load import load, save
from attnproof.models.formats.slp import parse_slp
from attnproof.models.programs.crasp import CRasp, parse_crasp, read_crasp
from attnproof.models.programs.rasp_model import from_rasp
from attnproof.models.terms.functions import (
    PI,
    all_of,
    any_of,
    cos,
    dot,
    erf,
    exp,
    gelu,
    implies,
    layer_norm,
    log,
    lookup,
    maximum,
    minimum,
    negate,
    relu,
    rms_norm,
    sign,
    sin,
    sqrt,
    total,
    where,
)
from attnproof.models.terms.letters import Letter, Word
from attnproof.models.terms.node import Term, variable
from attnproof.models.terms.primitives import gelu_tanh, sigmoid, silu, tanh
from attnproof.models.terms.vector import Vector, exact_floats
from attnproof.models.transformer.audit import Audit, audit
from attnproof.models.transformer.builder import Builder
from attnproof.models.transformer.heads import (
    CAUSAL,
    FULL,
    OFFSET,
    Head,
    Mask,
    Relay,
    RelayHead,
    ScanHead,
    as_stage,
    at_key,
    dot_product_head,
    scored_head,
)
from attnproof.models.transformer.matrices import Attention, FeedForward, LayerNorm
from attnproof.models.transformer.model import (
    LENGTH,
    POSITION,
    Embedding,
    Layer,
    Readout,
    Transformer,
)

if TYPE_CHECKING:
    from attnproof.models.weights import (
        Weights,
        ablate,
        from_module,
        from_torch,
        from_tracr,
        load_weights,
        parts_of,
        save_weights,
        weights_of,
    )
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "weights": (
                "Weights",
                "ablate",
                "from_module",
                "from_torch",
                "from_tracr",
                "load_weights",
                "parts_of",
                "save_weights",
                "weights_of",
            )
        },
    )

__all__ = [
    "CAUSAL",
    "FULL",
    "LENGTH",
    "OFFSET",
    "PI",
    "POSITION",
    "Attention",
    "Audit",
    "Builder",
    "CRasp",
    "Circuit",
    "Embedding",
    "FeedForward",
    "Gate",
    "Head",
    "InputError",
    "Layer",
    "LayerNorm",
    "Letter",
    "Mask",
    "Readout",
    "Relay",
    "RelayHead",
    "ScanHead",
    "Semiring",
    "Simulator",
    "Term",
    "Transformer",
    "UndecidedError",
    "UndefinedError",
    "Vector",
    "Weights",
    "Word",
    "ablate",
    "all_of",
    "any_of",
    "as_stage",
    "at_key",
    "audit",
    "compile_model",
    "construction",
    "cos",
    "dot",
    "dot_product_head",
    "encode",
    "erf",
    "exact_floats",
    "exp",
    "from_module",
    "from_rasp",
    "from_torch",
    "from_tracr",
    "gelu",
    "gelu_tanh",
    "implies",
    "layer_norm",
    "load",
    "load_weights",
    "log",
    "lookup",
    "maximum",
    "minimum",
    "negate",
    "p3",
    "p4",
    "parse_crasp",
    "parse_slp",
    "parts_of",
    "read_crasp",
    "relu",
    "rms_norm",
    "save",
    "save_weights",
    "scored_head",
    "semiring",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sqrt",
    "tanh",
    "total",
    "two_layer",
    "variable",
    "weights_of",
    "where",
]
