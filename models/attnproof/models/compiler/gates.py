"""A number domain whose values are the gates of a circuit under construction.

Nothing is simplified, so the depth of a result depends on the model and not on the length.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from attnproof.models.circuits.circuit import MAX_WIRES, Gate, Kind, apply_gate
from attnproof.models.domains.base import Domain
from attnproof.models.domains.symbolic import Exact
from attnproof.models.errors import InputError, UndefinedError
from attnproof.models.numbers import Rational, ratio
from attnproof.models.plan.steps import Scan
from attnproof.models.terms.node import Op, Term, Value
from attnproof.models.transformer.heads import Head, Pooling

Columns = Sequence[Sequence[int]]


def is_uniform(head: Head) -> bool:
    """Whether a query gives every key the same score."""
    return all(name.startswith("@q") for name in head.score_program.inputs)


class Gates(Domain[int]):
    """A condition is a gate that is 0 or 1. Products have two operands, except to pool them."""

    def __init__(self) -> None:
        self.gates: list[Gate] = []
        self._constants: dict[Rational, int] = {}
        self._fixed: set[int] = set()  # the gates that read no input
        self._values: dict[int, Value] = {}
        self._wires = 0

    def input(self, name: str) -> int:
        self.gates.append(Gate("input", name=name))
        return len(self.gates) - 1

    def constant(self, value: Rational) -> int:
        if value not in self._constants:
            self._constants[value] = len(self.gates)
            self._fixed.add(len(self.gates))
            self.gates.append(Gate("const", value=value))
        return self._constants[value]

    def _gate(self, kind: Kind, *operands: int) -> int:
        # Circuit text has no sum or product of one operand, so saving would lose a level.
        while len(operands) < 2 and kind != "sign":
            operands = (*operands, self.constant(int(kind == "mul")))
        self._wires += len(operands)
        if self._wires > MAX_WIRES:
            raise too_large()
        if self._fixed.issuperset(operands):
            self._fixed.add(len(self.gates))
        self.gates.append(Gate(kind, operands))
        return len(self.gates) - 1

    def _shifted(self, x: int, by: Rational) -> int:
        return self._gate("add", x, self.constant(by))

    def _scaled(self, x: int, by: Rational) -> int:
        return self._gate("mul", x, self.constant(by))

    # All that depends on how many keys there are. `PoolingSchema` overrides it, for any number.

    def _gather(self, kind: Kind, each: Sequence[int], *others: int) -> int:
        """One gate over an operand for each key."""
        return self._gate(kind, *each, *others)

    def _size(self, each: Sequence[int]) -> Any:
        return len(each)

    def _ranks(self, each: Sequence[int]) -> Sequence[Any]:
        return range(1, len(each) + 1)

    def _inverse(self, whole: Any) -> Any:
        return ratio(1, whole)

    def _constant_total(self, each: Sequence[Any]) -> int:
        return self.constant(sum(each))

    def _totals_before(self, each: Sequence[int], start: int, *, backward: bool) -> list[int]:
        """For each key, `start` plus the operands of the keys before it in this direction."""
        parts = (each[j + 1 :] if backward else each[:j] for j in range(len(each)))
        return [self._gate("add", start, *part) for part in parts]

    def truth(self, value: bool) -> int:
        return self.constant(int(value))

    def linear(
        self, constant: Rational, coefficients: Sequence[Rational], xs: Sequence[int]
    ) -> int:
        addends = [
            x if c == 1 else self._scaled(x, c) for c, x in zip(coefficients, xs, strict=True)
        ]
        addends += [self.constant(constant)] if constant else []
        return addends[0] if len(addends) == 1 else self._gate("add", *addends)

    def product(self, xs: Sequence[int]) -> int:
        if len(xs) < 2:
            return xs[0]
        half = len(xs) // 2
        return self._gate("mul", self.product(xs[:half]), self.product(xs[half:]))

    def sign(self, x: int) -> int:
        return self._gate("sign", x)

    def _not_negative(self, x: int) -> int:
        return self.sign(self._shifted(self.sign(x), 1))

    def relu(self, x: int) -> int:
        return self._gate("mul", x, self._not_negative(x))

    def positive(self, x: int) -> int:
        return self._not_negative(self._shifted(self.sign(x), -1))

    def is_zero(self, x: int) -> int:
        signed = self.sign(x)
        return self.negate(self._gate("mul", signed, signed))

    def indicator(self, condition: int) -> int:
        return condition

    def negate(self, condition: int) -> int:
        return self.linear(1, (-1,), (condition,))

    def conjoin(self, conditions: Sequence[int]) -> int:
        missing = self._gather("add", conditions, self.constant(-self._size(conditions)))
        return self._shifted(self.sign(missing), 1)

    def choose(self, condition: int, then: int, otherwise: int) -> int:
        branches = (condition, then), (self.negate(condition), otherwise)
        return self._gate("add", *(self._gate("mul", *branch) for branch in branches))

    def mod(self, x: int, modulus: Rational) -> int:
        return self._folded("a remainder", x, lambda value: Exact().mod(value, modulus))

    def reciprocal(self, x: int) -> int:
        return self._folded("a division", x, Exact().reciprocal)

    def function(self, op: Op, x: int) -> int:
        return self._folded(op.name.lower(), x, lambda value: Exact().function(op, value))

    def inv_rms(self, xs: Sequence[int], eps: Rational) -> NoReturn:
        raise no_gate("layer norm")

    def pi(self) -> NoReturn:
        raise no_gate("the constant pi")

    def scan(self, step: Scan, signals: Columns) -> NoReturn:
        raise InputError(f"head {step.head.name} is recurrent, and only hard attention is compiled")

    def _folded(self, what: str, x: int, function: Callable[[Value], Value]) -> int:
        """A function of the position or the length alone is a constant of the circuit."""
        if x not in self._fixed:
            raise no_gate(f"{what} whose argument depends on the input")
        pending = [x]
        while pending:
            gate = self.gates[pending[-1]]
            if unknown := [operand for operand in gate.operands if operand not in self._values]:
                pending += unknown
            else:
                operands = [self._values[operand] for operand in gate.operands]
                self._values[pending.pop()] = apply_gate(gate, operands, Exact())
        try:
            return self.exactly(function(self._values[x]))
        except UndefinedError as error:
            raise InputError(f"the model is undefined at this length: {error}") from None

    def exactly(self, value: Value) -> int:
        if isinstance(value, Term):
            raise no_gate(f"the irrational number {value!r}")
        return self.constant(value)

    def attend_at(
        self, head: Head, i: int, queries: Columns, keys: Columns, values: Columns, length: int
    ) -> list[int]:
        visible = head.mask.visible(i, length)
        if not is_uniform(head) or head.score.partial or not visible:
            if head.pooling == "softmax" and visible:
                raise InputError(f"head {head.name} uses softmax; only hard attention is compiled")
            return super().attend_at(head, i, queries, keys, values, length)
        return [self.pool_all(head.pooling, [column[j] for j in visible]) for column in values]

    def pool_all(self, pooling: Pooling, ys: Sequence[int]) -> int:
        """Pooling over equal scores."""
        if pooling in ("leftmost", "rightmost"):
            return ys[0 if pooling == "leftmost" else -1]
        share = self._inverse(self._size(ys))
        if pooling == "product":
            return self._gather("mul", [self._scaled(y, share) for y in ys])
        return self._scaled(self._gather("add", ys), share)

    def pool(self, pooling: Pooling, scores: Sequence[int], columns: Columns) -> list[int]:
        return self.pool_among(pooling, self.maximal(scores), columns)

    def maximal(self, scores: Sequence[int]) -> list[int]:
        """For each score, the condition that none is greater."""
        return self.unbeaten(scores, scores)

    def unbeaten(self, scores: Sequence[int], rivals: Sequence[int]) -> list[int]:
        """For each score, the condition that no rival is greater."""
        negated = [self._scaled(rival, -1) for rival in rivals]
        return [
            self.conjoin([self._not_negative(self._gate("add", score, rival)) for rival in negated])
            for score in scores
        ]

    def pool_among(self, pooling: Pooling, best: Sequence[int], columns: Columns) -> list[int]:
        """Pooling over the entries whose condition holds. At least one does."""
        if pooling in ("leftmost", "rightmost"):
            first = self._first(best, backward=pooling == "rightmost")
            return [self._dot(first, column) for column in columns]
        share = self._reciprocal_of_count(best)
        if pooling == "average":
            return [self._gate("mul", share, self._dot(best, column)) for column in columns]

        def factor(chosen: int, y: int) -> int:
            excess = self._shifted(self._gate("mul", share, y), -1)
            return self._shifted(self._gate("mul", chosen, excess), 1)

        return [self._gather("mul", [*map(factor, best, column)]) for column in columns]

    def _dot(self, weights: Sequence[int], ys: Sequence[int]) -> int:
        return self._gather(
            "add", [self._gate("mul", *pair) for pair in zip(weights, ys, strict=True)]
        )

    def _first(self, conditions: Sequence[int], *, backward: bool) -> list[int]:
        """Each condition, unless an earlier one holds."""
        # 0 times the first keeps an empty sum as deep as the others.
        nothing = self._scaled(conditions[0], 0)
        earlier = self._totals_before(conditions, nothing, backward=backward)
        return [
            self._gate("mul", condition, self.negate(self.sign(count)))
            for condition, count in zip(conditions, earlier, strict=True)
        ]

    def _reciprocal_of_count(self, conditions: Sequence[int]) -> int:
        """1/k without dividing: the sum of 1/c over every c, less the terms with c other than k."""
        count, candidates = self._gather("add", conditions), self._ranks(conditions)
        signs = [self.sign(self._shifted(count, -c)) for c in candidates]
        others = [
            self._scaled(self._gate("mul", signed, signed), -self._inverse(c))
            for c, signed in zip(candidates, signs, strict=True)
        ]
        return self._gather("add", others, self._constant_total([*map(self._inverse, candidates)]))


def no_gate(what: str) -> InputError:
    return InputError(f"the model uses {what}, which sums, products and sign cannot express")


def too_large() -> InputError:
    return InputError(
        f"the circuit would have more than the limit of {MAX_WIRES:,} wires; "
        "attention takes about 4n^3 gates a head, so ask for a smaller size"
    )
