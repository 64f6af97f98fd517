"""The answers of one output of a circuit: 64 inputs to a word where its gates stay two-valued."""

from typing import Any

import numpy as np

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.circuits.packed import BitProgram, ManyValuesError, Wire
from attnproof.models.domains.symbolic import Exact
from attnproof.models.numbers import Rational
from attnproof.verify.onelayer.question import probes, require_two_values
from attnproof.verify.sensitivity.integer_arrays import Scaled, Whole
from attnproof.verify.sensitivity.oracle import Oracle, differences

_MOST_BYTES = 1 << 26  # in the values of all gates together


class CircuitOracle(Oracle):
    method = "circuit"

    def __init__(self, circuit: Circuit, output: str, threshold: Rational | None) -> None:
        self._cone = cone = circuit.cone([port for port in circuit.outputs if port[0] == output])
        place = {name: k for k, name in enumerate(circuit.input_names)}
        self.positions = [place[name] for name in cone.input_names]
        self._threshold, self._result = threshold or 0, cone.outputs[0][1]
        self._bits = BitProgram(self.width)
        try:
            self._wire: Wire | None = self._bits.wires(cone, range(self.width))[self._result]
        except ManyValuesError:
            self._wire = None
        if threshold is None:
            seen = (cone.evaluate(bits, Exact())[self._result] for bits in probes(self.width))
            require_two_values(self._wire.values if self._wire else seen, f"the output {output!r}")
        self._block = _MOST_BYTES // (len(cone.gates) + len(self._bits.steps)) * 8
        self._block = 1 << min(20, max(6, self._block >> 6 * (self._wire is None)).bit_length())
        self.seconds = 2e-11 * (len(self._bits.steps) + 8) if self._wire else 3e-9 * len(cone.gates)

    @property
    def sample_seconds(self) -> float:
        return (self.seconds + 5e-9 + (0 if self._wire else 1e-9 * self.width)) * (1 + self.width)

    def answers(self, bits: Any) -> Any:
        parts = (bits[start : start + self._block] for start in range(0, len(bits), self._block))
        return np.concatenate([self._answers(part) for part in parts])

    def _answers(self, bits: Any) -> Any:
        if self._wire is not None:
            found = self._bits.above(
                self._wire, self._threshold, [*np.packbits(bits.T, axis=1)], -(-len(bits) // 8)
            )
            return np.unpackbits(found, count=len(bits))
        domain = Whole(measured=True)
        columns = [Scaled(column, 1) for column in bits.T.astype(np.int64, order="C")]
        result = self._cone.evaluate(columns, domain)[self._result]
        above = domain.positive(domain.linear(-self._threshold, (1,), (result,)))
        return np.broadcast_to(above, len(bits)).astype(np.uint8)

    def table(self, inputs: range) -> tuple[Any, Any]:
        if self._wire is None or len(inputs) < 64:
            return super().table(inputs)
        step = min(len(inputs), self._block)
        answers = self._bits.table(self._wire, self._threshold, inputs, step)
        return answers, np.zeros(len(inputs) // 8, np.uint8)

    def changes(self, bits: Any) -> Any:
        if self._wire is None:
            return super().changes(bits)
        columns = np.packbits(bits.T, axis=1)
        octets = columns.shape[1]
        step, found = max(1, self._block // 8 // octets), []
        # Copy k of the samples has bit k flipped, and the last copy none.
        for start in range(0, self.width + 1, step):
            copies = np.repeat(columns[:, None], min(step, self.width + 1 - start), axis=1)
            flipped = np.arange(start, min(start + step, self.width))
            copies[flipped, flipped - start] ^= 255
            found.append(
                self._bits.above(
                    self._wire, self._threshold, [*copies.reshape(self.width, -1)], copies[0].size
                )
            )
        answers = np.unpackbits(np.concatenate(found).reshape(-1, octets), axis=1, count=len(bits))
        return differences(answers[-1], answers[:-1]).T
