"""The definitions of the extremum stack, written once.

`Rules` uses only operators and the few operations of `Entries`, so the same methods run on
numbers (`ExtremumStack`), on terms (`SymbolicStack`) and on a stack of unknown depth, from which
the induction proof is generated. Entries at even indices are maxima, and the others minima.
"""

from collections.abc import Callable
from typing import Any, Protocol

from attnproof.models.plan.steps import relay_step


class Entries(Protocol):
    """Storage for a stack. An index outside it gives an arbitrary number, never an error."""

    @property
    def depth(self) -> Any: ...

    def at(self, index: Any) -> Any: ...

    def some(self, test: Callable[[Any], Any]) -> Any:
        """Whether the test holds at some index of the stack."""

    def every(self, test: Callable[[Any], Any]) -> Any:
        """Whether the test holds at every index of the stack."""

    def descend(self, start: Any, test: Callable[[Any], Any]) -> Any:
        """The first of start, start - 2, ... that is below 2 or fails the test."""

    def place(self, index: Any, x: Any) -> None:
        """Drop the entries from this index on, and push x."""


class Rules:
    """Override a method to try another convention, then put it to `stack_induction`."""

    relay = staticmethod(relay_step)  # the model's own

    @staticmethod
    def reaches(index: Any, entry: Any, x: Any) -> Any:
        """Whether x wipes this entry. Ties wipe."""
        return ((index % 2 == 0) & (x >= entry)) | ((index % 2 == 1) & (x <= entry))

    @staticmethod
    def switches_on(maximum: Any, alpha: Any) -> Any:
        return maximum >= alpha

    @staticmethod
    def leaves_on(minimum: Any, beta: Any) -> Any:
        return True if beta is None else minimum > beta

    def cut(self, stack: Entries, x: Any) -> Any:
        """The least index that x reaches, or else the depth.

        It is found from the top, a pair at a time, so a sample costs O(1) amortised.
        """
        top = stack.depth - 1
        start = stack.depth - ((top >= 0) & self.reaches(top, stack.at(top), x))
        return stack.descend(start, lambda c: self.reaches(c - 2, stack.at(c - 2), x))

    def update(self, stack: Entries, x: Any) -> None:
        stack.place(self.cut(stack, x), x)

    def read(self, stack: Entries, alpha: Any, beta: Any) -> Any:
        """Whether the relay is on."""
        return stack.some(
            lambda k: (
                (k % 2 == 0)
                & self.switches_on(stack.at(k), alpha)
                & ((k == stack.depth - 1) | self.leaves_on(stack.at(k + 1), beta))
            )
        )

    @staticmethod
    def everett_sum(below: Any, parity: int, previous: Any, x: Any, everett: Any) -> Any:
        """A head's output with x at an index above 0, from its output without that entry.

        `everett(high, low)` is the weight of the relays with alpha <= high and beta >= low.
        """
        return below - everett(previous, x) if parity else below + everett(x, previous)

    def well_formed(self, stack: Entries) -> Any:
        """Every maximum is above, and every minimum below, all later entries."""

        def nested(i: Any, j: Any) -> Any:
            outer, inner = stack.at(i), stack.at(j)
            return (j <= i) | ((i % 2 == 0) & (outer > inner)) | ((i % 2 == 1) & (outer < inner))

        return stack.every(lambda i: stack.every(lambda j: nested(i, j)))


RULES = Rules()
