from random import Random

import pytest

from attnproof.models import Builder, relu, where
from attnproof.models.domains.symbolic import Exact
from attnproof.models.terms.substitution import substitute
from attnproof.verify import invariant, prove, reals, words
from attnproof.verify.claims.recurrence import Recurrence
from attnproof.verify.runtime.limits import NotApplicableError


def dyck(owing=True, junk=None):
    net = Builder(alphabet="()")
    depth = net.attend("depth", value=net.embed("step", {"(": 1, ")": -1}), mask="causal")
    owed = net.attend("owed", value=relu(-depth), mask="causal")
    if junk:
        net.map("junk", junk(net.position("i")))
    return net.accept((depth == 0) & (owed == 0) if owing else depth == 0)


def bracket(s, c):
    height = s.height + where(c == "(", 1, -1)
    return {"height": height, "dipped": s.dipped | (height < 0)}


def recognises_dyck(model):
    @invariant(
        words("()", length=range(7)),
        model=model,
        start={"height": 0, "dipped": False},
        step=bracket,
        conclusion=lambda s: s.output == ((s.height == 0) & ~s.dipped),
    )
    def tracks(s):
        owed = s.total["owed"]
        return (s.total["depth"] == s.height) & (owed >= 0) & ((owed > 0) == s.dipped)

    return tracks


def test_dyck_is_proved_for_all_lengths():
    assert prove(recognises_dyck(dyck())).require().scope.all_sizes


def test_dyck_without_its_debt_is_refuted():
    assert prove(recognises_dyck(dyck(owing=False))).witness.input == [")", "("]


def test_a_model_that_is_undefined_at_a_late_position_is_not_proved():
    verdict = prove(recognises_dyck(dyck(junk=lambda i: 1 / (i - 500))))
    assert verdict.kind == "unknown"
    assert "positions seen = 499" in verdict.reason


@pytest.mark.parametrize(
    ("count", "outcome"),
    [
        (lambda mean, i: mean * i, None),
        (lambda mean, i: mean * i - relu(mean * i - 100), "fails"),
        (lambda mean, i: mean / (i - 100) * (i - 100) * i, "positions seen = 99"),
    ],
)
def test_counting_modulo_three(count, outcome):
    net = Builder(alphabet=[0, 1])
    mean = net.attend("mean", value=net.embed("bit", {1: 1}), mask="causal")

    @invariant(
        words([0, 1], length=range(4)),
        model=net.accept(count(mean, net.position("i")) % 3 == 0),
        start={"left": 0},
        step=lambda s, bit: {"left": (s.left + bit) % 3},
        conclusion=lambda s: s.output == (s.left == 0),
    )
    def tracks(s):
        return s.total["mean"] % 3 == s.left

    verdict = prove(tracks, timeout=20)
    assert outcome in verdict.reason if outcome else verdict.proved


def test_the_maximum_of_any_reals():
    net = Builder()
    x = net.input("x")
    model = net.output(net.attend("top", value=x, query=[1], key=[x], pooling="leftmost"))

    @invariant(
        reals(length=range(4)),
        model=model,
        start={"top": 0, "empty": True},
        step=lambda s, x: {"top": where(s.empty | (x > s.top), x, s.top), "empty": False},
        conclusion=lambda s: s.output == s.top,
    )
    def tracks(s):
        return (s.empty == (s.length == 0)) & (s.total["top"] == s.top) & (s.best["top"] == s.top)

    assert prove(tracks).proved


@pytest.mark.parametrize("pooling", ["average", "leftmost", "rightmost"])
@pytest.mark.parametrize("prefix", [(), ("^",)])
@pytest.mark.parametrize("last_mask", [None, "causal"])
def test_the_recurrence_agrees_with_the_model(pooling, prefix, last_mask):
    net = Builder(alphabet="abc", prefix=prefix)
    rank, i = net.embed("rank", {"a": -1, "b": -2, "c": -1}), net.position("i")
    ranked = net.attend("ranked", value=i, query=[2], key=[rank], pooling=pooling, mask="causal")
    even = net.attend("even", value=ranked * rank + 1, pooling=pooling, mask=last_mask)
    model = net.output(ranked, even + (net.length("n") if last_mask is None else 0))
    recurrence, word = Recurrence(model), Random(1).choices("abc", k=9)
    state = {key: x.value() for key, x in recurrence.transition("a")[0].items()}
    for length, letter in enumerate(word, 1):
        _, after, output = recurrence.transition(letter)
        assert substitute(output, state, Exact()) == model(word[:length])
        state = dict(zip(after, substitute(after.values(), state, Exact()), strict=True))


@pytest.mark.parametrize(
    ("finish", "reason"),
    [
        (lambda n, x: n.output(n.attend("h", value=x, query=[x], key=[x])), "depends on the query"),
        (lambda n, x: n.output(n.attend("h", value=x, mask="strict")), "mask"),
        (lambda n, x: n.output(n.attend("h", value=n.attend("g", value=x))), "later tokens"),
        (lambda n, x: n.output(n.attend("h", value=n.length("n"))), "later tokens"),
        (lambda n, x: n.output(n.attend("h", value=x), at="tokens"), "before the last"),
        (lambda n, x: n.output(1 / n.attend("h", value=x)), "undefined before"),
        (lambda n, x: n.output(x, at="first"), "first position"),
    ],
)
def test_a_model_that_is_no_recurrence_is_refused(finish, reason):
    net = Builder()
    with pytest.raises(NotApplicableError, match=reason):
        Recurrence(finish(net, net.input("x")))
