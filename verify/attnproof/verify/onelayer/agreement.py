"""The claim that a model's threshold polynomials give its answers."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from attnproof.models.domains.symbolic import Exact
from attnproof.models.errors import UndecidedError
from attnproof.models.terms.node import Value, lift
from attnproof.models.terms.substitution import substitute
from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.claim import Claim
from attnproof.verify.onelayer.form import enclose
from attnproof.verify.onelayer.polynomials import Thresholds, bit, thresholds
from attnproof.verify.onelayer.question import UNDECIDED, YES, Question, ask
from attnproof.verify.problems.about import About
from attnproof.verify.problems.problem import Point, Problem, Replay, Run, Size, Variable
from attnproof.verify.problems.sizes import SizeRequest, size_values
from attnproof.verify.problems.spaces import Words
from attnproof.verify.runtime.limits import LimitError, NotApplicableError


class ThresholdAgreement(Claim):
    """With `first_order`, only z3 decides it, from the model's formula over the reals.

    `extract` can put other polynomials in place of the model's own.
    """

    def __init__(
        self,
        model: Transformer | Question,
        *,
        length: int | Iterable[int],
        first_order: bool = False,
        extract: Callable[[Question, int], Thresholds] = thresholds,
    ) -> None:
        self.question = model if isinstance(model, Question) else ask(model)
        self.first_order, self.extract = first_order, extract
        self.space = Words(self.question.letters, size_values(length))
        self.sizes, name = self.space.sizes, self.question.model.name
        self.about = About(
            f"{name} equals its threshold formula",
            f"The Boolean formula over the threshold polynomials of {name} holds exactly where "
            f"{self.question.text}.",
            inputs=self.space.describe(),
        )

    def instances(self, request: SizeRequest = None) -> list[Size]:
        sizes = super().instances(request)
        for size in sizes:
            self.question.model.sequence_length(size["length"])
        return sizes

    def problem(self, size: Size) -> "AgreementProblem":
        try:
            found = self.extract(self.question, size["length"])
        except NotApplicableError as reason:
            raise LimitError(f"the model has no threshold polynomials: {reason}") from None
        problem = AgreementProblem(self.question, found)
        problem.points_are_everything = not self.first_order
        return problem


class AgreementProblem(Problem):
    """`conditions` are the formula with switches and, if there is one, the explicit formula."""

    def __init__(self, question: Question, found: Thresholds) -> None:
        self.question, self.size = question, {"length": found.length}
        self.space = Words(question.letters, [found.length])
        self.variables = tuple(Variable(bit(k).payload, 0, 1, True) for k in range(found.length))
        both = found.condition(), found.explicit_condition()
        self.conditions: list[Value] = [x for x in both if x is not None]

    def _said(self, bits: dict[str, int]) -> set[bool]:
        from flint import ctx

        from attnproof.models.replay.outputs import with_rising_precision
        from attnproof.models.replay.terms import PRECISIONS, certain, enter, evaluator

        with suppress(UndecidedError), ctx.workprec(PRECISIONS[1]):
            found = evaluator(map(lift, self.conditions))({k: enter(x) for k, x in bits.items()})
            return {certain(x, "a test") for x in found}
        # As terms, equal irrational numbers cancel.
        here = substitute(self.conditions, bits, Exact())
        return with_rising_precision(lambda: {certain(x, "a test") for x in enclose(here)})

    def replay(self, point: Point) -> Replay:
        answer = self.question.answer(point)
        if answer == UNDECIDED:
            reason = "the model's answer is a tie, is undefined, or cannot be enclosed"
            return Replay("undecided", reason=reason)
        try:
            said = self._said({v.name: x for v, x in zip(self.variables, point, strict=True)})
        except UndecidedError as error:
            return Replay("undecided", reason=f"tie or precision: {error}")
        wanted, run = answer == YES, Run(self.question.model, tuple(self.question.tokens(point)))
        right = said == {wanted}
        return Replay("holds" if right else "fails", wanted, wanted == right, runs=(run,))

    def input_at(self, point: Point) -> Any:
        return self.space.plain(point)

    def point_of(self, shown: Any) -> Point:
        return self.space.point(shown)
