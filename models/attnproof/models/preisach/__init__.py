"""Preisach attention: relays, the extremum stack, and what is built from them.

The logic is in `attnproof.models.preisach.logic`.
"""

from attnproof.models.preisach.automata import (
    EMPTY,
    END,
    KEEP,
    POP,
    MachineRun,
    TuringMachine,
    TwoStackAutomaton,
    anbncn,
    palindromes,
)
from attnproof.models.preisach.avalanches import (
    CRITICAL_DISORDER,
    Avalanches,
    avalanche_experiment,
    avalanche_sizes,
    predicted_jump,
)
from attnproof.models.preisach.batches import FloatDecoder
from attnproof.models.preisach.decoding import Decoder, generate, why_not_streamable
from attnproof.models.preisach.everett import EverettTable
from attnproof.models.preisach.examples import (
    random_access,
    range_by_attention,
    range_by_pal,
    relay_by_attention,
    saw_a_one,
)
from attnproof.models.preisach.extrema import same_turning_word, total_variation, turning_word
from attnproof.models.preisach.ising import IsingModel
from attnproof.models.preisach.layers import (
    Mlp,
    PalHead,
    PalLayer,
    pal,
    pal_transformer,
    sinusoidal,
)
from attnproof.models.preisach.machines import (
    DepthExceededError,
    PalMachine,
    compile_machine,
    multipliers,
    stack_relays,
)
from attnproof.models.preisach.measures import grid, latches, triangle
from attnproof.models.preisach.ramps import interpolate
from attnproof.models.preisach.relays import relay_is_on
from attnproof.models.preisach.rules import RULES, Rules
from attnproof.models.preisach.signals import read_signal
from attnproof.models.preisach.stack import (
    ExtremumStack,
    SymbolicStack,
    all_stacks,
    relay_states,
    stack_of,
)
from attnproof.models.preisach.streaming import ExactStream, FloatStream, RelayArray

__all__ = [
    "CRITICAL_DISORDER",
    "EMPTY",
    "END",
    "KEEP",
    "POP",
    "RULES",
    "Avalanches",
    "Decoder",
    "DepthExceededError",
    "EverettTable",
    "ExactStream",
    "ExtremumStack",
    "FloatDecoder",
    "FloatStream",
    "IsingModel",
    "MachineRun",
    "Mlp",
    "PalHead",
    "PalLayer",
    "PalMachine",
    "RelayArray",
    "Rules",
    "SymbolicStack",
    "TuringMachine",
    "TwoStackAutomaton",
    "all_stacks",
    "anbncn",
    "avalanche_experiment",
    "avalanche_sizes",
    "compile_machine",
    "generate",
    "grid",
    "interpolate",
    "latches",
    "multipliers",
    "pal",
    "pal_transformer",
    "palindromes",
    "predicted_jump",
    "random_access",
    "range_by_attention",
    "range_by_pal",
    "read_signal",
    "relay_by_attention",
    "relay_is_on",
    "relay_states",
    "same_turning_word",
    "saw_a_one",
    "sinusoidal",
    "stack_of",
    "stack_relays",
    "total_variation",
    "triangle",
    "turning_word",
    "why_not_streamable",
]
