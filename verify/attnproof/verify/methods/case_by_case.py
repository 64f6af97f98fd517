"""Decides a list of problems one by one. Most cancel to nothing, and need no solver."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from attnproof.models.domains.symbolic import Symbolic, pool_chosen
from attnproof.models.terms import algebra
from attnproof.models.terms.node import Op, Term, Value
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import FULL, Head
from attnproof.verify.backends.polynomial import FLINT, TooLargeError, vanishes
from attnproof.verify.engine.method import Candidate, Finding, Holds, Method, Open
from attnproof.verify.methods.smt import SYMBOLIC_SEMANTICS
from attnproof.verify.problems.cases import Cases
from attnproof.verify.problems.exact_json import to_json
from attnproof.verify.problems.formula import Formula, expand
from attnproof.verify.runtime.work import Work

_PART = 512


class _Remembering(Symbolic):
    """Similar cases put the same rows through the same programs, and pool the same columns."""

    def __init__(self, memory: dict[Any, Any]) -> None:
        super().__init__()
        self.memory = memory

    def map(
        self, program: Program, stream: Mapping[str, Sequence[Value]], length: int
    ) -> list[list[Value]]:
        # A remembered result would skip the conditions for being defined.
        if not program.inputs or any(root.partial for root in program.roots):
            return super().map(program, stream, length)
        done = self.memory.setdefault(program, {})
        results = []
        for row in zip(*[stream[name] for name in program.inputs], strict=True):
            if (result := done.get(row)) is None:
                result = done[row] = program.call(self, row)
            results.append(result)
        return [[result[k] for result in results] for k in range(len(program.roots))]

    def attend(
        self, head: Head, stream: Mapping[str, Sequence[Value]], length: int
    ) -> list[list[Value]]:
        if head.pooling == "softmax" or head.mask != FULL or head.score.partial:
            return super().attend(head, stream, length)
        queries, keys, values = (self.map(program, stream, length) for program in head.programs)
        routes = self.memory.setdefault(head, {})
        asked = (length, *map(tuple, queries), *map(tuple, keys))
        if asked not in routes:
            routes[asked] = [self._best(head, i, length, queries, keys) for i in range(length)]
        if None in routes[asked]:
            return super().attend(head, stream, length)
        done: dict[tuple[Value, ...], Value] = self.memory.setdefault(head.pooling, {})
        results = []
        for column in values:
            pooled = {}
            for best in set(routes[asked]):
                if (chosen := tuple([column[j] for j in best])) not in done:
                    done[chosen] = pool_chosen(head.pooling, [True] * len(best), chosen)
                pooled[best] = done[chosen]
            results.append([pooled[best] for best in routes[asked]])
        return results

    def _best(
        self,
        head: Head,
        i: int,
        length: int,
        queries: Sequence[Sequence[Value]],
        keys: Sequence[Sequence[Value]],
    ) -> tuple[int, ...] | None:
        """The positions with the top score, if every score is a constant."""
        scores: list[Any] = self.scores(head, i, range(length), queries, keys)
        if any(isinstance(score, Term) for score in scores):
            return None
        top = max(scores)
        return tuple([j for j, score in enumerate(scores) if score == top])


def _cancels(case: Formula, memory: dict[Any, Any]) -> bool:
    if case.trace is None:
        return False
    full = expand(case.trace, _Remembering(memory))
    if full.defined is not True or full.assumptions_defined is not True:
        return False
    try:
        return full.goal is True or all(
            term.op is Op.IS_ZERO and vanishes(term.args[0])
            for term in algebra.conjuncts(full.goal)
        )
    except TooLargeError:
        return False


def _remaining(problem: Cases, start: int) -> list[int]:
    memory: dict[Any, Any] = {}
    part = range(start, min(start + _PART, problem.cases))
    return [index for index in part if not _cancels(problem.case(index), memory)]


class CaseByCase(Method[Cases]):
    name = "enumerate"
    decides = Cases

    def estimate(self, problem: Cases) -> float:
        return min(2e-3 * problem.cases, 2)

    def decide(self, problem: Cases, work: Work) -> Finding:
        from attnproof.verify.engine.portfolio import decide

        any_method = replace(work, settings=replace(work.settings, method=None))
        trusted, undecided = [SYMBOLIC_SEMANTICS, FLINT.name], None
        assumptions: set[str] = set()
        starts = range(0, problem.cases, _PART)
        for remaining in work.map("enumerating", partial(_remaining, problem), starts):
            for case in map(problem.case, remaining):
                result = decide(case, any_method)
                if result.witness is not None:
                    return Candidate(case.point_of(to_json(result.witness.input)), case)
                if result.status == "unknown":
                    undecided = undecided or Open(f"one case is undecided: {result.reason}")
                trusted += result.trusted
                assumptions.update(result.assumptions)
        notes = tuple(f"Assuming {text}." for text in sorted(assumptions))
        details = {"cases": problem.cases}
        return undecided or Holds(tuple(dict.fromkeys(trusted)), details=details, notes=notes)


METHODS = (CaseByCase(),)
