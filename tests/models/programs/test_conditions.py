"""The symbolic form of a RASP program, against Tracr's own evaluator."""

from itertools import product
from random import Random

import pytest

from attnproof.models.programs.cases import Cases, MayRaiseError
from attnproof.models.programs.conditions import possible_outputs
from attnproof.models.programs.rasp_graph import identity, variables_of
from attnproof.models.terms.letters import Letter
from attnproof.models.terms.node import variable
from attnproof.models.terms.substitution import substitute

rasp = pytest.importorskip("tracr.rasp.rasp", reason="needs Tracr")
EQ, LT, LEQ = rasp.Comparison.EQ, rasp.Comparison.LT, rasp.Comparison.LEQ
PREVIOUS = rasp.Aggregate(rasp.Select(rasp.indices, rasp.indices - 1, EQ), rasp.tokens)
SO_FAR = rasp.Select(rasp.indices, rasp.indices, LEQ)


def assert_agrees(program, length=3, alphabet=(0, 1, 2)):
    names = [f"w{i}" for i in range(length)]
    word = [Letter.at(variable(name), alphabet) for name in names]
    outputs = possible_outputs(variables_of(program), word)
    for point in product(range(len(alphabet)), repeat=length):
        tokens = [alphabet[k] for k in point]
        for pairs, wanted in zip(outputs, program(tokens), strict=True):
            holding = substitute([test for _, test in pairs], dict(zip(names, point, strict=True)))
            chosen = [identity(x) for (x, _), holds in zip(pairs, holding, strict=True) if holds]
            assert chosen == [identity(wanted)], tokens


def sort(keys):
    rank = rasp.SelectorWidth(rasp.Select(keys, keys, LT))
    return rasp.Aggregate(rasp.Select(rank, rasp.indices, EQ), rasp.tokens)


PROGRAMS = {
    "text from None": rasp.SequenceMap(lambda x, y: f"{x}{y}", rasp.indices, PREVIOUS),
    "equal but unlike": rasp.Map(str, rasp.Map(lambda x: [1, True, 1.0][x], rasp.tokens), False),
    "sometimes None": rasp.Map(lambda x: x or None, rasp.tokens),
    "root": rasp.Map(lambda x: x**0.5, rasp.tokens),
    "histogram": rasp.SelectorWidth(rasp.Select(rasp.tokens, rasp.tokens, EQ)),
    "share": rasp.Aggregate(SO_FAR, rasp.tokens == 1, default=0),
    "mean of halves": rasp.Aggregate(SO_FAR, rasp.tokens / 2),
    "sort": sort(rasp.tokens + rasp.indices / 8),
    "sort with ties": sort(rasp.tokens),
    "constants": rasp.Aggregate(
        rasp.ConstantSelector([[0, 1, 1], [0, 0, 0], [1, 0, 0]]),
        rasp.tokens + rasp.ConstantSOp([5, 7, 9]) * rasp.Full(2),
    ),
    "defined on what is reached": rasp.SequenceMap(
        lambda x, y: 6 // (y - x), rasp.tokens, rasp.tokens + 1
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_one_condition_that_holds_gives_what_tracr_does(name):
    assert_agrees(PROGRAMS[name])


def test_so_it_does_for_random_programs():
    from campaign.rasp_programs import random_program

    random, compared = Random(0), 0
    for _ in range(60):
        try:
            assert_agrees(random_program(random, 3))
            compared += 1
        except MayRaiseError:
            pass
    assert compared >= 55


def test_ranks_without_ties_pick_exactly_one_token():
    def outputs(program):
        variables = variables_of(program)
        table = Cases(variables, range(5), [range(5)] * 6).tables[variables[-1]]
        return {table.values[code] for code in table.codes}

    assert outputs(PROGRAMS["sort"]) == {0, 1, 2, 3, 4}
    assert {None, 0.5} <= outputs(PROGRAMS["sort with ties"])


@pytest.mark.parametrize(
    "program",
    [
        1 / rasp.tokens,
        rasp.SelectorWidth(rasp.Select(PREVIOUS, rasp.tokens, EQ)),
        rasp.Aggregate(SO_FAR, rasp.Map(str, rasp.tokens)),
        rasp.ConstantSOp([1, 2]),
    ],
)
def test_a_program_that_raises_has_no_symbolic_form(program):
    with pytest.raises((ArithmeticError, ValueError)):
        program([0, 1, 2])
    with pytest.raises(MayRaiseError):
        assert_agrees(program)
