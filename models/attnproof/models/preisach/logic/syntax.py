"""Formulas and terms of extremum first-order logic (EFO), and of Since logic."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational, format_number, ratio, tidy
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Value

# Terms:    linear (constant + weights . parts), sample u(x), sum over x of (condition, term),
#           when (condition, term), which is short for a sum over the first position.
# Formulas: at_most (term <= 0), before x < y, live x, not, and, exists x, since.
# In Since logic the only sample is that of the current position, `NOW`.
Kind: TypeAlias = Literal[
    "linear", "sample", "sum", "when", "at_most", "before", "live", "not", "and", "exists", "since"
]
NOW = ""

_LONGEST_TEXT = 10**6
_LONGEST_REPR = 200


@dataclass(frozen=True, eq=False, repr=False)
class Expression:
    """A formula or a term. Parts may be shared, so it is a graph. `str` gives parsable text."""

    kind: Kind
    parts: tuple[Expression, ...] = ()
    names: tuple[str, ...] = ()  # the position variables that it reads or binds
    weights: tuple[Rational, ...] = ()
    constant: Rational = 0
    free: frozenset[str] = field(init=False)
    size: int = field(init=False)  # as a tree

    def __post_init__(self) -> None:
        inner = frozenset[str]().union(*(part.free for part in self.parts))
        binds = self.kind in ("exists", "sum")
        object.__setattr__(self, "free", inner - {*self.names} if binds else inner | {*self.names})
        object.__setattr__(self, "size", 1 + sum(part.size for part in self.parts))

    @property
    def is_term(self) -> bool:
        return self.kind in ("linear", "sample", "sum", "when")

    def __str__(self) -> str:
        if self.size > _LONGEST_TEXT:
            raise InputError(f"written out, this formula has more than {_LONGEST_TEXT:,} parts")
        texts: dict[Expression, str] = {}
        for each in walk(self):
            texts[each] = _text(each, texts)
        return texts[self]

    def __repr__(self) -> str:
        shown = self if self.size <= _LONGEST_REPR else f"{len(list(walk(self))):,} distinct parts"
        return f"<{'term' if self.is_term else 'formula'}: {shown}>"


def walk(root: Expression) -> Iterator[Expression]:
    """Every part once, after its own parts."""
    seen, stack = {root}, [(root, iter(root.parts))]
    while stack:
        part = next((part for part in stack[-1][1] if part not in seen), None)
        if part is None:
            yield stack.pop()[0]
        else:
            seen.add(part)
            stack.append((part, iter(part.parts)))


def linear(constant: Rational, pairs: Iterable[tuple[Rational, Expression]] = ()) -> Expression:
    weights: dict[Expression, Rational] = {}
    for weight, term in pairs:
        constant += weight * term.constant
        flat = term.kind == "linear"
        for inner, part in zip(term.weights, term.parts, strict=True) if flat else [(1, term)]:
            weights[part] = tidy(weights.get(part, 0) + weight * inner)
    kept = {part: weight for part, weight in weights.items() if weight}
    return Expression("linear", tuple(kept), (), tuple(kept.values()), tidy(constant))


def sample(name: str = NOW) -> Expression:
    return Expression("sample", names=(name,))


def when(condition: Expression, term: Expression) -> Expression:
    return Expression("when", (condition, term))


def at_most(left: Expression, right: Expression) -> Expression:
    return Expression("at_most", (linear(0, [(1, left), (-1, right)]),))


def before(first: str, second: str) -> Expression:
    return Expression("before", names=(first, second))


def live(name: str) -> Expression:
    return Expression("live", names=(name,))


def negation(formula: Expression) -> Expression:
    return formula.parts[0] if formula.kind == "not" else Expression("not", (formula,))


TRUE = Expression("and")
FALSE = negation(TRUE)


def conjuncts(formula: Expression) -> tuple[Expression, ...]:
    return formula.parts if formula.kind == "and" else (formula,)


def conjunction(formulas: Iterable[Expression]) -> Expression:
    parts = tuple(dict.fromkeys(part for formula in formulas for part in conjuncts(formula)))
    if any(part.kind == "not" and part.parts[0] is TRUE for part in parts):
        return FALSE
    return Expression("and", parts) if len(parts) > 1 else next(iter(parts), TRUE)


def disjunction(formulas: Iterable[Expression]) -> Expression:
    return negation(conjunction(map(negation, formulas)))


def exists(name: str, body: Expression) -> Expression:
    return Expression("exists", (body,), (name,))


def since(holds: Expression, trigger: Expression) -> Expression:
    """`trigger` held at some position up to now, and `holds` at every one after it."""
    return Expression("since", (holds, trigger))


def relay_sentence(
    alpha: Rational,
    beta: Rational | None,
    *,
    slope: Rational = 1,
    shift: Rational = 0,
    only_live: bool = False,
) -> Expression:
    """A relay on the signal slope * u + shift is on: it reached alpha, and not beta after that."""
    at_x, at_y = (linear(shift, [(slope, sample(name))]) for name in "xy")
    tests = [live("x")] * only_live + [at_most(linear(alpha), at_x)]
    if beta is not None:
        resets = [live("y")] * only_live + [before("x", "y"), at_most(at_y, linear(beta))]
        tests.append(negation(exists("y", conjunction(resets))))
    return exists("x", conjunction(tests))


def threshold(formula: Expression) -> tuple[str, int, Rational] | None:
    """(x, s, c) if the formula says s * u(x) >= c, where s is 1 or -1."""
    term = formula.parts[0] if formula.kind == "at_most" else TRUE
    if [part.kind for part in term.parts] != ["sample"]:
        return None
    (weight,) = term.weights
    side = -1 if weight > 0 else 1
    return term.parts[0].names[0], side, ratio(term.constant, -side * weight)


def connective(e: Expression, parts: Sequence[Value]) -> Value:
    """Its value, from those of its parts."""
    match e.kind:
        case "linear":
            return algebra.linear(e.constant, e.weights, parts)
        case "when":
            return algebra.choose(parts[0], parts[1], 0)
        case "at_most":
            return algebra.at_most(parts[0], 0)
        case "not":
            return algebra.negate(parts[0])
        case "and":
            return algebra.conjoin(parts)
    raise InputError(f"{e.kind} is not part of Since logic")


def _text(e: Expression, texts: dict[Expression, str]) -> str:
    def inner(part: Expression) -> str:
        return f"({texts[part]})" if part.kind in ("not", "and", "exists", "since") else texts[part]

    match e.kind:
        case "linear":
            return _sum_text(e.constant, zip(e.weights, e.parts, strict=True), texts)
        case "sample":
            return "u" if e.names == (NOW,) else f"u({e.names[0]})"
        case "sum":
            return f"sum({e.names[0]}: {texts[e.parts[0]]}, {texts[e.parts[1]]})"
        case "when":
            factor = texts[e.parts[1]]
            return f"[{texts[e.parts[0]]}]" + ("" if factor == "1" else f" * ({factor})")
        case "at_most" | "not" if e.kind == "at_most" or e.parts[0].kind == "at_most":
            term, signs = e.parts[0], ("<=", ">=")
            if e.kind == "not":
                term, signs = term.parts[0], (">", "<")
            side = -1 if term.weights and term.weights[0] < 0 else 1
            pairs = [(side * w, part) for w, part in zip(term.weights, term.parts, strict=True)]
            bound = format_number(-side * term.constant)
            return f"{_sum_text(0, pairs, texts)} {signs[side < 0]} {bound}"
        case "before":
            return " < ".join(e.names)
        case "live":
            return f"live({e.names[0]})"
        case "not":
            return f"not {inner(e.parts[0])}"
        case "exists":
            return f"exists {e.names[0]}: {texts[e.parts[0]]}"
    return f" {e.kind} ".join(map(inner, e.parts)) or "true"


def _sum_text(
    constant: Rational, pairs: Iterable[tuple[Rational, Expression]], texts: dict[Expression, str]
) -> str:
    addends = [texts[x] if w == 1 else f"{format_number(w)} * {texts[x]}" for w, x in pairs]
    addends += [format_number(constant)] if constant or not addends else []
    return " + ".join(addends).replace("+ -", "- ")
