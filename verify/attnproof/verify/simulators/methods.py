"""Proofs that a transformer evaluates one given circuit, for all values of its inputs."""

from attnproof.verify.backends.polynomial import FLINT, SYMPY
from attnproof.verify.simulators.one_round import OneRound
from attnproof.verify.simulators.unrolled import Unrolled

METHODS = (
    OneRound(),
    Unrolled("polynomial", FLINT, use_solver=True),
    Unrolled("sympy", SYMPY, use_solver=False, delay=1e5),
    Unrolled("z3", None, use_solver=True, delay=1e4),
    Unrolled("dense", FLINT, use_solver=True, delay=1e6, use_joins=False),
)
