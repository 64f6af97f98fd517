"""The depth and size of a compiled model, as formulas that need no circuit to be built."""

from collections.abc import Iterable

from attnproof.models.circuits.circuit import Circuit
from attnproof.models.compiler.gates import Gates, is_uniform
from attnproof.models.errors import InputError
from attnproof.models.terms.program import Program
from attnproof.models.transformer.heads import FULL, Head
from attnproof.models.transformer.model import Embedding, Layer, Transformer

# Levels from the scores, and from the values, to the pooled result.
FROM_SCORES = {"average": 15, "leftmost": 16, "rightmost": 16, "product": 19}
FROM_VALUES = {"average": 3, "leftmost": 2, "rightmost": 2, "product": 5}
_LETTER_DEPTH = 7
_DECISION_DEPTH = {"value": 0, "accept": 0, "positive": 5, "argmax": FROM_SCORES["leftmost"]}


class _Unfolded(Gates):
    def _folded(self, *_: object) -> int:
        return self.constant(1)


def _alone(program: Program) -> tuple[int, int]:
    """The depth and the number of gates of one run of a program."""
    gates = _Unfolded()
    outputs = program.call(gates, [gates.input(f"x{k}") for k in range(len(program.inputs))])
    if not outputs:
        return 0, 0
    circuit = Circuit(tuple(gates.gates), tuple((f"y{k}", g) for k, g in enumerate(outputs)))
    return circuit.depth, sum(not gate.is_source for gate in circuit.gates)


def _stages(part: Embedding | Layer) -> list[Program]:
    return [Program(stage.values()) for stage in part.stages]


def _depth(programs: Iterable[Program]) -> int:
    return sum(_alone(program)[0] for program in programs)


def _size(programs: Iterable[Program]) -> int:
    return sum(_alone(program)[1] for program in programs)


def depth_bound(model: Transformer) -> int:
    """At every length: the embedding, each layer's deepest head and stages, and the read-out."""

    def head_depth(head: Head) -> int:
        query, key, value = (_depth([program]) for program in head.programs)
        if is_uniform(head) and not head.score.partial:
            return value + 2
        score = max(query, key) + _depth([head.score_program])
        return max(score + FROM_SCORES[head.pooling], value + FROM_VALUES[head.pooling])

    embedding, readout = model.embedding, model.readout
    depth = _LETTER_DEPTH
    if embedding.alphabet is None:
        rows = (Program(row.values()) for row in embedding.position_table or ())
        depth = max((_depth([row]) + 1 for row in rows), default=0) + _depth(_stages(embedding))
    for layer in model.layers:
        heads = [head for head in layer.heads if isinstance(head, Head)]
        depth += max(map(head_depth, heads), default=0) + _depth(_stages(layer))
    return depth + _depth([readout.program]) + _DECISION_DEPTH[readout.kind]


def gate_count(model: Transformer, length: int) -> int:
    """Without inputs and constants, for a model of real tokens whose heads average by a score.

    A head that pools d values by a score of S gates takes 4n^3 + (S + 8 + d)n^2 + (2d + 2)n.
    """
    embedding, n = model.embedding, model.sequence_length(length)
    if embedding.alphabet or embedding.position_table or model.readout.kind != "value":
        raise InputError("the size formula is for real tokens and numeric outputs")
    count = n * _size(_stages(embedding))
    for head in model.heads():
        if not isinstance(head, Head) or (head.pooling, head.mask) != ("average", FULL):
            raise InputError("the size formula is for unmasked heads that average")
        score, d = _size([head.score_program]), len(head.values)
        pooling = 4 * n**3 + (score + 8 + d) * n**2 + (2 * d + 2) * n
        count += (2 * d * n if is_uniform(head) else pooling) + n * _size(head.programs)
    count += n * sum(_size(_stages(layer)) for layer in model.layers)
    return count + len(model.read_positions(length)) * _size([model.readout.program])
