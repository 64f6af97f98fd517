"""Proofs about the extremum stack and machines for all lengths, and plots of relay heads."""

from attnproof.verify.preisach.induction import (
    everett_induction,
    stack_equals_relays,
    stack_induction,
)
from attnproof.verify.preisach.machines import simulates_machine
from attnproof.verify.report.hysteresis import avalanche_figure, relay_figure, save_figure

__all__ = [
    "avalanche_figure",
    "everett_induction",
    "relay_figure",
    "save_figure",
    "simulates_machine",
    "stack_equals_relays",
    "stack_induction",
]
