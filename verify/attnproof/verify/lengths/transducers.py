"""A stream as a machine with finitely many memories of the past, and of the future."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import Any, TypeAlias

from attnproof.models.numbers import Rational
from attnproof.models.terms import algebra
from attnproof.models.terms.matrix import written_out
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, walk
from attnproof.models.terms.program import Program, apply_op
from attnproof.models.terms.substitution import Terms
from attnproof.verify.lengths.scores import FUTURE, HERE, PAST, shape_of
from attnproof.verify.streams.statement import (
    Choice,
    Last,
    OutOfReachError,
    Pool,
    Scan,
    Statement,
    Stream,
    addend_of,
    reads,
    writes,
)

Row: TypeAlias = tuple[Any, ...]

_DEEPEST = 100  # for a recursive walk


class _Total(Terms):
    def require(self, condition: Value, fault: str) -> None:
        pass

    def reciprocal(self, x: Value) -> Value:
        return algebra.reciprocal(x) if isinstance(x, Term) or x else 0


def function_of(terms: Iterable[Term], names: Sequence[str]) -> Callable[[Row], Row]:
    """The terms' exact values, from a row with a value for each name."""
    roots, domain = tuple(terms), _Total()
    program = Program(roots)
    places = [names.index(name) for name in program.inputs]

    def value(term: Term, known: dict[Term, Value]) -> Value:
        """Of a choice, only the branch that is taken."""
        if term not in known:
            if term.op is Op.CHOOSE and isinstance(test := value(term.args[0], known), bool):
                known[term] = value(term.args[1 if test else 2], known)
            else:
                op, payload, args = written_out(term)
                known[term] = apply_op(domain, op, payload, [value(x, known) for x in args])
        return known[term]

    leaves = [x for x in walk(roots) if x.op in (Op.VAR, Op.FLAG)]
    shallow = all(root.height < _DEEPEST for root in roots)

    @cache
    def computed(arguments: Row) -> Row:
        known = dict(zip(leaves, arguments, strict=True))
        values = tuple(
            (value(x, known) for x in roots) if shallow else program.call(domain, arguments)
        )
        if any(isinstance(x, Term) for x in values):
            raise OutOfReachError("a value is irrational")
        return values

    return lambda row: computed(tuple([row[k] for k in places]))


class Transducer:
    """At a position it sees `x`, the values of `reads`. By default it only passes them on."""

    past: Hashable = None  # before the first position
    future: Hashable = None  # after the last

    def __init__(self, reads: Sequence[Term], names: Sequence[Term]) -> None:
        self.reads, self.names = tuple(reads), tuple(names)

    def forward(self, past: Any, x: Row) -> Hashable:
        return None

    def backward(self, future: Any, x: Row) -> Hashable:
        return None

    def results(self, past: Any, future: Any, x: Row) -> list[Row]:
        """Each possible value of `names`, given the memories of the other positions."""
        return [x]


class _Choice(Transducer):
    def results(self, past: Any, future: Any, x: Row) -> list[Row]:
        return [(k,) for k, score in enumerate(x) if score == max(x)]


class _Last(Transducer):
    def backward(self, future: Any, x: Row) -> Row:
        return x if future is None else future

    def results(self, past: Any, future: Any, x: Row) -> list[Row]:
        return [self.backward(future, x)]


class _Scan(Transducer):
    def __init__(self, scan: Scan, label: str) -> None:
        own = [x.payload for x in scan.before]
        for before, step in zip(scan.before, scan.step, strict=True):
            addend = None if before.is_bool else addend_of(step.value(), before)
            if addend is None or lift(addend) is lift(0):
                continue
            if not {*own} & {*names_in([addend])}:
                raise OutOfReachError(f"{label} is a count")
        leaves = [x for x in walk(scan.step) if x.op in (Op.VAR, Op.FLAG) and x.payload not in own]
        super().__init__(leaves, writes(scan))
        self._step = function_of(scan.step, [*own, *names_in(leaves)])
        self._backward = scan.backward
        start = tuple(x.payload for x in scan.start)
        self.past, self.future = (None, start) if scan.backward else (start, None)

    def forward(self, past: Any, x: Row) -> Row | None:
        return None if self._backward else self._step(past + x)

    def backward(self, future: Any, x: Row) -> Row | None:
        return self._step(future + x) if self._backward else None

    def results(self, past: Any, future: Any, x: Row) -> list[Row]:
        before = future if self._backward else past
        return [before + self._step(before + x)]


class Pick(Transducer):
    """A head that takes one position. For each query, a memory is the best (score, values)."""

    def __init__(self, pool: Pool, *, everywhere: bool) -> None:
        self._shape = shape = shape_of(pool, everywhere=everywhere)
        if shape.pooling not in ("leftmost", "rightmost"):
            raise OutOfReachError(f"head {pool.label!r} takes a mean")
        if shape.slope < 0 or (shape.slope and FUTURE in shape.zones):
            raise OutOfReachError(f"head {pool.label!r} favours distant keys")
        sides = [*shape.query.values(), *shape.key.values()]
        super().__init__([*sides, pool.among, *pool.values], pool.names)
        self._cuts = len(shape.query), len(sides)
        self._score = cache(self._exact_score)

    def expect(self, seen: Iterable[Row]) -> None:
        """Learn which queries there are."""
        queries = dict.fromkeys(x[: self._cuts[0]] for x in seen)
        self._queries = {query: k for k, query in enumerate(queries)}
        self.past = self.future = (None,) * len(queries)

    def _exact_score(self, query: Row, key: Row, zone: int) -> Rational:
        if isinstance(score := self._shape.score(query, key, zone), Term):
            raise OutOfReachError("a score is irrational")
        return score

    def _item(self, query: Row, x: Row, zone: int) -> Any:
        keys, among = self._cuts
        if zone not in self._shape.zones or not x[among]:
            return None
        return self._score(query, x[keys:among], zone), x[among + 1 :]

    def _better(self, left: Any, right: Any) -> Any:
        if left is None or right is None:
            return left or right
        first = left[0] >= right[0] if self._shape.pooling == "leftmost" else left[0] > right[0]
        return left if first else right

    def forward(self, past: Any, x: Row) -> Row:
        pairs = zip(past, self._queries, strict=True)
        best = (self._better(old, self._item(query, x, PAST)) for old, query in pairs)
        return tuple(item and (item[0] - self._shape.slope, item[1]) for item in best)

    def backward(self, future: Any, x: Row) -> Row:
        pairs = zip(future, self._queries, strict=True)
        return tuple(self._better(self._item(query, x, FUTURE), old) for old, query in pairs)

    def results(self, past: Any, future: Any, x: Row) -> list[Row]:
        k = self._queries[query := x[: self._cuts[0]]]
        best = self._better(self._better(past[k], self._item(query, x, HERE)), future[k])
        return [best[1] if best else (0,) * len(self.names)]


def transducer_of(stream: Stream, statement: Statement, everywhere: frozenset[str]) -> Transducer:
    match stream:
        case Pool():
            return Pick(stream, everywhere=any(x.payload in everywhere for x in stream.names))
        case Scan():
            return _Scan(stream, statement.label(stream.after[0]))
    kind = (
        _Choice if isinstance(stream, Choice) else _Last if isinstance(stream, Last) else Transducer
    )
    return kind(reads(stream), writes(stream))
