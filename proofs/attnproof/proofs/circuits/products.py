"""What cannot multiply: averaging, beyond a fixed degree, and ReLU networks at all."""

from dataclasses import replace
from fractions import Fraction
from math import comb
from typing import Any

from attnproof.models import (
    Builder,
    Circuit,
    Gate,
    Simulator,
    Term,
    Transformer,
    all_of,
    construction,
    encode,
    relu,
    total,
)
from attnproof.models.compiler import compile_model
from attnproof.proofs.circuits.paper import entry, source
from attnproof.verify import About, Claim, Note, claim, reals, requires, simulates_every_circuit

_BOUND = "a consequence of the upper bound"
_ACTIVATIONS = "why activations are circuits"
_FOLDS = 2
_PRODUCT_TOKEN = 2  # after those of the two inputs

s9 = construction("s9")
assert isinstance(s9, Simulator)
ROUND = s9.round


def _product_of(count: int) -> Circuit:
    inputs = [Gate("input", name=f"x{k}") for k in range(count)]
    return Circuit((*inputs, Gate("mul", tuple(range(count)))), (("y", count),))


def degree_at_most(model: Transformer, degree: int) -> Claim:
    """A polynomial has at most this degree exactly if its next difference is 0 on every line."""

    @claim(line=reals(length=range(1, 13), width=2))
    def difference_vanishes(line: Any) -> Term:
        wide, order = _product_of(len(line)), degree + 1
        runs = [model(encode(wide, [x + j * h for x, h in line])) for j in range(order + 1)]
        weights = [(-1) ** j * comb(order, j) for j in range(order + 1)]
        x, y = line[0]
        multiplies: Term = model(encode(_product_of(2), [x, y]))[_PRODUCT_TOKEN] == x * y
        return multiplies & all_of(
            total(weight * v for weight, v in zip(weights, outputs, strict=True)) == 0
            for outputs in zip(*runs, strict=True)
        )

    return difference_vanishes


def local_degree(circuit: Circuit) -> int:
    """A bound on the outputs' degree, in a box where every sign gate is constant."""
    degrees: list[int] = []
    for gate in circuit.gates:
        below = [degrees[operand] for operand in gate.operands]
        combined = {"add": max(below, default=0), "mul": sum(below), "input": 1}
        degrees.append(combined.get(gate.kind, 0))
    return max(degrees[gate] for _, gate in circuit.outputs)


def _measured_degrees() -> list[str]:
    circuits = {n: compile_model(ROUND, n) for n in (2, 4, 8)}
    return [
        f"One round of s9 at length {n}: depth {c.depth}, local degree at most {local_degree(c)}."
        for n, c in circuits.items()
    ]


def relu_multiplier(folds: int) -> Transformer:
    """xy = u² - w² for u = (x + y)/2 and w = |x - y|/2, each square by a sum of sawtooth waves."""
    net = Builder(name="the ReLU multiplier")
    x, y = net.input("x"), net.input("y")

    def square(name: str, z: Term) -> Term:
        tooth = result = net.map(name, z)
        for fold in range(1, folds + 1):
            tooth = net.map(f"{name}{fold}", 2 * tooth - 4 * relu(tooth - Fraction(1, 2)))
            result = result - tooth / 4**fold
        return total([result])

    return net.output(square("u", (x + y) / 2) - square("w", (relu(x - y) + relu(y - x)) / 2))


def multiplies_within(network: Transformer, error: Fraction) -> Claim:
    @requires(activations="relu")
    @claim(x=reals(0, 1), y=reals(0, 1))
    def multiplies(x: Term, y: Term) -> Any:
        output = network([(x, y)])
        return abs(output - x * y) <= error if error else output == x * y

    return multiplies


_NETWORK, _ERROR = relu_multiplier(_FOLDS), Fraction(1, 4 ** (_FOLDS + 1))

CLAIMS = [
    entry(
        degree_at_most(ROUND, 2),
        "degree-bound",
        _BOUND,
        "Given one product gate with n operands, every output of a round of s9 is a polynomial "
        "of degree at most 2 in them. So it multiplies two operands, and no more.",
        inputs="all operands, along every line; the length is n",
    ),
    entry(
        simulates_every_circuit(replace(s9, product_fan_ins=frozenset({2, 3}))),
        "s9-ternary-product",
        _BOUND,
        "s9, which only averages, also evaluates products of three operands in one round.",
        recorded_false=True,
    ),
    Note(
        About(
            "circuits/no-unbounded-product",
            "No averaging transformer computes the product of n inputs for every n. Its circuits "
            "have binary products and one depth D. On some open box all sign gates are constant, "
            "so the output is a polynomial of degree at most 2^D there.",
            source(_BOUND),
        ),
        _measured_degrees,
    ),
    entry(
        multiplies_within(_NETWORK, Fraction(0)),
        "relu-multiplies",
        _ACTIVATIONS,
        f"The sawtooth ReLU network with {_FOLDS} folds computes xy on the unit square.",
        recorded_false=True,
    ),
    entry(
        multiplies_within(_NETWORK, _ERROR),
        "relu-approximates",
        _ACTIVATIONS,
        f"The same network is within {_ERROR} of xy on the unit square.",
    ),
]
