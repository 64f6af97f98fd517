"""A model steps a random automaton through its prompt, sometimes with a slip that shows late."""

from random import Random
from typing import Any

from attnproof.models import Builder, Mask, relu, total, where
from attnproof.verify import decoding, words
from campaign.case import Case, Input, inputs_of

_STATES = ("p", "q")
_LONGEST = 4


def chain_of_thought(random: Random) -> Case:
    arrows = [(q, c, random.choice(_STATES)) for q in _STATES for c in "ab"]
    slip = random.choice((None, None, None, "late", "between", "window", "ahead"))
    markers = random.choice(([], ["BOS"]))
    pooling: Any = random.choice(("average", "leftmost", "rightmost"))
    mask: Any = Mask(max_offset=0, min_offset=-3) if slip == "window" else "causal"

    net = Builder(["a", "b", *_STATES], prefix=markers)
    token, i = net.one_hot("token"), net.position("i")
    square = net.map("square", i * i)
    share = net.attend("share", value=token["p"] + token["q"], mask=random.choice((None, "causal")))
    t = net.map("t", share * (i + len(markers)))
    twice = 2 * t + {"late": relu(t - 3), "between": -1, "ahead": 2}.get(slip or "", 0)
    sides: dict[str, Any] = {"query": [twice, -1], "key": [i, square]}
    letter = net.attend("letter", value=token, mask=mask, pooling=pooling, **sides)
    model = net.classify(
        {
            to: total(relu(token[q] + letter[c] - 1) for q, c, new in arrows if new == to)
            for to in _STATES
        }
    )

    def move(s: Any) -> dict[str, object]:
        state: Any = "p"
        for q, c, new in arrows:
            state = where((s.state == q) & (s.prompt[s.steps] == c), new, state)
        return {"state": state}

    prompts = words("ab", length=range(1, 3))
    stated = decoding(
        model, prompts, then=["p"], steps=lambda n: n, start={"state": "p"}, step=move
    )(lambda s: s.last == s.state)
    assert stated.bounded is not None
    inputs: list[Input] = []
    for length in range(1, _LONGEST + 1):
        inputs += inputs_of(stated.bounded.problem({"length": length}), random, 0)
    return Case(stated.problem({}), inputs, ())
