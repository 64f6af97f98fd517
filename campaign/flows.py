"""Random dense models, with ordinary, huge, tiny or cancelling weights."""

from decimal import Decimal
from random import Random
from typing import Any, get_args

import msgspec
import numpy as np

from attnproof.models import Transformer, Weights
from attnproof.models.weights import flow as steps
from attnproof.models.weights.description import WITH_STEPS, parse_description
from attnproof.models.weights.flow_editing import pruned

STYLES = ("ordinary", "huge", "tiny", "cancelling")
POSITIONS = 6


class FlowWriter:
    def __init__(self, random: Random, style: str = "ordinary") -> None:
        self.random, self.style = random, style
        self.generator = np.random.default_rng(random.getrandbits(32))
        self.steps: list[steps.Step] = []
        self.arrays: dict[str, Any] = {}

    def add(self, step: steps.Step) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def store(self, array: Any) -> str:
        self.arrays[name := str(len(self.arrays))] = np.array(array, np.float64)
        return name

    def drawn(self, *shape: int) -> str:
        array = self.generator.normal(size=shape)
        if self.style == "cancelling":
            array += 1e7 * (-1.0) ** np.arange(shape[0]).reshape(-1, *[1] * (len(shape) - 1))
        elif self.style != "ordinary" and self.random.random() < 0.4:
            powers = (2, 4, 12, 70) if self.style == "huge" else (-4, -12, -170, -310)
            array *= 10.0 ** self.random.choice(powers)
        return self.store(array)

    def linear(self, x: int, rows: int, columns: int) -> int:
        return self.add(steps.Linear((x,), self.drawn(rows, columns), self.drawn(columns)))

    def there_and_back(self, x: int, width: int) -> int:
        """Adds a large bias and takes it away, so that a matrix's own rounding is all the error."""
        for bias in (1e9, -1e9):
            x = self.add(steps.Linear((x,), self.store(np.eye(width)), self.store([bias] * width)))
        return x

    def norm(self, x: int, width: int) -> int:
        if self.random.random() < 0.3:
            return x
        eps, centre = Decimal(self.random.choice(("0", "1e-5", "1e-5"))), self.random.random() < 0.5
        return self.add(steps.Normalise((x,), eps, centre, self.drawn(width), self.drawn(width)))

    def embedded(self, letters: int, width: int) -> int:
        table = self.generator.normal(size=(letters, width))
        x = self.add(
            steps.Lookup((), self.store(1 + table / 1e7 if self.style == "cancelling" else table))
        )
        shape = self.random.choice(((POSITIONS,), (POSITIONS, POSITIONS), ()))
        if self.style == "cancelling" or not shape:
            return x
        return self.add(steps.Add((x, self.add(steps.Constant((), self.drawn(*shape, width))))))

    def attention(self, x: int, width: int) -> int:
        heads, each = self.random.choice((1, 2)), self.random.choice((2, 2, 8))
        query, key, value = (self.linear(x, width, heads * each) for _ in range(3))
        if self.random.random() < 0.3:
            turned = tuple(self.random.choices(range(heads * each), k=heads * each))
            query = self.add(steps.Add((query, self.add(steps.Pick((query,), turned)))))
        least, most = self.random.choice(((None, 0), (None, 0), (None, None), (-1, 0), (0, 1)))
        bias = self.drawn(heads, 2 * POSITIONS - 1) if self.random.random() < 0.3 else None
        pooled = self.add(steps.Attend((query, key, value), heads, each, least, most, bias))
        return self.linear(pooled, heads * each, width)

    def mlp(self, x: int, width: int) -> int:
        name = self.random.choice(get_args(steps.FunctionName))
        hidden = self.add(steps.Function((self.linear(x, width, 2),), name))
        if self.random.random() < 0.3:
            hidden = self.add(steps.Multiply((hidden, self.linear(x, width, 2))))
        return self.linear(hidden, 2, width)

    def model(self, letters: int, at: str = "last", prefix: bool = False) -> Transformer:
        """The last step scores the letters. The embedding has one more row, for a marker."""
        draft = pruned(self.steps, self.arrays, len(self.steps) - 1)
        tokens, labels = [*range(letters), "^"], [*range(letters)]
        given = {"alphabet": labels, "tokens": tokens, "prefix": ["^"] * prefix}
        document = {
            "format": WITH_STEPS,
            "family": "module",
            "input": given | {"max_len": POSITIONS - prefix},
            "readout": {"positions": at, "kind": "argmax", "labels": labels},
            "steps": msgspec.to_builtins(draft.steps),
        }
        return Weights(parse_description(document), draft.arrays).model("dense")


def random_dense(random: Random, letters: int, style: str, layers: int) -> Transformer:
    writer, width = FlowWriter(random, style), 4
    x = writer.embedded(letters + 1, width)
    if style == "cancelling" and random.random() < 0.5:
        x = writer.there_and_back(x, width)
    for _ in range(layers):
        x = writer.add(steps.Add((x, writer.attention(writer.norm(x, width), width))))
        x = writer.add(steps.Add((x, writer.mlp(writer.norm(x, width), width))))
    writer.linear(writer.norm(x, width), width, letters)
    return writer.model(letters, random.choice(("last", "first", "tokens")), random.random() < 0.5)


def nearly_maximum(random: Random, letters: int, noise: float) -> Transformer:
    """One layer that attends to the greatest token and copies it, with noise in each weight."""
    writer, heads = FlowWriter(random), random.choice((1, 1, 2))
    writer.style, width = "ordinary", letters + 1

    def noisy(array: Any) -> str:
        return writer.store(array + noise * writer.generator.normal(size=np.shape(array)))

    def linear(x: int, weight: Any, bias: float = 0) -> int:
        return writer.add(steps.Linear((x,), noisy(weight), noisy(np.full(weight.shape[1], bias))))

    x = writer.add(steps.Lookup((), noisy(np.eye(width))))
    x = writer.add(
        steps.Add((x, writer.add(steps.Constant((), noisy(np.zeros((POSITIONS, width)))))))
    )
    rank = 2.0 * np.array([[*range(letters), -1]] * heads).T
    copies = np.tile(np.eye(width, letters), heads)
    sides = linear(x, np.zeros((width, heads)), 1), linear(x, rank), linear(x, copies)
    pooled = writer.add(steps.Attend(sides, heads, max_offset=0))
    summed = linear(pooled, np.tile(np.eye(letters), heads).T)
    writer.add(steps.Add((summed, linear(x, np.zeros((width, letters))))))
    return writer.model(letters, prefix=random.random() < 0.5)
