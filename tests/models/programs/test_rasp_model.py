"""RASP programs as hard-attention models."""

from itertools import product
from random import Random

import pytest

from attnproof.models import InputError, UndefinedError, from_rasp
from attnproof.verify import Conformance, ModelEquivalence, prove

rasp = pytest.importorskip("tracr.rasp.rasp", reason="needs Tracr")
EQ, LT, LEQ, TRUE = (getattr(rasp.Comparison, name) for name in ("EQ", "LT", "LEQ", "TRUE"))
LENGTH = rasp.SelectorWidth(rasp.Select(rasp.tokens, rasp.tokens, TRUE))


def at(index, values=rasp.tokens):
    return rasp.Aggregate(rasp.Select(rasp.indices, index, EQ), values)


def width(keys, queries, predicate):
    return rasp.SelectorWidth(rasp.Select(keys, queries, predicate))


PAIRS = rasp.SequenceMap(lambda x, i: (x, i), rasp.tokens, rasp.indices)
KEYS = rasp.tokens + rasp.indices / 1024
REVERSE = at(LENGTH - rasp.indices - 1)
HISTOGRAM = width(rasp.tokens, rasp.tokens, EQ)
PROGRAMS = {
    "reverse": REVERSE,
    "histogram": HISTOGRAM,
    "previous": at(rasp.indices - 1),
    "halfway": at(rasp.indices / 2),
    "sort": rasp.Aggregate(rasp.Select(width(KEYS, KEYS, LT), rasp.indices, EQ), rasp.tokens),
    "share": rasp.numerical(
        rasp.Aggregate(rasp.Select(rasp.indices, rasp.indices, LT), rasp.tokens == 1, default=0)
    ),
    "so far": width(PAIRS, PAIRS, lambda k, q: k[0] == q[0] and k[1] <= q[1]),
    "branches": rasp.SequenceMap(lambda n, i: n / i if i else max(n, 3), HISTOGRAM, rasp.indices),
    "text": rasp.Map(lambda x: "xyz"[x], REVERSE),
}


def assert_agrees(program, lengths=(1, 2, 3), **options):
    model = from_rasp(program, (0, 1, 2), none=-7, **options)
    for word in (list(w) for n in lengths for w in product((0, 1, 2), repeat=n)):
        wanted = [-7 if x is None else x for x in program(word)]
        got = [x if isinstance(x, str) else float(x) for x in model(word)]
        assert got == pytest.approx([x if isinstance(x, str) else x + 0 for x in wanted]), word


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_model_gives_what_tracr_does(name):
    assert_agrees(PROGRAMS[name])


def test_so_it_does_for_random_programs():
    from campaign.rasp_programs import random_program

    random = Random(1)
    for k in range(12):
        assert_agrees(random_program(random, 3), (3,), max_length=None if k % 3 else 3)


def test_a_function_without_a_formula_needs_a_longest_length():
    program = rasp.Map(lambda n: f"{n} times", HISTOGRAM)
    with pytest.raises(InputError, match=r"has no formula.*max_length"):
        from_rasp(program, (0, 1))
    assert_agrees(program, max_length=3)


def test_a_function_that_notices_the_tracing_is_refused():
    with pytest.raises(InputError, match="but the program"):
        from_rasp(rasp.Map(lambda i: type(i) is int, rasp.indices), "ab")
    with pytest.raises(InputError, match="has no formula"):
        from_rasp(rasp.Map(lambda i: i > 70 and isinstance(i, int), rasp.indices), "ab")


def test_a_float_such_as_a_ninth_is_that_fraction():
    model = from_rasp(rasp.Map(lambda share: share == 1 / 9, PROGRAMS["share"]), (0, 1))
    assert list(model([1] + [0] * 9))[-2:] == [False, True]


def test_two_selected_texts_have_no_mean_even_if_equal():
    model = from_rasp(rasp.Aggregate(rasp.Select(rasp.tokens, rasp.tokens, EQ), rasp.tokens), "ab")
    assert list(model("ab")) == ["a", "b"]
    with pytest.raises(UndefinedError):
        model("aa")


@pytest.mark.parametrize(
    "program",
    [
        PROGRAMS["previous"],
        1 / rasp.tokens,
        1 / rasp.indices,
        rasp.Map(lambda i: 1 / (i - 1) > 0 or i >= 0, rasp.indices),
    ],
)
def test_none_and_errors_leave_the_model_undefined(program):
    with pytest.raises(UndefinedError):
        from_rasp(program, (0, 1))([0, 1])


@pytest.mark.parametrize("name", ["reverse", "histogram"])
def test_a_program_meets_a_specification_at_every_length(name):
    prove(Conformance(from_rasp(PROGRAMS[name], "ab"), name), "all", jobs=1, timeout=60).require()


def test_two_programs_are_compared_at_every_length():
    def compare(other):
        models = from_rasp(HISTOGRAM, "ab"), from_rasp(other, "ab")
        return prove(ModelEquivalence(*models), "all", jobs=1, timeout=60)

    by_others = rasp.length - width(rasp.tokens, rasp.tokens, rasp.Comparison.NEQ)
    equal = compare(by_others)
    assert equal.proved
    assert sum("Tracr rounds" in text for text in equal.about.assumptions) == 1
    assert len(compare(rasp.Map(lambda n: min(n, 20), by_others)).witness.input) >= 21


@pytest.mark.parametrize("size", [3, "all"])
def test_a_verdict_says_that_the_program_does_not_round(size):
    verdict = prove(Conformance(from_rasp(HISTOGRAM, (0, 1)), "histogram"), size, jobs=1)
    assert verdict.proved
    assert sum("Tracr rounds" in text for text in verdict.scope.assumptions) == 1
