from fractions import Fraction as F
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest

from attnproof.models import InputError
from attnproof.models.preisach import (
    CRITICAL_DISORDER,
    IsingModel,
    avalanche_experiment,
    avalanche_sizes,
    predicted_jump,
    relay_states,
    stack_of,
)


def last_flips(model, signal):
    before, after = model.run(signal)[-2:]
    return sum(a != b for a, b in zip(before, after, strict=True))


def test_uncoupled_spins_are_relays_and_ferromagnets_depend_only_on_the_stack():
    random = Random(0)
    for _ in range(40):
        fields, widths = ([random.randint(low, 3) for _ in range(4)] for low in (-3, 1))
        signal = [random.randint(-7, 7) for _ in range(9)]
        alone = IsingModel(fields, widths)
        columns = [relay_states(signal, r.alpha, r.beta) for r in alone.relays()]
        assert alone.run(signal) == list(map(list, zip(*columns, strict=True)))
        weights = [random.randint(0, 2) for _ in range(7)]
        coupled = IsingModel(
            fields, widths, [[weights[i + j] * (i != j) for j in range(4)] for i in range(4)]
        )
        assert coupled.run(signal)[-1] == coupled.run(stack_of(signal))[-1]


def test_coupling_breaks_congruency():
    pair = IsingModel([0, 2], [1, 2], [[0, 1], [1, 0]])
    assert [last_flips(pair, [first, 0, -2, 0]) for first in (-4, 1)] == [0, 1]
    chain = IsingModel([0, 2, 1], [0, 0, 0], [[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    loop = [F(-1, 2), F(-3, 2), F(-1, 2)]
    assert [last_flips(chain, [first, *loop]) for first in (F(-9, 2), F(1, 2))] == [0, 1]


def test_negative_coupling_breaks_dependence_on_the_stack():
    model = IsingModel([0, 1], [1, 1], [[0, -1], [-1, 0]])
    assert (model.run([0])[-1], model.run([-1, 0])[-1]) == ([True, False], [False, True])


def test_sorted_avalanches_equal_flipping_spin_by_spin():
    size, fields = 8, [F(k, 16) for k in Random(3).sample(range(-20, 20), 8)]
    couplings = [[F(i != j, size) for j in range(size)] for i in range(size)]
    # A spin that is down feels its own share of the mean.
    model = IsingModel([h - F(1, size) for h in fields], [0] * size, couplings)
    ups = sorted({sum(state) for state in model.run(F(k, 16) for k in range(-64, 64))})
    assert list(avalanche_sizes(list(map(float, fields)))) == [b - a for a, b in pairwise(ups)]
    assert 1 < len(ups) - 1 < size


def test_the_jump_vanishes_at_the_critical_disorder():
    predicted = [predicted_jump(r) for r in (0.5, 0.7, 0.75, CRITICAL_DISORDER, 1)]
    assert predicted == pytest.approx([0.823, 0.553, 0.401, 0, 0], abs=5e-4)
    for result in avalanche_experiment([0.5, 0.7, 1], runs=2):
        assert result.mean_largest == pytest.approx(result.predicted, abs=0.03)
    assert avalanche_experiment([0.5], spins=1000, coupling=0)[0].largest == (0.001,) * 5


def test_the_command_plots(cli):
    outcome = cli("avalanches", "--spins", 2000, "--disorder", 0.5, "--plot", "a.svg", "--json")
    assert outcome.result["mean_largest"] == pytest.approx(0.82, abs=0.05)
    assert "critical disorder" in Path("a.svg").read_text()
    assert (
        cli("avalanches", "--disorder", "nan").status == cli("avalanches", "--spins", 0).status == 2
    )


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: IsingModel([0, 0], [1, 1], [[0, 1], [2, 0]]), r"couplings\[0\]\[1\] differs"),
        (lambda: IsingModel([0], [-1]), "spin 0 is negative"),
        (lambda: IsingModel([0], [1, 1]), "n coercivities"),
        (lambda: IsingModel([0, 0], [1, 1], [[0, 1], [1, 0]]).relays(), "spin 0 is coupled"),
    ],
)
def test_bad_input(job, message):
    with pytest.raises(InputError, match=message):
        job()
