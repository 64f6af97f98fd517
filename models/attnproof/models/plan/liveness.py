"""Which values a plan needs at every position, which only where it is read, and which never."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from attnproof.models.plan.steps import Attend, Map, Step
from attnproof.models.terms.node import Term, names_in
from attnproof.models.transformer.heads import terms_of


class Pruned(NamedTuple):
    steps: list[Step]
    needs: dict[str, bool]  # the names that the steps start from, and whether at every position


def pruned(steps: Sequence[Step], read: Iterable[Term], *, for_proof: bool) -> Pruned:
    """The steps that lead to the terms `read`, each marked with where it is needed.

    A proof must rule out an undefined value, so for one, whatever may be undefined stays.
    """
    needs = dict.fromkeys(names_in(read), False)

    def need(terms: Iterable[Term], everywhere: bool) -> None:
        for name in names_in(terms):
            needs[name] = needs.get(name, False) or everywhere

    kept: list[Step] = []
    for step in reversed(steps):
        wanted = {name: needs.pop(name) for name in step.names if name in needs}
        risky = False
        if for_proof and isinstance(step, Map):
            wanted |= {name: True for name, term in step.terms.items() if term.partial}
        elif for_proof and not isinstance(step, Map):
            risky = any(term.partial for term in terms_of(step.head))
            wanted |= dict.fromkeys(step.names if risky else (), True)
        if not wanted and not risky:
            continue
        names = tuple(name for name in step.names if name in wanted)
        only_read = frozenset(name for name in names if not wanted[name])
        if isinstance(step, Map):
            step = step.narrowed(names, only_read)
            for everywhere in (True, False):
                need((step.terms[name] for name in names if wanted[name] == everywhere), everywhere)
        elif isinstance(step, Attend):
            step = _narrowed(step, names, only_read)
            need(step.head.query, step.everywhere or risky)
            need((*step.head.key, *step.head.values.values()), True)
        else:
            need(step.reads, True)
        kept.append(step)
    return Pruned(kept[::-1], needs)


def _narrowed(step: Attend, names: tuple[str, ...], only_read: frozenset[str]) -> Attend:
    head = step.head
    if names != step.names:
        values = zip(step.names, head.values.items(), strict=True)
        head = replace(head, values=dict(value for name, value in values if name in names))
    return Attend(head, names, only_read=only_read)
