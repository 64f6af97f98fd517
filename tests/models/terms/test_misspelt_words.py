"""A word that can never match makes its negation true, so a misspelt one is an error."""

import pytest

from attnproof.models import InputError
from attnproof.verify import claim, prove, words


def decided(alphabet, holds, length=range(3)):
    return prove(claim(w=words(alphabet, length=length))(holds), jobs=1)


@pytest.mark.parametrize("length", [2, "all"])
@pytest.mark.parametrize(
    ("alphabet", "wrong", "right", "cause"),
    [
        ("ab", "(AB)+", "(?i)(AB)+", "names 'A'"),
        ("ab", "a b", "a[bc]", "names ' '"),
        ("()", "(())+", r"(\(\))+", "an empty group"),
    ],
)
def test_a_pattern_names_only_tokens(alphabet, wrong, right, cause, length):
    with pytest.raises(InputError, match=cause):
        decided(alphabet, lambda w: ~w.matches(wrong), length)
    assert decided(alphabet, lambda w: ~w.matches(right), length).refuted


def test_a_prefix_has_the_alphabet_of_its_word():
    def holds(w):
        return ("<" + w + ">").every_prefix(lambda p: p.matches("<[ab]*>?"))

    assert decided("ab", holds, range(1, 3)).proved


@pytest.mark.parametrize("text", ["up", "up down"])
def test_a_string_is_no_word_of_long_tokens(text):
    with pytest.raises(InputError, match="is one token"):
        decided(["up", "down"], lambda w: w != text, range(1, 3))
    assert decided(["up", "down"], lambda w: w != text.split(), range(1, 3)).refuted


def test_a_string_may_spell_short_tokens_beside_long_ones():
    assert decided(["a", "b", "ab"], lambda w: w != "ab", range(1, 3)).witness.input == ["a", "b"]
