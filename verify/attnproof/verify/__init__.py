"""How it is checked: claims, methods and verdicts."""

from attnproof.verify.claims.argument import Argument, Obligation
from attnproof.verify.claims.circuit_equivalence import CircuitEquivalence
from attnproof.verify.claims.claim import Claim, Note, claims_in
from attnproof.verify.claims.compilation import Compilation
from attnproof.verify.claims.conformance import Conformance
from attnproof.verify.claims.equivalence import ModelEquivalence
from attnproof.verify.claims.function import assume, claim
from attnproof.verify.claims.generation import Generation
from attnproof.verify.claims.induction import induction, invariant
from attnproof.verify.claims.lemmas import lemma
from attnproof.verify.claims.modular import ModularEquivalence
from attnproof.verify.claims.requirements import Requirement, requires
from attnproof.verify.claims.specs import Spec
from attnproof.verify.counts import accuracy
from attnproof.verify.engine.sweep import prove
from attnproof.verify.engine.verdict import Verdict, Witness
from attnproof.verify.fuzzing.run import fuzz
from attnproof.verify.generation.claim import decoding
from attnproof.verify.mutation import mutants, mutate
from attnproof.verify.problems.about import About
from attnproof.verify.problems.spaces import Space, integers, length_of, reals, words
from attnproof.verify.report.files import write_report
from attnproof.verify.simulators.circuit_space import circuits
from attnproof.verify.simulators.every_circuit import simulates_every_circuit
from attnproof.verify.simulators.one_circuit import Simulation
from attnproof.verify.thresholds.search import threshold

__all__ = [
    "About",
    "Argument",
    "CircuitEquivalence",
    "Claim",
    "Compilation",
    "Conformance",
    "Generation",
    "ModelEquivalence",
    "ModularEquivalence",
    "Note",
    "Obligation",
    "Requirement",
    "Simulation",
    "Space",
    "Spec",
    "Verdict",
    "Witness",
    "accuracy",
    "assume",
    "circuits",
    "claim",
    "claims_in",
    "decoding",
    "fuzz",
    "induction",
    "integers",
    "invariant",
    "lemma",
    "length_of",
    "mutants",
    "mutate",
    "prove",
    "reals",
    "requires",
    "simulates_every_circuit",
    "threshold",
    "words",
    "write_report",
]
