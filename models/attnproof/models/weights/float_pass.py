"""The forward pass in floating point, as a framework runs it. It never proves or refutes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from attnproof.models.terms.letters import Token
from attnproof.models.weights.archives import Array
from attnproof.models.weights.network import Affine, Attention, Block, Network, Norm

_erf = np.vectorize(math.erf, otypes=[float])
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2)).astype(x.dtype)) / 2,
    "clip(x,0,1)": lambda x: np.clip(x, 0, 1),
}
_POSITION_FORMULAS: dict[str, Callable[[Array], Array]] = {
    "i/n": lambda i: i / len(i),
    "cos(i*pi)": lambda i: np.cos(i * math.pi),
    "i==1": lambda i: i == 1,
}


def token_ids(network: Network, words: Sequence[Sequence[Token]]) -> Array:
    """The embedding's row at each position of equally long words, markers included."""
    tokens = network.tokens
    row = {token: k for k, token in enumerate(tokens.rows)}
    return np.array([[row[t] for t in (*tokens.prefix, *word, *tokens.suffix)] for word in words])


def rounded_scores(network: Network, ids: Array, dtype: str) -> Array:
    """The read-out's scores by word, position and column, at every position."""
    length = ids.shape[1]
    with np.errstate(all="ignore"):
        x: Array = network.embedding.astype(dtype)[ids]
        if network.position_table is not None:
            x += network.position_table[:length].astype(dtype)
        for k, formula in network.position_formulas.items():
            x[..., k] += _POSITION_FORMULAS[formula](np.arange(length, dtype=dtype))
        if network.mirror:
            x = np.concatenate([x, -x], axis=-1)
        for block in network.blocks:
            x = _block(block, x, network.masked_score)
        return _affine(network.readout, _norm(network.final_norm, x))


def _affine(affine: Affine, x: Array) -> Array:
    mapped: Array = x @ affine.weight.astype(x.dtype) + affine.bias.astype(x.dtype)
    return mapped


def _norm(norm: Norm | None, x: Array) -> Array:
    if norm is None:
        return x
    spread = np.sqrt(x.var(axis=-1, keepdims=True) + float(norm.eps))
    unit = (x - x.mean(axis=-1, keepdims=True)) / spread
    scaled: Array = unit * norm.gain.astype(x.dtype) + norm.bias.astype(x.dtype)
    return scaled


def _block(block: Block, x: Array, masked_score: float) -> Array:
    before = block.norms if block.norms and block.norm_place == "pre" else (None, None)
    after = block.norms if block.norms and block.norm_place == "post" else (None, None)
    read = _norm(before[0], x)
    pooled = [x[..., :0], *(_attend(head, read, masked_score) for head in block.heads)]
    x = _norm(after[0], x + _affine(block.output, np.concatenate(pooled, axis=-1)))
    hidden = _norm(before[1], x)
    for affine in block.mlp[:-1]:
        hidden = _ACTIVATIONS[block.activation](_affine(affine, hidden))
    return _norm(after[1], x + _affine(block.mlp[-1], hidden))


def _attend(head: Attention, x: Array, masked_score: float) -> Array:
    scores = _affine(head.query, x) @ _affine(head.key, x).swapaxes(1, 2)
    scores /= math.sqrt(head.score_divisor)
    places = np.arange(x.shape[1])
    offset = places - places[:, None]
    if head.offsets:
        scores[:, ~np.isin(offset, head.offsets)] += float(head.penalty)
    if head.causal:
        scores[:, offset > 0] = masked_score
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    pooled: Array = weights / weights.sum(axis=-1, keepdims=True) @ _affine(head.value, x)
    return pooled
