from pathlib import Path

import pytest

from attnproof.models import OFFSET, Builder, InputError, Mask, implies, where
from attnproof.verify import decoding, prove, words

AUTOMATON = (Path(__file__).parents[3] / "examples" / "chain_of_thought.py").read_text()
PROMPTS = words("ab", length=range(1, 4))


def test_the_automaton_is_proved_for_every_length(cli, tmp_path):
    (tmp_path / "automaton.py").write_text(AUTOMATON)
    result = cli("prove", "automaton.py", "--jobs", 1, "--json").result
    assert (result["verdict"], result["basis"]) == ("proved", "decided")
    assert result["scope"]["all_sizes"]


@pytest.mark.parametrize(
    ("slip", "verdict"),
    [("share * i - 1", "refuted"), ("share * i + relu(i - 99)", "unknown")],
)
def test_a_slip_in_it_is_not(cli, tmp_path, slip, verdict):
    text = AUTOMATON.replace("share * i", slip).replace("range(1, 7)", "range(1, 4)")
    (tmp_path / "slip.py").write_text(text)
    assert cli("prove", "slip.py", "--jobs", 1, "--json").result["verdict"] == verdict


def fetcher(**head):
    net = Builder("ab")
    return net.classify(net.attend("got", value=net.one_hot("token"), **head))


@pytest.mark.parametrize(
    ("head", "kind"),
    [
        ({"pooling": "leftmost"}, "proved"),
        ({"score": -OFFSET, "mask": "causal"}, "proved"),
        ({"pooling": "rightmost"}, "refuted"),
        ({"pooling": "leftmost", "mask": Mask(min_offset=-50)}, "unknown"),
        ({"score": where(OFFSET < -50, 100, -OFFSET)}, "unknown"),  # an average of tied keys
    ],
)
def test_it_repeats_the_first_token_for_ever(head, kind):
    @decoding(fetcher(**head), PROMPTS)
    def repeats(s):
        return implies(s.steps > 0, s.last == s.prompt[0])

    assert prove(repeats, jobs=1).kind == kind


@pytest.mark.parametrize(("gap", "kind"), [(1, "proved"), (0, "refuted")])
def test_counts_follow_what_is_written(gap, kind):
    net = Builder("ab")
    shares = net.attend("shares", value=net.one_hot("token"), mask="causal") * net.position("i")
    model = net.classify({"a": 2 * shares["b"] + 1, "b": 2 * shares["a"]})

    def lead(text):
        return text.count("b") - text.count("a")

    @decoding(model, PROMPTS, conclusion=lambda s: lead(s.text) <= s.prompt.length + gap - 1)
    def balances(s):
        return lead(s.text) <= s.prompt.length

    assert prove(balances, jobs=1).kind == kind


def test_a_head_may_read_another():
    def twice_back(offset):
        net = Builder("ab")
        before = net.attend("before", value=net.one_hot("token"), mask=Mask(offsets={-1}))
        return net.classify(net.attend("got", value=before, mask=Mask(offsets={offset})))

    for offset, kind in ((-1, "proved"), (0, "refuted")):
        stated = decoding(twice_back(offset), words("ab", length=4))(
            lambda s: implies(s.steps > 0, s.last == s.text[-4])
        )
        assert prove(stated, jobs=1).kind == kind


def test_undefined_values_bar_a_proof():
    net = Builder("ab")
    token = net.one_hot("token")
    net.map("unread", 1 / (net.position("i") - 70))
    assert prove(decoding(net.classify(token), PROMPTS)(lambda s: True), jobs=1).kind == "unknown"
    outside = decoding(fetcher(pooling="leftmost"), PROMPTS)(
        lambda s: s.prompt[where(s.steps > 70, s.steps, 0)].is_in("ab")
    )
    assert prove(outside, jobs=1).kind == "unknown"


def test_the_unknown_names_a_head_that_is_out_of_reach():
    stated = decoding(fetcher(score=OFFSET, pooling="softmax"), PROMPTS)(lambda s: True)
    assert "head 'got' is pooled by softmax" in prove(stated, jobs=1).reason


def test_bad_statements_are_errors():
    model = fetcher(pooling="leftmost")
    with pytest.raises(InputError, match="not in the alphabet"):
        decoding(model, PROMPTS, then=["c"])
    with pytest.raises(InputError, match="length is unknown"):
        prove(decoding(model, PROMPTS)(lambda s: len(s.text) > 0), jobs=1)
