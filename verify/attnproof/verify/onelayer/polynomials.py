"""A one-layer model as a Boolean combination of polynomial threshold functions.

Every ReLU, comparison and level of a hard head becomes a test "polynomial > 0". A polynomial may
use earlier tests as switches, which keeps the description small; fixing the switches gives the
explicit polynomials. A square root, as in a layer norm, is removed by squaring.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd, lcm

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.numbers import Rational, bits, ratio
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, flag, lift, names_in, variable, walk
from attnproof.models.terms.program import Program
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.model import Transformer
from attnproof.verify.onelayer.clearing import clear_denominators, is_constant, sum_names
from attnproof.verify.onelayer.form import Form, HeadTable, OneLayer, enclose
from attnproof.verify.onelayer.question import Question, ask
from attnproof.verify.runtime.limits import NotApplicableError

MAX_LENGTH = 256
MAX_TESTS = 4096
MAX_CLAUSES = 1024
_EXPANSION_NODES = 40_000

# A polynomial's place in a list, and whether it is above 0.
Literal = tuple[int, bool]


@dataclass(frozen=True, eq=False)
class Explicit:
    """The answer is yes exactly if all the literals of some clause hold."""

    polynomials: tuple[Term, ...]  # in the affine forms
    clauses: tuple[tuple[Literal, ...], ...]


@dataclass(frozen=True, eq=False)
class Thresholds:
    """`forms` are affine in the bits x1, x2, ... Test T is true where `tests[T]` is above 0.

    That polynomial reads the forms, and earlier tests as 0 or 1. `formula` reads only tests.
    """

    length: int
    forms: Mapping[str, Term]
    tests: Mapping[str, Term]
    formula: Term

    @property
    def degree(self) -> int:
        """A bound for every polynomial, however its switches are set."""
        return max(map(self.degree_of, self.tests.values()), default=0)

    def degree_of(self, polynomial: Term) -> int:
        degrees: dict[int, int] = {}
        for term in walk([polynomial]):
            below = [degrees[id(arg)] for arg in term.args]
            own = sum(below) if term.op is Op.PRODUCT else max(below, default=term.op is Op.VAR)
            degrees[id(term)] = int(own)
        return min(self.length, degrees[id(polynomial)])

    def condition(self) -> Value:
        """The quantifier-free formula over the bits."""
        known: dict[str, Value] = dict(self.forms)
        for name, polynomial in self.tests.items():
            known[name] = algebra.positive(substitute([polynomial], known)[0])
        return substitute([self.formula], known)[0]

    def explicit_condition(self) -> Value | None:
        """The same, from the explicit polynomials."""
        if self.explicit is None:
            return None
        above = [*map(algebra.positive, substitute(self.explicit.polynomials, self.forms))]
        return algebra.disjoin(
            algebra.conjoin(algebra.iff(above[k], holds) for k, holds in clause)
            for clause in self.explicit.clauses
        )

    def polynomial(self, test: str, switches: Mapping[str, bool]) -> Term:
        """One explicit polynomial, on demand."""
        return lift(substitute([self.tests[test]], switches)[0])

    @cached_property
    def explicit(self) -> Explicit | None:
        """None if there are too many cases to list, or a constant in one is too close to 0."""
        try:
            return self._listed()
        except UndecidedError:
            return None

    def _listed(self) -> Explicit | None:
        found: dict[Term, int] = {}
        clauses = []
        budget = _EXPANSION_NODES
        pending: list[tuple[Value, dict[str, bool], dict[int, bool]]] = [
            (self.formula.value(), {}, {})
        ]
        while pending:
            formula, switches, path = pending.pop()
            if formula is True:
                clauses.append(tuple(path.items()))
            if not isinstance(formula, Term):
                continue
            polynomial = formula
            while open_tests := self._tests_in(polynomial):
                test = open_tests[0]
                polynomial = self.polynomial(test, switches)
                budget -= len(walk([self.tests[test]]))
            if budget < 0 or len(clauses) > MAX_CLAUSES:
                return None
            if is_constant(polynomial):
                cases = [(_is_positive(polynomial), path)]
            else:
                k = found.setdefault(_primitive(polynomial), len(found))
                cases = [(b, path | {k: b}) for b in ([path[k]] if k in path else (True, False))]
            pending += [
                (substitute([formula], {test: holds})[0], switches | {test: holds}, longer)
                for holds, longer in cases
            ]
        return Explicit(tuple(found), tuple(clauses))

    def _tests_in(self, term: Term) -> list[str]:
        return sorted({*names_in([term])} & self.tests.keys(), key=lambda name: int(name[1:]))


def bit(index: int) -> Term:
    """Counted from 0."""
    return variable(f"x{index + 1}")


def thresholds(model: Transformer | Question, length: int) -> Thresholds:
    """Raises `NotApplicableError`, with the reason, for a model out of the method's reach."""
    question = model if isinstance(model, Question) else ask(model)
    question.model.sequence_length(length)
    layer = OneLayer(question)
    if length > MAX_LENGTH:
        raise NotApplicableError(f"polynomials are written out for at most {MAX_LENGTH} bits")
    form, domain = layer.at(length), _Tests()
    own = [] if form.own is None else [domain.positive(domain.affine("", bit(form.own)))]
    answers = []
    try:
        for number, branch in enumerate(form.branches):
            sums: dict[str, Value] = {}
            for t, head in enumerate(branch.heads, 1):
                label = f"{t}{'ab'[number] if own else ''}"
                sums.update(zip(sum_names(head), _sums(head, label, form, domain), strict=True))
            cleared = clear_denominators(branch)
            margin, defined = Program([cleared.margin, cleared.defined]).run(domain, sums)
            answers.append(algebra.conjoin((defined, domain.positive(margin))))
    except (UndecidedError, UndefinedError) as error:
        raise NotApplicableError(str(error)) from None
    formula = lift(algebra.choose(own[0], *answers[::-1]) if own else answers[0])
    tests = {name: polynomial for polynomial, name in domain.tests.items()}
    forms = {name: affine for affine, name in domain.forms.items()}
    return Thresholds(length, forms, tests, formula)


