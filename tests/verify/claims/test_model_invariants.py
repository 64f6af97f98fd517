from fractions import Fraction
from random import Random

import pytest

from attnproof.models import OFFSET, Builder, Mask, Relay, at_key, relu, where
from attnproof.models.domains.symbolic import Exact
from attnproof.models.terms.substitution import substitute
from attnproof.verify import invariant, prove, reals, words
from attnproof.verify.claims.recurrence import Recurrence
from attnproof.verify.methods import strengthening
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
    verdict = prove(recognises_dyck(dyck(junk=lambda i: 1 / (i - 500))), method="induction")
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

    verdict = prove(tracks, timeout=20, method="induction")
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


MASKS = [None, "causal", "strict", "future", "strict future", Mask(hidden_last=1)]
MASKS += [Mask(max_offset=2), Mask(max_offset=0, hidden_last=1), Mask(min_offset=0, max_offset=0)]


def random_model(random):
    markers = {side: random.choice([[], ["^"], ["^", "$"]]) for side in ("prefix", "suffix")}
    net = Builder(alphabet="abc", **markers)
    rank = net.embed("rank", {"a": -1, "b": -2, "c": 1}) + 3
    got = [rank, net.position("i")]
    got.append(net.scan("half", signal=rank, start=1, step=lambda s, x: s / 2 + x))
    for k, masks in enumerate([MASKS[:3], MASKS]):
        how = {"pooling": random.choice(["average", "leftmost", "rightmost"])}
        how["score"] = random.choice([0, at_key(rank), at_key(rank) + OFFSET / 2, -OFFSET])
        value = random.choice(got) + rank
        got.append(net.attend(f"h{k}", value=value, mask=random.choice(masks), **how))
    at = random.choice(["first", "last", "last", "tokens", "all_but_prefix"])
    return net.output(*got, *[net.length("n")] * random.randrange(2) if at == "last" else (), at=at)


def test_the_recurrence_agrees_with_the_model():
    followed = set()
    for random in map(Random, range(160)):
        model, word = random_model(random), random.choices("abc", k=5)
        try:
            recurrence = Recurrence(model)
        except NotApplicableError:
            continue
        followed.add((model.readout.positions, model.heads()[-1].mask))
        names = [x.payload for x in recurrence.state.values()]
        state = [x.value() for x in recurrence.transition("a", "a").start.values()]
        for length, letter in enumerate(word, 1):
            move, values = (
                recurrence.transition(letter, word[0]),
                dict(zip(names, state, strict=True)),
            )
            output = model(word[:length])
            output = output[-1] if model.readout.per_position else output
            assert substitute(move.scores, values, Exact()) == list(output)
            state = substitute(move.after.values(), values, Exact())
    assert len(followed) >= 15


def by_induction(model, holds, conclusion, **machine):
    stated = invariant(words("ab", length=range(3)), model=model, conclusion=conclusion, **machine)
    return prove(stated(holds), method="induction", jobs=1)


LEAD = {"start": {"lead": 0}, "step": lambda s, c: {"lead": s.lead + where(c == "a", 1, -1)}}


@pytest.mark.parametrize("at", ["first", "last"])
@pytest.mark.parametrize(("bias", "proved"), [(Fraction(1, 2), True), (0, False)])
def test_markers_and_an_argmax(at, bias, proved):
    """With no bias the labels tie when a leads by 20, and no shorter word shows it."""
    net = Builder("ab", prefix=["BOS"], suffix=["EOS"])
    lead = net.attend("mean", value=net.embed("vote", {"a": 1, "b": -1})) * (net.length("n") + 2)
    verdict = by_induction(
        net.classify({"far": lead + bias, "near": 20}, at=at),
        lambda s: s.total["mean"] == s.lead,
        lambda s: (s.output == "far") == (s.lead >= 20),
        **LEAD,
    )
    assert verdict.proved == proved


@pytest.mark.parametrize(("place", "proved"), [(0, True), (30, False)])
def test_a_value_that_is_undefined_only_at_the_end_marker(place, proved):
    net = Builder("ab", suffix=["EOS"])
    end, i = net.embed("end", {"EOS": 1}), net.position("i")
    net.map("junk", 1 / (1 - end * where(i == place, 1, 0)))
    model = net.output(i, at="tokens")
    assert by_induction(model, lambda s: True, lambda s: s.length > 0).proved == proved


