"""The flow of a network of blocks."""

from decimal import Decimal
from fractions import Fraction

import numpy as np

from attnproof.models.weights import flow
from attnproof.models.weights.archives import Array
from attnproof.models.weights.network import Affine, Block, Network, Norm


def flow_of(network: Network) -> flow.Flow | None:
    """None if it has a part that only hand-set weights have, such as a position formula."""
    if network.position_formulas or network.mirror or not all(map(_is_plain, network.blocks)):
        return None
    writer = _Writer()
    x = writer.add(flow.Lookup((), writer.store(network.embedding)))
    if network.position_table is not None:
        places = writer.add(flow.Constant((), writer.store(network.position_table)))
        x = writer.add(flow.Add((x, places)))
    for block in network.blocks:
        x = writer.block(block, x)
    writer.linear(writer.norm(network.final_norm, x), network.readout)
    return flow.Flow(
        tuple(writer.steps),
        writer.arrays,
        network.tokens,
        network.kind,
        network.positions,
        network.labels,
    )


def _is_plain(block: Block) -> bool:
    shapes = {
        (len(x.query.bias), len(x.value.bias), x.score_divisor, x.causal) for x in block.heads
    }
    return (
        len(shapes) == 1
        and block.activation in ("relu", "gelu")
        and all(len(affine.bias) for affine in block.mlp)
        and not any(head.offsets for head in block.heads)
    )


class _Writer:
    def __init__(self) -> None:
        self.steps: list[flow.Step] = []
        self.arrays: dict[str, Array] = {}

    def add(self, step: flow.Step) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def store(self, array: Array) -> str:
        self.arrays[name := f"array{len(self.arrays)}"] = array
        return name

    def linear(self, x: int, *parts: Affine) -> int:
        weight = np.concatenate([part.weight for part in parts], axis=1)
        bias = np.concatenate([part.bias for part in parts])
        return self.add(flow.Linear((x,), self.store(weight), self.store(bias)))

    def norm(self, norm: Norm | None, x: int) -> int:
        if norm is None:
            return x
        gain, bias = self.store(norm.gain), self.store(norm.bias)
        return self.add(flow.Normalise((x,), _decimal(Fraction(norm.eps)), True, gain, bias))

    def block(self, block: Block, x: int) -> int:
        before = block.norms if block.norms and block.norm_place == "pre" else (None, None)
        after = block.norms if block.norms and block.norm_place == "post" else (None, None)
        read, first = self.norm(before[0], x), block.heads[0]
        sides = tuple(
            self.linear(read, *(getattr(head, side) for head in block.heads))
            for side in ("query", "key", "value")
        )
        last = 0 if first.causal else None
        pooled = self.add(flow.Attend(sides, len(block.heads), first.score_divisor, None, last))
        x = self.norm(after[0], self.add(flow.Add((x, self.linear(pooled, block.output)))))
        hidden = self.norm(before[1], x)
        for affine in block.mlp[:-1]:
            name: flow.FunctionName = "relu" if block.activation == "relu" else "gelu"
            hidden = self.add(flow.Function((self.linear(hidden, affine),), name))
        return self.norm(after[1], self.add(flow.Add((x, self.linear(hidden, block.mlp[-1])))))


def _decimal(eps: Fraction) -> Decimal:
    """Exactly. An eps is read from a decimal, so its denominator divides a power of 10."""
    digits = eps.denominator.bit_length()
    scaled = eps * 10**digits
    assert scaled.denominator == 1
    return Decimal(f"{scaled.numerator}e-{digits}")
