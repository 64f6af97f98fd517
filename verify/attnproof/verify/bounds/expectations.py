"""What a specification wants of a batch of words."""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from attnproof.models.terms import functions
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.operand import Operand
from attnproof.verify.bounds.graph import Bound
from attnproof.verify.bounds.kernel import Ints
from attnproof.verify.bounds.scores import Scores
from attnproof.verify.bounds.tape import Tape
from attnproof.verify.bounds.unroll import Unrolling
from attnproof.verify.claims.alternatives import Sometimes
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.claims.generation import GenerationProblem, Reference
from attnproof.verify.runtime.limits import NotApplicableError

Specified: TypeAlias = ConformanceProblem | GenerationProblem

_PLAIN_TYPES = {int, bool, str, type(None)}
_CALL_OPERATIONS = 4_000  # what one call of plain Python is worth


class Expected(NamedTuple):
    """`values[codes[word, position]]` is what `problem.expected` gives there."""

    values: list[Any]
    codes: Ints


class Expectations:
    """By a symbolic specification or a model where that is quicker, and else by plain Python."""

    def __init__(self, problem: Specified, tick: Callable[[], None]) -> None:
        self._problem, self.operations = problem, _CALL_OPERATIONS
        self._tape: Tape | None = None
        self._reference: Scores | None = None
        self._tokens: list[list[Any] | None] = []  # by position; None for a whole number
        plain = problem.spec.plain
        if isinstance(plain, Reference):
            self._reference = Scores(plain.model, len(problem.variables), plain.steps or 1, tick)
            self.operations = self._reference.operations
        elif problem.wanted and not any(isinstance(x, Sometimes) for x in problem.wanted):
            with suppress(NotApplicableError):
                self._unroll(problem.wanted, tick)

    def _unroll(self, wanted: list[Any], tick: Callable[[], None]) -> None:
        unrolling, outputs = Unrolling(self._problem.variables, tick), list[Bound]()
        for x in wanted:
            tokens: list[Any] | None = [x]
            number: Any = 0
            if isinstance(x, Letter):
                tokens = [*x.cases]
                number = x.apply({token: k for k, token in enumerate(tokens)}.__getitem__)
            elif isinstance(x, Operand):
                tokens, number = None, functions.as_number(x)
            (output,) = unrolling.terms([number])
            texts = any(isinstance(token, str) for token in tokens or ())
            if output.denominator != 1 or (texts and self._problem.model.readout.kind != "argmax"):
                return
            outputs.append(output)
            self._tokens.append(tokens)
        self._tape = Tape.of(unrolling.graph, outputs)
        self.operations = self._tape.slice().operations

    def __call__(self, points: Ints) -> Expected:
        quick = self._by_tape(points) if self._tape else self._by_model(points)
        return quick or self._by_python(points)

    def _by_tape(self, points: Ints) -> Expected | None:
        assert self._tape is not None
        low, high, _ = self._tape.slice().at(points)
        whole = np.ceil(low)
        if not (whole == np.floor(high)).all():
            return None
        values, columns = list[Any](), []
        for numbers, tokens in zip(whole.astype(np.int64), self._tokens, strict=True):
            if tokens is None:
                found, numbers = np.unique(numbers, return_inverse=True)
                tokens = found.tolist()
            columns.append(len(values) + numbers)
            values += tokens
        return Expected(values, np.column_stack(columns))

    def _by_model(self, points: Ints) -> Expected | None:
        if self._reference is None:
            return None
        problem, model = self._problem, self._reference.model
        own = np.array([*map((model.embedding.alphabet or ()).index, problem.space.alphabet)])
        generating = isinstance(problem, GenerationProblem)
        labels, _ = self._reference.labels(own[points], generating=generating)
        values = [*model.readout.labels] if model.readout.kind == "argmax" else [0, 1]
        texts = any(isinstance(x, str) for x in values)
        if texts and problem.model.readout.kind != "argmax":
            return None
        if len(lanes := np.flatnonzero((labels < 0).any(axis=1))):
            rest = self._by_python(points[lanes])
            labels[lanes], values = len(values) + rest.codes, values + rest.values
        return Expected(values, labels)

    def _by_python(self, points: Ints) -> Expected:
        problem = self._problem
        letters = np.array(problem.space.alphabet, object)
        with suppress(Exception, SystemExit):  # met again below, where it gets its message
            results = list(map(problem.spec.plain, letters[points].tolist()))
            if found := self._plain_results(results, letters, points):
                return found
        wanted = list(chain.from_iterable(map(problem.expected, letters[points].tolist())))
        numbering, codes = _numbered(wanted)
        return Expected([*numbering], codes.reshape(len(points), -1))

    def _plain_results(self, results: list[Any], letters: Any, points: Ints) -> Expected | None:
        """Each distinct token is made sense of once, on the first word that gives it."""
        width = len(self._problem.expected(letters[points[0]].tolist()))
        if {*map(type, results)} == {list} and {*map(len, results)} == {width}:
            if len({*map(id, results)}) < len(results):
                return None  # one list may have been filled again and again
            flat = list(chain.from_iterable(results))
        elif not self._problem.model.readout.per_position and width == 1:
            flat = results
        else:
            return None
        if not flat or not {*map(type, flat)} <= _PLAIN_TYPES:
            return None
        _, codes = _numbered(flat)
        firsts = (divmod(k, width) for k in np.unique(codes, return_index=True)[1].tolist())
        values = [self._problem.expected(letters[points[k]].tolist())[i] for k, i in firsts]
        return Expected(values, codes.reshape(len(points), width))


def _numbered(items: list[Any]) -> tuple[dict[Any, int], Ints]:
    numbering = {x: k for k, x in enumerate(dict.fromkeys(items))}
    return numbering, np.fromiter(map(numbering.__getitem__, items), np.int64, len(items))
