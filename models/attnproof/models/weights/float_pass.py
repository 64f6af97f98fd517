"""The forward pass in floating point, as a framework runs it. It never proves or refutes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from attnproof.models.terms.letters import Token
from attnproof.models.weights import flow as steps
from attnproof.models.weights.archives import Array
from attnproof.models.weights.flow import Flow
from attnproof.models.weights.network import Affine, Attention, Block, Network, Norm

_erf = np.vectorize(math.erf, otypes=[float])
_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2)).astype(x.dtype)) / 2,
    "clip(x,0,1)": lambda x: np.clip(x, 0, 1),
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "erf": lambda x: _erf(x).astype(x.dtype),
    "reciprocal": np.reciprocal,
    "sqrt": np.sqrt,
}
_POSITION_FORMULAS: dict[str, Callable[[Array], Array]] = {
    "i/n": lambda i: i / len(i),
    "cos(i*pi)": lambda i: np.cos(i * math.pi),
    "i==1": lambda i: i == 1,
}


def token_ids(network: Network | Flow, words: Sequence[Sequence[Token]]) -> Array:
    """The embedding's row at each position of equally long words, markers included."""
    tokens = network.tokens
    row = {token: k for k, token in enumerate(tokens.rows)}
    return np.array([[row[t] for t in (*tokens.prefix, *word, *tokens.suffix)] for word in words])


def rounded_scores(network: Network | Flow, ids: Array, dtype: str) -> Array:
    """The read-out's scores by word, position and column, at every position."""
    length = ids.shape[1]
    with np.errstate(all="ignore"):
        if isinstance(network, Flow):
            flow = network
            return flow.run(lambda _, step, xs: _step(flow, step, xs, ids, dtype))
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


def _step(flow: Flow, step: steps.Step, xs: Sequence[Array], ids: Array, dtype: str) -> Array:
    arrays = flow.arrays
    result: Array
    match step:
        case steps.Lookup():
            result = arrays[step.table].astype(dtype)[ids]
        case steps.Constant():
            result = flow.constant(step, ids.shape[1]).astype(dtype)[None].repeat(len(ids), axis=0)
        case steps.Linear():
            result = _affine(Affine(arrays[step.weight], arrays[step.bias]), xs[0])
        case steps.Add():
            result = xs[0] + xs[1]
        case steps.Multiply():
            result = xs[0] * xs[1]
        case steps.Pick():
            result = np.concatenate(xs, axis=-1)[..., list(step.columns)]
        case steps.Function():
            result = _ACTIVATIONS[step.name](xs[0])
        case steps.Normalise():
            x = xs[0] - xs[0].mean(axis=-1, keepdims=True) * step.centre
            unit = x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + float(step.eps))
            result = unit * arrays[step.gain].astype(dtype) + arrays[step.bias].astype(dtype)
        case steps.Attend():
            query, key, value = (x.reshape(*ids.shape, step.heads, -1).swapaxes(1, 2) for x in xs)
            scores = query @ key.swapaxes(2, 3) / math.sqrt(step.divisor)
            offset = np.arange(ids.shape[1]) - np.arange(ids.shape[1])[:, None]
            if step.bias is not None:
                scores += arrays[step.bias].astype(dtype)[:, offset]
            window = np.clip(offset, step.min_offset, step.max_offset)
            scores[..., offset != window] = -np.inf
            weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
            pooled = weights / weights.sum(axis=-1, keepdims=True) @ value
            result = pooled.swapaxes(1, 2).reshape(*ids.shape, -1)
    return result
