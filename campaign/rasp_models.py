"""A small compiler from RASP to softmax attention, in Tracr's manner, for one length.

Each variable is one-hot, so the model is wrong where an aggregate takes several values that differ.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from attnproof.models import Builder, Term, Transformer, at_key, relu, total
from attnproof.models.programs.cases import Cases
from attnproof.models.programs.rasp_graph import (
    TOKENS,
    Fixed,
    Mapped,
    Pooled,
    Select,
    Selector,
    Variable,
    variables_of,
)

OneHot = list[tuple[Any, Term]]
Weight = Callable[[str], Any]  # from the name of a weight that should be 1 to what it is


def compiled(
    program: Any,
    alphabet: Sequence[int],
    length: int,
    *,
    coldness: int = 60,
    numerical: bool = False,
    weight: Weight = lambda name: 1,
) -> Transformer:
    variables = variables_of(program)
    cases = Cases(variables, alphabet, [range(len(alphabet))] * length)
    compiler = _Compiler(cases, alphabet, coldness, weight)
    for variable in variables:
        compiler.add(variable)
    outputs = [(Fraction(x), own) for x, own in compiler.hot[variables[-1]]]
    if numerical or not outputs:
        return compiler.net.output(total(x * own for x, own in outputs), at="tokens")
    scores = {x: total(own for y, own in outputs if y == x) for x, _ in outputs}
    return compiler.net.classify(dict(scores.items()), at="tokens")


class _Compiler:
    def __init__(self, cases: Cases, alphabet: Sequence[int], coldness: int, weight: Weight):
        self.net = net = Builder(alphabet, prefix=["BOS"], max_length=cases.length)
        self._cases, self._coldness, self._weight = cases, coldness, weight
        self._bos, self._position = net.embed("bos", {"BOS": 1}), net.position("position")
        self.hot: dict[Variable, OneHot] = {
            TOKENS: [(x, net.embed(f"tokens:{x}", {x: 1})) for x in alphabet]
        }

    def add(self, variable: Variable) -> None:
        if variable is TOKENS:
            return
        name = f"{variable.name}_{len(self.hot)}"
        if isinstance(variable, Fixed):
            column = enumerate(variable.at_length(self._cases.length), 1)
            parts = [(x, relu(1 - abs(self._position - i))) for i, x in column]
        elif isinstance(variable, Mapped):
            parts = self._mapped(variable)
        else:
            assert isinstance(variable, Pooled)
            parts = self._pooled(variable, name)
        self.hot[variable] = []
        for text, x in {repr(x): x for x, _ in parts if x is not None}.items():
            term = total(own for y, own in parts if repr(y) == text)
            channel = self.net.map(f"{name}:{text}", term * self._weight(f"{name}:{text}"))
            self.hot[variable].append((x, channel))

    def _mapped(self, variable: Mapped) -> OneHot:
        first, *second = (self.hot[x] for x in variable.operands)
        if not second:
            return [(variable.function(x), own) for x, own in first]
        return [(variable.function(x, y), relu(a + b - 1)) for x, a in first for y, b in second[0]]

    def _pooled(self, pool: Pooled, name: str) -> OneHot:
        values = self.hot[pool.averaged] if pool.averaged else []
        pull = Fraction(1, 2) if pool.averaged else 1
        selector = pool.selector
        options: dict[str, Any]
        if isinstance(selector, Select):
            keys = self.hot[selector.keys]
            query = [self._wanting(selector, k, name) for k, _ in keys]
            options = {"query": [*query, pull], "key": [*(own for _, own in keys), self._bos]}
        else:
            options = {"score": self._score(selector, name) * at_key(1 - self._bos)}
            options["score"] += pull * at_key(self._bos)
        share, *means = self.net.attend(
            f"{name} head",
            value=[self._bos, *(own for _, own in values)],
            scale=self._coldness,
            pooling="softmax",
            **options,
        )
        if pool.averaged:
            taken = [(x, mean) for (x, _), mean in zip(values, means, strict=True)]
            return [*taken, (pool.default, relu(share - self._bos))]
        steps = [1 - self._bos]
        for count in range(1, self._cases.length + 1):
            below = (Fraction(2, 2 * count + 1) - share) * 8 * count**2
            steps.append(relu(below + Fraction(1, 2)) - relu(below - Fraction(1, 2)))
        return list(enumerate(a - b for a, b in zip(steps, [*steps[1:], 0], strict=True)))

    def _wanting(self, select: Select, key: Any, name: str) -> Term:
        return total(
            own * self._weight(f"{name} query {q!r} key {key!r}")
            for q, own in self.hot[select.queries]
            if select.predicate(key, q)
        )

    def _score(self, selector: Selector, name: str) -> Term:
        if isinstance(selector, Select):
            keys = self.hot[selector.keys]
            return total(self._wanting(selector, k, name) * at_key(own) for k, own in keys)
        parts = [self._score(part, name) for part in selector.parts]
        return 1 - relu(total(parts) + 1 - len(parts))
