import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import arb, ctx
from support.bounded_models import random_model

from attnproof.models import (
    UndecidedError,
    UndefinedError,
    exp,
    gelu,
    log,
    relu,
    sqrt,
    variable,
    where,
)
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import enter, evaluator
from attnproof.models.run.calls import record
from attnproof.models.terms.functions import erf
from attnproof.verify import words
from attnproof.verify.bounds.tape import Tape, points_from
from attnproof.verify.bounds.unroll import ScoreBounds, Unrolling
from attnproof.verify.problems.problem import Variable

LENGTH = 4


def inside(low, x, high):
    x = int(x) if isinstance(x, bool) else x
    ends = [end if math.isinf(end) else enter(Fraction(end)) for end in (low, high)]
    return (low == -math.inf or ends[0] <= x) and (high == math.inf or x <= ends[1])


def random_boxes(sizes, count, seed):
    """Boxes, and a point inside each."""
    random = np.random.default_rng(seed)
    points = random.integers(sizes, size=(count, len(sizes)))
    boxes = random.random((count, sum(sizes))) < random.random((count, 1)) ** 2
    boxes[np.arange(count)[:, None], np.cumsum([0, *sizes[:-1]]) + points] = True
    return boxes, points


@pytest.mark.parametrize("seed", range(16))
def test_bounds_on_points_and_boxes_contain_arbs_value(seed):
    model = random_model(seed, ("argmax", "value", "accept")[seed % 3])
    alphabet, size = model.embedding.alphabet, {"length": LENGTH}
    space = words(alphabet, length=LENGTH)
    variables = space.variables("w", size)
    call = record([], model, space.stand_in([v.term for v in variables]))
    boxes, points = random_boxes([len(alphabet)] * LENGTH, 12, seed)
    found = []
    for by_token in (False, True):
        unrolling = Unrolling(variables)
        rows = unrolling.call(call, by_token=by_token)
        outputs = Tape.of(unrolling.graph, [x for row in rows for x in row]).slice()
        found += [outputs.at(points), outputs.over(boxes)]
    with ctx.workprec(2048):
        for lane, point in enumerate(points):
            exact = [x for row in plain.run(model, space.plain(point)) for x in row]
            for low, high, _ in found:
                assert all(map(inside, low[:, lane], exact, high[:, lane]))
    if seed % 2 == 0:
        assert (found[0].high - found[0].low).max() < 1e-6


x, y, z = map(variable, "xyz")
MIXED = x / 3 + y * Fraction(1, 7) * z  # too many variables for a table
TERMS = {
    "exp": exp(MIXED * 9),
    "exp that underflows": exp(-(10**9) * MIXED * MIXED - x),
    "exp that overflows": exp(MIXED * 200),
    "erf": erf(MIXED),
    "gelu": gelu(MIXED),
    "root": sqrt(MIXED),
    "quotient": x / MIXED,
    "dead quotient": 0 * (1 / MIXED) + y,
    "logarithm": log(x + y) + z,
    "square": MIXED * MIXED,
    "remainder": MIXED % Fraction(2, 7),
    "ramps": relu(MIXED + 1) - 3 * relu(MIXED) + relu(MIXED - Fraction(1, 3)),
    "cancelling": relu(MIXED + 2**60) - 2**60,
    "tiny weight": Fraction(1, 2**1100) * relu(MIXED),
    "huge weight": 2**1100 * relu(MIXED),
    "huge product": relu(MIXED + 2**300) * relu(2**300 - MIXED) * (z + 2**399),
    "choice": where(MIXED == 0, 1, where(MIXED > 1, x, y * z)),
}


@pytest.mark.parametrize("name", TERMS)
def test_each_operation_encloses_the_true_value(name):
    unrolling = Unrolling([Variable(name, -6, 6, integer=True) for name in "xyz"])
    outputs = Tape.of(unrolling.graph, unrolling.terms([TERMS[name]])).slice()
    boxes, points = random_boxes([13] * 3, 300, 0)
    found, evaluate = [outputs.at(points), outputs.over(boxes)], evaluator([TERMS[name]])
    with ctx.workprec(256):
        for lane, point in enumerate(points.tolist()):
            spans = [(low[0, lane], high[0, lane]) for low, high, _ in found]
            try:
                (exact,) = evaluate({v: enter(a - 6) for v, a in zip("xyz", point, strict=True)})
            except (UndefinedError, UndecidedError):
                assert spans == [(-math.inf, math.inf)] * 2
            else:
                assert all(inside(low, exact, high) for low, high in spans)
    assert np.isfinite(found[0].high).any() != name.startswith("huge")


@pytest.mark.parametrize(("function", "reach"), [(exp, 240), (exp, 1), (erf, 7)])
def test_series_stay_within_half_their_allowance(function, reach):
    grid = np.random.default_rng(0).uniform(-reach, reach, 2000)
    unrolling = Unrolling([Variable("x", 0, len(grid) - 1, integer=True)])
    table = unrolling.graph.table((0,), np.array([grid, grid]))
    low, high = unrolling.domain.function(function(x).op, table).parameters.reshape(2, -1)
    with ctx.workprec(128):
        for at, a, b in zip(grid.tolist(), low.tolist(), high.tolist(), strict=True):
            true, quarter = getattr(arb(at), function.__name__)(), (arb(b) - a) / 4
            assert a + quarter < true < b - quarter


def test_comparisons_of_fractions_are_decided_despite_rounding():
    unrolling = Unrolling([Variable(name, -6, 6, integer=True) for name in "xyz"])
    goals = [MIXED == 0, MIXED > 1, MIXED % 1 == 0]
    points = points_from([13] * 3, np.arange(13**3))
    low, high, _ = Tape.of(unrolling.graph, unrolling.terms(goals)).slice().at(points)
    a, b, c = (points - 6).T
    whole = 7 * a + 3 * b * c
    assert np.array_equal(low, high)
    assert np.array_equal(low, [whole == 0, whole > 21, whole % 21 == 0])


def test_score_bounds_list_words_in_order_and_refuse_others():
    model = random_model(2)
    letters, scores = len(model.embedding.alphabet), ScoreBounds(model, 3)
    every = np.array(list(product(range(letters), repeat=3)))
    assert np.array_equal(scores.between(0, len(every)), scores.at(every))
    with pytest.raises(ValueError, match="out of range"):
        scores.at(every + 1)
