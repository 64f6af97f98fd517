"""Runs cases in batches. Each batch has one process, which the kernel ends if a method overruns."""

import os
import signal
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from attnproof.models import Builder, clock, parse_slp
from attnproof.verify import CircuitEquivalence, claim, words
from attnproof.verify.backends import solver
from attnproof.verify.backends.second_opinion import cross_check
from attnproof.verify.engine.method import Method
from attnproof.verify.methods.smt import Smt
from attnproof.verify.runtime.child import Child
from attnproof.verify.runtime.limits import ChildDiedError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work
from campaign.case import Case
from campaign.families import family_of, make_case, trained
from campaign.families.simulators import simulators
from campaign.judging import (
    OUT_OF_TIME,
    Attempt,
    Judgement,
    Outcome,
    Result,
    attempt,
    judge,
    label,
    methods_for,
    share_replays,
)

BATCH = 100
BRUTE_FORCE = "brute force"
_BRUTE_FORCE_SECONDS = 30
_CVC5_SECONDS = 2
_CROSS_CHECK_PATIENCE = 4  # for a fork at each query
_YEAR = 365 * 86400


@dataclass(frozen=True)
class Plan:
    """`limit` is the CPU seconds of one method on one case, so load does not change the counts."""

    seed: int = 0
    limit: float = 0.1
    methods: tuple[str, ...] = ()  # empty for all
    cross_check: bool = False


def run(plan: Plan, indices: Sequence[int], jobs: int = 1) -> Iterator[Result]:
    """The results in order. With one job, each comes as soon as it is known."""
    warm_up(plan.cross_check)
    batches = [indices[start : start + BATCH] for start in range(0, len(indices), BATCH)]
    if jobs == 1:
        for batch in batches:
            yield from _supervised(plan, batch)
        return
    work = Work.start(Settings(timeout=_YEAR, jobs=jobs))
    for results in work.map("cases", partial(_listed, plan), batches, at_once=True):
        yield from results


@cache
def warm_up(with_cvc5: bool) -> None:
    """Loads the libraries and compiles the kernels, which must not count against a limit."""
    if with_cvc5:
        import_module("cvc5")
    simulators()
    net = Builder("ab")
    model = net.output(net.attend("mean", value=net.embed("x", {"a": 1})))
    bounded = claim(w=words("ab", length=3))(lambda w: model(w) < 2)
    square = CircuitEquivalence(parse_slp("y := (x+1)^2"), parse_slp("y := x*x + 2*x + 1"))
    for problem in (bounded.problem({"length": 3}), square.problem({})):
        case = Case(problem, (), ())
        for method in methods_for(case, ()):
            attempt(method, case, Settings(jobs=1), Counter())
    trained.warm_up()


def _listed(plan: Plan, batch: Sequence[int]) -> list[Result]:
    return list(_supervised(plan, batch))


def _supervised(plan: Plan, batch: Sequence[int]) -> Iterator[Result]:
    """When the process dies, a new one takes up the same case without the method at fault."""
    pending = list(batch)
    ended: dict[tuple[int, str], Attempt] = {}
    while pending:
        child, running = Child.fork(partial(_serve, plan, pending, ended)), BRUTE_FORCE
        try:
            while pending:
                message = child.receive()
                if isinstance(message, Result):
                    running = BRUTE_FORCE
                    pending.pop(0)
                    yield message
                elif message is not None:
                    running = message
        except ChildDiedError:
            death = os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
            cause = f"the process ended with status {death and death.si_status}"
            if running == BRUTE_FORCE:
                yield _broken(plan, pending.pop(0), cause)
            else:
                overran = death is not None and death.si_status == signal.SIGPROF
                ended[pending[0], running] = OUT_OF_TIME if overran else cause
        finally:
            child.kill()


def _serve(
    plan: Plan, batch: Sequence[int], ended: dict[tuple[int, str], Attempt], connection: Connection
) -> None:
    # With no handler the signal is fatal, even in the middle of a call into a solver.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    solver.cross_check = _cross_check_apart  # type: ignore[attr-defined]
    limit = plan.limit * (_CROSS_CHECK_PATIENCE if plan.cross_check else 1)

    def begin(activity: str, seconds: float) -> None:
        signal.setitimer(signal.ITIMER_PROF, 0)
        connection.send(activity)
        signal.setitimer(signal.ITIMER_PROF, seconds)

    def decide(index: int) -> Result:
        begin(BRUTE_FORCE, _BRUTE_FORCE_SECONDS)
        family, case = family_of(plan.seed, index), make_case(plan.seed, index)
        share_replays(case)
        attempts, tally = dict[str, Attempt](), Counter[str]()
        with case.surroundings():
            for method in methods_for(case, plan.methods):
                name = label(method)
                settings = _varied(method, index, plan.cross_check)
                begin(name, limit * family.patience)
                attempts[name] = ended.get((index, name)) or attempt(method, case, settings, tally)
            begin(BRUTE_FORCE, _BRUTE_FORCE_SECONDS)
            truth, judgements = judge(case, attempts)
            if case.audit is not None:
                fault = case.audit()
                outcome: Outcome = "false counterexample" if fault else "refuted"
                judgements += (Judgement("shortest witness", outcome, fault or ""),)
        features = tuple(sorted(case.features))
        return Result(index, family.name, truth, case.exhaustive, features, judgements, tally)

    for index in batch:
        try:
            result = decide(index)
        except Exception:
            result = _broken(plan, index, traceback.format_exc())
        connection.send(result)


def _cross_check_apart(text: str, status: str, work: Work) -> None:
    """In a process of its own, so that a query on which cvc5 is stuck does not cost z3's answer."""
    deadline = clock.now() + _CVC5_SECONDS
    cross_check(text, status, Work(work.settings, deadline, work.label, tally=work.tally))


def _varied(method: Method[Any], index: int, with_cvc5: bool) -> Settings:
    """Cases take turns over the paths that a method chooses between."""
    if isinstance(method, Smt):
        # Left alone, it tries its second encoding only on problems far larger than these.
        method._counting = index % 4 > 1
    by_name = method.name if index % 2 else None
    return Settings(jobs=1, method=by_name, cross_check=with_cvc5, seed=index)


def _broken(plan: Plan, index: int, cause: str) -> Result:
    """A case that could not be made or judged fails the campaign too."""
    crash = Judgement(BRUTE_FORCE, "crash", cause)
    return Result(index, family_of(plan.seed, index).name, "unsure", False, (), (crash,), Counter())
