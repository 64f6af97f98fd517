"""Chain of thought runs an automaton (after Merrill and Sabharwal, 2024).

Step t fetches letter t of the prompt and writes the next state. The letters are a swap and a
rotation of three states, so the automaton tracks a product of permutations.
"""

from attnproof.models import Builder, relu, total, where
from attnproof.verify import decoding, words

STATES = ["q0", "q1", "q2"]
MOVES = {"s": ["q1", "q0", "q2"], "r": ["q1", "q2", "q0"]}
ARROWS = [(q, c, new) for c in MOVES for q, new in zip(STATES, MOVES[c], strict=True)]

net = Builder([*MOVES, *STATES], name="automaton")
token, i = net.one_hot("token"), net.position("i")
square = net.map("square", i * i)
share = net.attend("share", value=total(token[q] for q in STATES), mask="causal")
t = net.map("t", share * i)
letter = net.attend("letter", value=token, query=[2 * t, -1], key=[i, square], mask="causal")
automaton = net.classify(
    {
        to: total(relu(token[q] + letter[c] - 1) for q, c, new in ARROWS if new == to)
        for to in STATES
    }
)


def move(s):
    state = "q0"
    for q, c, new in ARROWS:
        state = where((s.state == q) & (s.prompt[s.steps] == c), new, state)
    return {"state": state}


@decoding(
    automaton,
    words(MOVES, length=range(1, 7)),
    then=["q0"],
    steps=lambda n: n,
    start={"state": "q0"},
    step=move,
)
def holds_the_state(s):
    """After t steps, the last token is the automaton's state after t letters."""
    return s.last == s.state
