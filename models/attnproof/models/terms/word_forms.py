"""The forms that speak of a whole word without a Python loop, on a word of known length."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, cast

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational
from attnproof.models.terms import algebra, functions
from attnproof.models.terms.letters import Letter, Token, Word, is_text
from attnproof.models.terms.node import Op, Term, Value, lift, node
from attnproof.models.terms.regular import dfa_of

_OUTSIDE = "an index is outside its word, or is not a whole number"

# While a claim runs: terms that are undefined where a symbolic index leaves its word.
index_hazards: ContextVar[list[Term] | None] = ContextVar("index_hazards", default=None)


def entry(word: Word, index: Term | Letter) -> Any:
    """`word[index]`, which is undefined unless the index is a whole number within the word."""
    k = functions.total([index])
    place = k.value()
    if isinstance(place, int) and 0 <= place < len(word):
        return word[place]
    if not len(word):
        raise InputError("an empty word has no entry")
    tests = [algebra.equal(place, i) for i in range(len(word))]
    within = lift(algebra.indicator(algebra.disjoin(tests)))
    fault = node(Op.RECIPROCAL, (within,), _OUTSIDE) if within is not lift(1) else 1
    hazard = functions.keeping(fault, [k])
    if (hazards := index_hazards.get()) is not None:
        hazards.append(hazard)
    return _picked(list(word), tests, hazard)


def _picked(items: list[Any], tests: list[Value], hazard: Term) -> Any:
    if isinstance(items[0], list | tuple):
        return Word(_picked(list(column), tests, hazard) for column in zip(*items, strict=True))
    if all(isinstance(x, Letter | str) for x in items):
        cases = [_cases(x) for x in items]
        picks = {
            token: _picked([own.get(token, False) for own in cases], tests, hazard)
            for token in alphabet_of(items)
        }
        return Letter(picks)
    result = items[0]
    for test, item in zip(tests, items, strict=True):
        result = functions.where(test, item, result)
    return functions.keeping(result.value(), [result, hazard])


def _cases(item: object) -> Mapping[Token, Value]:
    item = item.value() if isinstance(item, Term) else item
    if isinstance(item, Letter):
        return item.cases
    if not isinstance(item, str | Rational):
        raise InputError("matches() is for a word of tokens; on numbers use w.fold(start, step)")
    return {item: True}


def alphabet_of(items: Iterable[object]) -> list[Token]:
    return list(dict.fromkeys(token for item in items for token in _cases(item)))


def matches(word: Word, pattern: str) -> Term:
    whole = _whole(word)
    alphabet = alphabet_of(whole)
    dfa = dfa_of(pattern, alphabet, complete=any(isinstance(x, Letter) for x in whole))
    states: dict[int, Value] = {0: True}
    for cases in map(_cases, word):
        ways: dict[int, list[Value]] = {}
        for state, here in states.items():
            for token, target in zip(alphabet, dfa.moves[state], strict=True):
                if (test := cases.get(token, False)) is not False:
                    ways.setdefault(target, []).append(algebra.conjoin((here, test)))
        states = {state: algebra.disjoin(own) for state, own in ways.items()}
    return lift(algebra.disjoin(here for state, here in states.items() if state in dfa.accepting))


def every_position(word: Word, holds: Callable[[Term], object]) -> Term:
    return functions.all_of([holds(lift(k)) for k in range(len(word))])


def every_prefix(word: Word, holds: Callable[[Word], object]) -> Term:
    counts: dict[Token, list[Term]] = {}
    conditions = []
    for end in range(1, len(word) + 1):
        prefix = _Prefix(tuple.__getitem__(word, slice(end)))
        prefix.whole, prefix.counts = _whole(word), counts
        conditions.append(holds(prefix))
    return functions.all_of(conditions)


def _whole(word: Word) -> Word:
    return word.whole if isinstance(word, _Prefix) else word


class _Prefix(Word):
    """The prefixes of one word share their counts, so a long word takes linear time."""

    whole: Word
    counts: dict[Token, list[Term]]

    def count(self, token: object) -> Term:  # type: ignore[override]
        if not isinstance(token, str | int):
            return super().count(token)
        known = self.counts.setdefault(token, [lift(0)])
        while len(known) <= len(self):
            known.append(known[-1] + functions.equal(self[len(known) - 1], token))
        return known[len(self)]


class StateShape:
    """A fold's state as a flat list of terms. The start fixes the shape, and each part's kind.

    A text token is kept as its place in `alphabet`.
    """

    def __init__(self, start: object, tokens: Iterable[Token]) -> None:
        self._start, self._parts = start, list(_leaves(start, start))
        self.alphabet = list(dict.fromkeys([*tokens, *alphabet_of(filter(is_text, self._parts))]))

    def flat(self, state: object) -> list[Term]:
        return list(map(self._term, self._parts, _leaves(self._start, state)))

    def shaped(self, terms: Iterable[Term]) -> Any:
        pairs = zip(self._parts, terms, strict=True)
        parts = (Letter.at(x.value(), self.alphabet) if is_text(part) else x for part, x in pairs)
        return _rebuilt(self._start, parts)

    def _term(self, first: object, x: object) -> Term:
        if is_text(first):
            if not is_text(x) or not {*_cases(x)} <= {*self.alphabet}:
                raise InputError(f"a token in a fold's state must stay one of {self.alphabet}")
            return lift(Letter(_cases(x)).apply(self.alphabet.index))
        if is_text(x):
            raise InputError(
                "this part of the fold's state starts as a number, so it cannot be text"
            )
        return functions.all_of([x]) if functions.is_condition(first) else functions.total([x])


def _leaves(shape: object, state: Any) -> Iterator[object]:
    if not isinstance(shape, Mapping | list | tuple):
        yield state
        return
    keys = list(shape if isinstance(shape, Mapping) else range(len(shape)))
    if isinstance(shape, Mapping):
        alike = isinstance(state, Mapping) and state.keys() == shape.keys()
    else:
        alike = isinstance(state, list | tuple) and len(state) == len(shape)
    if not alike:
        raise InputError("the step of a fold must return a state of the same shape as its start")
    for key in keys:
        yield from _leaves(shape[key], state[key])


def _rebuilt(shape: object, parts: Iterator[object]) -> Any:
    if isinstance(shape, Mapping):
        return {key: _rebuilt(x, parts) for key, x in shape.items()}
    if isinstance(shape, list | tuple):
        items: Sequence[Any] = [_rebuilt(x, parts) for x in shape]
        return cast(Any, getattr(shape, "_make", type(shape)))(items)
    return next(parts)


def fold(word: Word, start: object, step: Callable[[Any, Any], object]) -> Any:
    shape = StateShape(start, alphabet_of(x for x in word if is_text(x)))
    state = shape.flat(start)
    steps: list[Term] = []
    for item in word:
        steps += [x for x in state if x.partial]
        state = shape.flat(step(shape.shaped(state), item))
    if (hazards := index_hazards.get()) is not None:
        hazards += [*steps, *(x for x in state if x.partial)]
    return shape.shaped(state)
