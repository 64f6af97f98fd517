"""The kinds of claim. A seed and an index fix a case, whatever else is run beside it."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from campaign.case import Case
from campaign.families import (
    approximations,
    chains_of_thought,
    edges,
    equivalences,
    formulas,
    invariants,
    lengths,
    machines,
    one_layer,
    programs,
    sequences,
    series,
    simulators,
    trained,
)


@dataclass(frozen=True)
class Family:
    make: Callable[[Random], Case]
    weight: int
    patience: int = 1  # multiplies the time limit

    @property
    def name(self) -> str:
        return self.make.__name__.replace("_", "-")


FAMILIES = (
    Family(sequences.bound, 160),
    Family(sequences.specification, 150),
    Family(sequences.model_equivalence, 50),
    Family(programs.rasp_program, 20, 4),
    Family(formulas.formula, 240),
    Family(equivalences.circuit_equivalence, 230),
    Family(equivalences.modular_equivalence, 100),
    Family(equivalences.compilation, 12),
    Family(simulators.simulation, 16, 4),
    Family(simulators.small_circuits, 4, 8),
    Family(simulators.every_circuit, 2, 30),
    Family(invariants.invariants, 20, 4),
    Family(lengths.every_length, 60, 10),
    Family(one_layer.threshold_formula, 10),
    Family(one_layer.parity_limits, 6, 3),
    Family(machines.machine_simulation, 4, 10),
    Family(series.series_bound, 8),
    Family(approximations.approximation, 20, 4),
    Family(approximations.free_scale, 8, 4),
    Family(chains_of_thought.chain_of_thought, 3, 10),
    Family(trained.dense_bounds, 12, 10),
    Family(trained.trained_model, 12, 4),
    Family(trained.counted_sets, 2, 10),
    Family(edges.neighbours, 12),
    Family(edges.live_import, 3, 10),
    Family(edges.reloaded_model, 20),
    Family(edges.reloaded_circuit, 30),
    Family(edges.quantified_lemma, 10, 4),
    Family(edges.shortest_witness, 8, 4),
)


def family_of(seed: int, index: int) -> Family:
    weights = [family.weight for family in FAMILIES]
    return Random(f"family {seed} {index}").choices(FAMILIES, weights)[0]


def make_case(seed: int, index: int) -> Case:
    return family_of(seed, index).make(Random(f"case {seed} {index}"))
