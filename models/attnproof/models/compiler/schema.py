"""The compiler's pooling gates for an unknown number of keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from attnproof.models.circuits.circuit import Gate, Kind, apply_gate
from attnproof.models.compiler.gates import Gates
from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.terms.functions import total
from attnproof.models.terms.node import Term, variable

SIZE, RANK = variable("n"), variable("rank")


@dataclass(frozen=True, eq=False)
class Fold:
    """A sum or product over the keys, in the variables `so_far` and, once complete, `final`."""

    kind: Kind
    operand: Term  # at one key
    so_far: Term
    final: Term

    @property
    def start(self) -> int:
        return int(self.kind == "mul")

    @property
    def step(self) -> Term:
        return self.so_far * self.operand if self.kind == "mul" else self.so_far + self.operand


class PoolingSchema(Gates):
    """Give it lists of one gate: that of the key at `RANK`, out of `SIZE`. Each gate is a term.

    A gate with an operand for each key becomes one of `folds`. Ranks count from the last key if
    `backward`. A depth holds for every size, if the operands of all keys are equally deep.
    """

    def __init__(self) -> None:
        super().__init__()
        self.terms: list[Term] = []
        self.depths: list[int] = []
        self.folds: list[Fold] = []
        self.backward: bool | None = None  # None while the order of the keys does not matter

    def constant(self, value: object) -> int:
        """A source, which may stand for any term."""
        return self._added(total([value]), 0)

    def _added(self, term: Term, depth: int) -> int:
        self.terms.append(term)
        self.depths.append(depth)
        return len(self.terms) - 1

    def _gate(self, kind: Kind, *operands: int) -> int:
        values = [self.terms[operand].value() for operand in operands]
        term = total([apply_gate(Gate(kind, operands), values, Symbolic())])
        return self._added(term, 1 + max(self.depths[operand] for operand in operands))

    def _fold(self, kind: Kind, operand: Term) -> Fold:
        name = f"fold {len(self.folds) + 1}"
        self.folds.append(Fold(kind, operand, variable(f"{name} so far"), variable(name)))
        return self.folds[-1]

    def _gather(self, kind: Kind, each: Sequence[int], *others: int) -> int:
        (one,) = each
        whole = self._added(self._fold(kind, self.terms[one]).final, self.depths[one])
        return self._gate(kind, whole, *others)

    def _size(self, each: Sequence[int]) -> Any:
        return SIZE

    def _ranks(self, each: Sequence[int]) -> Sequence[Any]:
        return [RANK]

    def _inverse(self, whole: Any) -> Any:
        return 1 / whole

    def _constant_total(self, each: Sequence[Any]) -> int:
        (one,) = each
        return self.constant(self._fold("add", one).final)

    def _totals_before(self, each: Sequence[int], start: int, *, backward: bool) -> list[int]:
        (one,) = each
        self.backward = backward
        before = self._added(self._fold("add", self.terms[one]).so_far, self.depths[one])
        return [self._gate("add", start, before)]
