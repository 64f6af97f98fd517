"""Proves a compiled circuit right one operation at a time.

The model runs on the circuit's gates. The gates that each operation adds must give that
operation's result for any values of its operands, so no query is deeper than one pooling.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import NoReturn

from attnproof.models.circuits.circuit import apply_gate
from attnproof.models.compiler.compiling import decided, token_gates
from attnproof.models.compiler.gates import Columns, Gates, is_uniform
from attnproof.models.domains.base import Domain
from attnproof.models.domains.symbolic import Symbolic, pool_chosen
from attnproof.models.numbers import Rational
from attnproof.models.run.semantics import add_positions, finish, read_out, token_columns
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value, flag, lift, variable, walk
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.heads import Head, Pooling
from attnproof.verify.backends import solver
from attnproof.verify.backends.polynomial import FLINT, vanishes
from attnproof.verify.claims.compilation import CompiledProblem, as_outputs
from attnproof.verify.engine.method import Finding, Holds, Method, Open
from attnproof.verify.methods.smt import SYMBOLIC_SEMANTICS
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

_MOST_SPLIT = 12

Meaning = Callable[[Symbolic, list[Value]], Sequence[Value]]


class _Checked(Domain[int]):
    """Builds the circuit again through `gates`, and collects what must hold in `lemmas`."""

    def __init__(self, work: Work) -> None:
        self.gates, self.work = Gates(), work
        self.lemmas: dict[Value, None] = {}
        self._constants: dict[int, Value] = {}

    def checked(
        self,
        emit: Callable[[], Sequence[int]],
        meaning: Meaning,
        operands: Sequence[int],
        conditions: int = 0,
        some_hold: bool = False,
    ) -> list[int]:
        """The first `conditions` operands are conditions, whose gates hold 0 or 1."""
        self.work.check_time()
        listed, domain = self.gates.gates, Symbolic()
        known: dict[int, Value] = {}
        for k, gate in enumerate(operands):
            unknown = algebra.indicator(flag(f"c{k}")) if k < conditions else variable(f"x{k}")
            known.setdefault(gate, self._constant(gate, unknown))
        given = [known[gate] for gate in operands]
        given[:conditions] = [algebra.equal(x, 1) for x in given[:conditions]]

        def value(gate: int) -> Value:
            if gate not in known and listed[gate].kind != "const":
                raise NotApplicableError("an operation reads a gate that is not its operand")
            return known.get(gate, listed[gate].value)

        start = len(listed)
        results = list(emit())
        for place, added in enumerate(listed[start:], start):
            known[place] = apply_gate(added, list(map(value, added.operands)), domain)
            if not isinstance(known[place], Term):
                self._constants[place] = known[place]
        premise = not some_hold or algebra.disjoin(given[:conditions])
        for result, wanted in zip(results, meaning(domain, given), strict=True):
            number = algebra.indicator(wanted) if algebra.is_condition(wanted) else wanted
            self.lemmas[algebra.implies(premise, algebra.equal(value(result), number))] = None
        self.lemmas[domain.defined] = None
        return results

    def _constant(self, gate: int, otherwise: Value) -> Value:
        listed = self.gates.gates[gate]
        return listed.value if listed.kind == "const" else self._constants.get(gate, otherwise)

    def _one(
        self, operation: Callable[..., object], operands: Sequence[int], conditions: int = 0
    ) -> int:
        """`operation(domain, operands)` gives a gate in one domain, its meaning in the other."""
        return self.checked(
            lambda: [operation(self.gates, operands)],  # type: ignore[list-item]
            lambda domain, xs: [operation(domain, xs)],  # type: ignore[list-item]
            operands,
            conditions,
        )[0]

    def constant(self, value: Rational) -> int:
        return self._one(lambda d, _: d.constant(value), ())

    def truth(self, value: bool) -> int:
        return self._one(lambda d, _: d.truth(value), ())

    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[int]
    ) -> int:
        return self._one(lambda d, ys: d.linear(constant, coefficients, ys), xs)

    def product(self, xs: Sequence[int]) -> int:
        return self._one(lambda d, ys: d.product(ys), xs)

    def sign(self, x: int) -> int:
        return self._one(lambda d, ys: d.sign(*ys), [x])

    def relu(self, x: int) -> int:
        return self._one(lambda d, ys: d.relu(*ys), [x])

    def mod(self, x: int, modulus: Rational) -> int:
        return self._one(lambda d, ys: d.mod(*ys, modulus), [x])

    def reciprocal(self, x: int) -> int:
        return self._one(lambda d, ys: d.reciprocal(*ys), [x])

    def function(self, op: Op, x: int) -> int:
        return self._one(lambda d, ys: d.function(op, *ys), [x])

    def pi(self) -> NoReturn:
        raise NotApplicableError("pi is not a gate")

    def is_zero(self, x: int) -> int:
        return self._one(lambda d, ys: d.is_zero(*ys), [x])

    def positive(self, x: int) -> int:
        return self._one(lambda d, ys: d.positive(*ys), [x])

    def indicator(self, condition: int) -> int:
        return self._one(lambda d, ys: d.indicator(*ys), [condition], 1)

    def negate(self, condition: int) -> int:
        return self._one(lambda d, ys: d.negate(*ys), [condition], 1)

    def conjoin(self, conditions: Sequence[int]) -> int:
        return self._one(lambda d, ys: d.conjoin(ys), conditions, len(conditions))

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        return self._one(lambda d, ys: d.choose(*ys), [condition, then, otherwise], 1)

    def pool(self, pooling: Pooling, scores: Sequence[int], columns: Columns) -> list[int]:
        n = len(scores)
        best = self.checked(
            lambda: self.gates.maximal(scores),
            lambda _, xs: [algebra.conjoin(algebra.at_most(y, x) for y in xs) for x in xs],
            scores,
        )
        return self.checked(
            lambda: self.gates.pool_among(pooling, best, columns),
            lambda _, xs: [
                pool_chosen(pooling, xs[:n], xs[k : k + n]) for k in range(n, len(xs), n)
            ],
            [*best, *(y for column in columns for y in column)],
            conditions=n,
            some_hold=True,
        )

    def attend_at(
        self, head: Head, i: int, queries: Columns, keys: Columns, values: Columns, length: int
    ) -> list[int]:
        """The compiler scores no key if all scores are equal, so that is one operation."""
        if not is_uniform(head) or head.score.partial:
            return super().attend_at(head, i, queries, keys, values, length)
        sides = queries, keys, values

        def meaning(domain: Symbolic, xs: list[Value]) -> list[Value]:
            rest = iter(xs)
            asked, offered, pooled = ([[*islice(rest, length)] for _ in side] for side in sides)
            return domain.attend_at(head, i, asked, offered, pooled, length)

        return self.checked(
            lambda: self.gates.attend_at(head, i, *sides, length),
            meaning,
            [gate for side in sides for column in side for gate in column],
        )


def _lemmas(problem: CompiledProblem, work: Work) -> list[Value]:
    model, circuit, domain = problem.model, problem.circuit, _Checked(work)
    gates = domain.gates
    inputs = list(map(gates.input, circuit.input_names))
    stream = token_gates(model, inputs, gates)
    terms = {gate: v.term for gate, v in zip(inputs, problem.variables, strict=True)}
    for channel, column in token_columns(model, problem.calls[0].tokens).items():
        for gate, wanted in zip(stream[channel], column, strict=True):
            is_source = gates.gates[gate].is_source
            found = terms.get(gate, gates.gates[gate].value)
            domain.lemmas[is_source and algebra.equal(found, wanted)] = None
    stream = finish(model, add_positions(model, stream, domain), domain)

    def outputs_at(row: list[int]) -> list[int]:
        return domain.checked(
            lambda: decided(model.readout, row, gates),
            lambda _, xs: as_outputs(model, xs),
            row,
            conditions=int(model.readout.kind == "accept"),
        )

    outputs = [gate for row in read_out(model, stream, domain) for gate in outputs_at(row)]
    if tuple(gates.gates) != circuit.gates or outputs != [gate for _, gate in circuit.outputs]:
        raise NotApplicableError("the circuit is not laid out as the model's operations are")
    return [lemma for lemma in domain.lemmas if lemma is not True]


def _open_cases(lemma: Value) -> Iterator[Value]:
    """With its conditions fixed, a lemma about pooling is an identity between polynomials."""
    flags = [term.payload for term in walk([lemma]) if term.op is Op.FLAG]
    if len(flags) > _MOST_SPLIT:
        yield lemma
        return
    for truths in product((False, True), repeat=len(flags)):
        (case,) = substitute([lemma], dict(zip(flags, truths, strict=True)))
        if case is not True and not (lift(case).op is Op.IS_ZERO and vanishes(lift(case).args[0])):
            yield case


class ByOperation(Method[CompiledProblem]):
    name = "by-operation"
    decides = CompiledProblem

    def estimate(self, problem: CompiledProblem) -> float:
        if problem.model.embedding.alphabet is not None:
            raise NotApplicableError("the model reads letters")
        return 0.0

    def decide(self, problem: CompiledProblem, work: Work) -> Finding:
        return work.bounded(lambda: self._decide(problem, work.watched()))

    def _decide(self, problem: CompiledProblem, work: Work) -> Finding:
        lemmas = _lemmas(problem, work)
        for done, lemma in enumerate(lemmas):
            work.progress("operations", done, len(lemmas))
            for case in _open_cases(lemma):
                answer = solver.solve([algebra.negate(case)], (), work)
                if answer.status != "unsat":
                    return Open(answer.reason or "the gates of one operation do not compute it")
        return Holds(
            (SYMBOLIC_SEMANTICS, FLINT.name, solver.TRUSTED), details={"lemmas": len(lemmas)}
        )


METHODS = (ByOperation(),)
