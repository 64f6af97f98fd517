"""Rewrites arithmetic on finitely many values as Boolean logic, which solvers search far better.

A term over a few letters is tabulated, so that a model and a specification that test the same
thing in different words share one formula. A term with few values gets a condition for each, so
that counts are exact and products, quotients and remainders are no longer non-linear.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import product
from math import prod
from operator import add, mul
from typing import Any, NamedTuple, TypeAlias

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.numbers import Rational, bits, ratio, tidy
from attnproof.models.terms import algebra
from attnproof.models.terms.node import TRANSCENDENTAL, Op, Term, Value, lift, node, variable, walk
from attnproof.models.terms.program import Program
from attnproof.verify.problems.problem import Variable

_MOST_ROWS = 100
_MOST_CASES = 130
_MOST_UNCOUNTED = 8
_MOST_PAIRS = 1200
_MOST_BITS = 1024
_PIECEWISE_LINEAR = (Op.LINEAR, Op.INDICATOR, Op.CHOOSE, Op.RELU, Op.SIGN)

# For each value, when it is taken. Exactly one of the conditions holds.
Cases: TypeAlias = dict[Rational, Value]


class _Table(NamedTuple):
    """One row for each combination of the values of these variables, the last varying fastest."""

    support: tuple[int, ...]
    rows: tuple[Any, ...]


class CaseRewriter:
    """With `counting`, long sums become counters too.

    That pays where it matters that a count is whole, and costs where linear arithmetic would do.
    """

    def __init__(self, variables: Sequence[Variable], *, counting: bool) -> None:
        self.met_long_sum = False  # if not, `counting` has made no difference
        self._counting = counting
        few = [v for v in variables if v.values and v.values.stop - v.values.start <= _MOST_ROWS]
        self._ranges = [v.values or range(0) for v in few]
        self._letters = [[algebra.equal(variable(v.name), x) for x in v.values or ()] for v in few]
        for tests in self._letters:
            if len(tests) == 2:
                tests[0] = algebra.negate(tests[1])
        self._tables = {v.term: _Table((k,), tuple(self._ranges[k])) for k, v in enumerate(few)}
        self._terms: dict[Term, Value] = {}
        self._cases: dict[Term, Cases | None] = {}
        self._latest: dict[Term, int] = {}  # the last variable read; it orders a sum's addends
        self._conditions: dict[_Table, Value] = {}
        self._sums: dict[Any, tuple[Cases | None, list[Term]]] = {}

    def rewrite(self, conditions: Sequence[Value]) -> list[Value]:
        """The same conditions, wherever they are defined and the variables are in range."""
        if not self._ranges:
            return list(conditions)
        roots = [lift(condition) for condition in conditions]
        for term in walk(roots):
            if term not in self._latest:
                self._visit(term)
        return [self._rewritten(root) for root in roots]

    def _visit(self, term: Term) -> None:
        """Operands come first."""
        if term not in self._tables and (table := self._tabulated(term)) is not None:
            self._tables[term] = table
        if (table := self._tables.get(term)) is not None:
            self._latest[term] = max(table.support, default=-1)
            return
        self._latest[term] = max((self._latest[arg] for arg in term.args), default=-1)
        cases = None if term.is_bool else self._found_cases(term)
        self._cases[term] = cases if cases and _small(cases) else None
        self._terms[term] = self._rebuilt(term)

    def _rewritten(self, term: Term) -> Value:
        if term not in self._terms:
            if term.is_bool:
                self._terms[term] = self._condition(self._tables[term])
            else:
                self._terms[term] = _selected(self._cases_of(term) or {}, lambda x: x)
        return self._terms[term]

    def _cases_of(self, term: Term) -> Cases | None:
        if term not in self._cases:
            self._cases[term] = self._table_cases(self._tables[term])
        return self._cases[term]

    def _apply(self, term: Term, operands: Sequence[Value]) -> Value:
        """The node's own operation, on other operands."""
        return _operation(term.op, term.payload, len(operands)).call(Symbolic(), operands)[0]

    def _tabulated(self, term: Term) -> _Table | None:
        if term.op in (Op.VAR, Op.FLAG) or term.op in TRANSCENDENTAL:
            return None
        if not all(arg in self._tables for arg in term.args):
            return None
        operation = _operation(term.op, term.payload, len(term.args))
        tables = [self._tables[arg] for arg in term.args]
        return self._joined(tables, lambda xs: operation.call(Symbolic(), xs)[0])

    def _joined(
        self, tables: Sequence[_Table], function: Callable[[Sequence[Any]], Value]
    ) -> _Table | None:
        support = tuple(sorted({k for table in tables for k in table.support}))
        if prod(len(self._ranges[k]) for k in support) > _MOST_ROWS or len(support) > 3:
            return None
        columns = [self._spread(table, support) for table in tables]
        operands = list(zip(*columns, strict=True)) or [()]
        results = {xs: function(xs) for xs in set(operands)}
        if any(isinstance(x, Term) or bits(x) > _MOST_BITS for x in results.values()):
            return None
        return self._trimmed(_Table(support, tuple(map(results.__getitem__, operands))))

    def _spread(self, table: _Table, support: tuple[int, ...]) -> Sequence[Any]:
        if table.support == support:
            return table.rows
        places = [0]
        for k in support:
            width = len(self._ranges[k])
            if k in table.support:
                places = [place * width + x for place in places for x in range(width)]
            else:
                places = [place for place in places for _ in range(width)]
        return [table.rows[place] for place in places]

    def _trimmed(self, table: _Table) -> _Table:
        """Without the variables that make no difference."""
        for k in table.support:
            shape = [range(len(self._ranges[j])) for j in table.support]
            axis = table.support.index(k)
            rows = [x for at, x in zip(product(*shape), table.rows, strict=True) if not at[axis]]
            smaller = _Table(tuple(j for j in table.support if j != k), tuple(rows))
            if tuple(self._spread(smaller, table.support)) == table.rows:
                table = smaller
        return table

    def _condition(self, table: _Table) -> Value:
        """Equal tables give the same term, and opposite tables give a term and its negation."""
        if table not in self._conditions:
            if table.rows[0]:
                opposite = _Table(table.support, tuple(not x for x in table.rows))
                return algebra.negate(self._condition(opposite))
            if not any(table.rows):
                return False
            tests = self._letters[table.support[0]]
            width = len(table.rows) // len(tests)
            rests = (
                _Table(table.support[1:], table.rows[k * width : (k + 1) * width])
                for k in range(len(tests))
            )
            self._conditions[table] = algebra.disjoin(
                [
                    algebra.conjoin((test, self._condition(self._trimmed(rest))))
                    for test, rest in zip(tests, rests, strict=True)
                ]
            )
        return self._conditions[table]

    def _table_cases(self, table: _Table) -> Cases:
        return {
            value: self._condition(
                self._trimmed(_Table(table.support, tuple(x == value for x in table.rows)))
            )
            for value in dict.fromkeys(table.rows)
        }

    def _found_cases(self, term: Term) -> Cases | None:
        if term.op is Op.INDICATOR:
            test = self._rewritten(term.args[0])
            return _gathered([(0, algebra.negate(test)), (1, test)])
        if term.op is Op.LINEAR:
            return self._sum(term)
        if term.op is Op.MOD:
            return self._sum(term.args[0], term.payload)
        if term.op is Op.CHOOSE:
            test, (then, otherwise) = (
                self._rewritten(term.args[0]),
                map(self._cases_of, term.args[1:]),
            )
            if then is None or otherwise is None:
                return None
            return _gathered(
                (x, algebra.choose(test, then.get(x, False), otherwise.get(x, False)))
                for x in {**then, **otherwise}
            )
        if term.op is Op.PRODUCT:
            result: Cases | None = {1: True}
            for factor in term.args:
                result = _combined(result, self._cases_of(factor), mul)
            return result
        if term.op in (Op.SIGN, Op.RELU, Op.RECIPROCAL, Op.SQRT) and (
            own := self._cases_of(term.args[0])
        ):
            results = [0 if _undefined(term.op, x) else self._apply(term, [x]) for x in own]
            if not any(isinstance(x, Term) for x in results):
                return _gathered(zip(results, own.values(), strict=True))
        return None

    def _sum(self, term: Term, modulus: Rational = 0) -> Cases | None:
        """A running count in the order of the input, shared by all sums that begin alike."""
        constant, weights, atoms = algebra.parts(term.value())
        alike: dict[object, list[tuple[Rational, Term]]] = {}
        for weight, atom in sorted(
            zip(weights, atoms, strict=True), key=lambda p: self._place(p[1])
        ):
            table = self._tables.get(atom)
            alike.setdefault(atom if table is None else table.support, []).append((weight, atom))
        running: Cases | None = {0: True}
        scale: Rational = 1 if modulus else 0
        prefix: object = ("start", modulus)
        for group in alike.values():
            addend = self._addend(group)
            if addend is None:
                return None
            base, *others = addend
            constant += base
            scale = scale or (others[0] - base if others else 0)
            steps = {ratio(x - base, scale or 1): test for x, test in addend.items()}
            key = prefix, *[(x, id(lift(test))) for x, test in steps.items()]
            if key not in self._sums:
                wrapped = (lambda a, b: (a + b) % modulus) if modulus else add
                # The tests are kept too, so that their ids stay theirs.
                self._sums[key] = _combined(running, steps, wrapped), [*map(lift, steps.values())]
            running = self._sums[key][0]
            prefix = id(running)
            if running is None:
                return None
            if len(running) > _MOST_UNCOUNTED and not modulus:
                self.met_long_sum = True
                if not self._counting:
                    return None
        values = ((constant + x * scale, test) for x, test in (running or {}).items())
        return _gathered((x % modulus if modulus else x, test) for x, test in values)

    def _place(self, atom: Term) -> tuple[bool, int, tuple[int, ...]]:
        table = self._tables.get(atom)
        return table is None, self._latest[atom], table.support if table else ()

    def _addend(self, group: Sequence[tuple[Rational, Term]]) -> Cases | None:
        weights, atoms = zip(*group, strict=True)
        if atoms[0] in self._tables:
            tables = [self._tables[atom] for atom in atoms]
            table = self._joined(tables, lambda xs: algebra.linear(0, weights, xs))
            return table and self._table_cases(table)
        own = self._cases_of(atoms[0])
        return own and {weights[0] * x: test for x, test in own.items()}

    def _rebuilt(self, term: Term) -> Value:
        if term.op in (Op.VAR, Op.FLAG):
            return term
        if term.op in (Op.IS_ZERO, Op.POSITIVE) and (own := self._cases_of(term.args[0])):
            holds = [test for x, test in own.items() if self._apply(term, [x])]
            fails = [test for x, test in own.items() if not self._apply(term, [x])]
            if len(fails) < len(holds):
                return algebra.negate(algebra.disjoin(fails))
            return algebra.disjoin(holds)
        if term.op not in _PIECEWISE_LINEAR and (own := self._cases[term]):
            return _selected(own, lambda x: x)
        if term.op is Op.PRODUCT:
            result = algebra.product(self._rewritten(x) for x in term.args if not self._cases_of(x))
            for own in filter(None, map(self._cases_of, term.args)):
                result = _selected(own, partial(algebra.scale, x=result))
            return result
        return self._apply(term, [self._rewritten(arg) for arg in term.args])


