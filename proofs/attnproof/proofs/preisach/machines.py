"""One PAL layer as a two-stack automaton. The encoding is our reconstruction."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

from attnproof.models import Relay, RelayHead, Term, Transformer, all_of, implies
from attnproof.models.plan.steps import Scan
from attnproof.models.preisach import (
    EMPTY,
    KEEP,
    POP,
    MachineRun,
    PalMachine,
    TuringMachine,
    TwoStackAutomaton,
    anbncn,
    compile_machine,
    multipliers,
    pal,
    palindromes,
    stack_relays,
)
from attnproof.proofs.preisach.entries import DERIVED, SUPPORTS, entry, note
from attnproof.verify import About, Claim, Obligation, assume, claim, integers, reals, words
from attnproof.verify.preisach import simulates_machine
from attnproof.verify.preisach.generated import Generated
from attnproof.verify.preisach.stack_heads import StackHead, as_obligations

# The notation, then its published steps and marks.
BUSY_BEAVERS = {
    "1RB1LB_1LA1RH": (6, 4),
    "1RB1RH_0RC1RB_1LC1LA": (14, 6),
    "1RB1RH_1LB0RC_1LC1LA": (21, 5),
    "1RB1LB_1LA0LC_1RH1LD_1RD0RA": (107, 13),
}
_OPERATIONS = {"keep": KEEP, "pop": POP, "push 1": 1, "push 2": 2}
DEPTH = 16
_MACHINES = f"The beavers are {', '.join(BUSY_BEAVERS)}, and the relays have depth {DEPTH}."
_LOOP = "attnproof's stepping of a model, a token at a time"
_LIMITS = (
    "Argued: the same encoding serves every two-stack automaton, given infinitely many relays and "
    "exact real feedback. That measure has infinite total mass, and depth d takes about d bits."
)


@cache
def compiled(name: str, depth: int, vector: bool = False) -> PalMachine:
    built_in = {"anbncn": anbncn, "palindromes": palindromes}
    automaton = built_in[name]() if name in built_in else TuringMachine(name)
    return compile_machine(automaton, depth, vector=vector)


def _mirrored(w: list[str]) -> bool:
    return w.count("#") == 1 and w == w[::-1]


def is_a_stack(relays: Sequence[Relay]) -> Claim:
    model = pal(relays)

    @claim(operations=words(_OPERATIONS, length=range(1, 5)), plain=True)
    def head_is_a_stack(operations: list[str]) -> Any:
        """Driven by the two multipliers of each operation, a head outputs the top symbol of the
        stack after every one, and 0 when it is empty."""
        signal, stack, tops = [Fraction(1, 2)], [0], [0]
        for operation in map(_OPERATIONS.__getitem__, operations):
            for factor in multipliers(operation, stack[-1], 2):
                signal.append(signal[-1] * factor)
            if operation > 0:
                stack.append(operation)
            elif operation == POP and len(stack) > 1:
                stack.pop()
            tops.append(stack[-1])
        return list(model(signal)[::2]) == tops

    def obligations() -> list[Obligation]:
        (head,) = model.heads()
        assert isinstance(head, RelayHead)
        held = StackHead(Scan(head, head.writes).recurrence, 2, DEPTH)
        tops = Obligation("each reading is its top symbol", held.readings == [0, 1, 2])
        return [*as_obligations("the head holds a stack", held.cases), tops]

    inputs = f"any operations on the symbols 1 and 2, while the stack is at most {DEPTH} deep"
    about = replace(head_is_a_stack.about, inputs=inputs, trusted=("induction on the stack",))
    return Generated(about, obligations, bounded=head_is_a_stack)


@cache
def _shuttle() -> PalMachine:
    """Small enough for a solver, and it pushes and pops on both stacks."""
    rules: dict[Any, Any] = {
        ("go", ..., EMPTY, ...): ("go", 1, POP),
        ("go", ..., ..., ...): ("go", POP, 1),
    }
    return compile_machine(TwoStackAutomaton(rules, start="go", symbols=1), 1)


@cache
def _network_alone() -> Transformer:
    """The compiled layer, with the heads' outputs as two more inputs."""
    model = _shuttle().model
    inputs = (*model.embedding.inputs, "top1", "top2")
    (layer,) = model.layers
    readout = replace(model.readout, terms=model.readout.terms[:3], positions="last")
    embedding = replace(model.embedding, inputs=inputs)
    return replace(model, embedding=embedding, layers=(replace(layer, heads=()),), readout=readout)


