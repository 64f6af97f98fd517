"""Terms as SMT-LIB over integers and functions, for one query or a running conversation.

Unlike `backends.smtlib`, what is whole by its form stays an Int, which induction needs.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from math import lcm
from typing import Any

from attnproof.models.numbers import Rational, format_number, parse_number, ratio, tidy
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, walk
from attnproof.verify.backends.smtlib import numeral
from attnproof.verify.backends.solver import solve_text
from attnproof.verify.runtime.limits import InternalError, OutOfMemoryError, OutOfTimeError
from attnproof.verify.runtime.work import Work
from attnproof.verify.streams.statement import OutOfReachError

_LONGEST_WAIT_MS = 2**30
_PATIENCE = 0.5  # seconds for one step towards a least value
_NO_LIMIT = 2**32 - 1


class Writer:
    """Every name is generated. A variable is an Int if it is in `integers`.

    A variable in `applications` stands for a function, given by its name, at a whole argument.
    """

    def __init__(
        self, integers: set[str], applications: Mapping[str, tuple[str, Term]] | None = None
    ) -> None:
        self.integers, self.applications = integers, {} if applications is None else applications
        self.lines: list[str] = []
        self._written: dict[Term, tuple[str, str]] = {}
        self._functions: dict[str, str] = {}

    def name(self, value: Value) -> str:
        root = lift(value)
        for term in walk([root], lambda x: x not in self._written):
            if term not in self._written:
                text, sort = self._text(term)
                if text.startswith("(") and term.op is not Op.CONST:
                    symbol = f"g{len(self._written)}"
                    self.lines.append(f"(define-fun {symbol} () {sort} {text})")
                    text = symbol
                self._written[term] = text, sort
        return self._written[root][0]

    def is_whole(self, value: Value) -> bool:
        self.name(value)
        return self._written[lift(value)][1] == "Int"

    def _as(self, sort: str, term: Term) -> str:
        text, own = self._written[term]
        return text if own == sort else f"(to_real {text})"

    def _sort(self, terms: Iterable[Term], numbers: Iterable[Rational] = ()) -> str:
        whole = all(self._written[x][1] == "Int" for x in terms)
        return "Int" if whole and all(x.denominator == 1 for x in numbers) else "Real"

    def _sum(self, value: Value, factor: Rational = 1) -> tuple[str, str]:
        constant, weights, atoms = algebra.parts(value)
        constant, weights = tidy(factor * constant), tuple(tidy(factor * w) for w in weights)
        sort = self._sort(atoms, (constant, *weights))
        addends = [
            self._as(sort, x) if w == 1 else f"(* {_number(w, sort)} {self._as(sort, x)})"
            for w, x in zip(weights, atoms, strict=True)
        ]
        addends += [_number(constant, sort)] * bool(constant or not addends)
        return (addends[0] if len(addends) == 1 else f"(+ {' '.join(addends)})"), sort

    def _cleared(self, term: Term, *others: Rational) -> tuple[str, str, int]:
        """A positive multiple of the term with whole coefficients, and the multiplier."""
        constant, weights, _ = algebra.parts(term.value())
        factor = lcm(*(x.denominator for x in (constant, *weights, *others)))
        return *self._sum(term.value(), factor), factor

    def _variable(self, term: Term) -> tuple[str, str]:
        sort = "Bool" if term.is_bool else "Int" if term.payload in self.integers else "Real"
        if term.payload not in self.applications:
            symbol = f"v{len(self._written)}"
            self.lines.append(f"(declare-const {symbol} {sort})")
            return symbol, sort
        function, argument = self.applications[term.payload]
        if function not in self._functions:
            self._functions[function] = f"f{len(self._functions)}"
            self.lines.append(f"(declare-fun {self._functions[function]} (Int) {sort})")
        text = self.name(argument)
        text = text if self.is_whole(argument) else f"(to_int {text})"
        return f"({self._functions[function]} {text})", sort

    def _text(self, term: Term) -> tuple[str, str]:
        args = [self._written[x][0] for x in term.args]
        match term.op:
            case Op.TRUTH:
                return str(term.payload).lower(), "Bool"
            case Op.VAR | Op.FLAG:
                return self._variable(term)
            case Op.CONST | Op.LINEAR:
                return self._sum(term.value())
            case Op.GUARDED:
                return self._written[term.args[0]]
            case Op.NOT | Op.AND | Op.IFF:
                operator = "=" if term.op is Op.IFF else term.op.name.lower()
                return f"({operator} {' '.join(args)})", "Bool"
            case Op.INDICATOR:
                return f"(ite {args[0]} 1 0)", "Int"
            case Op.CHOOSE:
                sort = self._sort(term.args[1:])
                return f"(ite {args[0]} {' '.join(self._as(sort, x) for x in term.args[1:])})", sort
            case Op.PRODUCT:
                sort = self._sort(term.args)
                return f"(* {' '.join(self._as(sort, x) for x in term.args)})", sort
            case Op.RELU:
                zero = _number(0, sort := self._sort(term.args))
                return f"(ite (> {args[0]} {zero}) {args[0]} {zero})", sort
            case Op.RECIPROCAL:
                x = self._as("Real", term.args[0])
                return f"(ite (= {x} 0.0) 0.0 (/ 1.0 {x}))", "Real"
            case Op.IS_ZERO | Op.POSITIVE | Op.SIGN:
                x, sort, _ = self._cleared(term.args[0])
                zero = _number(0, sort)
                if term.op is Op.SIGN:
                    return f"(ite (> {x} {zero}) 1 (ite (< {x} {zero}) (- 1) 0))", "Int"
                return f"({'=' if term.op is Op.IS_ZERO else '>'} {x} {zero})", "Bool"
            case Op.MOD:
                return self._remainder(term.args[0], term.payload)
        raise OutOfReachError(f"no solver follows {term.op.name.lower()} at every length")

    def _remainder(self, operand: Term, modulus: Rational) -> tuple[str, str]:
        x, sort, factor = self._cleared(operand, modulus)
        if sort == "Real":
            x, m = self._as("Real", operand), numeral(modulus)
            return f"(- {x} (* {m} (to_real (to_int (/ {x} {m})))))", "Real"
        text = f"(mod {x} {_number(tidy(modulus * factor), 'Int')})"
        scaled = f"(* {numeral(ratio(1, factor))} (to_real {text}))"
        return (text, "Int") if factor == 1 else (scaled, "Real")

    def script(self, conditions: Iterable[Value]) -> str:
        assertions = [f"(assert {self.name(condition)})" for condition in conditions]
        return "\n".join([*self.lines, *assertions, ""])


def _number(x: Rational, sort: str) -> str:
    if sort == "Real":
        return numeral(x)
    return f"(- {format_number(-x)})" if x < 0 else format_number(x)


class Session(Writer):
    """A solver that keeps what it was told."""

    def __init__(
        self,
        integers: set[str],
        work: Work,
        applications: Mapping[str, tuple[str, Term]] | None = None,
    ) -> None:
        import z3

        super().__init__(integers, applications)
        self.work, self._context = work, z3.Context()
        self._ask("(push)")  # selects the incremental solver

    def _ask(self, command: str) -> str:
        import z3

        text, self.lines = "\n".join([*self.lines, command]), []
        try:
            return str(z3.Z3_eval_smtlib2_string(self._context.ref(), text))
        except z3.Z3Exception as error:
            if "memory" in str(error):
                raise OutOfMemoryError from None
            if "canceled" in str(error):
                raise OutOfTimeError from None
            raise InternalError(f"z3 rejected a query: {error}") from None

    def add(self, *conditions: Value) -> None:
        for condition in conditions:
            text = self.name(condition)
            self.lines.append(f"(assert {text})")

    def check(self, *assumed: Value, seconds: float | None = None) -> bool | None:
        """Whether the conditions can hold as well. None if the solver cannot say."""
        self.work.check_time()
        if any(condition is False for condition in assumed):
            return False
        names = " ".join(self.name(x) for x in assumed if x is not True)
        wait = min(self.work.remaining, seconds or self.work.remaining)
        limit = 1 + int(min(1000 * max(wait, 0), _LONGEST_WAIT_MS))
        # The limit is global in z3, so it is lifted again at once.
        limited = f"(set-option :timeout {limit})(check-sat-assuming ({names}))"
        answer = self._ask(f"{limited}(set-option :timeout {_NO_LIMIT})").strip()
        if answer not in ("sat", "unsat") and self.work.remaining < 0.002:
            raise OutOfTimeError
        return {"sat": True, "unsat": False}.get(answer)

    def values(self, terms: Sequence[Value]) -> list[Any]:
        """In the last solution; None for an irrational. Name new terms before `check`."""
        if not terms:
            return []
        answer = self._ask(f"(get-value ({' '.join(map(self.name, terms))}))")
        stack: list[list[Any]] = [[]]
        for word in re.findall(r"[()]|[^\s()]+", answer):
            if word == "(":
                stack.append([])
            else:
                item = stack.pop() if word == ")" else word
                stack[-1].append(item)
        return [_value(pair[1]) for pair in stack[0][0]]

    def least(self, measure: Value, wanted: Sequence[Value], *assumed: Value) -> list[Any]:
        """The values of `wanted` where a whole measure is small, after a `check` that held.

        It is the least, unless the solver is slow to say.
        """
        (high, *best), low = self.values([measure, *wanted]), 0
        while low + 1 < high:
            middle = (low + high) // 2 if high <= 4 * low + 8 else 2 * low + 4
            answer = self.check(*assumed, algebra.at_most(measure, middle), seconds=_PATIENCE)
            if answer is None:
                break
            if answer:
                high, *best = self.values([measure, *wanted])
            else:
                low = middle
        return best


def wants_queries(work: Work) -> bool:
    return work.settings.emit_smt is not None or work.settings.cross_check


def satisfiable(
    conditions: Iterable[Value],
    integers: set[str],
    work: Work,
    applications: Mapping[str, tuple[str, Term]] | None = None,
) -> bool | None:
    """One query on a new solver, saved or put to cvc5 as well if the user asks for that."""
    if wants_queries(work):
        status = solve_text(Writer(integers, applications).script(conditions), work).status
        return {"sat": True, "unsat": False}.get(status)
    session = Session(integers, work, applications)
    session.add(*conditions)
    return session.check()


def _value(item: Any) -> Any:
    if isinstance(item, str):
        if item.isdigit() and len(item) < 100:
            return int(item)
        return item == "true" if item in ("true", "false") else parse_number(item, len(item))
    operands: list[Any] = [_value(x) for x in item[1:]] if item[0] in ("-", "/") else [None]
    if None in operands:
        return None
    return -operands[0] if item[0] == "-" else ratio(*operands)
