from dataclasses import replace
from fractions import Fraction
from itertools import product
from random import Random

import pytest

from attnproof.models import InputError, variable, where
from attnproof.models.preisach import (
    pal,
    range_by_pal,
    relay_by_attention,
    stack_of,
    stack_relays,
    total_variation,
    turning_word,
)
from attnproof.models.preisach.logic import evaluate
from attnproof.proofs.preisach import (
    CLAIMS,
    logic,
    machines,
    maximum_circuit,
    memory,
    ranges,
    separations,
)
from attnproof.proofs.preisach.networks import LEVELS, seeded_network
from attnproof.verify import prove

BY_NAME = {claim.name.removeprefix("preisach/"): claim for claim in CLAIMS}
FALSE = [name for name, claim in BY_NAME.items() if claim.about.recorded_false]


def decided(name, size=None):
    return prove(BY_NAME[name], size, jobs=1)


def test_each_refutation_points_to_a_true_entry():
    assert len(BY_NAME) == len(CLAIMS)
    for name in FALSE:
        remark = BY_NAME[name].about.notes[0]
        assert remark.startswith("This statement, as written here, is false.")
        assert remark.rpartition("/")[2].rstrip(".") in BY_NAME.keys() - FALSE


def test_the_engine_finds_two_samples_that_the_stack_cannot_tell_apart():
    u, v = decided("stack-is-sufficient").witness.input.values()
    assert len(u) == len(v) == 2
    assert stack_of(u) == stack_of(v)
    assert total_variation(u) != total_variation(v)


def test_the_engine_finds_words_that_only_the_turning_word_equates():
    u, v = decided("transformer-is-rate-independent").witness.input.values()
    assert turning_word(u) == turning_word(v)
    assert (1 in u) != (1 in v)


def test_a_head_with_one_wrong_relay_is_refuted(monkeypatch):
    assert decided("head-reads-stack", "1..3").proved
    assert decided("streaming-equals-head", "1..3").proved
    wrong = (replace(memory.RELAYS[0], beta=-1), *memory.RELAYS[1:])
    monkeypatch.setattr(memory, "HEAD", pal(wrong, at="last"))
    assert decided("head-reads-stack").refuted
    assert decided("streaming-equals-head").refuted


def test_an_attention_head_with_another_threshold_is_refuted_at_all_lengths(monkeypatch):
    monkeypatch.setattr(separations, "ONE_HEAD", relay_by_attention(6, 3 + Fraction(1, 10**9)))
    assert len(decided("relay-is-attention").witness.input) == 2


def test_a_range_that_is_capped_is_refuted_at_all_lengths(monkeypatch):
    readout = ranges.BY_ATTENTION.readout
    capped = where(variable("high") > 10**9, 0, readout.terms[0])
    model = replace(ranges.BY_ATTENTION, readout=replace(readout, terms=(capped,)))
    monkeypatch.setattr(ranges, "BY_ATTENTION", model)
    assert decided("range-by-attention").refuted


def test_a_head_with_too_few_levels_is_no_stack():
    assert prove(machines.is_a_stack(stack_relays(2, 2)), jobs=1).refuted
    assert "at depth 15" in prove(machines.is_a_stack(stack_relays(2, 15)), jobs=1).reason


def test_fewer_latches_miss_the_resolution():
    assert prove(ranges.to_resolution(range_by_pal(7)), jobs=1).refuted


def test_a_table_that_differs_from_the_network_is_refuted(monkeypatch):
    assert decided("network-equals-table").proved
    table = machines._shuttle().table
    address, (following, first, second) = next(reversed(table.items()))
    monkeypatch.setitem(table, address, (following, first, second + 1))
    assert decided("network-equals-table").refuted


def test_a_size_cannot_take_away_what_a_statement_names():
    with pytest.raises(InputError, match="3 spins need 3 couplings"):
        decided("return-point-memory", {"spins.length": 3, "couplings.length": 1})
    for name in ("ising-is-a-preisach-head", "return-point-memory-any-sign"):
        assert decided(name, 1).refuted
    beavers = BY_NAME["busy-beavers"]
    assert beavers.problem(beavers.instances(0)[0]).count == 4


def test_the_circuit_for_the_maximum_keeps_its_depth(monkeypatch):
    for count, bits in product((1, 2, 7), (2, 3, 9)):
        assert max(map(maximum_circuit.depth, maximum_circuit.max_circuit(count, bits))) == 4
    unmerged = lambda kind, xs: maximum_circuit.Junction(kind, tuple(xs))  # noqa: E731
    monkeypatch.setattr(maximum_circuit, "junction", unmerged)
    assert decided("max-in-constant-depth", 2).refuted


def test_a_wrong_circuit_for_the_maximum_is_not_proved_at_all_sizes(monkeypatch):
    right = maximum_circuit.at_least
    assert decided("max-in-constant-depth-all-sizes").proved
    monkeypatch.setattr(maximum_circuit, "at_least", lambda g, bits, x, y: right(g, bits, y, x))
    assert decided("max-in-constant-depth-all-sizes").refuted
    # It reads 40 bits, so it is right on all the short numbers.
    monkeypatch.setattr(
        maximum_circuit, "at_least", lambda g, bits, x, y: right(_Narrow(g), bits, x, y)
    )
    assert decided("max-in-constant-depth").proved
    assert "comparing one more bit" in decided("max-in-constant-depth-all-sizes").reason


class _Narrow:
    def __init__(self, gates):
        self.bit, self.join, self._gates = gates.bit, gates.join, gates

    def over(self, is_and, start, stop, operand):
        most = min(stop, 40) if isinstance(stop, int) else (stop < 40).choose(stop, 40)
        return self._gates.over(is_and, start, most, operand)


def test_the_seeded_families_are_not_trivial():
    words = [w for length in (2, 3) for w in product(LEVELS, repeat=length)]

    def remembers(answer):
        return len({(w[-1], bool(answer(w))) for w in words}) > len(LEVELS)

    for seed in logic.FORMULA_SEEDS:
        text = logic.seeded_since_formula(Random(seed), 3)
        assert remembers(lambda w, text=text: evaluate(text, w))
    for seed, depth in logic.READ_BACK:
        net = seeded_network(seed, depth)
        wanted = net((2, 0, 1))
        assert remembers(lambda w, net=net, wanted=wanted: net(w) == wanted)
    for seed, depth in logic.PUMPED:
        net = seeded_network(seed, depth)
        assert depth == 1 or any(net(w) != net(w * 2) for w in words)