def _sums(head: HeadTable, label: str, form: Form, domain: "_Tests") -> list[Value]:
    """A head's sums, from the highest level that has an entry on offer."""
    width = len(head.outputs)
    names = [f"D{label}", *(f"N{label}" + f"_{k + 1}" * (width > 1) for k in range(width))]
    levels = []
    for level in reversed(range(head.levels)):
        suffix = f"_L{head.levels - level}" * (head.levels > 1)
        affine = _affine_sums(head, level, form.free)
        levels.append(
            [domain.affine(name + suffix, x) for name, x in zip(names, affine, strict=True)]
        )
    present = [domain.positive(sums[0]) for sums in levels[:-1]]
    result = levels[-1]
    for sums, test in reversed([*zip(levels, present, strict=False)]):
        result = [domain.choose(test, *pair) for pair in zip(sums, result, strict=True)]
    return result


def _affine_sums(head: HeadTable, level: int, free: Sequence[int]) -> Iterator[Value]:
    for k in range(1 + len(head.outputs)):
        shares = [
            algebra.product((e.weight, (1, *e.values)[k])) if e.level == level else 0
            for e in head.entries
        ]
        slopes = [
            algebra.product((algebra.subtract(shares[one], shares[zero]), bit(index)))
            for index, (zero, one) in zip(free, head.rows, strict=False)
        ]
        yield algebra.total([*(shares[zero] for zero, _ in head.rows), *slopes])


def _is_positive(constant: Value) -> bool:
    from attnproof.models.replay.outputs import with_rising_precision
    from attnproof.models.replay.terms import certain, positive

    return with_rising_precision(lambda: certain(positive(*enclose([constant])), "a constant"))


def _primitive(polynomial: Value) -> Term:
    """A positive multiple with coprime whole coefficients, if those are short."""
    constant, coefficients, _ = algebra.parts(polynomial)
    numbers = [constant, *coefficients]
    factor = ratio(lcm(*(x.denominator for x in numbers)), gcd(*(x.numerator for x in numbers)))
    short = all(bits(x * factor) <= 20 for x in numbers)
    return lift(algebra.scale(factor, polynomial) if short else polynomial)


