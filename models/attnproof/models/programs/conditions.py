"""A RASP program on a symbolic word: at each position, a condition for each possible output."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from attnproof.models.programs.cases import Cases
from attnproof.models.programs.frames import Frame, TooManyCasesError
from attnproof.models.programs.rasp_graph import TOKENS, Pooled, Select, Selector, Variable, native
from attnproof.models.programs.tallies import Tallies
from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Value

Tests: TypeAlias = dict[int, Value]  # by a value's number; on each word exactly one holds

_MAX_OPERANDS = 2_000_000


def possible_outputs(
    variables: Sequence[Variable], word: Sequence[Letter]
) -> list[list[tuple[Any, Value]]]:
    """May raise `MayRaiseError` or `TooManyCasesError`."""
    tokens = list(dict.fromkeys(token for letter in word for token in letter.cases))
    letters = [{tokens.index(token): test for token, test in c.cases.items()} for c in word]
    cases = Cases(variables, [*map(native, tokens)], letters)
    writer = _Writer(cases, [{k + 1: test for k, test in own.items()} for own in letters])
    values = cases.tables[variables[-1]].values
    return [
        [(values[code], test) for code, test in tests.items()] for tests in writer.of(variables[-1])
    ]


class _Writer:
    def __init__(self, cases: Cases, letters: list[Tests]) -> None:
        self._cases, self._room = cases, _MAX_OPERANDS
        self._tests: dict[Variable, list[Tests]] = {TOKENS: letters}

    def of(self, variable: Variable) -> list[Tests]:
        if variable not in self._tests:
            cases = self._cases
            if variable in cases.pools:
                assert isinstance(variable, Pooled)
                self._tests[variable] = [self._pooled(variable, i) for i in range(cases.length)]
            else:
                frame, codes, _ = cases.summaries.get(variable, cases.tables[variable])
                self._tests[variable] = self._tabulated(frame, codes.tolist())
        return self._tests[variable]

    def _tabulated(self, frame: Frame, codes: list[int]) -> list[Tests]:
        self._spend(len(frame) * len(frame.basis))
        columns = [(self.of(x), frame.codes[x].tolist()) for x in frame.basis]
        rows: list[list[tuple[int, Value]]] = [[] for _ in range(self._cases.length)]
        for row, i in enumerate(frame.positions.tolist()):
            test = algebra.conjoin(tests[i].get(own[row], False) for tests, own in columns)
            rows[i].append((codes[row], test))
        return [_merged(pairs) for pairs in rows]

    def _selects(self, selector: Selector, i: int, j: int) -> Value:
        if not isinstance(selector, Select):
            return algebra.negate(algebra.conjoin(self._selects(x, i, j) for x in selector.parts))
        queries, keys = self.of(selector.queries)[i], self.of(selector.keys)[j]
        answers = self._cases.answers(selector)[np.ix_([*queries], [*keys])]
        if i == j and selector.queries is selector.keys:
            return _among(keys, np.diagonal(answers))
        self._spend(1 + int(answers.sum()))
        return (
            algebra.disjoin(
                algebra.conjoin((test, _among(keys, row)))
                for test, row in zip(queries.values(), answers, strict=True)
            )
            if (answers != answers[0]).any()
            else _among(keys, answers[0])
        )

    def _pooled(self, pool: Pooled, i: int) -> Tests:
        cases, tallies = self._cases, self._cases.pools[pool]
        frame, codes, _ = cases.tables[pool]
        possible = codes[frame.positions == i].tolist()
        if len(possible) == 1:
            return {possible[0]: True}
        selected = [self._selects(pool.selector, i, j) for j in range(cases.length)]
        if pool.averaged is None:
            self._spend(len(possible) * len(selected))
            count = algebra.total([*map(algebra.indicator, selected)])
            return {code: algebra.equal(count, code - 1) for code in possible}
        seen = [
            pair
            for pair in zip(selected, self.of(pool.averaged), strict=True)
            if pair[0] is not False
        ]
        single = len(seen) <= 1 or all(x.selected <= 1 for x in tallies.tallies)
        reached = self._picked(tallies, seen) if single else self._summed(tallies, seen)
        results = ((tallies.result(tally), test) for tally, test in reached)
        return _merged((code, test) for code, test in results if code in possible)

    def _picked(
        self, tallies: Tallies, seen: list[tuple[Value, Tests]]
    ) -> Iterable[tuple[int, Value]]:
        yield 0, algebra.negate(algebra.disjoin(selected for selected, _ in seen))
        for selected, values in seen:
            self._spend(len(values))
            for code, test in values.items():
                if (tally := tallies.known_after(0, code)) > 0:
                    yield tally, algebra.conjoin((selected, test))

    def _summed(
        self, tallies: Tallies, seen: list[tuple[Value, Tests]]
    ) -> Iterable[tuple[int, Value]]:
        """Whole numbers add up exactly, so two sums tell the tally. Others go key by key."""
        assert tallies.averaged is not None
        numbers = tallies.averaged
        if all(type(numbers[code]) in (int, bool) for _, values in seen for code in values):
            yield from self._by_sums(tallies, seen)
            return
        reached: Tests = {0: True}
        for selected, values in seen:
            self._spend(len(reached) * (len(values) + 1))
            moves = [(0, algebra.negate(selected))]
            moves += [(code, algebra.conjoin((selected, test))) for code, test in values.items()]
            reached = _merged(
                (tallies.known_after(tally, code), algebra.conjoin((before, test)))
                for tally, before in reached.items()
                for code, test in moves
            )
            reached.pop(-1, None)
        yield from reached.items()

    def _by_sums(
        self, tallies: Tallies, seen: list[tuple[Value, Tests]]
    ) -> Iterable[tuple[int, Value]]:
        numbers = tallies.averaged or []
        count = algebra.total([algebra.indicator(selected) for selected, _ in seen])
        total = algebra.total(
            [
                algebra.choose(algebra.conjoin((selected, test)), int(numbers[code]), 0)
                for selected, values in seen
                for code, test in values.items()
            ]
        )
        alone = algebra.equal(count, 1)
        for tally, test in self._picked(tallies, seen) if alone is not False else ():
            yield tally, algebra.conjoin((alone, test)) if tally else test
        for tally, (selected, own) in enumerate(tallies.tallies):
            summed = 1 < selected <= len(seen) and type(own) is int
            if summed and (counted := algebra.equal(count, selected)) is not False:
                self._spend(len(seen))
                yield tally, algebra.conjoin((counted, algebra.equal(total, own)))
        if alone is False:
            yield 0, algebra.equal(count, 0)

    def _spend(self, operands: int) -> None:
        self._room -= operands
        if self._room < 0:
            raise TooManyCasesError(f"the conditions have over {_MAX_OPERANDS:,} operands")


def _among(tests: Tests, chosen: Any) -> Value:
    return bool(chosen.all()) or algebra.disjoin(
        test for test, wanted in zip(tests.values(), chosen, strict=True) if wanted
    )


def _merged(pairs: Iterable[tuple[int, Value]]) -> Tests:
    found: dict[int, list[Value]] = defaultdict(list)
    for code, test in pairs:
        if test is not False:
            found[code].append(test)
    if len(found) == 1:  # the pairs cover every word
        return dict.fromkeys(found, True)
    return {code: algebra.disjoin(tests) for code, tests in found.items()}
