"""A formula's fold, which serves unknown lengths, against its definition."""

from fractions import Fraction
from itertools import product
from random import Random

import pytest

from attnproof.models import InputError
from attnproof.models.preisach.logic import compile_formula, evaluate, parse
from attnproof.models.preisach.logic.automaton import on_extrema, on_positions
from attnproof.models.preisach.logic.folding import fold_first_order, fold_temporal
from attnproof.models.terms.letters import Word
from attnproof.proofs.preisach.logic import CHAIN, LIVE, ORDER, RELAYS, seeded_since_formula
from attnproof.verify import claim, prove, reals, words

LEVELS = (0, 1, 2)


@pytest.mark.parametrize(
    "text",
    [
        LIVE,
        ORDER,
        "sum(x: live(x), [exists y: x < y and u(y) = 1] * u(x)) >= 2",
        "exists x: not live(x) and u(x) = 2 and exists x: x = x and u(x) = 0",
        "exists x: exists y: x < y and u(x) - u(y) = 1 and not x < x",
    ],
)
def test_the_automata_give_the_formulas_values(text):
    for build, over in ((on_extrema, "extrema"), (on_positions, "positions")):
        automaton, states = build(parse(text), LEVELS), {(): 0}
        for w in (w for n in range(1, 5) for w in product(LEVELS, repeat=n)):
            states[w] = automaton.moves[states[w[:-1]]][w[-1]]
            assert automaton.outputs[states[w]] == evaluate(text, w, over=over), w


@pytest.mark.parametrize("seed", range(10))
def test_the_folds_on_real_signals(seed):
    random = Random(seed)
    u = Word(Fraction(random.randint(-1, 11), 2) for _ in range(1 + seed))
    for text in (RELAYS, CHAIN):
        assert fold_first_order(parse(text), u, extrema=True).value() == evaluate(text, u)
    text = seeded_since_formula(random, 3)
    assert fold_temporal(parse(text), u).value() == evaluate(text, list(u))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("exists x: u(x) > 0 and u(x) < 1", "turning points between"),
        ("exists x: exists y: u(x) < u(y)", "one sample with a constant"),
        ("exists x: live(x) and u(x) > 0", "one sample with a constant"),
        ("sum(x: not (exists y: y < x), u(x))", "one sample with a constant"),
    ],
)
def test_a_formula_that_needs_more_than_cells_is_refused_on_real_signals(text, cause):
    with pytest.raises(InputError, match=cause):
        fold_first_order(parse(text), Word([1, 2]), extrema=True)


@pytest.mark.parametrize(
    ("text", "other", "levels"),
    [
        (RELAYS, RELAYS.replace("relay(4, 2)", "relay(4, 9/4)"), None),
        (CHAIN, CHAIN.replace("<= 0", "<= 1/10"), None),
        (LIVE, LIVE.replace("+ 1", "+ 2"), LEVELS),
        (ORDER, ORDER.replace("= 1", "<= 1"), LEVELS),
    ],
)
def test_the_model_of_another_formula_is_refuted_at_all_lengths(text, other, levels):
    model = compile_formula(other, levels)
    space = reals(length="all") if levels is None else words(levels, length="all")
    assert prove(claim(u=space)(lambda u: model(u) == evaluate(text, u)), jobs=1).refuted
