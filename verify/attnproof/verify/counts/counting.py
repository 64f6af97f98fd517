"""Counts the failures at one length: by sets where the model allows it, and else by listing."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from attnproof.verify.bounds.by_specification import BySpecification
from attnproof.verify.bounds.expectations import Specified
from attnproof.verify.bounds.sets.form import one_layer_flow
from attnproof.verify.bounds.tally import Tally, tally_of
from attnproof.verify.bounds.tape import points_from
from attnproof.verify.claims.conformance import ConformanceProblem
from attnproof.verify.runtime.limits import NotApplicableError
from attnproof.verify.runtime.work import Work

_BATCH = 4096
_OPERATIONS_A_PART = 10**9
_MOST_LISTED = 2**62
_WORTH_SETS = 2**18  # inputs


def tallies(problem: Specified, work: Work, kept: int) -> Iterator[tuple[str, Tally]]:
    """The method's name, with ever fuller tallies."""
    forced = work.settings.method
    if forced == "sets" or (forced is None and (problem.count or 0) > _WORTH_SETS):
        try:
            one_layer_flow(problem)
            assert isinstance(problem, ConformanceProblem)
            from attnproof.verify.bounds.sets.refining import refine

            for tally in refine(problem, work, kept, counting=True):
                yield "sets", tally
            return
        except NotApplicableError:
            if forced:
                raise
    judge, count = BySpecification(problem, work.check_time), min(problem.count or 0, _MOST_LISTED)
    step, total = max(_OPERATIONS_A_PART // judge.operations, 64), Tally(kept)
    task = partial(_count_part, problem, judge, kept, step, count)
    for tally in work.map("counting", task, range(0, count, step)):
        total.add(tally)
        yield "enumerate", total


def _count_part(
    problem: Specified, judge: BySpecification, kept: int, step: int, count: int, start: int
) -> Tally:
    sizes, stop = [len(problem.space.alphabet)] * len(problem.variables), min(start + step, count)
    total = Tally(kept)
    for first in range(start, stop, _BATCH):
        words = points_from(sizes, np.arange(first, min(first + _BATCH, stop)))
        total.add(tally_of(problem, judge, words, kept))
    return total
