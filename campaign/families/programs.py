"""Compiled RASP programs against their source. Tracr's evaluator and the plain executor judge."""

from fractions import Fraction
from importlib.util import find_spec
from random import Random

from attnproof.verify import Conformance
from campaign.case import Case, inputs_of
from campaign.families.sequences import specification


def rasp_program(random: Random) -> Case:
    if find_spec("tracr") is None:
        return specification(random)
    from attnproof.models.programs.cases import MayRaiseError
    from campaign.rasp_models import compiled
    from campaign.rasp_programs import random_program

    alphabet, length = random.choice([((0, 1), 4), ((0, 1, 2), 3), ((0, 1, 2, 3), 2)])
    fault = random.choice((0, 0, 0.03, 0.1))
    numerical, coldness = random.random() < 0.3, random.choice((5, 12, 60, 60))

    def weight(name: str) -> Fraction:
        return Fraction(random.choice((0, 5, 9, 12)) if random.random() < fault else 10, 10)

    while True:
        program = random_program(random, random.randint(1, 3))
        try:
            model = compiled(
                program, alphabet, length, coldness=coldness, numerical=numerical, weight=weight
            )
        except MayRaiseError:
            continue
        if len(model.channels) < 60:
            break
    tolerance = Fraction(1, random.choice((3, 100, 10**6)))
    strict = random.random() < 0.1
    claim = Conformance(model, program, tolerance=tolerance, length=length, strict_none=strict)
    problem = claim.problem({"length": length})
    return Case(problem, inputs_of(problem, random, 0), {"RASP", "mutant" if fault else "compiled"})
