"""A textbook residual layer, from literal weight matrices.

A matrix is a list of rows or a numpy array, and acts on column vectors: W @ x.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.terms.functions import layer_norm, relu
from attnproof.models.terms.node import variable
from attnproof.models.terms.vector import Vector
from attnproof.models.transformer.heads import (
    CAUSAL,
    FULL,
    FUTURE,
    Head,
    Mask,
    Pooling,
    dot_product_head,
)
from attnproof.models.transformer.model import Layer, Stage

MaskName: TypeAlias = Literal["causal", "strict", "future", "strict future"] | Mask | None

_MASKS = {
    None: FULL,
    "causal": CAUSAL,
    "strict": Mask(max_offset=-1),
    "future": FUTURE,
    "strict future": Mask(min_offset=1),
}


def as_mask(mask: MaskName) -> Mask:
    if isinstance(mask, Mask):
        return mask
    if not isinstance(mask, str | None) or mask not in _MASKS:
        raise InputError(f"mask is one of {list(_MASKS)} or a Mask, not {mask!r}")
    return _MASKS[mask]


@dataclass(frozen=True, kw_only=True, eq=False)
class Attention:
    """Scores are scale * (query @ x_i) . (key @ x_j); `output @ pooled(value @ x_j)` is added."""

    value: Any
    query: Any = None  # without query and key, all scores are equal
    key: Any = None
    output: Any = None
    scale: object = 1
    pooling: Pooling = "average"
    mask: MaskName = None


@dataclass(frozen=True, eq=False)
class FeedForward:
    """`second @ relu(first @ x + first_bias) + second_bias` is added."""

    first: Any
    second: Any
    first_bias: Any = 0
    second_bias: Any = 0


@dataclass(frozen=True, eq=False)
class LayerNorm:
    """After each residual sum ("post"), or on what the heads and the hidden layer read ("pre")."""

    placement: Literal["pre", "post"] = "post"
    eps: object = 0
    gain: Any = 1
    bias: Any = 0

    def __post_init__(self) -> None:
        if self.placement not in ("pre", "post"):
            raise InputError(f"a layer norm is placed 'pre' or 'post', not {self.placement!r}")

    def at(self, placement: str, x: Vector) -> Vector:
        if placement != self.placement:
            return x
        return Vector(Vector(layer_norm(x, self.eps)) * self.gain + self.bias)


def matrix_layer(
    name: str,
    channels: Sequence[str],
    attention: Sequence[Attention],
    feed_forward: FeedForward | None,
    norm: LayerNorm | None,
) -> Layer:
    """A layer that updates these channels in place. Its own names start with `name`."""
    x = Vector(map(variable, channels))

    def normed(placement: str, vector: Vector) -> Vector:
        return vector if norm is None else norm.at(placement, vector)

    def stage(vector: Vector) -> Stage:
        return dict(zip(channels, normed("post", vector), strict=True))

    heads: list[Head] = []
    read, summed = normed("pre", x), x
    for number, weights in enumerate(attention, 1):
        head = f"{name} head {number}"
        query, key = (() if w is None else _times(w, read) for w in (weights.query, weights.key))
        values = {f"{head}[{k}]": v for k, v in enumerate(_times(weights.value, read))}
        mask, pooling = as_mask(weights.mask), weights.pooling
        heads.append(
            dot_product_head(
                head, values, query, key, scale=weights.scale, pooling=pooling, mask=mask
            )
        )
        pooled = Vector(map(variable, values))
        summed += pooled if weights.output is None else _times(weights.output, pooled)
    stages = [stage(summed)] if heads else []
    if feed_forward is not None:
        hidden = relu(_times(feed_forward.first, read) + feed_forward.first_bias)
        stages.append(stage(x + _times(feed_forward.second, hidden) + feed_forward.second_bias))
    return Layer(tuple(heads), tuple(stages))


def _times(matrix: Any, x: Vector) -> Vector:
    result = x.__rmatmul__(matrix)
    if not isinstance(result, Vector):
        raise InputError("a weight matrix is a list of rows, such as [[1, 0], [0, 1]]")
    return result