@pytest.mark.parametrize(("letter", "proved"), [("a", True), ("b", False)])
def test_a_model_that_is_read_at_its_first_token(letter, proved):
    net = Builder("ab")
    a = net.embed("a", {"a": 1})
    verdict = by_induction(
        net.accept((a == 1) & (net.attend("mean", value=a) < Fraction(1, 20)), at="first"),
        lambda s: (
            (s.total["mean"] == s.ones)
            & ((s.length == 0) | (s.began == (s.first == "a")))
            & (s.n == s.length)
        ),
        lambda s: s.output == ((s.began == (letter == "a")) & (20 * s.ones < s.n)),
        start={"n": 0, "ones": 0, "began": False},
        step=lambda s, c: {
            "n": s.n + 1,
            "ones": s.ones + (c == "a"),
            "began": where(s.n == 0, c == "a", s.began),
        },
    )
    assert verdict.proved == proved


@pytest.mark.parametrize(("beta", "proved"), [(-5, True), (-6, False)])
def test_a_relay_behind_a_strict_head(beta, proved):
    net = Builder("ab")
    mean = net.attend("mean", value=net.embed("vote", {"a": 1, "b": -1}), mask="strict")
    on = net.preisach("on", signal=mean * (net.position("i") - 1), relays=[Relay(5, beta)])
    verdict = by_induction(
        net.positive(on),
        lambda s: (s.total["mean"] == s.lead) & (s.state["on"] == s.on),
        lambda s: s.output == s.on,
        start={"lead": 0, "on": False},
        step=lambda s, c: LEAD["step"](s, c) | {"on": (s.lead >= 5) | (s.on & (s.lead > -5))},
    )
    assert verdict.proved == proved


@pytest.mark.parametrize(("top", "proved"), [(2, True), (1, False)])
def test_the_bounds_of_a_total_are_supplied(top, proved):
    net = Builder("ab")
    share = net.attend("share", value=net.embed("x", {"a": 2}), mask="causal")
    model = net.output(net.attend("again", value=relu(share - 1), mask="causal"), share)
    verdict = by_induction(
        model, lambda s: True, lambda s: (s.output[0] >= 0) & (s.output[1] <= top)
    )
    assert verdict.proved == proved


@pytest.mark.parametrize(
    ("least", "holds", "kind"),
    [
        (50, lambda s: s.x <= 3 * (s.total["late"] + s.a), "proved"),
        (100, lambda s: s.x <= 3 * (s.total["late"] + s.a), "refuted"),
        (100, lambda s: s.x <= 150, "refuted"),
    ],
)
def test_an_invariant_is_a_lemma_for_a_model_with_a_window(least, holds, kind, monkeypatch):
    """The search alone has no bound with a factor of 3, so its turn is skipped."""
    monkeypatch.setattr(strengthening, "_ALONE_SECONDS", 0)
    net = Builder("ab")
    earlier = net.attend("earlier", value=net.embed("a", {"a": 1}), mask=Mask(offsets={-1}))
    late = net.attend("late", value=earlier, mask="causal") * net.position("i")
    stated = invariant(
        words("ab", length=range(3)),
        model=net.accept(late >= least),
        start={"x": 0, "a": 0},
        step=lambda s, c: {
            "a": where(c == "a", 1, 0),
            "x": where(c == "a", s.x + 3, relu(s.x - 1)),
        },
        conclusion=lambda s: (s.x <= 150) | (s.output == 1),
    )
    verdict = prove(stated(holds), jobs=1)
    assert (verdict.kind, verdict.sizes[0].method) == (kind, "strengthening")


def test_a_weak_invariant_is_enough_if_the_search_needs_none():
    weak = invariant(
        words("()", length=range(3)),
        model=dyck(),
        start={"height": 0, "dipped": False},
        step=bracket,
        conclusion=lambda s: s.output == ((s.height == 0) & ~s.dipped),
    )(lambda s: s.total["depth"] == s.height)
    assert prove(weak, method="induction").kind == "unknown"
    assert "did not need the invariant" in prove(weak).require().sizes[0].notes[0]


@pytest.mark.parametrize(
    ("finish", "reason"),
    [
        (lambda n, x: n.output(n.attend("h", value=x, query=[x], key=[x])), "depends on the query"),
        (lambda n, x: n.output(n.attend("h", value=x, mask=Mask(min_offset=-2))), "window"),
        (lambda n, x: n.output(n.attend("h", value=n.attend("g", value=x))), "later tokens"),
        (lambda n, x: n.output(n.attend("h", value=n.length("n"))), "later tokens"),
        (lambda n, x: n.output(n.attend("h", value=x), at="tokens"), "before the last"),
        (lambda n, x: n.output(1 / n.attend("h", value=x)), "undefined before"),
        (
            lambda n, x: n.output(n.attend("h", value=x, mask="strict future"), at="first"),
            "first position",
        ),
    ],
)
def test_a_model_that_is_no_recurrence_is_refused(finish, reason):
    net = Builder()
    with pytest.raises(NotApplicableError, match=reason):
        Recurrence(finish(net, net.input("x")))
