"""Which variable of a RASP program a compiled model gets wrong first, on a counterexample.

Channels are matched to variables by Tracr's names, `name_7` or `name_7:value`, and where several
variables share a name, on sample words. This only points the way: no verdict rests on it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any, NamedTuple

from attnproof.models.domains.floats import Floats
from attnproof.models.programs.cases import Cases, MayRaiseError
from attnproof.models.programs.frames import TooManyCasesError
from attnproof.models.programs.rasp_graph import Mapped, Pooled, Variable, native
from attnproof.models.run.semantics import streams
from attnproof.models.terms.letters import Token
from attnproof.models.transformer.model import Transformer
from attnproof.verify.problems.problem import Replay

_CHANNEL = re.compile(r"(?P<group>(?P<name>.*?)_\d+)(?::(?P<value>.*))?", re.DOTALL)
_SAMPLES = 2
_LONGEST = 128
_NEAR = 1e-4


class _Error(NamedTuple):
    size: float
    place: int = 0
    channel: str = ""
    held: float = 0
    value: Any = None


def with_wrong_variable(replay: Replay, variables: Sequence[Variable]) -> Replay:
    if not replay.runs or len(replay.runs[0].tokens) > _LONGEST:
        return replay
    model, word = replay.runs[0].model, replay.runs[0].tokens
    groups: dict[str, dict[str, dict[str, str | None]]] = defaultdict(lambda: defaultdict(dict))
    for channel in model.channels:
        if match := _CHANNEL.fullmatch(channel):
            groups[match["name"]][match["group"]][channel] = match["value"]
    named = [x for x in variables if isinstance(x, Mapped | Pooled) and x.name in groups]
    if not named:
        return replay
    random, alphabet = Random(0), model.embedding.alphabet or ()
    words = [word, *(random.choices(alphabet, k=len(word)) for _ in range(_SAMPLES))]
    try:
        runs = [_Run(model, variables, tokens) for tokens in words]
    except (MayRaiseError, TooManyCasesError, ArithmeticError):
        return replay
    errors = {}
    for variable in named:
        options = [[run.error(variable, x) for run in runs] for x in groups[variable.name].values()]
        errors[variable] = min(options, key=lambda own: sum(error.size for error in own))[0]
    # Earlier variables may be a little blurred without being the cause.
    enough = max(_NEAR, min(1, max(error.size for error in errors.values())) / 2)
    for variable, (size, index, channel, held, value) in errors.items():
        if size >= enough:
            note = (
                f"The first variable that the model gets wrong is {variable.name}: at index "
                f"{index} the program has {value!r}, and the channel {channel} holds {held:.6g}."
            )
            return replace(replay, notes=(note, *replay.notes))
    return replay


class _Run:
    def __init__(self, model: Transformer, variables: Sequence[Variable], word: Sequence[Token]):
        self._cases = Cases(variables, [*map(native, word)], [[k] for k in range(len(word))])
        *_, self._stream = streams(model, word, Floats())
        self._start = len(model.embedding.prefix)

    def error(self, variable: Variable, channels: dict[str, str | None]) -> _Error:
        _, codes, values = self._cases.tables[variable]
        worst = _Error(0)
        for index, value in enumerate(values[code] for code in codes):
            for channel, label in channels.items() if value is not None else ():
                held = float(self._stream[channel][self._start + index])
                number = value if isinstance(value, int | float) else held
                size = abs(held - (number if label is None else _spells(label, value)))
                if size > worst.size:
                    worst = _Error(size, index, channel, held, value)
        return worst


def _spells(label: str, value: Any) -> bool:
    """Tracr keeps one channel for values that are equal, such as 1, 1.0 and True."""
    if label in (str(value), repr(value)):
        return True
    try:
        return bool(float({"True": "1", "False": "0"}.get(label, label)) == value)
    except ValueError:
        return False
