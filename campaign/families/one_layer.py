"""Claims about one-layer models: their threshold polynomials, and what no weights can do."""

from contextlib import suppress
from random import Random

from attnproof.models import InputError
from attnproof.models.constructions.one_layer import alternating_readout
from attnproof.models.numbers import Rational
from attnproof.verify import About, words
from attnproof.verify.onelayer.agreement import AgreementProblem
from attnproof.verify.onelayer.lower_bounds import HeadsNeeded, OneHeadLimit
from attnproof.verify.onelayer.polynomials import thresholds
from attnproof.verify.onelayer.question import ask
from attnproof.verify.problems.problem import Problem
from attnproof.verify.runtime.limits import LimitError, NotApplicableError
from campaign.case import Case, inputs_of
from campaign.setting import Setting
from campaign.transformers import features_of, mutant, random_model


def threshold_formula(random: Random) -> Case:
    """A model agrees with its own polynomials, or with those of a mutant."""
    while True:
        body = random_model(random, random.choice(("smooth", "symmetric", "hard")), (0, 1))
        setting = Setting(random, body, words((0, 1), length=2), (0, 1), 2, set())
        model = setting.read_as(random.choice(("positive", "accept")))
        source = mutant(random, model) if random.random() < 0.5 else model
        with suppress(InputError, LimitError, NotApplicableError):  # many have no such polynomials
            found = thresholds(ask(source), 2)
            problem = AgreementProblem(ask(model), found)
            problem.points_are_everything = True
            features = features_of(model) | (set() if source is model else {"mutant"})
            return Case(problem, inputs_of(problem, random, 0), features)


def parity_limits(random: Random) -> Case:
    """So many heads or ReLUs cannot compute PARITY. The number is right, or too great."""
    n = random.randint(1, 4)
    problem: Problem
    if random.random() < 0.4:
        limit = OneHeadLimit(About("ReLUs"), relus=[0], length=lambda _: n)
        problem = limit.problem({"relus": random.choice((0, 1))})
        return Case(problem, inputs_of(problem, random, 3), ())
    separate, last = (random.choice((0, 0, 0, -1, 1)) for _ in range(2))
    needed = HeadsNeeded(
        About("heads"), length=[n], separate=lambda n: n + separate, last=lambda n: n - 1 + last
    )
    problem = needed.problem({"length": n})
    width = len(problem.variables)
    solutions = [(place, *_flat(n - place), *[0] * width)[:width] for place in (0, 1)]
    return Case(problem, inputs_of(problem, random, 2, solutions), ())


def _flat(bits: int) -> tuple[Rational, ...]:
    bias, weights = alternating_readout(bits)
    return bias, *weights
