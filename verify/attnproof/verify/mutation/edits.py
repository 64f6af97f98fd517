"""Small changes to one expression."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from attnproof.models.numbers import Rational, tidy
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, node, walk
from attnproof.models.terms.substitution import substitute
from attnproof.verify.report.wording import short

_REMOVABLE = (Op.RELU, Op.SIGN, Op.MOD, Op.EXP, Op.LOG, Op.SQRT, Op.ERF, Op.PRIMITIVE)
_LONGEST = 40


class Edit(NamedTuple):
    kind: str
    target: Term
    describe: Callable[[], str]
    replacement: Callable[[], Value]


def other_numbers(x: Rational) -> list[Rational]:
    return [y for y in dict.fromkeys((0, tidy(x + 1), -x)) if y != x]


def edits(root: Term) -> Iterator[Edit]:
    """Nothing is built until asked for, since imported weights give many thousands."""
    if not root.is_bool and root.op not in (Op.LINEAR, Op.CONST):
        yield from _number_edits(root)
    for term in walk([root]):
        if term.op in (Op.LINEAR, Op.CONST):
            yield from _number_edits(term)
        elif term.op in _REMOVABLE:
            name = term.payload if term.op is Op.PRIMITIVE else term.op.name.lower()
            yield _operation(term, f"{name} removed from", lambda t: t.args[0])
        elif term.op is Op.POSITIVE:
            yield _operation(term, "> made ≥ in", lambda t: algebra.at_most(0, t.args[0]))
        elif term.op is Op.IS_ZERO:
            yield _operation(term, "== made ≥ in", lambda t: algebra.at_most(0, t.args[0]))
            yield _operation(term, "== made ≤ in", lambda t: algebra.at_most(t.args[0], 0))
        elif term.op is Op.AND:
            for k, dropped in enumerate(term.args):
                rest = partial(algebra.conjoin, term.args[:k] + term.args[k + 1 :])
                yield Edit("operation", term, partial(_say, "condition {} dropped", dropped), rest)


def _operation(term: Term, text: str, change: Callable[[Term], Value]) -> Edit:
    return Edit("operation", term, partial(_say, text + " {}", term), partial(change, term))


def _number_edits(term: Term) -> Iterator[Edit]:
    constant, weights, atoms = algebra.parts(term.value())
    for new in other_numbers(constant):
        text = f"constant {short(constant)} → {short(new)} in {{}}"
        shifted = partial(algebra.linear, new, weights, atoms)
        yield Edit("constant", term, partial(_say, text, term), shifted)
    for k, weight in enumerate(weights):
        for new in other_numbers(weight):
            describe = partial(_say_weight, atoms[k], weight, new, term)
            yield Edit("constant", term, describe, partial(_reweighted, term, k, new))


def _reweighted(term: Term, k: int, weight: Rational) -> Value:
    constant, weights, atoms = algebra.parts(term)
    return algebra.linear(constant, (*weights[:k], weight, *weights[k + 1 :]), atoms)


def _say_weight(atom: Term, old: Rational, new: Rational, whole: Term) -> str:
    text = _say(f"weight of {{}}: {short(old)} → {short(new)}", atom)
    return text if atom is whole else text + _say(" in {}", whole)


def _say(pattern: str, term: Term) -> str:
    text = repr(term)
    return pattern.format(text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…")


def edited(root: Term, edit: Edit) -> Term:
    rebuilt = {id(edit.target): lift(edit.replacement())}
    for term in walk([root]):
        if id(term) not in rebuilt:
            args = tuple(rebuilt[id(arg)] for arg in term.args)
            rebuilt[id(term)] = node(term.op, args, term.payload)
    # Substituting nothing brings the term back to its canonical form.
    return lift(substitute([rebuilt[id(root)]], {})[0])
