"""Each route proves a right model, and refutes one that first goes wrong on a long word."""

from fractions import Fraction
from html import unescape

import pytest

from attnproof.models import OFFSET, Builder, Relay, at_key, minimum, where
from attnproof.verify import (
    Conformance,
    ModelEquivalence,
    assume,
    claim,
    fuzz,
    integers,
    lemma,
    prove,
    reals,
    words,
)
from attnproof.verify.lengths import automata
from attnproof.verify.runtime.limits import InternalError


def about(model, holds):
    return claim(w=words(model.embedding.alphabet, length="all"))(lambda w: holds(w, model(w)))


def decided(stated, method=None, **options):
    return prove(stated, "all", method=method, jobs=1, **options)


def flip_flop(gap):
    net = Builder("01-", suffix=["EOS"])
    writes, bit = net.embed("writes", {"0": 1, "1": 1}), net.embed("bit", {"1": 1})
    score = gap * at_key(writes) + OFFSET if gap else at_key(writes)
    model = net.positive(net.attend("got", value=bit, score=score, pooling="rightmost"))
    return about(model, lambda w, out: out == w.matches(".*1-*"))


def majority(threshold, **markers):
    net = Builder([0, 1], **markers)
    mean = net.attend("mean", value=net.embed("vote", {0: -1, 1: 1}))
    return net.accept(mean > threshold, at="first")


def reverse(cap):
    net = Builder("ab")
    i, n = net.position("i"), net.length("n")
    target = (minimum(n, cap) if cap else n) + 1 - i
    got = net.attend("got", value=net.one_hot("t"), query=[2 * target, -1], key=[i, i * i])
    return Conformance(net.classify(got, at="tokens"), "reverse")


@pytest.mark.parametrize(
    ("method", "right", "wrong", "length"),
    [
        ("automaton", flip_flop(0), flip_flop(60), 60),
        (
            "counters",
            Conformance(majority(0, prefix=["CLS"]), "majority"),
            Conformance(majority(Fraction(1, 60), prefix=["CLS"]), "majority"),
            59,
        ),
        ("positions", reverse(None), reverse(60), 61),
    ],
)
def test_each_route(method, right, wrong, length):
    proof = decided(right, method)
    assert (proof.kind, proof.basis, proof.scope.all_sizes) == ("proved", "decided", True)
    assert proof.sizes[0].details["certificate"]["route"] == method
    witness = decided(wrong, method).witness
    assert (len(witness.input), witness.shortest) == (length, method == "automaton")


def test_an_automaton_that_drops_a_word_fails_its_check(monkeypatch):
    minimal = automata._minimal

    def without_zeros(automaton, work):
        made = minimal(automaton, work)
        return made._replace(moves=[{x: to for x, to in row.items() if x} for row in made.moves])

    monkeypatch.setattr(automata, "_minimal", without_zeros)
    with pytest.raises((InternalError, KeyError)):
        decided(flip_flop(0), "automaton")


@pytest.mark.parametrize(("slope", "kind"), [(1, "proved"), (Fraction(69, 100), "refuted")])
def test_a_softmax_that_fades(slope, kind):
    net = Builder("ab")
    vote = net.embed("vote", {"a": 1, "b": -1})
    got = net.attend("got", value=vote, score=slope * OFFSET, pooling="softmax", mask="causal")
    assert decided(about(net.accept(got > 0), lambda w, out: out == (w[-1] == "a"))).kind == kind


@pytest.mark.parametrize("method", ["automaton", "counters", "positions"])
def test_a_tie_or_a_late_division_by_zero_is_never_proved(method):
    net = Builder("ab")
    i = net.position("i")
    tied = net.classify({"x": where(i == 40, 0, 1), "y": 0})
    assert not decided(about(tied, lambda w, out: out == "x"), method).proved
    net.map("unread", 1 / where(i == 40, 0, 1))
    assert not decided(about(net.accept(i > 0), lambda w, out: out), method).proved


def test_a_greatest_length_gives_unknown():
    net = Builder("a", max_length=80)
    stated = about(net.accept(net.position("i") > 0), lambda w, out: out)
    assert "greatest length" in decided(stated, "counters").reason


def test_models_with_other_markers_are_compared():
    assert decided(
        ModelEquivalence(majority(0), majority(0, prefix=["A", "B"], suffix=["C"]))
    ).proved


@pytest.mark.parametrize(("beta", "kind"), [(0, "proved"), (Fraction(1, 2), "refuted")])
def test_a_relay_on_real_samples(beta, kind):
    net = Builder()
    model = net.positive(net.preisach("on", signal=net.input("x"), relays=[Relay(1, beta)]))

    def holds(w):
        return model(w) == w.fold(False, lambda on, x: (x >= 1) | (on & (x > 0)))

    assert decided(claim(w=reals(length="all"))(holds), "counters").kind == kind


