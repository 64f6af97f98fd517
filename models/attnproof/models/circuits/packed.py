"""A circuit on inputs in {0, 1} as operations on packed bits, while its gates stay two-valued."""

from collections.abc import Callable, Sequence
from operator import add, mul
from typing import Any, NamedTuple

import numpy as np

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.numbers import Rational


class Wire(NamedTuple):
    """A number that is `values[b]`, for b the bit in a register. A constant has no register."""

    register: int | None
    values: tuple[Rational, Rational]


class ManyValuesError(Exception):
    pass


class BitProgram:
    """The first registers are the inputs. Each step makes one more out of two."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.steps: list[tuple[int, int, list[bool]]] = []

    def wires(self, circuit: Circuit, inputs: Sequence[int]) -> list[Wire]:
        """One for each gate. `inputs` are the registers that the circuit's inputs read."""
        wires: list[Wire] = []
        registers = iter(inputs)
        for gate in circuit.gates:
            operands = [wires[operand] for operand in gate.operands]
            if gate.kind == "input":
                wire = Wire(next(registers), (0, 1))
            elif gate.kind == "sign":
                low, high = ((x > 0) - (x < 0) for x in operands[0].values)
                wire = Wire(operands[0].register, (low, high))
            else:
                start = {"const": gate.value, "add": 0, "mul": 1}[gate.kind]
                wire = Wire(None, (start, start))
                for operand in operands:
                    wire = self.joined(add if gate.kind == "add" else mul, wire, operand)
            wires.append(wire)
        return wires

    def joined(self, join: Callable[[Any, Any], Any], a: Wire, b: Wire) -> Wire:
        if a.register is None or b.register is None or a.register == b.register:
            register = b.register if a.register is None else a.register
            return Wire(register, (join(a.values[0], b.values[0]), join(a.values[1], b.values[1])))
        results = [join(x, y) for x in a.values for y in b.values]
        if len({*results}) > 2:
            raise ManyValuesError
        # The register marks the rarer value, which takes one AND for every gate of an AIG.
        common, *_, rare = sorted(results, key=lambda x: (-results.count(x), x))
        self.steps.append((a.register, b.register, [x == rare for x in results]))
        return Wire(self.width + len(self.steps) - 1, (common, rare))

    def above(self, wire: Wire, threshold: Rational, columns: list[Any], octets: int) -> Any:
        """Packed answers to `wire > threshold`, from a packed column for each input."""
        low, high = (x > threshold for x in wire.values)
        if wire.register is None or low == high:
            return np.full(octets, 255 * low, np.uint8)
        registers = list(columns)
        for first, second, marked in self.steps:
            a, b = registers[first], registers[second]
            cases = [(a if k & 2 else ~a) & (b if k & 1 else ~b) for k in range(4) if marked[k]]
            registers.append(cases[0] if len(cases) == 1 else np.bitwise_or.reduce(cases))
        return ~registers[wire.register] if low else registers[wire.register]

    def table(self, wire: Wire, threshold: Rational, inputs: range, block: int) -> Any:
        """The same on a run of inputs, where bit k of an input's number is input k.

        `block` is a power of two from 8 up, which divides both ends of the run.
        """
        low, octets = block.bit_length() - 1, block // 8
        columns = [np.full(octets, byte, np.uint8) for byte in (0xAA, 0xCC, 0xF0)]
        columns += [(255 * (np.arange(octets) >> k & 1)).astype(np.uint8) for k in range(low - 3)]
        steady = [np.full(octets, byte, np.uint8) for byte in (0, 255)]
        blocks = []
        for at in range(inputs.start, inputs.stop, block):
            rest = [steady[at >> k & 1] for k in range(low, self.width)]
            blocks.append(self.above(wire, threshold, (columns + rest)[: self.width], octets))
        return np.concatenate(blocks)
