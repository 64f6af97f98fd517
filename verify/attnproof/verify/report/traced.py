"""A model's run on a witness, worked out again for display."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from flint import ctx

from attnproof.models.domains.floats import attention_weights
from attnproof.models.errors import UndecidedError, UndefinedError
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.outputs import shown_output, with_rising_precision
from attnproof.models.replay.terms import PRECISIONS, enter, evaluator, leave
from attnproof.models.transformer.heads import Head, RelayHead
from attnproof.verify.engine.verdict import Witness
from attnproof.verify.problems.problem import Run
from attnproof.verify.report.blocks import Cell
from attnproof.verify.report.wording import roughly, short

_MOST_LAYERS = 6
_STRONG = 0.05  # a share of attention that brings its token into view


class Traced:
    """`layers` are those worth showing, up to the divergence; 0 is the embedding."""

    def __init__(self, witness: Witness, run: Run) -> None:
        self.witness, self.model, self.tokens = witness, run.model, run.tokens
        first = run is witness.replay.runs[witness.replay.culprit]
        self.divergence = witness.replay.divergence if first else None
        self.length = self.model.sequence_length(len(run.tokens))
        depth = len(self.model.layers)
        last = depth
        if self.divergence is not None and depth >= _MOST_LAYERS:
            last = min(depth, max(self.divergence.layer, 1))
        self.layers = range(max(0, last - _MOST_LAYERS + 1), last + 1)
        self.streams: dict[int, list[plain.Row]] = with_rising_precision(self._streams)

    def _streams(self) -> dict[int, list[plain.Row]]:
        start = max(0, self.layers.start - 1)
        every = enumerate(plain.layers(self.model, self.tokens))
        return dict(islice(every, start, self.layers.stop))

    @cached_property
    def wrong_positions(self) -> list[int]:
        """The read positions whose output is known to be wrong, markers counted."""
        read = self.model.read_positions(len(self.tokens))
        expected, actual = self.witness.expected, self.witness.actual
        if not self.model.readout.per_position:
            return list(read)
        if not all(isinstance(x, list) and len(x) == len(read) for x in (expected, actual)):
            return []
        gaps = {
            i: abs(roughly(want) - roughly(got))
            for i, want, got in zip(read, expected, actual, strict=True)
            if differ(want, got)
        }
        if self.model.readout.kind != "value":
            return list(gaps)
        # The claim may allow a tolerance, so only the greatest error is sure to be past it.
        return [i for i, gap in gaps.items() if not gap < max(gaps.values())]

    @cached_property
    def is_compared(self) -> bool:
        """Whether the witness's `actual` is this model's one output, and not some other value."""
        readout, depth = self.model.readout, len(self.model.layers)
        if readout.per_position or depth not in self.streams:
            return False
        (place,) = self.model.read_positions(len(self.tokens))
        with ctx.workprec(PRECISIONS[1]):
            output = shown_output(readout, evaluator(readout.terms)(self.streams[depth][place]))
        return self.witness.actual is not None and not differ(self.witness.actual, output)

    def positions(self, most: int) -> list[int]:
        """The positions at fault, those that they attend to, and then their neighbours."""
        if self.length <= most:
            return list(range(self.length))
        seeds = [self.divergence.token] if self.divergence else []
        chosen = dict.fromkeys([*seeds, *self.wrong_positions][: most // 3] or [self.length - 1])
        centre = next(iter(chosen))
        for layer in reversed(self.layers[-3:]):
            for head in self.heads(layer):
                for i, weights in self.attention(layer, head, list(chosen)[:most]).items():
                    strong = [j for j, weight in weights.items() if weight >= _STRONG]
                    chosen |= dict.fromkeys(sorted(strong, key=lambda j: abs(j - i))[:4])
        if not self.witness.replay.circuits:
            chosen |= dict.fromkeys(sorted(range(self.length), key=lambda j: abs(j - centre)))
        return sorted(islice(chosen, most))

    def heads(self, layer: int) -> list[Head]:
        own = self.model.layers[layer - 1].heads if layer else ()
        return [head for head in own if isinstance(head, Head)]

    def relay_heads(self, layer: int) -> list[RelayHead]:
        own = self.model.layers[layer - 1].heads if layer else ()
        return [head for head in own if isinstance(head, RelayHead)]

    def attention(
        self, layer: int, head: Head, queries: Sequence[int]
    ) -> dict[int, dict[int, float]]:
        """For each query, the share of each key that it sees. Ties are found before rounding."""
        rows = self.streams[layer - 1]
        query, key, score = map(evaluator, (head.query, head.key, [head.score]))
        shares = {}
        with ctx.workprec(PRECISIONS[1]):
            keys = [{f"@k{k}": x for k, x in enumerate(key(row))} for row in rows]
            for i in queries:
                seen = head.mask.visible(i, len(rows))
                try:
                    asking = {f"@q{k}": x for k, x in enumerate(query(rows[i]))}
                    scores = [score(asking | keys[j] | {"@offset": enter(j - i)})[0] for j in seen]
                except (UndecidedError, UndefinedError):
                    continue  # at a position that the replay did not need
                weights = attention_weights(head.pooling, _gaps(scores)) if seen else []
                shares[i] = dict(zip(seen, weights, strict=True))
        return shares

    def label(self, position: int) -> Cell:
        """The token, and under a circuit simulator the gate or wire that it stands for."""
        embedding = self.model.embedding
        token = [*embedding.prefix, *self.tokens, *embedding.suffix][position]
        text = short(token[0] if isinstance(token, tuple) and len(token) == 1 else token)
        hint = f"token {position}: {text}"
        if self._circuit_tokens:
            text = self._circuit_tokens[position]
        elif isinstance(token, tuple) and len(token) > 2:
            text = f"#{position}"
        return Cell(text, hint=hint)

    @cached_property
    def _circuit_tokens(self) -> list[str]:
        for circuit in self.witness.replay.circuits[:1]:
            names = [gate.name or f"g{g}" for g, gate in enumerate(circuit.gates)]
            gates = zip(names, circuit.gates, strict=True)
            wires = [f"{names[h]}→{name}" for name, gate in gates for h in gate.operands]
            if len(names) + len(wires) == self.length:
                return names + wires
        return []


def _gaps(scores: Sequence[Any]) -> list[float]:
    """Each score less the best, and 0 only where it is not certainly less."""
    top = max(scores, key=lambda score: score.mid() if hasattr(score, "mid") else score)
    return [min(roughly(leave(s - top)), -1e-300) if s < top else 0.0 for s in scores]


def differ(wanted: Any, got: Any) -> bool:
    """None is content with anything, and an enclosure is compared by its midpoint."""
    if isinstance(wanted, list) and isinstance(got, list) and len(wanted) == len(got):
        return any(map(differ, wanted, got))
    if wanted is not None and (hasattr(wanted, "approx") or hasattr(got, "approx")):
        return not math.isclose(roughly(wanted), roughly(got), rel_tol=1e-14)
    return wanted is not None and bool(wanted != got)