@lru_cache(maxsize=1024, typed=True)
def _operation(op: Op, payload: Any, arity: int) -> Program:
    slots = tuple(variable(f"@{k}") for k in range(arity))
    return Program([node(op, slots, payload)])


def _undefined(op: Op, x: Rational) -> bool:
    """There, any value will do."""
    return (op is Op.RECIPROCAL and x == 0) or (op is Op.SQRT and x < 0)


def _small(cases: Cases) -> bool:
    return len(cases) <= _MOST_CASES and all(bits(x) <= _MOST_BITS for x in cases)


def _gathered(pairs: Iterable[tuple[Any, Value]]) -> Cases:
    tests: dict[Rational, list[Value]] = {}
    for value, test in pairs:
        if test is not False:
            tests.setdefault(tidy(value), []).append(test)
    return {value: algebra.disjoin(own) for value, own in tests.items()}


def _combined(
    a: Cases | None, b: Cases | None, operation: Callable[[Rational, Rational], Rational]
) -> Cases | None:
    if a is None or b is None or len(a) * len(b) > _MOST_PAIRS:
        return None
    pairs = [
        (operation(x, y), tests)
        for (x, y), tests in zip(product(a, b), product(a.values(), b.values()), strict=True)
    ]
    if len({value for value, _ in pairs}) > _MOST_CASES:
        return None
    return _gathered((value, algebra.conjoin(tests)) for value, tests in pairs)


def _selected(cases: Cases, result: Callable[[Rational], Value]) -> Value:
    (first, _), *rest = cases.items()
    value = result(first)
    for x, test in rest:
        value = algebra.choose(test, result(x), value)
    return value
