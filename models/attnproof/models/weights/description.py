"""`model.json`: how to run the arrays of a weights folder."""

import math
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeAlias, get_args

import msgspec
import numpy as np

from attnproof.models.errors import InputError
from attnproof.models.weights.flow import Step

FORMAT = "attnproof-weights/1"
WITH_COMPARISON = "attnproof-weights/2"  # adds `compared_lengths`
WITH_STEPS = "attnproof-weights/3"  # adds the family `module`
MAX_LAYERS = 1024

Family: TypeAlias = Literal["tracr", "torch_encoder", "alta"]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1)]
Natural: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]


class Section(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An option that is not known could change the function, so it is refused."""


class Architecture(Section):
    n_layers: Annotated[int, msgspec.Meta(ge=0, le=MAX_LAYERS)]
    n_heads: Natural
    mask: str
    activation: str
    layer_norm: str
    layer_norm_eps: Decimal | None = None
    final_norm: str | None = None  # the name that its weight and bias are under
    final_norm_eps: Decimal | None = None
    d_model: Count | None = None
    d_head: Count | None = None
    d_mlp: Natural | list[Natural] | None = None
    attention: str | None = None
    score_scale: str | None = None
    residual: bool | None = None
    dtype: str | None = None
    layer_prefix: str | None = None
    masked_score: Decimal | None = None
    shared_weights: bool | None = None
    relative_offsets: list[list[int]] | None = None
    masked_score_added: Decimal | None = None
    mlp_depth: Count | None = None


class NoPositions(Section, tag_field="kind", tag="none"):
    pass


class PositionTable(Section, tag_field="kind", tag="table"):
    key: str | None = None


class PositionFormulas(Section, tag_field="kind", tag="formula"):
    features: dict[str, Literal["i/n", "cos(i*pi)", "i==1"]]


class Input(Section):
    alphabet: list[Any]
    tokens: list[Any]
    position: NoPositions | PositionTable | PositionFormulas
    prefix: list[Any] = []
    suffix: list[Any] = []
    min_len: Natural | None = None
    max_len: Natural | None = None
    embedding: str | None = None
    mirror: bool = False


class FlowInput(Section):
    alphabet: list[Any]
    tokens: list[Any]
    prefix: list[Any] = []
    suffix: list[Any] = []
    min_len: Natural | None = None
    max_len: Natural | None = None


Text: TypeAlias = Input | FlowInput


class Output(Section):
    positions: Literal["all_but_prefix", "tokens", "first", "last"]
    kind: Literal["argmax", "value", "positive"]
    labels: list[Any] | None = None
    weight: str | None = None
    bias: str | None = None


class Description(Section):
    format: str
    family: Family
    architecture: Architecture
    input: Input
    readout: Output
    residual_labels: list[str] | None = None
    compared_lengths: list[Natural] | None = None  # with the live model that it was imported from


class FlowDescription(Section):
    format: str
    family: Literal["module"]
    input: FlowInput
    readout: Output
    steps: Annotated[list[Step], msgspec.Meta(max_length=64 * MAX_LAYERS)]
    dtype: Literal["float32", "float64"] = "float32"
    assumptions: list[str] = []  # where the steps idealise the module
    compared_lengths: list[Natural] | None = None


_ANY = None
_EVERY_FAMILY: dict[str, tuple[object, ...] | None] = {
    **dict.fromkeys(("n_layers", "n_heads", "d_model", "d_head", "score_scale"), _ANY),
    "attention": ("softmax",),
    "residual": (True,),
    "dtype": ("float16", "bfloat16", "float32", "float64"),
    "layer_norm": ("none",),
    "shared_weights": (False,),
}
# The options of each family, with the values that each may take.
_OPTIONS: dict[str, dict[str, tuple[object, ...] | None]] = {
    "tracr": _EVERY_FAMILY
    | {
        "mask": ("none", "causal"),
        "activation": ("relu",),
        "masked_score": (Decimal("-1e30"),),
        "d_mlp": _ANY,
    },
    "torch_encoder": _EVERY_FAMILY
    | dict.fromkeys(("layer_norm_eps", "final_norm", "final_norm_eps", "layer_prefix", "d_mlp"))
    | {
        "mask": ("none", "causal"),
        "activation": ("relu", "gelu"),
        "layer_norm": ("none", "pre", "post"),
    },
    "alta": _EVERY_FAMILY
    | dict.fromkeys(("relative_offsets", "masked_score_added", "mlp_depth"))
    | {"mask": ("none", "relative"), "activation": ("clip(x,0,1)",), "shared_weights": (True,)},
}


def parse_description(document: object) -> Description | FlowDescription:
    if not isinstance(document, dict) or "format" not in document:
        raise InputError(f'a description is an object with "format": "{FORMAT}"')
    if document["format"] not in (FORMAT, WITH_COMPARISON, WITH_STEPS):
        known = f"{FORMAT!r}, {WITH_COMPARISON!r} and {WITH_STEPS!r}"
        raise InputError(f"unknown format {document['format']!r}; this version reads {known}")
    if document["format"] == FORMAT and "compared_lengths" in document:
        raise InputError(f"compared_lengths needs the format {WITH_COMPARISON!r}")
    family = document.get("family")
    if family == "module" and document["format"] != WITH_STEPS:
        raise InputError(f"the family module needs the format {WITH_STEPS!r}")
    if family not in (*get_args(Family), "module"):
        raise InputError(f"family is one of {[*_OPTIONS, 'module']}, not {family!r}")
    try:
        if family == "module":
            return msgspec.convert(document, FlowDescription)
        description = msgspec.convert(document, Description)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$.", "`")) from None
    _check_options(description.family, description.architecture)
    return description


def _check_options(family: str, architecture: Architecture) -> None:
    options = _OPTIONS[family]
    for name, value in msgspec.structs.asdict(architecture).items():
        if value is None:
            continue
        if isinstance(value, Decimal) and not value.is_finite():
            raise InputError(f"architecture.{name} is not a finite number")
        if name not in options:
            raise InputError(f"architecture.{name} is not an option of the family {family}")
        if (allowed := options[name]) is not None and value not in allowed:
            raise InputError(
                f"architecture.{name} is {_shown(value)}, which is not supported; the family "
                f"{family} has {' or '.join(map(_shown, allowed))}"
            )


def _shown(value: object) -> str:
    return msgspec.json.Encoder(decimal_format="number").encode(value).decode()


def description_text(description: Description | FlowDescription) -> bytes:
    compact = msgspec.json.Encoder(decimal_format="number").encode(description)
    return msgspec.json.format(compact, indent=1) + b"\n"


def stored_tokens(values: Iterable[object], role: str) -> list[str | int | Decimal]:
    """As `model.json` holds them. A float is the decimal that Python prints for it."""
    if isinstance(values, Mapping | Set):
        raise InputError(
            f"give the {role}s as a list, in the order of their rows, not a {type(values).__name__}"
        )
    stored: list[str | int | Decimal] = []
    for value in values:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and math.isfinite(value):
            value = Decimal(repr(value))
        if not isinstance(value, str | int | Decimal):
            raise InputError(f"the {role} {value!r} is not supported; use text, numbers or bools")
        stored.append(value)
    return stored
