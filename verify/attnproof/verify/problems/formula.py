"""Problems whose statement is a term over the inputs and over what models return."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from attnproof.models.domains.symbolic import Symbolic
from attnproof.models.run.calls import Call
from attnproof.models.run.semantics import execute
from attnproof.models.terms import algebra
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import Term, Value, names_in, walk
from attnproof.models.terms.operand import Comparison
from attnproof.models.terms.substitution import substitute
from attnproof.verify.problems.problem import Problem, Variable


@dataclass(frozen=True, eq=False)
class Trace:
    """`goal` holds wherever `assumptions` do. Both read input variables and the calls' variables.

    A call's tokens may read the variables of earlier calls. Where the top labels of an argmax
    tie, the goal must hold for every choice among them. Any term may be undefined (`.partial`),
    and a proof must rule that out.
    """

    goal: Value
    assumptions: Value = True
    calls: tuple[Call, ...] = ()
    assumption_texts: tuple[str, ...] = ()
    comparison: Comparison | None = None  # the goal's two sides, if it is one; only for reports

    def says_the_same(self, other: Trace) -> bool:
        """A claim may build its models afresh each time, so they are compared by content."""
        from attnproof.models.formats.model_json import fingerprint

        pairs = {(a.model, b.model) for a, b in zip(self.calls, other.calls, strict=False)}
        alike = all(a is b or fingerprint(a) == fingerprint(b) for a, b in pairs)
        return alike and self._statement() == other._statement()

    def _statement(self) -> list[object]:
        parts: list[object] = [self.goal, self.assumptions]
        for call in self.calls:
            parts.append(call.model.name)
            for token in call.tokens:
                parts += _parts(token)
        return [(id(x),) if isinstance(x, Term) else x for x in parts]


def _parts(token: object) -> tuple[object, ...]:
    if isinstance(token, Letter):
        return *token.cases, *token.cases.values()
    return token if isinstance(token, tuple) else (token,)


class Formula(Problem):
    """`trace` is None when the statement is opaque Python, which can only be replayed."""

    trace: Trace | None
    points_are_everything = True

    @property
    def calls(self) -> tuple[Call, ...]:
        return self.trace.calls if self.trace else ()

    @property
    def assumption_texts(self) -> tuple[str, ...]:
        return self.trace.assumption_texts if self.trace else ()

    @cached_property
    def replay_seconds(self) -> float:
        seconds = 5e-5 * (1 + len(self.variables))
        for call in self.calls:
            length, model = len(call.tokens) + 1, call.model
            operations = sum(1 + len(term.args) for term in walk(model.terms()))
            seconds += 1e-6 * length * operations + 5e-6 * length**2 * len(model.heads())
        return seconds


@dataclass(frozen=True, eq=False)
class Expansion:
    """A trace with every model run symbolically, so that only inputs and label choices remain."""

    goal: Value
    assumptions: Value
    assumptions_defined: Value  # needed at every input
    defined: Value  # needed wherever the assumptions hold
    choices: tuple[Variable, ...]
    best: Mapping[str, Value]  # for each choice: no label scores more
    alone: Mapping[str, Value]  # for each choice: every other label scores less

    @cached_property
    def choices_are_best(self) -> Value:
        return algebra.conjoin(self.best.values())

    @cached_property
    def choices_are_alone(self) -> Value:
        return algebra.conjoin(self.alone.values())


def expand(trace: Trace, domain: Symbolic | None = None) -> Expansion:
    domain = domain or Symbolic()
    known: dict[str, Value] = {}
    choices: list[Variable] = []
    best: dict[str, Value] = {}
    alone: dict[str, Value] = {}
    for call in trace.calls:
        tokens = [_with_known(token, known, domain) for token in call.tokens]
        rows = execute(call.model, tokens, domain)
        for names, row in zip(call.scores, rows, strict=True):
            known.update((name.payload, score) for name, score in zip(names, row, strict=True))
        for choice, row in zip(call.choices, rows, strict=False):
            choices.append(Variable(choice.payload, 0, len(row) - 1, integer=True))
            best[choice.payload] = _wins(choice, tuple(row), algebra.at_most)
            alone[choice.payload] = _wins(choice, tuple(row), algebra.less)
    (goal,) = substitute([trace.goal], known, domain)
    # A model may be undefined outside the assumptions, unless they read its output.
    apart = Symbolic()
    (assumptions,) = substitute([trace.assumptions], known, apart)
    expansion = Expansion(
        goal,
        assumptions,
        apart.defined,
        domain.defined,
        tuple(choices),
        best,
        alone,
    )
    if reads_calls(trace.assumptions):
        everything = algebra.conjoin((apart.defined, domain.defined))
        return replace(expansion, assumptions_defined=everything)
    return expansion


@lru_cache(maxsize=2048)  # longer inputs repeat the positions of shorter ones
def _wins(
    choice: Value, scores: tuple[Value, ...], beaten: Callable[[Value, Value], Value]
) -> Value:
    return algebra.conjoin(
        algebra.implies(
            algebra.equal(choice, k),
            algebra.conjoin(beaten(rival, score) for rival in scores[:k] + scores[k + 1 :]),
        )
        for k, score in enumerate(scores)
    )


def reads_calls(term: Value) -> bool:
    return any(name.startswith("@call") for name in names_in([term]))


def _with_known(token: Any, known: dict[str, Value], domain: Symbolic) -> Any:
    if not known and not any(isinstance(x, Term) and x.partial for x in _parts(token)):
        return token
    if isinstance(token, Letter):
        tests = substitute(token.cases.values(), known, domain)
        return Letter(dict(zip(token.cases, tests, strict=True)))
    return tuple(substitute(token, known, domain)) if isinstance(token, tuple) else token
