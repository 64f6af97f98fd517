"""From terms and model calls over finite variables to a graph of interval operations."""

from collections.abc import Callable, Sequence

import numpy as np

from attnproof.models.errors import InputError
from attnproof.models.run import semantics
from attnproof.models.run.calls import Call, record
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Value
from attnproof.models.terms.program import Program
from attnproof.models.transformer.model import Transformer
from attnproof.verify.bounds.by_token import execute_by_token
from attnproof.verify.bounds.domain import Intervals
from attnproof.verify.bounds.graph import Bound, Graph, enclose
from attnproof.verify.bounds.kernel import Floats, Ints
from attnproof.verify.bounds.tape import Tape, points_from
from attnproof.verify.problems.problem import Variable
from attnproof.verify.problems.spaces import Words


class Unrolling:
    def __init__(
        self, variables: Sequence[Variable], tick: Callable[[], None] = lambda: None
    ) -> None:
        ranges = [variable.values or range(0) for variable in variables]
        self.graph = Graph([len(values) for values in ranges], tick)
        self.domain = Intervals(self.graph)
        self._known: dict[str, Bound] = {
            variable.name: self.graph.table((v,), np.array([*map(enclose, ranges[v])]).T, 1)
            for v, variable in enumerate(variables)
        }

    def terms(self, roots: Sequence[Value]) -> list[Bound]:
        """They may read the variables, and what the calls so far returned."""
        return Program(roots).run(self.domain, self._known)

    def call(self, call: Call, *, by_token: bool = False) -> list[list[Bound]]:
        """The read-out's terms at each read position."""
        alphabet = call.model.embedding.alphabet
        if by_token and alphabet is not None:
            cases = [x.cases if isinstance(x, Letter) else {x: True} for x in call.tokens]
            word = [self.terms([own.get(token, False) for token in alphabet]) for own in cases]
            rows = execute_by_token(call.model, word, self.domain)
        else:
            rows = self._execute(call)
        for names, row in zip(call.scores, rows, strict=True):
            self._known.update((name.payload, x) for name, x in zip(names, row, strict=True))
        for choice, row in zip(call.choices, rows, strict=False):
            self._known[choice.payload] = self.domain.argmax(row)
        return rows

    def _execute(self, call: Call) -> list[list[Bound]]:
        model, domain = call.model, self.domain
        columns = semantics.token_columns(model, call.tokens)
        entries = iter(self.terms([x for column in columns.values() for x in column]))
        stream = {name: [next(entries) for _ in column] for name, column in columns.items()}
        stream = semantics.finish(model, semantics.add_positions(model, stream, domain), domain)
        return semantics.read_out(model, stream, domain)


class ScoreBounds:
    """Certified bounds on a model's read-out terms, for words of one length. It can be pickled.

    Results are (lower, upper), each indexed [word, read position, term]. A condition is 0 or 1.
    Where the model may be undefined, the bounds are infinite.
    """

    def __init__(
        self, model: Transformer, length: int, tick: Callable[[], None] = lambda: None
    ) -> None:
        if model.embedding.alphabet is None:
            raise InputError(f"{model.name} reads real numbers, not words")
        space = Words(model.embedding.alphabet, [length])
        variables = space.variables("w", {"length": length})
        unrolling = Unrolling(variables, tick)
        rows = unrolling.call(record([], model, space.stand_in([v.term for v in variables])))
        self.tape = Tape.of(unrolling.graph, [x for row in rows for x in row])
        self._shape = len(rows), len(model.readout.terms)

    def at(self, words: Ints) -> tuple[Floats, Floats]:
        """`words[k, i]` is the index in the alphabet of the i-th token of word k."""
        low, high, _ = self.tape.slice().at(words)
        return low.T.reshape(len(words), *self._shape), high.T.reshape(len(words), *self._shape)

    def between(self, start: int, stop: int) -> tuple[Floats, Floats]:
        """For the words from `start` up to `stop`, counted in lexicographic order."""
        return self.at(points_from(self.tape.sizes, np.arange(start, stop)))
