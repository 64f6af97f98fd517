from itertools import permutations, product
from random import Random

import pytest
from support.mutants import s9_mutants

from attnproof.models import Gate, InputError, all_of, construction
from attnproof.models.circuits.layout import Layout, decode
from attnproof.models.circuits.shapes import circuit_of, shapes
from attnproof.verify import assume, circuits, claim, integers, prove
from attnproof.verify.problems.exact_json import to_json


def up_to_numbering(gates):
    def renumbered(order):
        return [(gates[g].kind, tuple(map(order.index, gates[g].operands))) for g in order]

    return tuple(min(map(renumbered, permutations(range(len(gates))))))


def in_any_order(left, gates=()):
    if not left:
        yield gates
    for arity in range(left):
        for kind in ["add", "mul", *{0: ["input"], 1: ["sign"]}.get(arity, [])]:
            for operands in product(range(len(gates)), repeat=arity):
                yield from in_any_order(left - 1 - arity, (*gates, Gate(kind, operands)))


@pytest.mark.parametrize("tokens", range(1, 6))
def test_no_circuit_is_missed(tokens):
    assert {*map(up_to_numbering, shapes(tokens))} == {*map(up_to_numbering, in_any_order(tokens))}


def test_decoding_undoes_any_layout():
    random = Random(0)
    for shape in random.sample(shapes(7), 40):
        layout = Layout.plain(circuit_of(shape)).scattered(random)
        tokens = layout.tokens(range(5, 5 + len(layout.circuit.inputs)))
        again, inputs = decode(tokens)
        assert again.tokens(inputs) == tokens
        assert [tokens[place][0] for place in again.places] == again.ids


def evaluates(simulator, tokens):
    @claim(c=circuits(tokens=tokens, handled_by=simulator))
    def statement(c):
        outputs = simulator.unrolled(c.circuit.depth)(c.tokens)
        return all_of(outputs[at] == value for at, value in zip(c.places, c.values, strict=True))

    return statement


def test_every_small_circuit_is_simulated():
    verdict = prove(evaluates(construction("d9"), range(1, 6)), jobs=1).require()
    assert [size.details["cases"] for size in verdict.sizes] == [2, 3, 6, 15, 48]
    assert not verdict.scope.all_sizes


def test_a_fault_that_no_sample_hits_is_found_on_the_smallest_circuit():
    statement = evaluates(s9_mutants()["dead_zone"][0], range(1, 6))
    witness = prove(statement, jobs=1).witness
    assert [token[3] for token in witness.input] == [1, 4, 0]
    problem, point = statement.locate(witness.size, to_json(witness.input))
    assert problem.replay(point).status == "fails"


def test_circuits_combine_with_assumptions_and_other_spaces():
    def bounded(least):
        @claim(c=circuits(tokens=range(1, 4)), k=integers(0, 3))
        def statement(c, k):
            assume(all_of(x >= least for x in c.inputs))
            return all_of(value + k >= 0 for value in c.values)

        return statement

    assert prove(bounded(0), jobs=1).proved
    witness = prove(bounded(-1), jobs=1).witness
    assert to_json(witness.input) == {"c": [[1, 1, 0, 1, "-1"]], "k": 0}


def test_assumptions_that_no_circuit_meets_prove_nothing():
    @claim(c=circuits(tokens=range(1, 3)))
    def statement(c):
        assume(c.circuit.depth > 5)
        return True

    assert prove(statement, jobs=1).kind == "unknown"


def test_too_many_tokens_are_refused():
    with pytest.raises(InputError, match="limit of 11"):
        circuits(tokens=40)
    with pytest.raises(InputError, match="limit of 11"):
        prove(evaluates(construction("s9"), 3), size=40)
