"""Unrolls a model with one copy of each position for each token that it may hold.

Bounds on a set of tokens forget that an embedding is one-hot. Here the copy for a token is what
the position would compute if it held that token, and copies are merged only where attention or
the read-out looks at them. That is tighter on boxes, and dearer by up to the alphabet squared.
"""

from collections.abc import Mapping, Sequence

from attnproof.models.plan.lowering import plan_of
from attnproof.models.plan.steps import Attend, Map, Scan
from attnproof.models.run import semantics
from attnproof.models.run.driver import Runner, run_layers
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import Head
from attnproof.models.transformer.model import Transformer
from attnproof.verify.bounds.domain import Intervals
from attnproof.verify.bounds.graph import Bound

Stream = semantics.Stream[Bound]
Copies = Sequence[list[Bound]]  # a column for each token
Tests = Sequence[Sequence[Bound]]  # by position and token: whether the position holds the token


def steps_by_token(model: Transformer, length: int) -> int:
    """Roughly the work of `execute_by_token`."""
    letters, positions = len(model.embedding.alphabet or ()), model.sequence_length(length)
    scoring = sum(len(h.score_program.steps) for h in model.heads() if isinstance(h, Head))
    stages = sum(len(step.program.steps) for step in plan_of(model).body if isinstance(step, Map))
    return (letters * positions) ** 2 * scoring + letters * positions * stages


def execute_by_token(model: Transformer, word: Tests, domain: Intervals) -> list[list[Bound]]:
    """The read-out's terms at each read position."""
    embedding = model.embedding
    alphabet = embedding.alphabet or ()
    marker = [1] + [0] * (len(alphabet) - 1)  # its copies are all alike
    tests = [*[marker] * len(embedding.prefix), *word, *[marker] * len(embedding.suffix)]
    copies = [semantics.embed(model, [token] * len(word), domain) for token in alphabet]
    columns: dict[str, Copies] = {
        channel: [copy[channel] for copy in copies] for channel in model.channels
    }
    copies = _copies(run_layers(plan_of(model), columns, _ByToken(tests, domain)))
    rows = zip(*[semantics.read_out(model, copy, domain) for copy in copies], strict=True)
    return [
        [domain.select(tests[i], xs) for xs in zip(*row, strict=True)]
        for i, row in zip(model.read_positions(len(word)), rows, strict=True)
    ]


class _ByToken(Runner[Copies]):
    def __init__(self, tests: Tests, domain: Intervals) -> None:
        self._tests, self._domain = tests, domain

    def _each(self, program: Program, stream: Mapping[str, Copies]) -> list[list[list[Bound]]]:
        return [self._domain.map(program, copy, len(self._tests)) for copy in _copies(stream)]

    def map(self, step: Map, stream: Mapping[str, Copies]) -> Sequence[Copies]:
        return [*zip(*self._each(step.program, stream), strict=True)]

    def attend(self, step: Attend, stream: Mapping[str, Copies]) -> Sequence[Copies]:
        return [*zip(*_attend(step.head, _copies(stream), self._tests, self._domain), strict=True)]

    def scan(self, step: Scan, stream: Mapping[str, Copies]) -> Sequence[Copies]:
        signals = self._each(step.head.program, stream)
        columns = self._domain.scan(step, _merged(signals, self._tests, self._domain))
        return [[column] * len(signals) for column in columns]


def _copies(stream: Mapping[str, Copies]) -> list[Stream]:
    return [dict(zip(stream, own, strict=True)) for own in zip(*stream.values(), strict=True)]


def _merged(
    copies: Sequence[Sequence[Sequence[Bound]]], tests: Tests, domain: Intervals
) -> list[list[Bound]]:
    """From [token][column][position] to the true columns."""
    return [
        list(map(domain.select, tests, zip(*column, strict=True)))
        for column in zip(*copies, strict=True)
    ]


def _attend(
    head: Head, copies: Sequence[Mapping[str, list[Bound]]], tests: Tests, domain: Intervals
) -> list[list[list[Bound]]]:
    length = len(tests)
    queries, keys, values = (
        [domain.map(program, copy, length) for copy in copies] for program in head.programs
    )
    merged = _merged(values, tests, domain)

    def pooled(token: int, i: int) -> list[Bound]:
        visible = head.mask.visible(i, length)
        if not visible:
            return [0] * len(merged)
        options = [domain.scores(head, i, visible, queries[token], own) for own in keys]
        scores = [
            xs[token] if j == i else domain.select(tests[j], xs)
            for j, xs in zip(visible, zip(*options, strict=True), strict=True)
        ]
        columns = [
            [own[i] if j == i else column[j] for j in visible]
            for own, column in zip(values[token], merged, strict=True)
        ]
        return domain.pool(head.pooling, scores, columns)

    return [
        [list(column) for column in zip(*[pooled(token, i) for i in range(length)], strict=True)]
        for token in range(len(copies))
    ]
