"""A step on the way to a claim at every length."""

from contextvars import ContextVar

from attnproof.models.terms import functions
from attnproof.models.terms.node import Term

# Set while a claim runs on a word of unknown length.
stated_lemmas: ContextVar[list[Term] | None] = ContextVar("stated_lemmas", default=None)


def lemma(condition: object, *, then: object) -> Term:
    """Both conditions. For all lengths, the first is proved alone and then used for the second."""
    if (lemmas := stated_lemmas.get()) is not None:
        lemmas.append(functions.all_of([condition]))
    return functions.all_of([condition, then])
