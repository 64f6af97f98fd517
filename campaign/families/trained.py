"""Dense models. Arb, on the model's terms, judges the bounds, the findings and the counts."""

from itertools import product
from random import Random

import numpy as np
from flint import arb, ctx

from attnproof.models import Transformer
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.replay import transformer as plain
from attnproof.verify import Conformance, Generation, ModelEquivalence
from attnproof.verify.bounds.scores import Scores
from attnproof.verify.bounds.sets.refining import refine
from attnproof.verify.runtime.settings import Settings
from attnproof.verify.runtime.work import Work
from campaign.case import Case, inputs_of
from campaign.flows import STYLES, nearly_maximum, random_dense


def missed_value(model: Transformer, length: int) -> str | None:
    """A score that lies outside its bounds at some precision, or bounds on an undefined one."""
    words = np.array([*product(range(len(model.readout.labels)), repeat=length)])
    scores = Scores(model, length)
    found = [scores.at(words, rung) for rung in scores.rungs] if scores.dense else []
    for k, word in enumerate(words.tolist()):
        bounded = [(low[k], high[k]) for low, high in found if np.isfinite(high[k]).any()]
        with ctx.workprec(1500):
            try:
                exact = [arb(x) for row in plain.run(model, word) for x in row] if bounded else []
            except UndefinedError:
                return f"the model is undefined on {word}, and has bounds there"
            except UndecidedError:
                continue
            for low, high in bounded:
                for least, x, most in zip(low.ravel(), exact, high.ravel(), strict=True):
                    if x < arb(least) or x > arb(most):
                        return f"on {word}, the score {x.str(20)} is outside [{least}, {most}]"
    return None


def dense_bounds(random: Random) -> Case:
    style, length = random.choice(STYLES), random.randint(1, 3)
    model = random_dense(random, 2, style, random.randint(0, 3))
    problem = ModelEquivalence(model, model).problem({"length": length})
    return Case(problem, [], {f"{style} weights"}, audit=lambda: missed_value(model, length))


def trained_model(random: Random) -> Case:
    """A model that is right, or wrong on a few words: against a name, Python, or another model."""
    seed, noise = random.getrandbits(32), random.choice((0.0, 0.02, 0.1, 0.3))
    model, other = (nearly_maximum(Random(seed), 3, size) for size in (noise, 0.01))
    name, claim = random.choice(
        (
            ("sets of words", Conformance(model, "maximum")),
            ("sets of words", Conformance(model, "maximum")),
            ("dense, by Python", Conformance(model, max)),
            ("dense, by labels", ModelEquivalence(model, other)),
            ("generation", Generation(model, lambda w: [max(w)] * 2, 2)),
        )
    )
    problem = claim.problem({"length": random.randint(1, 3)})
    return Case(problem, inputs_of(problem, random, 0), {name})


def counted_sets(random: Random) -> Case:
    """Every bracket on the way must hold the count that listing finds."""
    letters, length = 6, 5
    model = nearly_maximum(random, letters, random.choice((0.02, 0.1, 0.2)))
    problem = Conformance(model, "maximum").problem({"length": length})

    def audit() -> str | None:
        words = np.array([*product(range(letters), repeat=length)])
        labels, _ = Scores(model, length).labels(words)
        count = int((labels[:, 0] != words.max(axis=1)).sum())
        for tally in refine(problem, Work.start(Settings(jobs=1)), 1, counting=True):
            if not tally.wrong <= count <= len(words) - tally.right:
                return f"{count} inputs fail, outside the bracket of {tally}"
        return None if tally.wrong == count == len(words) - tally.right else "the count is open"

    return Case(problem, [], {"counts over sets"}, audit=audit)


def warm_up() -> None:
    """Compiles the dense kernels, or reads them from numba's cache."""
    for seed in range(4):
        missed_value(random_dense(Random(seed), 2, "ordinary", 2), 1)
    problem = Conformance(nearly_maximum(Random(0), 2, 0.1), "maximum").problem({"length": 2})
    list(refine(problem, Work.start(Settings(jobs=1)), 1, counting=True))
