"""What a claim's function is given in place of a word, when the length is unknown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NoReturn

from attnproof.models.errors import InputError, SymbolicUseError
from attnproof.models.run.calls import stand_in
from attnproof.models.run.stepping import why_not_causal
from attnproof.models.terms import algebra, functions
from attnproof.models.terms.letters import Letter, Word, is_text
from attnproof.models.terms.node import Term, Value, lift
from attnproof.models.terms.operand import Operand
from attnproof.models.terms.regular import dfa_of
from attnproof.models.terms.word_forms import StateShape
from attnproof.models.transformer.model import Transformer
from attnproof.verify.streams.models import between, scores_of
from attnproof.verify.streams.statement import INDEX, LENGTH, Choice
from attnproof.verify.streams.tape import Scope, Tape


def mapped(item: Any, change: Callable[[Value], Value]) -> Any:
    """A token, a number, a condition or a vector, with each of its values changed."""
    if isinstance(item, list | tuple):
        return Word(mapped(x, change) for x in item)
    if isinstance(item, Letter):
        tokens = list(item.cases)
        return Letter.at(lift(change(item.apply(tokens.index))).value(), tokens)
    return lift(change(lift(functions.as_value(item)).value()))


class OpenWord(Operand):
    """Its entry k, from 0, is `item` at the position with `INDEX` k + 1.

    `size` is its length. A prefix belongs to a scope, and `span` is the length of its whole word.
    """

    def __init__(
        self,
        tape: Tape,
        item: Any,
        size: Value = LENGTH,
        scope: Scope | None = None,
        span: Value | None = None,
    ) -> None:
        self.tape, self.item, self.size, self.scope = tape, item, size, scope
        self.span = size if span is None else span

    def _needs_length(self, *_: object) -> NoReturn:
        raise SymbolicUseError(
            "this needs the word's length, which is unknown: for len(w) write w.length, and for "
            "a loop w.count(t), w.matches(pattern), w.every_position(f), w.every_prefix(f) or "
            "w.fold(start, step)"
        )

    __len__ = __iter__ = __reversed__ = __bool__ = __contains__ = __str__ = _needs_length
    __add__ = __radd__ = __mul__ = __rmul__ = __hash__ = __format__ = _needs_length

    def __getattr__(self, name: str) -> NoReturn:
        """A claim that caught the missing attribute would go on to say something else."""
        if not name.startswith("_") and hasattr(Word, name):
            self._needs_length()
        raise AttributeError(f"'OpenWord' object has no attribute {name!r}")

    def value(self) -> NoReturn:
        raise SymbolicUseError("expected one number, not a sequence; pick an entry")

    @property
    def length(self) -> Term:
        return self.tape.alias(self.size, self.scope)

    @property
    def _inside(self) -> Value:
        """The positions of its whole word."""
        extra = algebra.subtract(self.span, LENGTH)
        if isinstance(extra, int) and extra >= 0:
            return between(0, extra)
        return algebra.conjoin([algebra.at_most(1, INDEX), algebra.at_most(INDEX, self.span)])

    def _at_end(self, running: Value, empty: Value, label: str = "") -> Term:
        """A value that runs along the word, at its last entry."""
        last = self.tape.at(self.size, running, label)
        extra = algebra.subtract(self.size, LENGTH)
        if self.size is not INDEX and not (isinstance(extra, int) and self.tape.least + extra > 0):
            never = isinstance(extra, int) and extra >= 0
            last = last if never else algebra.choose(algebra.positive(self.size), last, empty)
        return self.tape.alias(last, self.scope)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._sliced(index)
        k = functions.total([index])
        if not isinstance(index, Operand) and k.value() < 0:
            k += self.length
        whole = True if isinstance(index, int) else k % 1 == 0
        size = self.length if self.scope else self.size
        (place, within), scope = self.tape.resolved(
            [k + 1, functions.all_of([whole, k >= 0, k < size])]
        )
        if place is INDEX and scope is not None and scope.inside is self._inside and not self.scope:
            within = True
        found: list[Value] = []

        def fetch(value: Value) -> Value:
            found.append(self.tape.at(place, value))
            return self.tape.alias(found[-1], scope)

        item = mapped(self.item, fetch)
        self.tape.require(within, scope, found)
        return item

    def _sliced(self, cut: slice) -> OpenWord:
        start, stop, step = cut.start, cut.stop, cut.step
        if self.scope is None and (start, stop, step) == (None, None, -1):
            return self._moved(algebra.linear(1, [1, -1], [self.size, INDEX]), self.size)
        plain = all(x is None or isinstance(x, int) for x in (start, stop))
        if self.scope or not plain or step not in (None, 1) or (start or 0) < 0:
            raise SymbolicUseError(
                "at an unknown length a slice is w[a:], w[a:b], w[a:-b] or w[::-1], with whole "
                "constants, and not of a prefix; otherwise write w[k] under w.every_position"
            )
        end = self.size if stop is None else algebra.total([self.size, stop])
        if stop is not None and stop >= 0:
            end = functions.minimum(self.size, stop).value()
        size = algebra.subtract(end, start or 0)
        extra = algebra.subtract(size, LENGTH)
        if not (isinstance(extra, int) and max(self.tape.least, 1) + extra >= 0):
            size = algebra.relu(size)
        return self._moved(algebra.total([INDEX, start or 0]), size)

    def _moved(self, source: Value, size: Value) -> OpenWord:
        return OpenWord(self.tape, mapped(self.item, lambda x: self.tape.at(source, x)), size)

    def _entry(self, scope: Scope) -> Any:
        return mapped(self.item, lambda x: self.tape.alias(x, scope))

    def each(self, function: Callable[[Any], object]) -> OpenWord:
        """The word of `function(entry)`."""
        scope = Scope(self._inside)
        item = mapped(
            self.tape.call(function, self._entry(scope)),
            lambda x: self.tape.resolved([x], scope)[0][0],
        )
        return OpenWord(self.tape, item, self.size, self.scope, self.span)

    def _all(self, label: str, condition: object, scope: Scope) -> Term:
        (holds,), _ = self.tape.resolved([functions.as_condition(condition)], scope)
        if self.scope is None:
            return lift(self.tape.every(label, algebra.implies(scope.inside, holds)))
        so_far = self.tape.fresh(label, condition=True)
        (after,) = self.tape.scan(
            [so_far], [True], [algebra.conjoin([so_far, holds])], scope.inside
        )
        return self._at_end(after, True)

    def every_position(self, holds: Callable[[Term], object]) -> Term:
        scope = Scope(self._inside)
        if self.scope is None:
            return lift(self.tape.at_each(self.size, scope, holds))
        return self._all(
            "every position", self.tape.call(holds, self.tape.alias(INDEX, scope) - 1), scope
        )

    def every_prefix(self, holds: Callable[[OpenWord], object]) -> Term:
        scope = Scope(self._inside)
        prefix = OpenWord(self.tape, self.item, INDEX, scope, self.span)
        return self._all("every prefix", self.tape.call(holds, prefix), scope)

    def count(self, token: object) -> Term:
        if isinstance(token, Operand) and isinstance(self.item, Letter):
            one = Letter(dict.fromkeys(self.item.cases, False))
            counts = [
                functions.where(Letter(one.cases | {t: True}) == token, self.count(t), 0)
                for t in self.item.cases
            ]
            return functions.total(counts)
        scope = Scope(self._inside)
        (hit,), _ = self.tape.resolved([functions.equal(self._entry(scope), token)], scope)
        total = self.tape.running_sum(f"count({token!r})", algebra.indicator(hit), scope.inside)
        return self._at_end(total, 0)

    def matches(self, pattern: str) -> Term:
        if not isinstance(self.item, Letter):
            raise InputError(
                "matches() is for a word of tokens; on numbers use w.fold(start, step)"
            )
        dfa, tests = dfa_of(pattern, self.item.cases), self.item.cases.values()
        state = self.tape.fresh(f"state of {pattern!r}")

        def moves(low: int, high: int) -> Value:
            """From these states, which are halved so that one step asks few questions."""
            if high - low > 1:
                halves = moves(low, middle := (low + high) // 2), moves(middle, high)
                return algebra.choose(algebra.less(state, middle), *halves)
            row = dfa.moves[low]
            target: Value = max(row, key=row.count)
            for test, other in zip(tests, row, strict=True):
                if other != max(row, key=row.count):
                    target = algebra.choose(test, other, target)
            return target

        step = moves(0, len(dfa.moves))
        (after,) = self.tape.scan([state], [0], [step], self._inside)
        accepts = algebra.disjoin(algebra.equal(after, k) for k in sorted(dfa.accepting))
        return self._at_end(accepts, 0 in dfa.accepting, f"matches({pattern!r})")

    def fold(self, start: object, step: Callable[[Any, Any], object]) -> Any:
        tape, scope = self.tape, Scope(self._inside, folding=True)
        shape = StateShape(start, self.item.cases if is_text(self.item) else ())
        first, _ = tape.resolved(shape.flat(start), scope)
        before = [
            tape.fresh(f"fold[{k}]", condition=algebra.is_condition(x)) for k, x in enumerate(first)
        ]
        # A start that depends on the word replaces a blank state at the first token.
        begins = algebra.equal(INDEX, 1)
        state = [
            algebra.choose(begins, x, held) if isinstance(x, Term) else held
            for x, held in zip(first, before, strict=True)
        ]
        blank = [(False if x.is_bool else 0) if isinstance(x, Term) else x for x in first]
        given = shape.shaped(tape.alias(x, scope) for x in state)
        moved, _ = tape.resolved(shape.flat(self.tape.call(step, given, self._entry(scope))), scope)
        after = tape.scan(before, blank, moved, scope.inside)
        return shape.shaped(map(self._at_end, after, first))

    def sorted(self) -> OpenWord:
        if self.scope or not isinstance(self.item, Letter):
            raise SymbolicUseError("at an unknown length, sorted() is for a whole word of tokens")
        tokens: list[Any] = sorted(self.item.cases)
        ends = accumulate(self.count(token) for token in tokens[:-1])
        place = algebra.total([algebra.indicator(algebra.less(x.value(), INDEX)) for x in ends])
        return OpenWord(self.tape, Letter.at(place, tokens), self.size)

    def __eq__(self, other: object) -> Term:  # type: ignore[override]
        if isinstance(other, OpenWord) and not (self.scope or other.scope):
            same = functions.equal(self.item, other.item).value()
            everywhere = self.tape.every("equal", algebra.implies(self._inside, same))
            return lift(algebra.conjoin([algebra.equal(self.size, other.size), everywhere]))
        if not isinstance(other, Sequence) or any(x is None for x in other):
            raise SymbolicUseError(
                "at an unknown length a sequence is compared with a whole word, a list or a string"
            )
        entries = [mapped(self.item, partial(self.tape.at, k + 1)) for k in range(len(other))]
        return (self.length == len(other)) & (Word(entries) == other)

    def __ne__(self, other: object) -> Term:  # type: ignore[override]
        return ~(self == other)

    def through(self, model: Transformer, *, scores: bool) -> Any:
        """What the model returns on this word."""
        if (swap := stand_in.get()) is not None:
            model = swap(model)
        readout, tape = model.readout, self.tape
        if self.span is not LENGTH:
            raise SymbolicUseError("at an unknown length a model takes a whole word, not a slice")
        divides = any(term.partial for term in readout.terms)
        if self.scope and (why_not_causal(model) or model.min_length > 1 or divides):
            raise SymbolicUseError(
                "at an unknown length, a model on a prefix must be causal and take one token"
            )
        token = tuple(self.item) if isinstance(self.item, Word) else self.item
        row = scores_of(model, token, tape)
        item: Any = row[0] if len(row) == 1 else Word(row)
        if readout.kind == "positive" and not scores:
            item = lift(algebra.indicator(algebra.positive(row[0].value())))
        elif readout.kind == "argmax" and not scores:
            choice = tape.fresh(f"label of {model.name}")
            tape.streams.append(Choice(choice, row))
            item = Letter.at(choice, readout.labels)
        before, after = len(model.embedding.prefix), len(model.embedding.suffix)
        if readout.per_position:
            extra = after if readout.positions == "all_but_prefix" else 0
            size, span = (algebra.total([x, extra]) for x in (self.size, self.span))
            return OpenWord(tape, item, size, self.scope, span)
        place = 1 - before if readout.positions == "first" else algebra.total([self.size, after])
        label = f"output of {model.name}"
        return mapped(item, lambda x: tape.alias(tape.at(place, x, label), self.scope))
