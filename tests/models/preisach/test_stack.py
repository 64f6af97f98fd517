from fractions import Fraction
from itertools import product
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from attnproof.models import InputError, Relay
from attnproof.models.preisach import (
    EverettTable,
    ExactStream,
    ExtremumStack,
    FloatStream,
    RelayArray,
    SymbolicStack,
    all_stacks,
    latches,
    pal,
    relay_states,
    same_turning_word,
    stack_of,
    total_variation,
    triangle,
    turning_word,
)
from attnproof.models.preisach.extrema import live_points

SIGNAL = [2, 9, 1, 7, 3, 6, 4, 5, 8, 2]
OUTPUTS = [3, 45, 9, 30, 20, 26, 23, 24, 37, 16]
ASTM = [-2, 1, -3, 5, -1, 3, -4, 4, -2]

halves = st.integers(-8, 8).map(lambda k: Fraction(k, 2))
signals = st.lists(halves, min_size=1, max_size=14)
relays = st.builds(
    lambda alpha, gap, weight, signal: Relay(alpha, alpha - gap if gap else None, weight, signal),
    st.integers(-3, 3),
    st.integers(0, 4),
    st.fractions(-3, 3, max_denominator=6),
    st.integers(0, 1),
)


def by_definition(u):
    stack, pick = [], max
    while u:
        stack.append(pick(u))
        u, pick = u[len(u) - u[::-1].index(stack[-1]) :], min if pick is max else max
    return tuple(stack)


def test_reference_values():
    assert [stack_of(SIGNAL[:n]) for n in (8, 9, 10)] == [
        (9, 1, 7, 3, 6, 4, 5),
        (9, 1, 8),
        (9, 1, 8, 2),
    ]
    assert relay_states(SIGNAL, 6, 3) == [0, 1, 0, 1, 0, 1, 1, 1, 1, 0]
    for kind in (ExactStream, FloatStream, RelayArray):
        assert list(kind(triangle(range(10))).feed(SIGNAL)) == OUTPUTS
    assert pal(triangle(range(10)))(SIGNAL) == OUTPUTS


def test_astm_example():
    rainflow = pytest.importorskip("rainflow")
    assert stack_of(ASTM) == (5, -4, 4, -2)
    cycles = rainflow.count_cycles(turning_word(ASTM))
    assert cycles == [(3, 0.5), (4, 1.5), (6, 0.5), (8, 1), (9, 0.5)]
    assert total_variation(ASTM) == 46 == 2 * sum(size * count for size, count in cycles)


def test_stack_equals_rainflow_half_cycles_from_the_maximum():
    rainflow = pytest.importorskip("rainflow")
    random = Random(0)
    for _ in range(1000):
        u = random.sample(range(1000), random.randint(3, 40))
        cycles = list(rainflow.extract_cycles(u))
        ends = sorted({i for _, _, count, *pair in cycles if count == 0.5 for i in pair})
        assert stack_of(u) == tuple(u[i] for i in ends if i >= u.index(max(u)))
        assert total_variation(u) == 2 * sum(size * count for size, _, count, *_ in cycles)


@given(signals)
def test_every_form_of_the_stack_meets_the_definition(u):
    wanted, symbolic = by_definition(u), SymbolicStack(u)
    assert stack_of(u) == wanted == stack_of(turning_word(u))
    assert tuple(x for x, live in zip(u, live_points(u), strict=True) if live) == wanted
    assert symbolic.depth == len(wanted)
    assert tuple(symbolic.at(k).value() for k in range(len(wanted))) == wanted


def test_turning_words():
    assert turning_word([0, 0, 1, 2, 2, 1, 1]) == (0, 2, 1)
    words = [w for n in (1, 2, 3) for w in product(range(3), repeat=n)]
    for u, v in product(words[::2], words):
        assert bool(same_turning_word(u, v)) == (turning_word(u) == turning_word(v))


@pytest.mark.parametrize("levels", [2, 5, 8])
def test_latches_are_needed_to_tell_all_stacks_apart(levels):
    stacks = all_stacks(range(levels))

    def classes(relays):
        return len({tuple(ExtremumStack(s).read(r.alpha, r.beta) for r in relays) for s in stacks})

    assert classes(triangle(range(levels))) == 2 ** (levels - 1)
    assert classes(triangle(range(levels)) + latches(range(levels))) == 2**levels - 1 == len(stacks)


@given(
    st.lists(relays, max_size=8),
    st.lists(st.tuples(halves, halves), min_size=1, max_size=20),
    st.integers(0, 20),
)
def test_streams_in_chunks_equal_the_plain_executor(some, u, cut):
    every = [*some, Relay(1, 0, 1, 1)]
    wanted, exact, compiled = pal(every)(u), ExactStream(every), FloatStream(every)
    assert exact.feed(u[:cut]) + exact.feed(u[cut:]) == wanted
    assert [*compiled.feed(u[:cut]), *compiled.feed(u[cut:])] == pytest.approx(wanted, abs=1e-12)


def test_compiled_stack_equals_the_relay_array_on_ties_and_at_full_depth():
    every = triangle(range(40), lambda a, b: a * b % 7 - 3) + latches(range(0, 40, 3))
    nested = [x for k in range(-1, 41) for x in (39 - k / 2, k / 2)]
    u = np.concatenate([nested, np.random.default_rng(0).integers(-2, 82, 5000) / 2])
    assert np.array_equal(FloatStream(every).feed(u), RelayArray(every).feed(u))


def test_scattered_thresholds_and_huge_weights_stay_exact():
    random = Random(1)
    every = [
        Relay(a, a - random.randint(1, 999), 10**30 + a) for a in random.sample(range(9999), 400)
    ]
    u = [random.randrange(9999) for _ in range(30)]
    assert ExactStream(every).feed(u) == pal(every)(u)
    assert FloatStream(every).feed(u) / 1e30 == pytest.approx([y / 10**30 for y in pal(every)(u)])
    assert EverettTable(triangle(range(10))).weight(7, 3) == 10


def test_a_decimal_sample_ties_with_the_same_decimal_threshold():
    assert list(FloatStream([Relay(Fraction(3, 10), Fraction(1, 10))]).feed([0.3, 0.1])) == [1, 0]


@pytest.mark.parametrize("kind", [ExactStream, FloatStream, RelayArray])
@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
def test_a_bad_sample_is_named_and_changes_nothing(kind, bad):
    stream = kind(triangle(range(10)))
    stream.feed(SIGNAL[:4])
    with pytest.raises(InputError, match=r"sample 6\b.*not a finite number"):
        stream.feed([0, bad])
    assert list(stream.feed(SIGNAL[4:])) == OUTPUTS[4:]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: Relay(1, 1), r"alpha > beta, not \(1, 1\)"),
        (lambda: relay_states([0], 1, 2), "alpha > beta"),
        (lambda: ExtremumStack([1]).read(0, 0), "alpha > beta"),
        (lambda: stack_of([1, float("nan")]), "sample 2"),
        (lambda: turning_word([1, float("nan")]), "sample 2"),
        (lambda: FloatStream([Relay(1, 0)]).feed([1j]), "real numbers"),
        (lambda: FloatStream([Relay(1, 0)]).feed([[1, 2]]), "shape"),
        (lambda: FloatStream([Relay(1 + Fraction(1, 2**80), 1)]), "same double"),
        (lambda: FloatStream([Relay(k, -k) for k in range(1, 6000)]), "limit"),
    ],
)
def test_bad_input(job, message):
    with pytest.raises(InputError, match=message):
        job()
