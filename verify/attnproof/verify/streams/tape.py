"""Collects streams while a claim runs on a word of unknown length."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from attnproof.models.errors import SymbolicUseError
from attnproof.models.terms import algebra, functions
from attnproof.models.terms.node import Op, Term, Value, flag, lift, names_in, variable
from attnproof.models.terms.substitution import Terms, substitute
from attnproof.models.transformer.heads import Head
from attnproof.verify.problems.problem import Variable
from attnproof.verify.streams.purity import call_once
from attnproof.verify.streams.statement import (
    INDEX,
    LENGTH,
    SLOT,
    At,
    Every,
    Let,
    ModelCall,
    OutOfReachError,
    Pool,
    Scan,
    Statement,
    Stream,
    assigned,
    reads,
    rewritten,
    writes,
)

AT_TOKEN = algebra.is_zero(SLOT)
_AGES = count()


class Scope:
    """One bound position: that of `every_position`, `every_prefix` or the step of a fold."""

    def __init__(self, inside: Value, *, folding: bool = False) -> None:
        self.inside, self.folding = inside, folding  # `inside`: where the user's function runs
        self.age = next(_AGES)


class TwoPositionsError(SymbolicUseError):
    """A value reads several scopes, of which `outer` was opened first."""

    outer: Scope | None = None


class Tape:
    """The user's code never sees a stream, only aliases that belong to a scope.

    Otherwise two nested positions would both be `INDEX`, and be taken for one.
    """

    def __init__(self, least: int, assumptions_made: Callable[[], int] = int) -> None:
        self._assumptions_made = assumptions_made
        self.least, self.before, self.after = least, 0, 0
        self.inputs: list[Variable] = []
        self.parameters: list[Variable] = []
        self.streams: list[Stream] = []
        self.calls: list[ModelCall] = []
        self.sides: dict[Head, list[list[Value]]] = {}  # the query, key and values of each head
        self.states: dict[str, list[Term]] = {}  # of each recurrent head that runs forwards
        self.tokens: tuple[object, ...] = ()
        self.labels = {INDEX.payload: "position", LENGTH.payload: "length"}
        self._aliases: dict[str, tuple[Scope, Term]] = {}
        self._known: dict[tuple[object, ...], Term] = {}
        self._needs: list[tuple[Value, set[str]]] = []  # each with the names that rest on it

    def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        """A function that the user gave to a form. On an empty slice it would never run."""
        made, result = self._assumptions_made(), call_once(function, *arguments)
        if self._assumptions_made() != made:
            raise SymbolicUseError("at an unknown length, assume() stands outside such a function")
        return result

    def fresh(self, label: str, *, condition: bool = False) -> Term:
        name = f"@{len(self.labels)}"
        self.labels[name] = label
        return (flag if condition else variable)(name)

    def let(self, label: str, value: Value) -> Value:
        """A name for the value, unless it is simple enough for the routes to see through."""
        simple = {INDEX.payload, LENGTH.payload, SLOT.payload, *(v.name for v in self.inputs)}
        if not isinstance(value, Term) or value.op is Op.VAR or {*names_in([value])} <= simple:
            return value
        if (key := ("let", value)) not in self._known:
            self._known[key] = self.fresh(label, condition=value.is_bool)
            self.streams.append(Let(self._known[key], value))
        return self._known[key]

    def at(self, index: Value, value: Value, label: str = "") -> Value:
        """The value at the position with this `INDEX`; 0 or false off the tape."""
        if index is INDEX:
            return value
        if algebra.is_condition(value):
            return algebra.positive(self.at(index, algebra.indicator(value), label))
        shift, weights, atoms = algebra.parts(index)
        for k, atom in enumerate(atoms):
            if atom.op is Op.CHOOSE and len(atoms) == 1:
                test, *branches = (x.value() for x in atom.args)
                places = (algebra.linear(shift, [weights[k]], [x]) for x in branches)
                return algebra.choose(test, *(self.at(place, value, label) for place in places))
        if (key := ("at", lift(index), lift(value))) not in self._known:
            read = [self.labels.get(name, "") for name in names_in([value])]
            own = read[0] if lift(value).op is Op.VAR else label
            self._known[key] = self.fresh(
                own or f"value from {' and '.join(read[:2]) or 'the word'}"
            )
            self.streams.append(At(self._known[key], lift(index), lift(value)))
        return self._known[key]

    def every(self, label: str, condition: Value) -> Value:
        if not isinstance(condition, Term):
            return condition
        if (key := ("every", condition)) not in self._known:
            self._known[key] = self.fresh(label, condition=True)
            self.streams.append(Every(self._known[key], condition))
        return self._known[key]

    def at_each(self, size: Value, scope: Scope, holds: Callable[[Term], object]) -> Value:
        """Whether `holds(k)` for each k below `size`, with one scope or else a free position."""
        needs, parameters = len(self._needs), len(self.parameters)
        try:
            condition = functions.as_condition(self.call(holds, self.alias(INDEX, scope) - 1))
            (body,), _ = self.resolved([condition], scope)
        except TwoPositionsError as error:
            if error.outer is not scope:
                raise
            del self._needs[needs:], self.parameters[parameters:]
            return self._at_any(size, holds)
        return self.every("every position", algebra.implies(scope.inside, body))

    def _at_any(self, size: Value, holds: Callable[[Term], object]) -> Value:
        """The condition at a new parameter, which the statement must hold for at every value.

        At the first position that fails, if there is one, this is the truth of the whole. So it
        is sound under a negation too. That position must not move with an enclosing one.
        """
        k, first = self.fresh("position"), len(self._needs)
        self.parameters.append(Variable(k.payload, integer=True, lower=0))
        (body,), outer = self.resolved([functions.as_condition(self.call(holds, k))])
        if outer is not None:
            raise _clash([outer])
        inside = algebra.less(k, size)
        self._needs[first:] = [
            (algebra.implies(inside, need), names and {*names, k.payload})
            for need, names in self._needs[first:]
        ]
        return algebra.implies(inside, body)

    def scan(
        self,
        before: Sequence[Term],
        start: Iterable[Value],
        step: Iterable[Value],
        inside: Value,
        *,
        backward: bool = False,
    ) -> list[Term]:
        """The state after each position. It moves only where `inside` holds."""
        after = [self.fresh(self.labels[x.payload], condition=x.is_bool) for x in before]
        moved = [
            algebra.choose(inside, lift(y).value(), x) for x, y in zip(before, step, strict=True)
        ]
        first, later = tuple(map(lift, start)), tuple(map(lift, moved))
        self.streams.append(Scan(tuple(before), tuple(after), first, later, backward))
        return after

    def pooled(self, pool: Pool, labels: Sequence[str]) -> list[Term]:
        """A name for each value. Equal heads share theirs, even across models."""
        head = (pool.query, pool.key, (pool.among, pool.score))
        key = ("pool", *(tuple(map(id, part)) for part in head), pool.pooling, pool.mask)
        new = dict(zip(pool.values, labels, strict=True))
        new = {x: label for x, label in new.items() if (*key, id(x)) not in self._known}
        self._known.update(((*key, id(x)), self.fresh(label)) for x, label in new.items())
        if new:
            names = tuple(self._known[(*key, id(x))] for x in new)
            self.streams.append(replace(pool, names=names, values=tuple(new)))
        return [self._known[(*key, id(x))] for x in pool.values]

    def running_sum(self, label: str, addend: Value, inside: Value) -> Term:
        if (key := ("sum", lift(addend), lift(inside))) not in self._known:
            total = self.fresh(label)
            step = algebra.total([total, algebra.choose(inside, addend, 0)])
            self._known[key] = self.scan([total], [0], [step], True)[0]
        return self._known[key]

    def require(self, condition: Value, scope: Scope | None, results: Iterable[Value]) -> None:
        """The claim is defined only if this holds. `results` are the values that rest on it."""
        if condition is not True:
            if scope is not None:
                condition = self.every("defined", algebra.implies(scope.inside, condition))
            self._needs.append((condition, set(names_in(results))))

    def alias(self, value: Value, scope: Scope | None) -> Term:
        if scope is None or not isinstance(value, Term):
            return lift(value)
        name = self.fresh("alias", condition=value.is_bool)
        self._aliases[name.payload] = scope, value
        return name

    def resolved(
        self, terms: Iterable[Value], own: Scope | None = None
    ) -> tuple[list[Value], Scope | None]:
        """The user's terms over streams, and the one scope that they read, which must be `own`."""
        roots = list(terms)
        found = {x: self._aliases[x] for x in names_in(roots) if x in self._aliases}
        scopes = {scope for scope, _ in found.values()} | ({own} if own else set())
        scope = next(iter(scopes), None)
        if len(scopes) > 1 or (scope is not None and scope.folding and own is None):
            raise _clash(scopes)
        domain = Terms()
        values = substitute(roots, {name: term for name, (_, term) in found.items()}, domain)
        self.require(domain.defined, scope, values)
        return values, scope

    def lemma(self, condition: Value, assumptions: Value, known: Value) -> Statement:
        """With every operation total. That it is defined is part of the main statement."""
        needs, self._needs = self._needs, []
        (goal,), scope = self.resolved(
            [algebra.implies(algebra.conjoin([assumptions, known]), condition)]
        )
        if scope is not None:
            raise OutOfReachError("a lemma stands outside every_position, every_prefix and fold")
        self._needs = []
        statement, self._needs = self.statement(goal), needs
        return statement

    def statement(self, goal: Value, assumptions: Value = True, known: Value = True) -> Statement:
        """`known` is proved elsewhere, wherever the assumptions hold."""
        (assumed,), first = self.resolved([assumptions])
        early = list(self._needs)
        (wanted, given), second = self.resolved([goal, known])
        if first or second:
            raise OutOfReachError("the claim reads a position outside its every_position or fold")
        whole = Statement(
            tuple(self.inputs),
            tuple(self.parameters),
            tuple(self.streams),
            lift(assumed),
            max(self.least, 1),
            self.before,
            self.after,
            self.labels,
            tuple(self.calls),
            self.tokens if len(self.inputs) == 1 else (),
        )
        # What an assumption reads must be defined on every word, and the rest where it holds.
        read = {*names_in([assumed, *(x for s in whole.pruned().streams for x in reads(s))])}
        always = [need for need, names in early if not names or names & read]
        defined = [need for need, _ in self._needs]
        holds = algebra.implies(
            algebra.conjoin([assumed, given]), algebra.conjoin([*defined, wanted])
        )
        holds = algebra.conjoin([holds, *always])
        self._needs = early
        if self.least > 1:
            holds = algebra.implies(algebra.at_most(self.least, LENGTH), holds)
        return _without_markers(replace(whole, goal=lift(holds)).pruned())


def _clash(scopes: Iterable[Scope]) -> TwoPositionsError:
    error = TwoPositionsError(
        "at an unknown length, a value may depend on only one position at a time, besides those "
        "of an enclosing every_position: take this out of the enclosing every_prefix or fold"
    )
    error.outer = min(scopes, key=lambda scope: scope.age)
    return error


def _without_markers(statement: Statement) -> Statement:
    """With no marker `SLOT` is 0. Also refuses a name that nothing defines."""
    known = {v.name for v in (*statement.inputs, *statement.parameters)}
    known |= {x.payload for s in statement.streams for x in writes(s)}
    known |= {INDEX.payload, LENGTH.payload, SLOT.payload}
    terms = [statement.goal, *(x for stream in statement.streams for x in reads(stream))]
    if foreign := {*names_in(terms)} - known:
        raise OutOfReachError(f"the claim reads {min(foreign)!r}, which is no input of it")
    if statement.before or statement.after:
        return statement
    streams = (rewritten(s, lambda xs: assigned(xs, {SLOT: 0})) for s in statement.streams)
    return replace(statement, streams=tuple(streams))
