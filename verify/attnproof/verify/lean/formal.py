"""Terms that depend on exp, a logarithm or a root, as the library's `Formal` expressions."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import reduce

from attnproof.models.terms.node import Op, Term, Value, lift, walk
from attnproof.verify.lean.syntax import (
    LONGEST_TERM,
    NotExportableError,
    Printer,
    irrational,
    listed,
    numeral,
    summands,
)

_IRRATIONAL = (Op.EXP, Op.LOG, Op.SQRT)
_FUNCTIONS = {
    Op.RELU: "relu",
    Op.SIGN: "sign",
    Op.EXP: "exp",
    Op.LOG: "log",
    Op.SQRT: "sqrt",
    Op.CHOOSE: "choose",
    Op.POSITIVE: "positive",
    Op.IS_ZERO: "isZero",
    Op.NOT: "not",
    Op.IFF: "iff",
    Op.RECIPROCAL: "inv",
}


def is_formal(root: Value, variables: Collection[Term]) -> bool:
    """`variables` are those whose values are formal."""
    return any(term.op in _IRRATIONAL or term in variables for term in walk([root]))


def formal_text(root: Value, known: Mapping[Term, str], variables: Collection[Term]) -> str:
    """The rational parts stay exact, so that ties among them are decided."""
    exact, texts = Printer(known), dict[Term, str]()

    def text(term: Term) -> str:
        return texts.get(term) or f"(Formal.{'given' if term.is_bool else 'rat'} {exact(term)})"

    for term in walk([root]):
        if term in variables:
            texts[term] = known[term]
        elif term.op in _IRRATIONAL or any(arg in texts for arg in term.args):
            args = list(map(text, term.args))
            if term.op in _FUNCTIONS:
                texts[term] = f"(Formal.{_FUNCTIONS[term.op]} {' '.join(args)})"
            elif term.op in (Op.INDICATOR, Op.GUARDED):
                texts[term] = args[0]
            elif term.op in (Op.PRODUCT, Op.AND):
                texts[term] = reduce("(Formal.mul {} {})".format, args)
            elif term.op in (Op.LINEAR, Op.ROW):
                constant, parts = summands(term)
                items = [
                    text(x) if k == 1 else f"Formal.mul (.rat ({numeral(k)})) {text(x)}"
                    for k, x in parts
                ]
                texts[term] = (
                    f"(Formal.sum {listed([*items, *[text(lift(constant))] * bool(constant)])})"
                )
            else:
                raise irrational(term)
            if len(texts[term]) > LONGEST_TERM:
                raise NotExportableError("one of its expressions is too large to write out")
    return text(lift(root))
