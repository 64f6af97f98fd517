"""Each route is broken in one place, and the campaign's cases must show a false proof."""

from random import Random

import pytest
from campaign.families.lengths import every_length
from campaign.judging import judge

from attnproof.models.terms import algebra
from attnproof.verify.engine.method import Holds
from attnproof.verify.lengths import instances, registers, transducers
from attnproof.verify.lengths.methods import METHODS
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work

FAULTS = {
    "automaton": (transducers.Pick, "_better", lambda self, left, right: left or right),
    "counters": (registers.Registers, "running_sum", lambda self, label, cases: 0),
    "positions": (instances, "_between", lambda x, end: algebra.is_zero(x)),
}
SEEDS = {"automaton": 145, "counters": 229, "positions": 52}  # a case that shows each


def outcome(name, seed):
    case = every_length(Random(seed))
    method = [each for each in METHODS if each.name == name][-1]
    found = method.decide(case.problem, Work.start(Settings(method=name, timeout=60)))
    return judge(case, {name: found})[1][0].outcome if isinstance(found, Holds) else None


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(*FAULTS[name])
        assert outcome(name, SEEDS[name]) == "false proof"
    assert outcome(name, SEEDS[name]) != "false proof"
