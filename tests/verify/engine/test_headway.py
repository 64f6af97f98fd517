import pytest

from attnproof.models import clock, construction
from attnproof.verify import Conformance
from attnproof.verify.engine import portfolio
from attnproof.verify.engine.headway import Headway
from attnproof.verify.engine.method import Holds, Method
from attnproof.verify.problems.problem import Problem
from attnproof.verify.runtime.limits import OutOfTimeError
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Progress, Work


@pytest.fixture
def time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(clock, "now", lambda: now[0])
    return now


@pytest.mark.parametrize(
    ("gain", "wanted"),
    [(0.05, "try a larger --timeout"), (1e-6, "would need about"), (0, "next to nothing")],
)
def test_more_time_is_advised_only_where_it_may_help(time, gain, wanted):
    headway = Headway()
    headway.observe(Progress("claim", "search"))
    for second in range(10):
        time[0] = second
        headway.observe(Progress("claim", "", decided=0.3 + gain * second))
    reason = headway.reason(OutOfTimeError())
    assert wanted in reason
    assert ("--timeout" in reason) == (gain == 0.05)


@pytest.mark.parametrize(("gain", "winner"), [(0.02, "search"), (0, "rival")])
def test_a_method_that_decides_nothing_gives_way(time, monkeypatch, gain, winner):
    class Search(Method):
        name, decides, cost = "search", Problem, 1

        def estimate(self, problem):
            return self.cost

        def decide(self, problem, work):
            for second in range(50 if self.name == "search" else 0):
                time[0] += 1
                work.decided(gain * second)
            return Holds()

    class Rival(Search):
        name, cost = "rival", 100

    monkeypatch.setattr(portfolio, "all_methods", lambda: (Search(), Rival()))
    problem = Conformance(construction("two-layer"), "parity").problem({"length": 2})
    assert portfolio.decide(problem, Work.start(Settings())).method == winner
