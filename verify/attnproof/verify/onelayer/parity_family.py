"""The claim that a family of one-layer models, one for each length, computes PARITY."""

from collections.abc import Callable, Iterable

from attnproof.models.transformer.model import Transformer
from attnproof.verify.claims.conformance import Conformance
from attnproof.verify.claims.requirements import UnmetRequirementError
from attnproof.verify.onelayer.form import OneLayer
from attnproof.verify.onelayer.lower_bounds import AtEachSize
from attnproof.verify.onelayer.question import ask
from attnproof.verify.problems.about import About
from attnproof.verify.problems.problem import Problem, Size
from attnproof.verify.runtime.limits import NotApplicableError

MAX_LENGTH = 512


class OneLayerParity(AtEachSize):
    """`shape(n)` gives the heads and the ReLUs that `build(n)` may use, and it may use no more."""

    def __init__(
        self,
        about: About,
        build: Callable[[int], Transformer],
        shape: Callable[[int], tuple[int, int]],
        *,
        length: Iterable[int],
    ) -> None:
        super().__init__(about, "length", length, range(1, MAX_LENGTH + 1))
        self.build, self.shape = build, shape

    def problem(self, size: Size) -> Problem:
        length = size["length"]
        model, (heads, relus) = self.build(length), self.shape(length)
        try:
            layer = OneLayer(ask(model))
        except NotApplicableError as reason:
            raise UnmetRequirementError(f"{model.name} is not one layer: {reason}") from None
        if not layer.has_relu_readout or layer.heads > heads or layer.relus > relus:
            raise UnmetRequirementError(
                f"{model.name} is not within {heads} heads and one hidden layer of {relus} ReLUs"
            )
        return Conformance(model, "parity", length=length).problem(size)
