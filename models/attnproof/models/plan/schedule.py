"""Which values a model needs at every position, and which only where it is read out."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from attnproof.models.terms.node import Term, names_in
from attnproof.models.transformer.heads import Head
from attnproof.models.transformer.model import Stage, Transformer

Step: TypeAlias = Stage | tuple[Head, ...]


def wanted(names: Iterable[str], terms: Iterable[Term], needed: frozenset[str]) -> bool:
    """What may be undefined is always wanted, since a proof must rule that out."""
    return not needed.isdisjoint(names) or any(term.partial for term in terms)


@dataclass(frozen=True)
class Need:
    everywhere: frozenset[str]
    read: frozenset[str]

    def before(self, writes: Sequence[tuple[Collection[str], Collection[Term]]]) -> "Need":
        """Before simultaneous steps, each given as the names it writes and the terms it reads."""
        written = {name for names, _ in writes for name in names}

        def earlier(needed: frozenset[str]) -> frozenset[str]:
            read = [x for names, terms in writes if wanted(names, terms, needed) for x in terms]
            return (needed - written) | {*names_in(read)}

        return Need(earlier(self.everywhere), earlier(self.read))


def schedule(model: Transformer) -> tuple[Need, list[tuple[Step, Need]]]:
    """What is needed of the tokens; then each step, with what is needed after it.

    The embedding's stages are the first steps. Relay heads are left out.
    """
    steps: list[Step] = [*model.embedding.stages]
    for layer in model.layers:
        steps += [tuple(head for head in layer.heads if isinstance(head, Head)), *layer.stages]
    need = Need(frozenset(), frozenset(names_in(model.readout.terms)))
    plan = []
    for step in reversed(steps):
        plan.append((step, need))
        if isinstance(step, tuple):
            used = [h for h in step if wanted(h.writes, h.reads, need.everywhere | need.read)]
            seen = names_in(x for h in used for x in (*h.key, *h.values.values()))
            asked = need.before([(h.writes, _asking(h)) for h in step])
            need = Need(asked.everywhere | {*seen}, asked.read)
        else:
            need = need.before([((name,), (term,)) for name, term in step.items()])
    return need, plan[::-1]


def _asking(head: Head) -> Sequence[Term]:
    return head.reads if any(term.partial for term in head.reads) else head.query
