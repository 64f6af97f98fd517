"""A model on bits as an existential formula over the reals.

It comes from the ordinary symbolic semantics, not from the tables that the polynomials use.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.run.semantics import execute
from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import (
    TRANSCENDENTAL,
    Op,
    Term,
    Value,
    lift,
    names_in,
    node,
    variable,
    walk,
)
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import Pooling
from attnproof.verify.onelayer.clearing import is_constant
from attnproof.verify.onelayer.form import enclose, exponential
from attnproof.verify.onelayer.question import Question
from attnproof.verify.problems.problem import Variable
from attnproof.verify.runtime.limits import NotApplicableError


@dataclass(frozen=True, eq=False)
class FirstOrder:
    """The answer is yes where there are values of the `witnesses`' keys that meet `body`.

    Each witness is a term over the bits that offers such a value. The formula says nothing
    of the inputs that meet `unanswered`: there a value is undefined, or the top labels tie.
    """

    body: Value
    witnesses: dict[str, Value]
    unanswered: Value


def first_order(question: Question, bits: Sequence[Variable]) -> FirstOrder:
    domain = _Existential([v.name for v in bits])
    tokens = [Letter.at(v.term, question.letters) for v in bits]
    margin = execute(question.model, tokens, domain)[-1][0]
    needed = [algebra.positive(margin)]
    used: dict[str, None] = {}
    for condition in needed:
        for name in names_in([condition]):
            if name in domain.meanings and name not in used:
                used[name] = None
                needed.append(domain.meanings[name][0])
    values: dict[str, Value] = {}
    for name, (_, value) in domain.meanings.items():
        values[name] = substitute([value], values)[0]
    doubts = algebra.negate(domain.defined), question.ties and algebra.is_zero(margin)
    (unanswered,) = substitute([algebra.disjoin(doubts)], values)
    witnesses = {name: value for name, value in values.items() if name in used}
    return FirstOrder(algebra.conjoin(needed), witnesses, unanswered)


class _Existential(Symbolic):
    """Each softmax output, and each ReLU of one, is a new real with a polynomial constraint."""

    def __init__(self, bits: Sequence[str]) -> None:
        super().__init__()
        self._bits = {*bits}
        self.meanings: dict[str, tuple[Value, Value]] = {}  # its constraint, and a solution

    def _fresh(self) -> Term:
        return variable(f"@real{len(self.meanings)}")

    def relu(self, x: Value) -> Value:
        if {*names_in([x])} <= self._bits:
            return algebra.relu(x)
        unit = self._fresh()
        either = algebra.disjoin((algebra.is_zero(unit), algebra.equal(unit, x)))
        meaning = algebra.conjoin((algebra.at_most(0, unit), algebra.at_most(x, unit), either))
        self.meanings[unit.payload] = meaning, algebra.relu(x)
        return unit

    def pool(
        self, pooling: Pooling, scores: Sequence[Value], columns: Sequence[Sequence[Value]]
    ) -> list[Value]:
        if pooling != "softmax":
            return super().pool(pooling, [self._by_cases(s, lambda x: x) for s in scores], columns)
        weights = [self._by_cases(s, lambda x: algebra.scale(*exponential(x))) for s in scores]
        outputs: list[Value] = []
        for column in columns:
            output = self._fresh()
            pairs = [*zip(weights, (self._by_cases(v, lambda x: x) for v in column), strict=True)]
            balance = [algebra.product((w, algebra.subtract(output, v))) for w, v in pairs]
            weighted = algebra.total([algebra.product(pair) for pair in pairs])
            solution = algebra.product((weighted, algebra.reciprocal(algebra.total(weights))))
            self.meanings[output.payload] = algebra.is_zero(algebra.total(balance)), solution
            outputs.append(output)
        return outputs

    def _by_cases(self, x: Value, function: Callable[[Value], Value]) -> Value:
        """The function of a term that reads a bit or two, as a choice between constants."""
        names = names_in([x])
        if not {*names} <= self._bits or len(names) > 2:
            raise NotApplicableError("a head reads more than the bits at its query and its key")
        if not names:
            return function(x)
        zero, one = (self._by_cases(substitute([x], {names[0]: b})[0], function) for b in (0, 1))
        return algebra.choose(algebra.is_zero(variable(names[0])), zero, one)


def without_transcendentals(conditions: Sequence[Value]) -> list[Value]:
    """Puts a free real for each constant such as exp(1/2), with what is known of it.

    What has no solution this way has none with the true constants.
    """
    opaque = walk(map(lift, conditions), lambda term: term.op not in TRANSCENDENTAL)
    constants = [term for term in opaque if term.op in TRANSCENDENTAL]
    if not all(map(is_constant, constants)):
        raise NotApplicableError("a transcendental function is applied to the input")
    known: dict[Term, Value] = {c: variable(f"@constant{k}") for k, c in enumerate(constants)}
    facts = [_about(constant, known[constant]) for constant in constants]
    for term in opaque:
        if term not in known:
            known[term] = node(term.op, tuple(lift(known[arg]) for arg in term.args), term.payload)
    return [*(known[lift(condition)] for condition in conditions), *facts]


def _about(constant: Term, stand_in: Value) -> Value:
    """Any positive weights will do for softmax, but hard attention compares its scores."""
    from attnproof.models.domains.balls import bounds, with_precision

    if constant.op is Op.EXP:
        return algebra.positive(stand_in)
    low, high = with_precision(lambda: bounds(*enclose([constant])), start=40)
    return algebra.conjoin((algebra.at_most(low, stand_in), algebra.at_most(stand_in, high)))
