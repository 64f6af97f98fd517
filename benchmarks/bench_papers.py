"""The papers' theorems for all sizes, each beside the bounded check that it goes beyond."""

from itertools import product

from harness import Figure, timed

from attnproof.models.preisach import TuringMachine, compile_machine, palindromes
from attnproof.proofs.circuits.pooling import every_pooling, poolings_compile
from attnproof.verify import Compilation, prove
from attnproof.verify.preisach import simulates_machine

BEAVER = "1RB1LB_1LA0LC_1RH1LD_1RD0RA"


def proof_of(automaton, depth):
    claim = simulates_machine(compile_machine(automaton, depth))
    return timed(lambda: prove(claim, jobs=1).require("decided"))


def measure():
    machine, words = compile_machine(palindromes(), 16), list(product("12#", repeat=6))
    shallow, deep = (proof_of(palindromes(), depth) for depth in (16, 64))
    yield Figure(
        "The palindrome machine on every word, for any number of steps within depth 16",
        shallow,
        f"streaming it on the {len(words)} words of length 6",
        timed(lambda: [machine.run(word) for word in words]),
        growth=f"x{deep / shallow:.1f} from depth 16 to 64",
    )
    beaver = compile_machine(TuringMachine(BEAVER), 16)
    yield Figure(
        "The 4-state busy beaver, for any number of steps within depth 16",
        proof_of(beaver.automaton, 16),
        "its one run, following each relay",
        timed(lambda: beaver.run(streaming=False)),
    )
    yield Figure(
        "Each hard pooling equals its gates, for every number of keys",
        timed(lambda: prove(poolings_compile(), jobs=1).require()),
        "the same for 8 keys alone",
        timed(lambda: prove(Compilation(every_pooling(), length=8), jobs=1).require()),
    )