@pytest.mark.parametrize(("slip", "kind"), [(0, "proved"), (1, "refuted")])
def test_a_lemma_joins_two_routes(slip, kind):
    net = Builder("ab")
    a, i = net.embed("a", {"a": 1}), net.position("i")
    ever = net.attend("ever", value=a, query=[1], key=[a], pooling="rightmost", mask="causal")
    late = net.map("late", net.attend("share", value=ever, mask="causal") * i)
    counter = net.output(late)
    model = net.output(net.attend("got", value=i, query=[2 * late, -1], key=[i, i * i]))

    def holds(w):
        count = counter(w)
        in_range = (count % 1 == 0) & (count >= slip) & (count <= w.length)
        return lemma(in_range, then=model(w) == where(count > 0, count, 1))

    assert decided(claim(w=words("ab", length="all"))(holds)).kind == kind


def test_the_checks_are_saved_and_the_invariant_is_shown(cli, root, tmp_path):
    model = f"{root}/examples/dyck1.py::dyck1"
    flags = ["--size=all", "--method=counters", "--emit-smt=q", "--report=r.md", "--json"]
    assert cli("check", model, "--spec", "dyck1", *flags).result["scope"]["all_sizes"]
    assert len(list((tmp_path / "q").glob("*.smt2"))) == 3
    assert "count(')') = count('(')" in (tmp_path / "r.md").read_text()


def test_the_automaton_is_drawn_and_its_values_are_named(cli, files, tmp_path):
    text = """
    from attnproof.models import Builder
    from attnproof.verify import claim, words
    net = Builder("ab")
    model = net.accept(net.embed("a", {"a": 1}) > 0)
    @claim(w=words("ab", length="all"))
    def ends_in_a(w): return model(w) == w.matches(".*a")
    """
    files({"c.py": text})
    assert cli("prove", "c.py", "--report=r.html").status == 0
    page = unescape((tmp_path / "r.html").read_text())
    assert all(part in page for part in ("<svg", "matches('.*a')", "output of model"))


@pytest.mark.parametrize(("pooling", "kind"), [("rightmost", "proved"), ("leftmost", "refuted")])
def test_a_pointer_that_is_doubled(pooling, kind):
    """A position points just past the latest earlier copy of its token, or else to 0."""
    net = Builder("ab")
    token, i = net.one_hot("token"), net.position("i")
    before = net.attend("before", value=token, score=OFFSET, mask="strict")
    how = {"query": token, "key": before, "mask": "causal", "pooling": pooling}
    place, a, b = net.attend("hit", value=[i, *before], **how)
    once = net.map("once", where(a * token["a"] + b * token["b"] == 1, place, 0))
    twice = net.attend("twice", value=once, query=[2 * once, -1], key=[i, i * i], mask="causal")
    model = net.output(where(once == 0, 0, twice))

    def holds(w, first, second):
        def at(k):
            return w[where((k >= 1) & (k <= w.length), k - 1, 0)]

        def points(source, to):
            none_later = w.every_position(
                lambda k: (k + 2 <= to) | (k + 2 > source) | (w[k] != at(source))
            )
            return none_later & (
                (to == 0) | (to >= 2) & (to <= source) & (at(to - 1) == at(source))
            )

        assume(points(w.length, first) & points(first, second))
        return model(w) == second

    stated = claim(w=words("ab", length="all"), first=integers(0), second=integers(0))(holds)
    assert decided(stated, "positions").kind == kind


def test_fuzz_tries_long_patterns():
    stated = about(majority(Fraction(1, 30)), lambda w, out: out == (w.count(1) > w.count(0)))
    assert len(fuzz(stated, examples=60).witness.input) == 33


def test_a_backward_remainder_by_a_fraction_is_not_taken_for_whole():
    net = Builder("a")
    how = {"start": 0, "step": lambda s, x: (s + x) % Fraction(41, 2), "backward": True}
    model = net.output(net.scan("s", signal=net.embed("one", {"a": 1}), **how), at="first")
    assert not decided(about(model, lambda w, out: out % 1 == 0), "counters").proved


def test_a_sum_before_its_step_beside_a_marker():
    net = Builder("ab", prefix=["BOS"])
    how = {"start": 0, "step": lambda s, x: s + x, "output": lambda s, x: s}
    model = net.output(net.scan("s", signal=net.embed("a", {"a": 1}), **how))
    stated = about(model, lambda w, out: out == w.count("a") - (w[-1] == "a"))
    assert decided(stated, "positions").proved
