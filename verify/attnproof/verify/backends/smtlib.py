"""Terms as SMT-LIB text. Every name is generated and every numeral is a Real."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from attnproof.models.numbers import Rational, format_number, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import TRANSCENDENTAL, Op, Term, Value, lift, walk
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import NotApplicableError

# A variable with this few values is spelled with Booleans, which solvers branch on better.
_MOST_CASES = 32


@dataclass(frozen=True)
class Script:
    """`symbols` gives each variable's constant, or one Boolean constant for each of its values."""

    text: str
    symbols: dict[str, str | dict[int, str]]


def numeral(value: Rational) -> str:
    text = f"{format_number(abs(value.numerator))}.0"
    if value.denominator != 1:
        text = f"(/ {text} {format_number(value.denominator)}.0)"
    return f"(- {text})" if value < 0 else text


def write_script(conditions: Iterable[Value], variables: Sequence[Variable] = ()) -> Script:
    """Satisfiable exactly when the conditions can hold together, wherever they are defined.

    A variable that is not listed is any real. Where a term is undefined the solver may give it
    any value, so ask about definedness separately.
    """
    writer = _Writer(variables)
    roots = [lift(condition) for condition in conditions]
    roots += [lift(v.bounds) for v in variables if v.name not in writer.cases]
    for term in walk(roots):
        writer.define(term)
    body = _apply("and", [*writer.constraints, *(writer.name(root) for root in roots)], "true")
    # Nested lets parse twice as fast as define-fun.
    assertion = f"(assert\n{''.join(writer.bindings)}{body}{')' * len(writer.bindings)})"
    return Script("\n".join([*writer.declarations, assertion, ""]), writer.symbols)


def _apply(operator: str, operands: Sequence[str], empty: str) -> str:
    if len(operands) < 2:
        return operands[0] if operands else empty
    return f"({operator} {' '.join(operands)})"


class _Writer:
    def __init__(self, variables: Sequence[Variable]) -> None:
        self.declarations: list[str] = []
        self.constraints: list[str] = []
        self.bindings: list[str] = []
        self.symbols: dict[str, str | dict[int, str]] = {}
        self.cases: dict[str, dict[int, str]] = {}
        self._reals: dict[str, str] = {}
        self._names: dict[int, str] = {}
        for variable in variables:
            self._declare_variable(variable)

    def name(self, term: Term) -> str:
        return self._names[id(term)]

    def _fresh(self, sort: str) -> str:
        symbol = f"v{len(self.declarations)}"
        self.declarations.append(f"(declare-const {symbol} {sort})")
        return symbol

    def _declare_variable(self, variable: Variable) -> None:
        values, name = variable.values, variable.name
        if values is None or not 0 < values.stop - values.start <= _MOST_CASES:
            symbol = self.symbols[name] = self._fresh("Int" if variable.integer else "Real")
            self._reals[name] = f"(to_real {symbol})" if variable.integer else symbol
            return
        # The first value is the one taken when no other is.
        others = {value: self._fresh("Bool") for value in values[1:]}
        flags = list(others.values())
        self.constraints += [f"(not (and {a} {b}))" for i, a in enumerate(flags) for b in flags[:i]]
        self.symbols[name] = others
        self.cases[name] = {values[0]: f"(not {_apply('or', flags, 'false')})", **others}
        text = numeral(values[0])
        for value, flag in others.items():
            text = f"(ite {flag} {numeral(value)} {text})"
        self._reals[name] = text

    def define(self, term: Term) -> None:
        text = self._text(term, [self._names[id(arg)] for arg in term.args])
        if text.startswith("(") and term.op is not Op.CONST:
            symbol = f"g{len(self.bindings)}"
            self.bindings.append(f"(let (({symbol} {text}))\n")
            text = symbol
        self._names[id(term)] = text

    def _root(self, square: str) -> str:
        root = self._fresh("Real")
        self.constraints.append(
            f"(=> (>= {square} 0.0) (and (>= {root} 0.0) (= (* {root} {root}) {square})))"
        )
        return root

    def _comparison(self, term: Term, operand: str) -> str:
        constant, weights, atoms = algebra.parts(term.args[0])
        if len(atoms) == 1 and atoms[0].op is Op.VAR and atoms[0].payload in self.cases:
            holds = algebra.is_zero if term.op is Op.IS_ZERO else algebra.positive
            cases = self.cases[atoms[0].payload].items()
            return _apply("or", [f for x, f in cases if holds(constant + weights[0] * x)], "false")
        return f"({'=' if term.op is Op.IS_ZERO else '>'} {operand} 0.0)"

    def _signed(self, product: Term) -> str | None:
        """(a + b * sign(x)) * y by cases, so that |x|, min and max stay linear for the solver."""
        for factor, other in (product.args, product.args[::-1]):
            constant, weights, atoms = algebra.parts(factor)
            if len(atoms) == 1 and atoms[0].op is Op.SIGN:
                x, y = self.name(atoms[0].args[0]), self.name(other)
                up, down, flat = (
                    f"(* {numeral(constant + weights[0] * s)} {y})" for s in (1, -1, 0)
                )
                return f"(ite (> {x} 0.0) {up} (ite (< {x} 0.0) {down} {flat}))"
        return None

    def _text(self, term: Term, args: list[str]) -> str:
        match term.op:
            case Op.CONST:
                return numeral(term.payload)
            case Op.TRUTH:
                return "true" if term.payload else "false"
            case Op.VAR if term.payload in self._reals:
                return self._reals[term.payload]
            case Op.VAR | Op.FLAG:
                symbol = self.symbols[term.payload] = self._fresh(
                    "Bool" if term.is_bool else "Real"
                )
                return symbol
            case Op.LINEAR:
                constant, weights = term.payload
                pairs = zip(weights, args, strict=True)
                addends = [x if w == 1 else f"(* {numeral(w)} {x})" for w, x in pairs]
                return _apply("+", [*addends, numeral(constant)] if constant else addends, "0.0")
            case Op.PRODUCT if len(args) == 2 and (text := self._signed(term)):
                return text
            case Op.IS_ZERO | Op.POSITIVE:
                return self._comparison(term, args[0])
            case Op.MOD:
                modulus = numeral(term.payload)
                return f"(- {args[0]} (* {modulus} (to_real (to_int (/ {args[0]} {modulus})))))"
            case Op.SQRT:
                return self._root(args[0])
            case Op.INV_RMS:
                squares = _apply("+", [f"(* {x} {x})" for x in args], "0.0")
                mean = f"(+ (* {numeral(ratio(1, len(args)))} {squares}) {numeral(term.payload)})"
                return f"(/ 1.0 {self._root(mean)})"
            case op if op in TRANSCENDENTAL:
                raise NotApplicableError(f"no SMT solver decides {op.name.lower()}")
            case op if op in _OPERATORS:
                return f"({_OPERATORS[op]} {' '.join(args)})"
            case op:
                return _TEMPLATES[op].format(*args)


_OPERATORS = {Op.PRODUCT: "*", Op.AND: "and", Op.NOT: "not", Op.IFF: "=", Op.CHOOSE: "ite"}
_TEMPLATES = {
    Op.SIGN: "(ite (> {0} 0.0) 1.0 (ite (< {0} 0.0) (- 1.0) 0.0))",
    Op.RELU: "(ite (> {0} 0.0) {0} 0.0)",
    Op.INDICATOR: "(ite {0} 1.0 0.0)",
    Op.RECIPROCAL: "(/ 1.0 {0})",
    Op.GUARDED: "{0}",
}
