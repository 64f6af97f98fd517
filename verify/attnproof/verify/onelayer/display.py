"""Threshold polynomials as sympy expressions, as LaTeX and as plain data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import comb
from typing import Any

import sympy
from flint import arb, ctx

from attnproof.models.numbers import bits
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, lift, names_in, node, variable, walk
from attnproof.models.terms.substitution import substitute
from attnproof.verify.backends.sympy_terms import to_sympy
from attnproof.verify.onelayer.form import enclose
from attnproof.verify.onelayer.polynomials import Thresholds, bit

MAX_MONOMIALS = 20_000  # over all the polynomials that are multiplied out
_SHORT_BITS = 24
_SHORT_NODES = 8
_SHORT_SUM = 100
_DIGITS = 9


@dataclass(frozen=True)
class Polynomial:
    name: str
    degree: int  # exact if it is multiplied out with rational coefficients, else a bound
    factored: Any  # in the definitions; a test in it counts as 0 or 1
    expanded: Any = None  # in the bits, with x² = x, where that is small enough


@dataclass(frozen=True)
class Written:
    """In `formula`, the symbol Tk stands for "the polynomial Pk is above 0".

    `explicit` tells that no polynomial holds a test. `rounded` tells that long numbers are shown
    to a few digits.
    """

    definitions: Mapping[str, Any]
    polynomials: tuple[Polynomial, ...]
    formula: Any
    explicit: bool
    rounded: bool

    @property
    def degree(self) -> int:
        return max((polynomial.degree for polynomial in self.polynomials), default=0)

    def to_json(self) -> dict[str, Any]:
        def both(expression: Any) -> dict[str, str]:
            return {"expression": str(expression), "latex": sympy.latex(expression)}

        return {
            "degree": self.degree,
            "explicit": self.explicit,
            "rounded": self.rounded,
            "definitions": [{"name": name, **both(x)} for name, x in self.definitions.items()],
            "polynomials": [
                {"name": p.name, "degree": p.degree, **both(p.factored)}
                | {"expanded": None if p.expanded is None else both(p.expanded)}
                for p in self.polynomials
            ],
            "formula": both(self.formula),
        }


def written(found: Thresholds, *, rounded: bool = False) -> Written:
    """Exact, unless `rounded`, which suits weights that came as floats."""
    explicit = found.explicit
    polynomials = [*found.tests.values()] if explicit is None else [*explicit.polynomials]
    writer = _Writer(rounded)
    definitions = {name: writer.affine(form) for name, form in found.forms.items()}
    factored = writer.shared(polynomials, definitions)
    degrees = [*map(found.degree_of, polynomials)]
    expanded: list[Any] = [None] * len(polynomials)
    if explicit is None:
        formula = to_sympy(found.formula)
    else:
        tests = sympy.symbols(f"T1:{len(polynomials) + 1}")
        clauses = ([tests[k] if on else ~tests[k] for k, on in each] for each in explicit.clauses)
        formula = sympy.Or(*(sympy.And(*literals) for literals in clauses))
        if comb(len(definitions) + max(degrees, default=0), len(definitions)) <= _SHORT_SUM:
            factored = [*map(sympy.expand, factored)]
        size = sum(comb(found.length, d) for degree in degrees for d in range(degree + 1))
        if size * max(degrees, default=0) <= MAX_MONOMIALS and _is_rational(found):
            tables = _multiplied_out(substitute(polynomials, found.forms), found.length)
            degrees = [max(map(int.bit_count, table), default=0) for table in tables]
            expanded = [writer.monomials(table) for table in tables]
    listed = zip(degrees, factored, expanded, strict=True)
    return Written(
        definitions,
        tuple(Polynomial(f"P{k}", *each) for k, each in enumerate(listed, 1)),
        formula,
        explicit is not None,
        writer.has_rounded,
    )


def _is_rational(found: Thresholds) -> bool:
    terms = walk([*found.forms.values(), *found.tests.values()])
    return all(t.is_bool or t.op in (Op.VAR, Op.LINEAR, Op.PRODUCT, Op.INDICATOR) for t in terms)


def _multiplied_out(polynomials: Iterable[Value], length: int) -> list[dict[int, Any]]:
    """Multilinear coefficients, by the set of bits in the monomial."""
    roots = [*map(lift, polynomials)]
    tables: dict[Term, dict[int, Any]] = {bit(k): {1 << k: 1} for k in range(length)}
    for term in walk(roots):
        table: dict[int, Any] = {0: term.payload if term.op is Op.CONST else 1}
        if term.op is Op.LINEAR:
            table = {0: term.payload[0]}
            for weight, arg in zip(term.payload[1], term.args, strict=True):
                for monomial, c in tables[arg].items():
                    table[monomial] = table.get(monomial, 0) + weight * c
        elif term.op is Op.PRODUCT:
            for arg in term.args:
                table, left = {}, table
                for first, c in left.items():
                    for second, d in tables[arg].items():
                        table[first | second] = table.get(first | second, 0) + c * d
        tables.setdefault(term, {monomial: c for monomial, c in table.items() if c})
    return [tables[root] for root in roots]


class _Writer:
    def __init__(self, rounded: bool) -> None:
        self._rounds, self.has_rounded = rounded, False

    def number(self, x: Value) -> Any:
        if self._rounds:
            terms = walk([lift(x)])
            numbers = [t.payload for t in terms if t.op is Op.CONST]
            numbers += [
                c for t in terms if t.op is Op.LINEAR for c in (t.payload[0], *t.payload[1])
            ]
            if len(terms) > _SHORT_NODES or any(bits(c) > _SHORT_BITS for c in numbers):
                self.has_rounded = True
                with ctx.workprec(512):
                    digits = arb(*enclose([x])).mid().str(_DIGITS, radius=False)
                return sympy.Float(digits, _DIGITS)
        return to_sympy(x)

    def affine(self, form: Term) -> Any:
        """Each bit once, with all that multiplies it."""
        names = sorted(names_in([form]))
        (constant,) = substitute([form], dict.fromkeys(names, 0))
        _, coefficients, atoms = algebra.parts(form)
        slopes: dict[str, list[Value]] = {name: [] for name in names}
        for coefficient, atom in zip(coefficients, atoms, strict=True):
            for name in names_in([atom]):
                slopes[name].append(algebra.scale(coefficient, substitute([atom], {name: 1})[0]))
        parts = [self.number(algebra.total(x)) * to_sympy(variable(n)) for n, x in slopes.items()]
        return sympy.Add(self.number(constant), *parts)

    def monomials(self, table: Mapping[int, Any]) -> Any:
        symbols = [to_sympy(bit(k)) for k in range(max(table, default=0).bit_length())]
        return sympy.Add(
            *(
                sympy.Mul(self.number(c), *(x for k, x in enumerate(symbols) if monomial >> k & 1))
                for monomial, c in table.items()
            )
        )

    def shared(self, roots: list[Term], definitions: dict[str, Any]) -> list[Any]:
        """Names large parts that are used twice, since writing out a graph can take for ever."""
        order = walk(roots)
        uses = Counter(arg for term in order for arg in term.args) + Counter(roots)
        sizes: dict[Term, int] = {}
        varies: dict[Term, bool] = {}
        shown: dict[Term, Any] = {}
        named = 0

        def show(term: Term) -> Any:
            if term not in shown:
                shown[term] = self.number(term.value())
            return shown[term]

        for term in order:
            sizes[term] = 1 + sum(sizes[arg] if varies[arg] else 1 for arg in term.args)
            varies[term] = term.op in (Op.VAR, Op.FLAG) or any(map(varies.get, term.args))
            if not varies[term] or term.is_bool:
                continue
            if term.op is Op.LINEAR:
                pairs = [*zip(term.payload[1], term.args, strict=True)]
                fixed = [algebra.scale(c, x) for c, x in pairs if not varies[x]]
                parts = [self.number(c) * show(x) for c, x in pairs if varies[x]]
                constant = self.number(algebra.total([term.payload[0], *fixed]))
                shown[term] = sympy.Add(constant, *parts)
            elif term.op is Op.PRODUCT:
                shown[term] = sympy.Mul(*map(show, term.args))
            elif term.op is Op.INDICATOR and term.args[0].op is Op.FLAG:
                shown[term] = to_sympy(node(Op.VAR, (), term.args[0].payload))
            else:
                shown[term] = to_sympy(term)
            if uses[term] > 1 and sizes[term] > 3 * _SHORT_NODES:
                named += 1
                definitions[f"S{named}"], sizes[term] = shown[term], 1
                shown[term] = to_sympy(variable(f"S{named}"))
        return [*map(show, roots)]