@entry("network-equals-table", SUPPORTS)
@claim(
    control=integers(0), top1=integers(0, 1), top2=integers(0, 1), u1=reals(-1, 1), u2=reals(-1, 1)
)
def network_equals_table(control: Term, top1: Term, top2: Term, u1: Term, u2: Term) -> Any:
    """At every control and pair of tops, the hidden ReLU layer compiled for a one-state automaton
    outputs the table's next control, and multiplies each signal by the table's factor."""
    machine = _shuttle()
    assume(control < len(machine.controls))
    output = _network_alone()([(control, 0, u1, u2, top1, top2)])
    return all_of(
        implies((control == g) & (top1 == y1) & (top2 == y2), output == [to, a * u1, b * u2])
        for (g, _, y1, y2), (to, a, b) in machine.table.items()
    )


@entry("anbncn", SUPPORTS, trusted=(_LOOP,))
@claim(w=words("abc", length=range(7)), plain=True)
def counts(w: list[str]) -> bool:
    """One PAL layer with two heads, fed its own output, accepts exactly the words aⁿbⁿcⁿ, if its
    relays are one level deeper than the word is long."""
    third = len(w) // 3
    wanted = w == [*"a" * third, *"b" * third, *"c" * third]
    return compiled("anbncn", len(w) + 1).run(w, streaming=False).accepted == wanted


@entry("palindromes", SUPPORTS, trusted=(_LOOP,))
@claim(w=words("12#", length=range(6)), plain=True)
def mirrors(w: list[str]) -> bool:
    """One PAL layer with two heads, fed its own output, accepts exactly the words w#reverse(w), if
    its relays are one level deeper than the word is long."""
    return compiled("palindromes", len(w) + 1).run(w, streaming=False).accepted == _mirrored(w)


@cache
def _run_on_relays(text: str) -> MachineRun:
    most = 3 * BUSY_BEAVERS[text][0]  # a move takes up to three steps
    return compiled(text, DEPTH).run(max_steps=most, check_depth=False, streaming=False)


@entry("busy-beavers", SUPPORTS, _MACHINES, _LIMITS, trusted=(_LOOP,))
@claim(machine=integers(1, len(BUSY_BEAVERS)), plain=True)
def busy_beavers(machine: int) -> bool:
    """Compiled to one PAL layer with two heads, four busy beavers halt after 6, 14, 21 and 107
    moves with 4, 6, 5 and 13 marks, and the relays hold the machine's final tape."""
    text, published = [*BUSY_BEAVERS.items()][machine - 1]
    run = _run_on_relays(text)
    counted = TuringMachine.moves(run), TuringMachine.marks(run)
    return run == TuringMachine(text).run() and counted == published


def simulation(heads: str, *, vector: bool) -> Claim:
    about = About(
        "",
        f"Compiled to one PAL layer with {heads}, the automata for aⁿbⁿcⁿ, palindromes and four "
        "busy beavers are simulated: every two tokens make one step of the automaton.",
        inputs=f"all words, and any number of steps while no stack is deeper than {DEPTH}",
    )
    names = ("anbncn", "palindromes", *BUSY_BEAVERS)
    return Generated(about, lambda: [simulates_machine(compiled(x, DEPTH, vector)) for x in names])


@entry("finite-relays-suffice", DERIVED, nearest="palindromes")
@claim(w=words("12#", length=range(8)), plain=True)
def finite_relays(w: list[str]) -> Term:
    """Finitely many relays are enough. Checked for relays of depth 1, with the overflow output
    ignored: the compiled machine accepts exactly the words w#reverse(w)."""
    accepted = compiled("palindromes", 1).run(w, check_depth=False, streaming=False).accepted
    return all_of([accepted]) == _mirrored(w)


CLAIMS = [
    entry("machines-simulate", SUPPORTS, _MACHINES, _LIMITS)(simulation("two heads", vector=False)),
    entry(
        "one-vector-head-suffices",
        SUPPORTS,
        "A vector relay is taken to be a scalar relay along one direction, so this only regroups "
        "the relays of the two heads.",
        _MACHINES,
    )(simulation("a single two-dimensional head", vector=True)),
    entry("head-is-a-stack", SUPPORTS, _LIMITS)(is_a_stack(stack_relays(2, DEPTH))),
    network_equals_table,
    counts,
    mirrors,
    busy_beavers,
    finite_relays,
    note(
        "finite-pal-is-finite-state",
        DERIVED,
        "With finitely many relays, finitely many tokens and no position encoding, the "
        "autoregressive loop is a finite automaton, so it cannot simulate every two-stack "
        "automaton.",
        "Argued: the next token depends only on the last token and on the relays' states. With a "
        "position encoding the question is left open.",
    ),
]
