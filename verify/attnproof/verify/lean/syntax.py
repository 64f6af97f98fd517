"""Names, numbers and terms as Lean source. Users' text reaches Lean through this file alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from attnproof.models.errors import InputError
from attnproof.models.numbers import Rational
from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Op, Term, Value, is_hazard, lift, node, walk

LONGEST_TERM = 400_000  # characters
_LONGEST_COPY = 120  # a longer number that is used twice gets a name
_LONGEST_NAME = 60
_FUNCTIONS = {Op.RELU: "relu", Op.SIGN: "sign"}


class NotExportableError(InputError):
    """The text names what Lean's side does not cover.

    As an `InputError` it is noticed if the claim catches it, and goes on to say something else.
    """


def _ascii(text: str) -> str:
    """Printable, on one line, and without the marks that end a quoted name."""
    return text.encode("unicode_escape").decode()


def comment(text: str) -> str:
    return "\n".join(f"-- {_ascii(line)}".rstrip() for line in text.splitlines() or [""])


def _identifier(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text) else f"«{_ascii(text)}»"


class Names:
    """Each name ends in a number, as no keyword and no name that statements use does."""

    def __init__(self) -> None:
        self._taken: Counter[str] = Counter()

    def fresh(self, wish: str) -> str:
        stem = wish.lstrip("@_")[:_LONGEST_NAME] or "value"
        self._taken[stem] += 1
        return _identifier(f"{stem}_{self._taken[stem]}")


def constructor(token: Token) -> str:
    """Its name in the type `Letter`. The quotes tell "1" from 1."""
    return f"«'{_ascii(token)}'»" if isinstance(token, str) else f"«{numeral(token + 0)}»"


def letter(token: Token) -> str:
    return f"Letter.{constructor(token)}"


def letter_type(alphabet: Iterable[Token]) -> str:
    cases = " ".join(f"| {constructor(token)}" for token in alphabet)
    return f"inductive Letter {cases}\n  deriving DecidableEq, Inhabited"


def numeral(x: Rational) -> str:
    # Python refuses to write a very long number in decimal.
    top, bottom = (hex(k) if k.bit_length() > 4096 else f"{k:d}" for k in x.as_integer_ratio())
    return top if x.denominator == 1 else f"{top}/{bottom}"


def listed(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def conjunction(parts: Iterable[str], joint: str = " ∧ ") -> str:
    return joint.join(part for part in parts if part != "True") or "True"


def replaced(roots: Iterable[Value], values: Mapping[str, Term]) -> list[Term]:
    """With these terms for variables. Nothing is simplified, so no divisor is lost."""
    terms = [lift(root) for root in roots]
    new: dict[Term, Term] = {}
    for term in walk(terms):
        if term.op in (Op.VAR, Op.FLAG):
            new[term] = values.get(term.payload, term)
        else:
            new[term] = node(term.op, tuple(new[arg] for arg in term.args), term.payload)
    return [new[term] for term in terms]


def nonzero_divisors(roots: Iterable[Value]) -> list[Term]:
    """The conditions under which the roots are defined."""
    conditions = []
    for term in walk(roots, lambda term: term.partial):
        if term.op is Op.RECIPROCAL and is_hazard(term):
            conditions.append(node(Op.NOT, (node(Op.IS_ZERO, term.args),)))
        elif term.op is Op.LOG and is_hazard(term):
            conditions.append(node(Op.POSITIVE, term.args))
        elif term.op is Op.SQRT and is_hazard(term):
            conditions.append(
                node(Op.NOT, (node(Op.POSITIVE, (node(Op.LINEAR, term.args, (0, (-1,))),)),))
            )
        elif is_hazard(term):
            raise irrational(term)
    return conditions


def irrational(term: Term) -> NotExportableError:
    name = {Op.PRIMITIVE: term.payload, Op.INV_RMS: "layer norm"}.get(term.op)
    return NotExportableError(
        f"it uses {name or term.op.name.lower()}, which the Lean library lacks here"
    )


def summands(term: Term) -> tuple[Rational, list[tuple[Rational, Term]]]:
    """A number as a constant and weighted parts."""
    if term.op not in (Op.LINEAR, Op.ROW):
        return 0, [(1, term)]
    constant, weights = term.payload[0].row(term.payload[1]) if term.op is Op.ROW else term.payload
    return constant, [(k, arg) for k, arg in zip(weights, term.args, strict=True) if k]


class Printer:
    """Numbers get the type `number`, and conditions `Prop`. `known` has each variable's text.

    A bare numeral would be a natural number in Lean, where 1 - 2 is 0. So numerals stand only
    beside an operand whose type is stated.
    """

    def __init__(
        self, known: Mapping[Term, str], *, naming: bool = True, number: str = "Rat"
    ) -> None:
        self._known, self._naming, self._number = known, naming, number
        self._texts: dict[Term, str] = {}

    def __call__(self, root: Value) -> str:
        """Text that can stand as an operand."""
        order = walk([term := lift(root)], lambda term: term not in self._known)
        uses = Counter(id(arg) for term in order for arg in term.args)
        self._texts, bindings = {}, list[str]()
        for part in order:
            text = self._known.get(part) or self._text(part)
            if (
                self._naming
                and uses[id(part)] > 1
                and len(text) > _LONGEST_COPY
                and not part.is_bool
            ):
                bindings.append(f"let t{len(bindings)} : {self._number} := {text};\n  ")
                text = f"t{len(bindings) - 1}"
            if len(text) > LONGEST_TERM:
                raise NotExportableError("one of its expressions is too large to write out")
            self._texts[part] = text
        return f"({''.join(bindings)}{self._texts[term]})" if bindings else self._texts[term]

    def bare(self, root: Value) -> str:
        return unwrapped(self(root))

    def sides(self, difference: Term) -> tuple[str, str]:
        """Its negative and its positive parts, as a comparison with 0 shows them."""
        self(difference)
        return self._sides(difference)

    def _sides(self, difference: Term) -> tuple[str, str]:
        constant, parts = summands(difference)
        if difference in self._known:
            constant, parts = 0, [(1, difference)]
        if not parts:
            return "0", f"({numeral(constant)} : {self._number})"
        left, right = (
            self._sum(max(side * constant, 0), [(side * k, x) for k, x in parts if side * k > 0])
            for side in (-1, 1)
        )
        return left, right

    def _sum(self, constant: Rational, parts: Sequence[tuple[Rational, Term]]) -> str:
        items = [
            (k < 0, self._texts[x] if abs(k) == 1 else f"{numeral(max(k, -k))} * {self._texts[x]}")
            for k, x in parts
        ]
        items += (
            [(constant < 0, numeral(max(constant, -constant)))] if constant or not parts else []
        )
        (negative, first), *rest = sorted(items, key=lambda item: item[0])
        return "-" * negative + first + "".join(f" {'+-'[minus]} {text}" for minus, text in rest)

    def _text(self, term: Term) -> str:
        args = [self._texts[arg] for arg in term.args]
        match term.op:
            case Op.CONST:
                return f"({numeral(term.payload)} : {self._number})"
            case Op.LINEAR | Op.ROW:
                constant, parts = summands(term)
                return f"({self._sum(constant, parts)}{'' if parts else ' : ' + self._number})"
            case Op.PRODUCT:
                return f"({' * '.join(args)})"
            case Op.RELU | Op.SIGN:
                return f"({_FUNCTIONS[term.op]} {args[0]})"
            case Op.INDICATOR:
                return f"(if {unwrapped(args[0])} then 1 else 0 : {self._number})"
            case Op.CHOOSE:
                return f"(if {unwrapped(args[0])} then {args[1]} else {args[2]})"
            case Op.MOD:
                return f"(remainder {args[0]} ({numeral(term.payload)}))"
            case Op.RECIPROCAL:
                return f"(1 / {args[0]})"
            case Op.GUARDED:
                return args[0]
            case Op.TRUTH:
                return str(bool(term.payload))
            case Op.IS_ZERO:
                return "({1} = {0})".format(*self._sides(term.args[0]))
            case Op.POSITIVE:
                return "({} < {})".format(*self._sides(term.args[0]))
            case Op.NOT:
                return self._negated(term.args[0])
            case Op.AND:
                return f"({conjunction(args)})"
            case Op.IFF:
                return f"({args[0]} ↔ {args[1]})"
            case Op.VAR | Op.FLAG:
                raise NotExportableError(f"it reads {term.payload!r}, which has no meaning in Lean")
        raise irrational(term)

    def _negated(self, term: Term) -> str:
        if term in self._known:
            return f"(¬{self._texts[term]})"
        if term.op is Op.NOT:
            return self._texts[term.args[0]]
        if term.op is Op.POSITIVE:
            return "({1} ≤ {0})".format(*self._sides(term.args[0]))
        if term.op is Op.IS_ZERO:
            return "({1} ≠ {0})".format(*self._sides(term.args[0]))
        if term.op is Op.AND and any(arg.op is Op.NOT for arg in term.args):
            return f"({' ∨ '.join(map(self._negated, term.args))})"
        return f"(¬{self._texts[term]})"


def unwrapped(text: str) -> str:
    """Without outer brackets, if they only group. Quoted names may hold brackets of their own."""
    outline = re.sub("«[^»]*»", "x", text)
    if not outline.startswith("("):
        return text
    depth = 0
    for place, mark in enumerate(outline):
        depth += (mark == "(") - (mark == ")")
        if (depth == 0 and place < len(outline) - 1) or (depth == 1 and mark == ":"):
            return text
    return text[1:-1]