class _Tests(Symbolic):
    """Keeps every number a polynomial, by naming each comparison."""

    def __init__(self) -> None:
        super().__init__()
        self.forms: dict[Term, str] = {}
        self.tests: dict[Term, str] = {}
        self._roots: dict[Term, None] = {}

    def affine(self, name: str, form: Value) -> Value:
        if is_constant(form) or lift(form).op is Op.VAR:
            return form
        return variable(self.forms.setdefault(lift(form), name))

    def positive(self, x: Value) -> Value:
        if is_constant(x):
            return _is_positive(x)
        below = {*walk([x])}
        atoms = algebra.parts(x)[2]
        if len(atoms) == 1 and atoms[0].op is Op.INDICATOR:
            return algebra.positive(x)  # a formula of earlier tests, and no new one
        for root in reversed(self._roots):
            if root in below:
                return self._without(root, x)
        if len(self.tests) >= MAX_TESTS:
            raise NotApplicableError(f"it takes more than {MAX_TESTS:,} threshold tests")
        return flag(self.tests.setdefault(_primitive(x), f"T{len(self.tests) + 1}"))

    def _without(self, root: Term, x: Value) -> Value:
        """a + b sqrt(r) > 0, from the signs of a, b and a² - b² r."""
        a, b = _split(lift(x), root)
        excess = algebra.subtract(algebra.product((a, a)), algebra.product((b, b, root.args[0])))
        first, second = self.positive(a), self.positive(b)
        cases = [algebra.conjoin((first, second))]
        for leads, side in ((first, 1), (second, -1)):
            if leads is not False:
                cases.append(algebra.conjoin((leads, self.positive(algebra.scale(side, excess)))))
        return algebra.disjoin(cases)

    def is_zero(self, x: Value) -> Value:
        sides = self.positive(x), self.positive(algebra.scale(-1, x))
        return algebra.negate(algebra.disjoin(sides))

    def sign(self, x: Value) -> Value:
        above, below = self.positive(x), self.positive(algebra.scale(-1, x))
        return algebra.subtract(algebra.indicator(above), algebra.indicator(below))

    def relu(self, x: Value) -> Value:
        return self.choose(self.positive(x), x, 0)

    def choose(self, condition: Value, then: Value, otherwise: Value) -> Value:
        on, off = algebra.indicator(condition), algebra.indicator(algebra.negate(condition))
        return algebra.total([algebra.product((on, then)), algebra.product((off, otherwise))])

    def function(self, op: Op, x: Value) -> Value:
        if op is Op.SQRT and not is_constant(x):
            self._roots[root := lift(algebra.sqrt(x))] = None
            return root
        return _of_constant(op.name.lower(), x, lambda: Symbolic().function(op, x))

    def mod(self, x: Value, modulus: Rational) -> Value:
        return _of_constant("a remainder", x, lambda: algebra.mod(x, modulus))


def _of_constant(name: str, x: Value, compute: Callable[[], Value]) -> Value:
    if not is_constant(x):
        raise NotApplicableError(
            f"it takes {name} of the heads' outputs, which no polynomial test expresses"
        )
    return compute()


def _split(polynomial: Term, root: Term) -> tuple[Value, Value]:
    """a and b, both free of the root, such that the polynomial is a + b root."""
    pairs: dict[Term, tuple[Value, Value]] = {}
    for term in walk([polynomial]):
        a: Value = 0 if term is root else term.value()
        b: Value = int(term is root)
        args = [pairs[arg] for arg in term.args]
        if term.op is Op.LINEAR:
            a = algebra.linear(term.payload[0], term.payload[1], [x for x, _ in args])
            b = algebra.linear(0, term.payload[1], [y for _, y in args])
        elif term.op is Op.PRODUCT:
            a, b = args[0]
            for c, d in args[1:]:
                even = algebra.product((a, c)), algebra.product((b, d, root.args[0]))
                odd = algebra.product((a, d)), algebra.product((b, c))
                a, b = algebra.total(even), algebra.total(odd)
        pairs[term] = a, b
    return pairs[polynomial]
