"""A lemma that needs quantifiers or uninterpreted functions, which terms lack."""

from attnproof.verify.claims.claim import Claim
from attnproof.verify.problems.about import About
from attnproof.verify.problems.problem import ProblemWithoutInputs, Size


class QuantifiedLemma(Claim):
    """An obligation of an `Argument`, as two SMT-LIB queries.

    `violation` must be unsatisfiable. `example` has the same premises and must be satisfiable.
    """

    def __init__(self, name: str, violation: str, example: str) -> None:
        self.about, self.sizes = About(name), {}
        self.violation, self.example = violation, example

    def problem(self, size: Size) -> "LemmaProblem":
        return LemmaProblem(self)


class LemmaProblem(ProblemWithoutInputs):
    """It has no inputs, so it is never refuted: that takes the argument's bounded claim."""

    def __init__(self, lemma: QuantifiedLemma) -> None:
        super().__init__(f"the lemma {lemma.name!r} has no inputs to try")
        self.lemma = lemma
