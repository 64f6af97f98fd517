import re
from itertools import product

import pytest

from attnproof.models import InputError, implies, where
from attnproof.models.terms.regular import dfa_of
from attnproof.verify import assume, claim, integers, prove, words


def decided(holds, size, least=1, **spaces):
    stated = claim(w=words("ab", length=range(least, 5)), **spaces)(holds)
    return prove(stated, size, jobs=1, timeout=60)


@pytest.mark.parametrize(
    "pattern",
    ["(ab)*", "a*|b+a?", "(a|bb){1,2}.", "[^a]*", "^(a*b*)*a$", "(a?){2,}b", "(?i)A*?", ""],
)
def test_a_pattern_means_what_it_does_in_python(pattern):
    dfa = dfa_of(pattern, "ab")
    for word in (w for n in range(7) for w in product(range(2), repeat=n)):
        state = 0
        for letter in word:
            state = dfa.moves[state][letter]
        text = "".join("ab"[k] for k in word)
        assert (state in dfa.accepting) == bool(re.fullmatch(pattern, text)), text


@pytest.mark.parametrize("pattern", [r"(a)\1", "a(?=b)", "a*+a", "a^b", "("])
def test_what_is_not_regular_is_refused(pattern):
    with pytest.raises(InputError):
        dfa_of(pattern, "ab")


def flips(w):
    def step(state, c):
        return {"odd": ~state["odd"], "n": [state["n"][0] + (c == "a")]}

    end = w.fold({"odd": False, "n": [0]}, step)
    return (end["odd"] == (w.length % 2 == 1)) & (end["n"][0] == w.count("a"))


@pytest.mark.parametrize("size", [None, "all"])
@pytest.mark.parametrize(
    "holds",
    [
        flips,
        lambda w: w.every_prefix(lambda p: p.count("b") == 0) == w.matches("a*"),
        lambda w: w.every_position(lambda k: w[k] == w[0]) == w.matches("a*|b*"),
        lambda w: w.every_prefix(lambda p: p[-1] == "a") == (w[::-1] == w) & w.matches("a*"),
    ],
)
def test_the_forms_agree_with_each_other(holds, size):
    verdict = decided(holds, size)
    assert (verdict.kind, verdict.scope.all_sizes) == ("proved", size == "all")


@pytest.mark.parametrize("size", [None, "all"])
def test_an_index_outside_the_word_bars_a_proof(size):
    def either(w, k):
        return (w[k] == "a") | (w[k] != "a")

    def inside(w, k):
        assume(k < w.length)
        return either(w, k)

    stated = claim(w=words("ab", length=range(1, 4)), k=integers(0, 1))(either)
    assert "an index is outside its word" in prove(stated, size, jobs=1, timeout=4).reason
    assert decided(inside, size, k=integers(0, 1)).proved


def test_two_positions_are_not_taken_for_one():
    def constant(w):
        return w.every_position(lambda i: w.every_position(lambda j: w[i] == w[j]))

    assert decided(constant, "all").witness.input == ["a", "b"]


def pairs(w, holds):
    return w.every_position(lambda i: w.every_position(lambda j: holds(i, j)))


def by(method, holds, seconds=60):
    return prove(claim(w=words("ab", length="all"))(holds), method=method, jobs=1, timeout=seconds)


@pytest.mark.parametrize("method", ["counters", "positions"])
@pytest.mark.parametrize(("slips", "kind"), [(True, "refuted"), (False, "proved")])
def test_two_indices_at_once(method, slips, kind):
    def holds(w):
        late = slips and w.length > 2
        same = w.every_position(lambda k: (w[k] == w[0]) | late)
        return implies(same, pairs(w, lambda i, j: w[i] == w[j]))

    assert by(method, holds).kind == kind


def test_an_inner_prefix_and_a_third_index():
    def counted(w):
        return w.every_position(lambda k: w.every_prefix(lambda p: p.count("a") + k < 2 * w.length))

    def transitive(w):
        def at(i, j):
            return w.every_position(
                lambda k: implies((w[i] == w[j]) & (w[j] == w[k]), w[i] == w[k])
            )

        return pairs(w, at)

    assert by("counters", counted).proved
    assert by("positions", transitive).proved


def stateful(w):
    first = [True]

    def outer(i):
        was, first[0] = first[0], False
        return w.every_position(lambda j: (w[i] == w[j]) | (not was))

    return w.every_position(outer)


def has_a_twin(w):
    """Each position has another with its token. One twin cannot serve them all."""
    return w.every_position(lambda i: ~w.every_position(lambda j: (i == j) | (w[i] != w[j])))


@pytest.mark.parametrize("method", ["counters", "positions"])
@pytest.mark.parametrize(
    "holds",
    [
        stateful,
        lambda w: ~pairs(w, lambda i, j: w[i] == w[j]) | (w.length < 3),
        lambda w: ~has_a_twin(w) | (w.length < 3),
        lambda w: has_a_twin(w) | (w.length < 3),
        lambda w: pairs(w, lambda i, j: (w[where(i == 40, i + j, 0)] == "a") | True),
        lambda w: w.every_prefix(lambda p: pairs(w, lambda i, j: i + j < p.length + 60)),
    ],
)
def test_a_false_claim_about_two_indices_is_never_proved(method, holds):
    assert not by(method, holds, 3).proved


def test_len_gives_unknown_at_the_line():
    verdict = prove(claim(w=words("a", length="all"))(lambda w: len(w) > 0), timeout=3, jobs=1)
    assert verdict.kind == "unknown"
    assert re.search(r"test_forms.py:\d+: .*w\.length", verdict.reason)


def test_the_least_length_counts():
    assert decided(lambda w: w.length >= 3, "all", least=3).proved
    assert decided(lambda w: w.length >= 1, "all", least=0).witness.input == []
    assert decided(lambda w: where(w.length == 70, 0, 1) == 1, "all").witness.shortest


def test_assumptions_that_no_word_meets_prove_nothing():
    def vacuous(w):
        assume(w.count("a") > w.length)
        return w.length < 0

    assert decided(vacuous, "all").kind == "unknown"


def test_a_function_that_keeps_state_is_not_taken_for_pure():
    def rebinding(w):
        run = 0

        def short(k):
            nonlocal run
            run = run + 1
            return run <= 20

        return w.every_position(short)

    def appending(w):
        seen = []
        return w.every_prefix(lambda p: seen.append(p) or len(seen) <= 20)

    class Tally:
        __slots__ = ("n",)

        def short(self, k):
            self.n += 1
            return self.n <= 20

    def in_a_slot(w):
        tally = Tally()
        tally.n = 0
        return w.every_position(tally.short)

    for holds in (rebinding, appending, in_a_slot):
        stated = claim(w=words("a", length="all"))(holds)
        assert "keep that state in w.fold" in prove(stated, method="automaton").reason


def test_two_lengths_give_unknown():
    stated = claim(u=words("ab", length="all"), v=words("ab", length=3))(lambda u, v: v.length == 3)
    assert "one length" in prove(stated).reason


def test_an_assumption_is_defined_everywhere_and_made_once():
    def hidden(w):
        assume(w.every_position(lambda k: 0 / (k - 40) + (w[k] == "a") > 0))
        return w[0] == "a"

    def in_an_empty_slice(w):
        return w[40:].every_position(lambda k: assume(w.length < 30) or True) & (w.length < 30)

    for holds in (hidden, in_an_empty_slice):
        assert not prove(claim(w=words("ab", length="all"))(holds), method="counters").proved
