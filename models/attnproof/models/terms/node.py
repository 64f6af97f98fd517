"""The interned expression node, and the one way to walk a graph of them."""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, TypeAlias

from attnproof.models.errors import SymbolicUseError
from attnproof.models.numbers import Rational
from attnproof.models.terms.operand import Operand


class Op(IntEnum):
    """What a node computes from its `args` and its `payload`."""

    CONST = 0  # payload: a rational
    VAR = 1  # payload: the name
    LINEAR = 2  # payload: (constant, one coefficient for each arg)
    PRODUCT = 3
    SIGN = 4
    RELU = 5
    INDICATOR = 6  # 1 where the condition holds, else 0
    CHOOSE = 7  # args: condition, then, otherwise
    MOD = 8  # payload: a positive rational m; the result lies in [0, m)
    RECIPROCAL = 9  # a payload, if any, names the fault at 0 for a message
    EXP = 10
    LOG = 11
    SQRT = 12
    ERF = 13
    SIN = 14
    COS = 15
    PI = 16
    INV_RMS = 17  # payload: eps; 1/sqrt(mean of the squared args + eps), the core of layer norm
    GUARDED = 18  # the first arg, defined only where the others are
    TRUTH = 19  # payload: a bool
    FLAG = 20  # a Boolean variable; payload: the name
    IS_ZERO = 21
    POSITIVE = 22
    NOT = 23
    AND = 24
    IFF = 25
    PRIMITIVE = 26  # payload: its name in the table of `primitives`
    ROW = 27  # payload: (a `Matrix`, k); its output k on the args


TRANSCENDENTAL = frozenset({Op.EXP, Op.LOG, Op.ERF, Op.SIN, Op.COS, Op.PI, Op.PRIMITIVE})
_PARTIAL = frozenset({Op.RECIPROCAL, Op.LOG, Op.SQRT, Op.INV_RMS})
INPUT_MARK = "@in:"  # sets the inputs of a claim apart from channels of the same name
_SHALLOW = 48  # pickle recurses, so taller terms travel as a table


class Term(Operand):
    """A number or a condition. Equal structure means the same object, so compare with `is`."""

    __slots__ = ("__weakref__", "args", "height", "is_bool", "op", "partial", "payload", "rank")

    op: Op
    args: tuple[Term, ...]
    payload: Any
    is_bool: bool
    partial: bool  # some node below may be undefined
    height: int
    rank: int  # a digest of the structure; orders operands the same way in every process

    __hash__ = object.__hash__

    def value(self) -> Value:
        constant: Rational = self.payload
        return constant if self.op is Op.CONST or self.op is Op.TRUTH else self

    def __bool__(self) -> bool:
        if self.op is Op.CONST or self.op is Op.TRUTH:
            return bool(self.payload)
        raise SymbolicUseError(
            "a symbolic value has no Python truth value: write where(condition, a, b) for `if`, "
            "&, | and ~ for `and`, `or` and `not`, all_of() and any_of() for all() and any(), "
            "and maximum() and minimum() for max() and min()"
        )

    def __repr__(self) -> str:
        from attnproof.models.terms.text import to_text

        return to_text(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.height < _SHALLOW:
            return node, (self.op, self.args, self.payload)
        order = walk([self])
        index = {id(term): place for place, term in enumerate(order)}
        return _from_rows, ([(t.op, [index[id(a)] for a in t.args], t.payload) for t in order],)


# Constants travel bare: a `Value` that is a `Term` is never a constant. Conditions are `bool`.
Value: TypeAlias = Rational | Term

_interned: weakref.WeakValueDictionary[tuple[Any, ...], Term] = weakref.WeakValueDictionary()


def node(op: Op, args: tuple[Term, ...] = (), payload: Any = ()) -> Term:
    """The node with exactly this structure. Build through `algebra`, which also simplifies."""
    key = (op, payload, *map(id, args))
    term = _interned.get(key)
    if term is None:
        term = Term()
        term.op, term.args, term.payload = op, args, payload
        term.is_bool = Op.TRUTH <= op <= Op.IFF or (op is Op.GUARDED and args[0].is_bool)
        partial, height = op in _PARTIAL and is_hazard(term), 0
        for arg in args:
            partial = partial or arg.partial
            if arg.height >= height:
                height = arg.height + 1
        term.partial, term.height = partial, height
        salt = zlib.crc32(payload.encode()) if type(payload) is str else payload
        term.rank = hash((op.value, salt, *[arg.rank for arg in args]))
        _interned[key] = term
    return term


def is_hazard(term: Term) -> bool:
    """Whether this very node can be undefined although its operands are defined."""
    if term.op is Op.INV_RMS:
        return bool(term.payload <= 0)
    return term.op in _PARTIAL and not (term.args[0].op is Op.CONST and term.args[0].payload > 0)


def lift(value: Value) -> Term:
    """A value as a term, wrapping it if it is a constant."""
    if isinstance(value, Term):
        return value
    return node(Op.TRUTH if isinstance(value, bool) else Op.CONST, (), value)


def variable(name: str) -> Term:
    return node(Op.VAR, (), name)


def flag(name: str) -> Term:
    return node(Op.FLAG, (), name)


def walk(roots: Iterable[Value], into: Callable[[Term], bool] | None = None) -> list[Term]:
    """Every node under the roots, once each, operands first. `into` picks the nodes to open."""
    order: list[Term] = []
    seen: set[int] = set()
    for root in roots:
        if not isinstance(root, Term) or id(root) in seen:
            continue
        seen.add(id(root))
        stack = [(root, iter(root.args if into is None or into(root) else ()))]
        while stack:
            term, pending = stack[-1]
            for arg in pending:
                if id(arg) not in seen:
                    seen.add(id(arg))
                    stack.append((arg, iter(arg.args if into is None or into(arg) else ())))
                    break
            else:
                order.append(term)
                stack.pop()
    return order


def names_in(roots: Iterable[Value]) -> list[str]:
    """The variables that the roots read."""
    return [term.payload for term in walk(roots) if term.op is Op.VAR or term.op is Op.FLAG]


def ops_in(roots: Iterable[Value]) -> set[Op]:
    return {term.op for term in walk(roots)}


def _from_rows(rows: list[tuple[Op, list[int], Any]]) -> Term:
    built: list[Term] = []
    for op, args, payload in rows:
        built.append(node(op, tuple(built[place] for place in args), payload))
    return built[-1]
