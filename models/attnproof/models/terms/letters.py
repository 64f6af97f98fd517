"""Symbolic tokens, and sequences of symbolic values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import lru_cache
from itertools import accumulate
from typing import Any, NoReturn, TypeAlias

from attnproof.models.errors import InputError, SymbolicUseError
from attnproof.models.numbers import Rational
from attnproof.models.terms import algebra, functions
from attnproof.models.terms.node import Term, Value, lift
from attnproof.models.terms.operand import Operand, compared

Token: TypeAlias = str | Rational  # bools count as ints


def check_alphabet(tokens: Iterable[object]) -> tuple[Token, ...]:
    """Distinct strings or exact numbers. A string stands for its characters."""
    alphabet = tuple(
        token if isinstance(token, str | bool) else functions.as_constant(token, "a token")
        for token in tokens
    )
    if not alphabet or len(set(alphabet)) != len(alphabet):
        raise InputError(f"an alphabet needs at least one token and no repeats: {list(alphabet)}")
    return alphabet


def outside_alphabet(token: object, alphabet: Iterable[Token]) -> InputError:
    return InputError(f"the token {token!r} is not in the alphabet; use one of {list(alphabet)}")


@lru_cache(maxsize=4096)
def _index_tests(index: Value, count: int) -> tuple[Value, ...]:
    tests = [algebra.equal(index, place) for place in range(count)]
    if count <= 2:
        # One atom for a bit lets sums over bits cancel without a solver.
        tests[0] = algebra.negate(algebra.disjoin(tests[1:]))
    return tuple(tests)


class Letter(Operand):
    """One token, given by a condition for each candidate. Exactly one condition holds."""

    __slots__ = ("cases",)

    def __init__(self, cases: Mapping[Token, Value]) -> None:
        self.cases = dict(cases)

    @classmethod
    def at(cls, index: Value, alphabet: Sequence[Token]) -> Letter:
        """`alphabet[index]`, for an index known to be in range."""
        return cls(dict(zip(alphabet, _index_tests(index, len(alphabet)), strict=True)))

    def apply(self, table: Callable[[Token], Value]) -> Value:
        """The number that a table gives for this token."""
        (_, base), *rest = entries = [(test, table(token)) for token, test in self.cases.items()]
        certain = [entry for test, entry in entries if test is not False]
        if len(certain) == 1 and all(type(t) is bool and type(x) is int for t, x in entries):
            return certain[0]  # as in every replay
        steps = [algebra.choose(test, algebra.subtract(entry, base), 0) for test, entry in rest]
        return algebra.total([base, *steps])

    def map(self, table: Mapping[Token, object] | Callable[[Any], object]) -> Any:
        """The number, condition or token that a dict or any Python function gives for this one."""
        results = self._entries(table)
        if all(isinstance(x, Rational) and not isinstance(x, bool) for x in results.values()):
            return lift(self.apply(lambda token: functions.as_number(results[token])))
        result: Any = next(iter(results.values()))
        for token, test in self.cases.items():
            result = functions.where(test, results[token], result)
        return result

    def translate(self, table: Mapping[Token, Token] | Callable[[Any], Token]) -> Letter:
        """Like `map`, but a number stays a token, which a model can read."""
        tests: dict[Token, list[Value]] = {}
        for token, entry in self._entries(table).items():
            tests.setdefault(check_alphabet([entry])[0], []).append(self.cases[token])
        return Letter({token: algebra.disjoin(own) for token, own in tests.items()})

    def _entries(self, table: Mapping[Token, Any] | Callable[[Any], object]) -> dict[Token, Any]:
        if isinstance(table, Mapping):
            for token in table.keys() - self.cases.keys():
                raise outside_alphabet(token, self.cases)
            for token in self.cases.keys() - table.keys():
                raise InputError(f"the table has no entry for the token {token!r}")
        entry = table.__getitem__ if isinstance(table, Mapping) else table
        return {token: entry(token) for token in self.cases}

    def is_in(self, tokens: Iterable[object]) -> Term:
        """What `c in tokens` would be."""
        return functions.any_of(self == token for token in tokens)

    def value(self) -> Value:
        def number(token: Token) -> Value:
            if isinstance(token, str):
                raise InputError(
                    f"the token {token!r} is not a number; write where(c == {token!r}, 1, 0)"
                )
            return token + 0

        return self.apply(number)

    def matches(self, other: object) -> Term:
        """Equality, which is simply false for a token that this letter never is."""
        if isinstance(other, Letter):
            return functions.any_of(
                algebra.conjoin((test, other.cases.get(token, False)))
                for token, test in self.cases.items()
            )
        if isinstance(other, str | int):
            return lift(self.cases.get(other, False))
        number = functions.as_number(other)
        tests = [
            algebra.conjoin((test, algebra.equal(token + 0, number)))
            for token, test in self.cases.items()
            if not isinstance(token, str)
        ]
        return functions.keeping(algebra.disjoin(tests), [number])

    def __eq__(self, other: object) -> Term:  # type: ignore[override]
        if isinstance(other, str | Rational) and other not in self.cases:
            raise outside_alphabet(other, self.cases)
        if not isinstance(other, str | int) and not _kinds(self) & _kinds(other):
            raise InputError(
                "a text token is compared with a number, which it never equals; "
                "convert it, as in c.map({'0': 0, '1': 1})"
            )
        return compared(self.matches(other), self, "==", other)

    def __bool__(self) -> bool:
        return bool(lift(self.value()))

    def _not_concrete(self, *_: object) -> NoReturn:
        raise SymbolicUseError(
            "a symbolic token cannot be a dict key, a set member or text: "
            "write where(c == token, a, b), c.map(table) or c.is_in(tokens)"
        )

    __hash__ = __str__ = __format__ = _not_concrete

    def __repr__(self) -> str:
        return f"Letter({list(self.cases)})"


def _kinds(x: object) -> set[bool]:
    """True stands for text, and False for numbers."""
    return {isinstance(token, str) for token in (x.cases if isinstance(x, Letter) else [x])}


def is_text(x: object) -> bool:
    return isinstance(x, str) or (isinstance(x, Letter) and True in _kinds(x))


def _cases(x: object) -> Mapping[Token, Value]:
    if isinstance(x, Letter):
        return x.cases
    if isinstance(x, str | Rational):
        return {x: True}
    raise InputError("one value here is a text token and another is not; make both the same kind")


def choose_letter(test: Value, then: object, otherwise: object) -> Letter:
    first, second = _cases(then), _cases(otherwise)
    _require_defined(test)
    return Letter(
        {
            token: algebra.choose(test, first.get(token, False), second.get(token, False))
            for token in {**second, **first}
        }
    )


def _require_defined(test: Value) -> None:
    # A letter's cases are read one by one, so they cannot carry a condition for being defined.
    if isinstance(test, Term) and test.partial:
        raise InputError("a choice between tokens cannot rest on a division, root or logarithm")


def choose_word(test: Value, then: object, otherwise: object) -> Word:
    if not (isinstance(then, Sequence) and isinstance(otherwise, Sequence)):
        raise InputError("one branch of where() is a sequence and the other is not")
    if len(then) != len(otherwise):
        raise InputError(f"the branches of where() have lengths {len(then)} and {len(otherwise)}")
    return Word(functions.where(test, a, b) for a, b in zip(then, otherwise, strict=True))


def precedes(a: object, b: object) -> Term:
    if _kinds(a) | _kinds(b) != {True}:
        raise InputError("text tokens and numbers have no common order")
    return functions.any_of(
        algebra.conjoin((test, algebra.disjoin(t for y, t in _cases(b).items() if str(x) < str(y))))
        for x, test in _cases(a).items()
    )


def _terms_in(items: Iterable[object]) -> Iterator[Term]:
    for item in items:
        if isinstance(item, Term):
            yield item
        elif isinstance(item, Iterable) and not isinstance(item, str):
            yield from _terms_in(item)


def _require_spelt_out(text: str, word: Iterable[object]) -> None:
    """A string is a word of single characters, so "up" never equals the word of that one token."""
    tokens = {token for x in word if isinstance(x, Letter) for token in x.cases}
    long = (token for token in tokens if isinstance(token, str) and len(token) > 1)
    if not tokens.issuperset(text) and (token := min((x for x in long if x in text), default="")):
        raise InputError(
            f"a string stands for its characters, and {token!r} is one token; compare the "
            f"sequence with a list such as [{token!r}], or pick a position"
        )


def _forms() -> Any:
    from attnproof.models.terms import word_forms

    return word_forms


class Word(tuple[Any, ...]):
    """A sequence of symbolic values, compared position by position with any list or string."""

    __slots__ = ()
    __array_ufunc__ = None  # makes numpy arrays defer to our comparison

    def __eq__(self, other: object) -> Term:  # type: ignore[override]
        if not isinstance(other, Iterable) or isinstance(other, Set | Mapping):
            raise InputError(
                "a sequence is compared with something else; compare it with a list or a string, "
                "or pick a position"
            )
        if isinstance(other, str) and len(other) > 1:
            _require_spelt_out(other, self)
        others = list(other)
        if any(x is None for x in others):
            raise InputError("None is not a value; to leave a position out, compare slices")
        if len(others) == len(self):
            same = functions.all_of(map(functions.equal, self, others))
        else:
            same = functions.keeping(False, _terms_in([*self, *others]))
        return compared(same, self, "==", others)

    def __ne__(self, other: object) -> Term:  # type: ignore[override]
        return ~(self == other)

    def _unordered(self, other: object) -> NoReturn:
        raise SymbolicUseError("sequences have no symbolic order: compare them entry by entry")

    __lt__ = __le__ = __gt__ = __ge__ = _unordered

    def __contains__(self, item: object) -> NoReturn:
        raise SymbolicUseError("`in` needs a Python truth value: write w.count(token) > 0")

    __hash__ = None  # type: ignore[assignment]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, Term | Letter):
            return _forms().entry(self, index)
        item = super().__getitem__(index)
        return Word(item) if isinstance(index, slice) else item

    @property
    def length(self) -> Term:
        return lift(len(self))

    def matches(self, pattern: str) -> Any:
        """Whether the whole word matches a regular expression."""
        return _forms().matches(self, pattern)

    def every_prefix(self, holds: Callable[[Any], object]) -> Any:
        """Whether the condition holds of each prefix that is not empty."""
        return _forms().every_prefix(self, holds)

    def every_position(self, holds: Callable[[Any], object]) -> Any:
        """Whether the condition holds of each position, counted from 0."""
        return _forms().every_position(self, holds)

    def fold(self, start: object, step: Callable[[Any, Any], object]) -> Any:
        """The state after `step(state, token)` on each token."""
        return _forms().fold(self, start, step)

    def __add__(self, other: Iterable[Any]) -> Word:
        return Word((*self, *other))

    def __radd__(self, other: Iterable[Any]) -> Word:
        return Word((*other, *self))

    def __mul__(self, times: Any) -> Word:
        return Word(super().__mul__(times))

    __rmul__ = __mul__

    def count(self, token: object) -> Term:  # type: ignore[override]
        cases = token.cases if isinstance(token, Letter) else {}
        known = next((t for t, test in cases.items() if test is True), None)
        if known is not None and all(isinstance(x, Letter) and known in x.cases for x in self):
            tests = [x.cases[known] for x in self]
            if all(type(test) is bool for test in tests):  # a replay, which may be long
                return functions.keeping(sum(tests), _terms_in([token, *self]))
        found = functions.total(functions.equal(item, token) for item in self)
        return functions.keeping(found.value(), _terms_in([token]))

    def sorted(self) -> Word:
        """What `sorted(w)` would be."""
        if not self or not all(isinstance(item, Letter) for item in self):
            items = [functions.total([item]) for item in self]
            for end in range(1, len(items)):
                for k in range(end, 0, -1):
                    pair = items[k - 1 : k + 1]
                    items[k - 1 : k + 1] = functions.minimum(pair), functions.maximum(pair)
            return Word(items)
        alphabet: list[Any] = sorted({token for item in self for token in item.cases})
        counts = (functions.total(item.matches(token) for item in self) for token in alphabet)
        up_to: list[Any] = [0, *accumulate(counts)]
        return Word(
            Letter(
                {
                    token: functions.all_of([up_to[k] <= place, up_to[k + 1] > place]).value()
                    for k, token in enumerate(alphabet)
                }
            )
            for place in range(len(self))
        )
