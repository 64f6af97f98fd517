"""A RASP program as a list of variables of four kinds, free of Tracr's classes."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.terms.letters import Token

MODULE = "tracr.rasp.rasp"


@dataclass(frozen=True, eq=False)
class Variable:
    """One Python value at each position."""

    name: str


@dataclass(frozen=True, eq=False)
class Fixed(Variable):
    """The same on all words of one length."""

    at_length: Callable[[int], Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Mapped(Variable):
    """None where an operand is None."""

    function: Callable[..., Any]
    operands: tuple[Variable, ...]


@dataclass(frozen=True, eq=False)
class Pooled(Variable):
    """The mean of `averaged` over the selected positions; without it, how many they are."""

    selector: Selector
    averaged: Variable | None = None
    default: Any = None
    numerical: bool = False  # marked as a mean of numbers, rather than the choice of one value


@dataclass(frozen=True)
class Select:
    keys: Variable
    queries: Variable
    predicate: Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Nand:
    """Selects unless all its parts do. And, or and not are written with it."""

    parts: tuple[Selector, ...]


Selector: TypeAlias = Select | Nand

TOKENS = Variable("tokens")
INDICES = Fixed("indices", range)
LENGTH = Fixed("length", lambda n: [n] * n)


def is_rasp(program: object) -> bool:
    """Whoever holds a program has loaded Tracr already, so this never imports it."""
    return MODULE in sys.modules and isinstance(program, sys.modules[MODULE].RASPExpr)


def native(token: Token) -> Any:
    """A token as Tracr knew it."""
    return float(token) if isinstance(token, Fraction) else token


def evaluated(program: Any, tokens: Sequence[Token]) -> Any:
    """What Tracr's own evaluator gives, working out a shared expression only once."""
    evaluator, known = sys.modules[MODULE].DefaultRASPEvaluator(), dict[int, Any]()
    evaluate = evaluator.evaluate

    def once(expression: Any, xs: Sequence[Any]) -> Any:
        if id(expression) not in known:
            known[id(expression)] = evaluate(expression, xs)
        return known[id(expression)]

    evaluator.evaluate = once
    return once(program, [*map(native, tokens)])


def selects_in(selector: Selector) -> list[Select]:
    if isinstance(selector, Select):
        return [selector]
    return [select for part in selector.parts for select in selects_in(part)]


def identity(value: Any) -> tuple[Any, ...]:
    """Equal only for values that no function tells apart, as it could 1, 1.0 and True."""
    if type(value) in (tuple, list):
        return type(value), *map(identity, value)
    return type(value), value, repr(value)


def variables_of(program: Any) -> list[Variable]:
    """Each variable after those that it reads. The last is the program's output."""
    if not is_rasp(program) or not isinstance(program, sys.modules[MODULE].SOp):
        raise InputError(f"a RASP program is one of Tracr's S-Ops, not a {type(program).__name__}")
    reader = _Reader()
    reader.variable(program)
    return list(reader.order)


class _Reader:
    def __init__(self) -> None:
        self.order: dict[Variable, None] = {}
        self._rasp = sys.modules[MODULE]
        self._seen: dict[int, Variable] = {}
        self._maps: dict[Hashable, Variable] = {}

    def variable(self, sop: Any) -> Variable:
        if id(sop) not in self._seen:
            self._seen[id(sop)] = self._read(sop)
            self.order[self._seen[id(sop)]] = None
        return self._seen[id(sop)]

    def _read(self, sop: Any) -> Variable:
        rasp, kind, name = self._rasp, type(sop), str(sop.name)
        leaves = {rasp.TokensType: TOKENS, rasp.IndicesType: INDICES, rasp.LengthType: LENGTH}
        if kind in leaves:
            return leaves[kind]
        if kind is rasp.Full:
            return Mapped(name, lambda _: sop.fill, (self.variable(rasp.indices),))
        if kind is rasp.ConstantSOp:
            return _listed(name, sop.value)
        if kind in (rasp.Map, rasp.SequenceMap, rasp.LinearSequenceMap):
            # Naming an expression copies it.
            operands = tuple(map(self.variable, sop.children))
            return self._maps.setdefault((id(sop.f), operands), Mapped(name, sop.f, operands))
        if kind is rasp.SelectorWidth:
            return Pooled(name, self._selector(sop.selector))
        if kind is rasp.Aggregate:
            selector, averaged = self._selector(sop.selector), self.variable(sop.sop)
            return Pooled(name, selector, averaged, sop.default, rasp.is_numerical(sop))
        raise InputError(f"Tracr's evaluator gives no meaning to a {kind.__name__}")

    def _selector(self, selector: Any) -> Selector:
        rasp, kind = self._rasp, type(selector)
        if kind is rasp.Select:
            keys, queries = self.variable(selector.keys), self.variable(selector.queries)
            return Select(keys, queries, selector.predicate)
        if kind is rasp.ConstantSelector:
            rows = _listed(str(selector.name), [tuple(row) for row in selector.value], square=True)
            self.order[rows] = None
            return Select(self.variable(rasp.indices), rows, lambda k, row: row[k])
        if kind not in (rasp.SelectorAnd, rasp.SelectorOr, rasp.SelectorNot):
            raise InputError(f"Tracr's evaluator gives no meaning to a {kind.__name__}")
        parts = tuple(map(self._selector, selector.children))
        if kind is rasp.SelectorOr:
            return Nand(tuple(Nand((part,)) for part in parts))
        return Nand(parts) if kind is rasp.SelectorNot else Nand((Nand(parts),))


def _listed(name: str, values: Sequence[Any], square: bool = False) -> Fixed:
    def at_length(n: int) -> Sequence[Any]:
        if len(values) != n or (square and any(len(row) != n or {*row} - {0, 1} for row in values)):
            raise ValueError(f"the constant {name} does not fit length {n}")
        return values

    return Fixed(name, at_length)
