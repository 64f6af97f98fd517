"""An exported statement holds of just those words on which the claim, run plainly, holds."""

from fractions import Fraction
from itertools import product
from random import Random

import pytest

from attnproof.models import Builder, relu, where
from attnproof.verify import assume, claim, prove, words
from attnproof.verify.lean import sized
from attnproof.verify.lean.bodies import body_of
from attnproof.verify.lean.exporting import theorem_for
from attnproof.verify.lean.open_words import Reading
from attnproof.verify.lean.syntax import conjunction, letter, letter_type, listed
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.lean.unsized import claim_on_a_word

ALPHABET = "abc"
LENGTHS = (2, 4)
DECIDABLE = """\
instance {α} [DecidableEq α] (r : Regex α) (u) : Decidable (Matches r u) :=
  decidable_of_iff ((u.foldl allAfter [r]).any (·.nullable))
    ((matches_after [r] u).symm.trans (by simp))"""


def model(kind, at):
    """Each read position gives something else, and the two labels can tie."""
    net = Builder(alphabet=ALPHABET, prefix=["BOS"], suffix=["EOS"])
    x = net.embed("x", {"a": 1, "b": -1, "BOS": 1, "EOS": Fraction(-1, 4)})
    y = net.map("y", net.attend("mean", value=x) * net.length("n") + x * net.position("i") - 1)
    if kind == "argmax":
        return net.classify({"a": y, "b": 0}, at=at)
    if kind == "accept":
        return net.accept(y > 0, at=at)
    return net.positive(y, at=at) if kind == "positive" else net.output(y, at=at)


def read_out(kind, at):
    own = model(kind, at)

    def is_high(y):
        return y > 0 if kind == "value" else y == ("a" if kind == "argmax" else 1)

    if at in ("first", "last"):
        return lambda w: is_high(own(w))
    return lambda w: is_high(own(w)[-1]) == is_high(own(w)[0])


def dividing():
    net = Builder(alphabet=ALPHABET)
    share = net.attend("share", value=net.embed("a", {"a": 1}), mask="causal")
    own = net.output(net.map("inverse", 1 / share))
    return lambda w: own(w) > 0


def assuming(w):
    assume(w[0] != w[-1])
    return w.count("a") > 0


FORMS = [
    lambda w: w.count("a") > w.count("b") + w[:-1].count(w[0]) - 1,
    lambda w: w.matches("[ab]+c?|(ca){1,2}"),
    lambda w: w.every_prefix(lambda p: p.count("a") > p.count("b")),
    lambda w: w[1:].every_prefix(lambda p: (p[-1] != "c") & (p.length < 3)),
    lambda w: w[1:].every_position(lambda k: w[k + 1] != w[k]),
    lambda w: w.every_position(lambda k: w.count(w[k]) > 1),
    lambda w: w[1:] == w[:-1],
    lambda w: w.sorted() == w,
    lambda w: w.every_position(lambda k: w[where(k > 0, k - 1, 0)] != "c"),
    lambda w: w.every_position(lambda k: w[k - where(w[k] == "a", 1, 0)] != "c"),
    lambda w: w[where(w[0] == "a", 3, w.length - 1)] == w[relu(w.length - 3)],
    lambda w: w[1:][::-1] == w[:-1],
    lambda w: w[:-1][::-1][::-1][0] == w[::-1][0],
    lambda w: w[:-1][::-1].fold("a", lambda s, c: where(c == "c", s, c)) == w[1:][::-1][-1],
    lambda w: w[1:].every_position(lambda k: w[w.length - 2 - k] != w[::-1][k]),
    lambda w: w.fold(("c", 0), lambda s, c: (c, s[1] + where(s[0] == c, 1, 0)))[1] == 1,
    lambda w: w.fold(0, lambda s, c: 1 / (s + where(c == "b", 0, 1))) != 7,
    lambda w: w[:-1].every_prefix(lambda p: p.fold(0, lambda s, c: 1 / where(c == "b", 0, 1)) < 7),
    lambda w: 1 / w.count("a") > 0,
    assuming,
    dividing(),
]
READ_OUTS = [
    read_out(kind, at)
    for kind in ("value", "accept", "positive", "argmax")
    for at in ("first", "last", "tokens", "all_but_prefix")
]


def samples(stated, length, random):
    """A word on which it holds and one on which it does not, as far as there are any."""
    problem, points = stated.problem({"length": length}), list(product(range(3), repeat=length))
    random.shuffle(points)
    return {
        problem.replay(point).status in ("holds", "excluded"): listed(
            letter(ALPHABET[k]) for k in point
        )
        for point in points
    }


def for_every_length(stated):
    """The source of a predicate `holds_1`, as each kind of export states it."""
    reading = Reading(ALPHABET, min(LENGTHS))
    text = reading.atoms.text(claim_on_a_word(reading, body_of(stated)[1]))
    size = max(LENGTHS) + 2
    for name, top in reading.labels.items():  # a choice of labels is the bits of a number
        top = top.replace("∀ i : Nat,", "∀ i : Nat, i < w.length + 2 →")
        text = f"∀ b < 2 ^ {size}, ({top}) → {text}".replace(name, "(b >>> · % 2)")
    holds = f"abbrev holds_1 (w : List Letter) : Prop := {text}"
    return "\n".join([letter_type(ALPHABET), *reading.definitions, holds])


def for_one_length(stated):
    return sized.listing([stated.problem({"length": min(LENGTHS)})]).statement


@pytest.mark.slow
@pytest.mark.parametrize("functions", [FORMS, READ_OUTS], ids=["forms", "read-outs"])
def test_a_statement_says_what_its_claim_says(rejection, functions):
    random, sources = Random(0), [DECIDABLE]
    for function in functions:
        stated = claim(w=words(ALPHABET, length=LENGTHS))(function)
        short, long = (samples(stated, length, random) for length in LENGTHS)
        assert {*short, *long} == {True, False}
        for source, cases in (
            (for_every_length(stated), [*short.items(), *long.items()]),
            (for_one_length(stated), short.items()),
        ):
            name = f"Case{len(sources)}"
            values = conjunction(f"{'¬' * (not x)}holds_1 {w}" for x, w in cases)
            checked = f"example : {values} := by decide +kernel"
            sources.append(f"namespace {name}\n{source}\n{checked}\nend {name}")
    statement = "\n".join([*sources, "def statement : Prop := True"])
    theorem = Theorem(("Automata",), statement, (), "theorem verdict : statement := trivial")
    assert rejection(theorem) is None


def counting_its_calls(form):
    def function(w):
        seen = []
        return form(w, lambda *_: seen.append(1) or len(seen) <= 4)

    return function


@pytest.mark.parametrize(
    "function",
    [
        counting_its_calls(lambda w, own: w.every_position(own)),
        counting_its_calls(lambda w, own: w.every_prefix(own)),
        counting_its_calls(lambda w, own: w.fold(True, own)),
        lambda w: w[1:].every_position(lambda k: assume(w[0] == "a") or True),
    ],
)
def test_a_function_whose_calls_differ_is_not_read_once_for_all(function):
    stated = claim(w=words(ALPHABET, length=range(1, 3)))(function)
    text = theorem_for(stated, prove(stated, jobs=1)).statement
    assert "w.length = 1" in text
    assert "w.length = 2" in text
