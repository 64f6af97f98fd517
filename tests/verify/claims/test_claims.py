import json
import linecache
import pickle
from contextlib import suppress
from fractions import Fraction

import cloudpickle
import numpy as np
import pytest

from attnproof.models import Builder, InputError, Vector, all_of, exp, lookup, negate, where
from attnproof.verify import assume, claim, prove, reals, words
from attnproof.verify.cli.targets import find_claims
from attnproof.verify.runtime.identity import digest_of

HEAD = """\
from fractions import Fraction
from attnproof.models import *
from attnproof.verify import *
net = Builder("ab")
share = net.attend("share", value=net.embed("a", {"a": 1}))
model, has_a = net.output(share), net.accept(share > 0)
@claim(w=words("ab", length=range(1, 4)))
def statement(w):
"""
CAUGHT = """\
    try:
        {}
    except {}:
        return True
    return False
"""


def share_of_a(shift=0, **options):
    net = Builder("ab")
    return net.output(net.attend("share", value=net.embed("a", {"a": 1}), **options) + shift)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("return model(w) == (1 if w[0] == 'a' else 0)", "where(condition, a, b)"),
        ("return has_a(w) and len(w) > 0", "plain=True"),
        ("return 0 <= model(w) <= 1", "&"),
        ("return model(w) <= 1.5", "Fraction('1.5')"),
        ("return model(w) >= Fraction(0.1)", "Fraction('0.1')"),
        ("return model(w) * 0.1 * 10 <= 1", "Fraction('0.1')"),
        ("return model(w) < 1e23", "10**20"),
        ("return model(w) <= len(w) / 7", "Fraction(p, q)"),
        ("return has_a(w) == (w[0] == 'c')", "use one of ['a', 'b']"),
        ("return model('abc') >= 0", "use one of ['a', 'b']"),
        ("return has_a(w) != ~(len(w) > 0)", "negate(condition)"),
        ("return model(w) > ~(len(w) > 0)", "negate(condition)"),
        ("return True if ~(len(w) > 0) else has_a(w)", "negate(condition)"),
        ("return implies(w.count('a') in {1, 2}, False)", "set member"),
        ("return {1: False}.get(model(w), True)", "dict key"),
        ("return 'a' in w", "w.count(token) > 0"),
        ("return ''.join(w) != 'ab'", "c.is_in(tokens)"),
        ("return w[0] in 'a'", "c.is_in(tokens)"),
        ("return w[0] != model(w)", "c.map("),
        ("return w != {'a'}", "a list or a string"),
        ("return w == [None] * len(w)", "slices"),
        ("return model(w) == [1]", "pick an entry"),
        ("return implies(has_a(w) is True, False)", "write == or !="),
        ("return w[0] is not w[-1] or len(w) == 1", "write == or !="),
        ("return not isinstance(w[0], str)", "only a stand-in"),
        ("return not isinstance(w, list)", "only a stand-in"),
        ("return type(has_a(w)) is not bool", "only a stand-in"),
        ("return str(w.count('a')) != '3'", "cannot be text"),
        ("return f'{model(w)}' != '1'", "cannot be text"),
        ("return \"['a']\" != str(w)", "cannot be text"),
        ("return undefined_name", "NameError"),
        ("return w[5] == 'a'", "IndexError"),
    ],
)
def test_a_mistake_is_shown_at_its_line_with_what_to_write(cli, tmp_path, line, advice):
    (tmp_path / "mine.py").write_text(f"{HEAD}    {line}\n")
    outcome = cli("prove", "mine.py")
    assert (outcome.status, outcome.out) == (2, "")
    assert "mine.py:9: " in outcome.err
    assert advice in outcome.err
    assert "Traceback" not in outcome.err


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (HEAD + "    model(w) >= 0\n", "mine.py:7: a claim returns a condition"),
        (HEAD + "    return [c == 'a' for c in w]\n", "all_of"),
        (HEAD + "    return share >= 0\n", "net.output(channel)"),
        (HEAD.replace("(w)", "(v)") + "    return True\n", "mine.py:7: @claim gives ['w']"),
        (HEAD + "    return (\n", "SyntaxError"),
        (HEAD.replace('{"a": 1}', '{"a": 0.5}') + "    pass\n", "mine.py:5: the float 0.5"),
        (HEAD.replace('{"a": 1}', '{"c": 1}') + "    pass\n", "mine.py:5: the token 'c'"),
        ("from attnproof.verify import claim\n@claim\ndef f(w): pass\n", "mine.py:2: name a space"),
        (HEAD + CAUGHT.format("w.index('a')", "ValueError"), "mine.py:10: a symbolic value has no"),
        (HEAD + CAUGHT.format("w[0] == 'c'", "Exception"), "The claim caught this error"),
        (HEAD + CAUGHT.format("''.join(w)", "Exception"), "an error that a stand-in caused"),
        (HEAD + CAUGHT.format("w[0].isdigit()", "Exception"), "an error that a stand-in caused"),
        (
            HEAD + "    match has_a(w):\n        case True: return False",
            "stand-in",
        ),
        (HEAD + "    return model(w) >= 0\nmodel = has_a\n", "mine.py:7: model was given another"),
        ("k = 2\ndef f(): return k\n" + HEAD + "    return model(w) >= f()\nk = 0", "k=k"),
        (HEAD + "    return all_of(len(w) < 3 for _ in once)\nonce = iter('a')", "make a list"),
        (HEAD + "    return model(w) >= -kept.pop()\nkept = [*range(99)]", "run again"),
        (HEAD + "    return model(w + kept.pop()) >= 0\nkept = [*'ab' * 99]", "run again"),
        ("x = 1\n", "has no claims; put @claim"),
        ("", "has no claims"),
    ],
)
def test_a_faulty_file(cli, tmp_path, text, advice):
    (tmp_path / "mine.py").write_text(text)
    outcome = cli("prove", "mine.py", "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert advice in outcome.err


def test_a_file_as_windows_saves_it_with_claims_in_a_list(cli, tmp_path):
    more = "    assume(~has_a(w))\n    return model(w) == 0\nalias = statement\n"
    more += "MORE = [statement, claim(n=integers(0, 3))(lambda n: n < 3)]\n"
    (tmp_path / "é x.py").write_text(HEAD + more, encoding="utf-8-sig", newline="\r\n")
    first, second = cli("prove", "é x.py", "--json").results
    assert (first["verdict"], first["scope"]["assumptions"]) == ("proved", ["~has_a(w)"])
    assert (second["witness"]["input"], second["witness"]["expected"]) == (3, "< 3")
    assert cli("prove", "é x.py::MORE[1]").status == 1


def test_inverting_a_python_bool_is_refused_outside_claim_files_too():
    model, short = share_of_a(), True

    @claim(w=words("ab", length=2))
    def inverted(w):
        return model(w) > ~short

    @claim(w=words("ab", length=2))
    def negated(w):
        return ~(model(w) < negate(short))

    with pytest.raises(InputError, match="negate"):
        prove(inverted)
    assert prove(negated).proved


def test_python_that_means_the_same_on_a_stand_in_is_allowed(tmp_path):
    body = """\
    print(w, f"{model(w)}")
    try:
        last = w[2]
    except IndexError:
        last = None
    if isinstance(w, str) or not isinstance(len(w), int) or last is ...:
        return False
    return model(w) >= 0 if last is None else (last == "a") | (model(w) < 1)
MORE = []
for k in (0, 1):
    MORE.append(claim(x=reals(0, 1))(lambda x, k=k: x >= k))
"""
    (tmp_path / "mine.py").write_text(HEAD + body)
    stated = find_claims(str(tmp_path / "mine.py"))
    assert [prove(each).kind for each in stated] == ["proved", "proved", "refuted"]
    assert digest_of(stated[0]) is not None
    assert prove(pickle.loads(cloudpickle.dumps(stated[0]))).proved


def test_a_claim_in_a_loop_is_not_about_the_last_model():
    stated = []
    for model in (share_of_a(-1), share_of_a()):
        stated.append(claim(w=words("ab", length=2))(lambda w: model(w) >= 0))  # noqa: B023
    with pytest.raises(InputError, match="model=model"):
        prove(stated[0])
    assert prove(stated[1]).proved


def test_a_plain_claim_cannot_catch_the_misuse_of_a_tie():
    net = Builder("ab")
    model = net.classify(net.attend("votes", value=net.one_hot("letter")), at="tokens")

    @claim(w=words("ab", length=2), plain=True)
    def found(w):
        with suppress(ValueError):
            return model(w).index("a") == 1 or w == ["a", "a"]
        return True

    with pytest.raises(InputError, match="caught this error"):
        prove(found)


def test_assumptions_are_shown_by_their_text():
    def bounded(x):
        assume(x < 3)

    @claim(x=reals())
    def square(x):
        assume((x > 1) & (x != 2))
        bounded(x)
        return x * x > x

    assert prove(square).scope.assumptions == ("(x > 1) & (x != 2)", "x < 3")


@pytest.mark.parametrize(
    ("statement", "holds"),
    [
        (lambda w: w[::-1][::-1] == list(w), True),
        (lambda w: "ab" + w != "abcba", False),
        (lambda w: w * 2 == w + w, True),
        (lambda w: w.sorted()[0] <= w[1], True),
        (lambda w: w.sorted()[1] <= w[1], False),
        (lambda w: where(w[0] == "a", w[0], "a") == "a", True),
        (lambda w: where(w[0] < w[2], w, w[::-1])[0] <= w[0], True),
        (lambda w: lookup(w.count("a"), "abc", default="a") != "c", False),
        (lambda w: w[0].is_in("ab") == (w[0].map(ord) < ord("c")), True),
        (lambda w: w[0].map(str.upper) != "B", False),
        (lambda w: all_of(c.map({"a": True, "b": True, "c": False}) ^ (c == "c") for c in w), True),
    ],
)
def test_words_behave_as_lists_and_strings_do(statement, holds):
    stated = claim(w=words("abc", length=3))(statement)
    for method in ("z3", "enumerate"):
        assert prove(stated, method=method).kind == ("proved" if holds else "refuted")


def test_an_array_is_not_joined_to_a_sequence():
    stated, zeros = claim(x=reals(length=2)), np.zeros(2, int)
    for statement in (lambda x: x + zeros != x, lambda x: zeros + x != x):
        with pytest.raises(InputError, match="entry by entry"):
            prove(stated(statement))
    assert prove(stated(lambda x: Vector(x) + zeros == x)).proved


def test_sorting_numbers():
    @claim(x=reals(length=3))
    def ordered(x):
        low, middle, high = x.sorted()
        return (low <= middle) & (middle <= high) & (low + middle + high == sum(x))

    assert prove(ordered).proved


def test_a_plain_claim_is_ordinary_python():
    def stated(model):
        @claim(w=words("ab", length=range(1, 5)), plain=True)
        def counts(w):
            assume("b" in "".join(w))
            if w[w.index("b")] == "b":
                return model(w) == Fraction(w.count("a"), len(w))

        return counts

    right = prove(stated(share_of_a()))
    assert (right.kind, right.method) == ("proved", "enumerate")
    assert right.scope.assumptions == ("'b' in ''.join(w)",)
    witness = prove(stated(share_of_a(pooling="leftmost"))).witness
    assert (witness.input, witness.expected, witness.actual) == (["a", "b"], Fraction(1, 2), 1)
    assert "enumerated" in prove(stated(share_of_a()), method="z3").reason


def test_a_plain_claim_stays_exact():
    model, irrational = share_of_a(), share_of_a(exp(1))
    plainly = claim(w=words("ab", length=3), plain=True)
    with pytest.raises(InputError, match="not exact"):
        prove(plainly(lambda w: model(w) == w.count("a") / len(w)))
    assert prove(plainly(lambda w: irrational(w) > 2)).proved
    assert prove(plainly(lambda w: irrational(w) > 3)).refuted
    assert prove(plainly(lambda w: assume(len(w) > 3) or False)).kind == "unknown"


def test_a_plain_claim_cannot_hide_an_assumption():
    def hidden(w):
        assume(w[0] == "a")

    with pytest.raises(InputError, match="itself call assume"):
        prove(claim(w=words("ab", length=1), plain=True)(lambda w: hidden(w) or w == ["a"]))


def test_a_plain_claim_keeps_its_assumption_where_its_file_is_missing(tmp_path):
    text = HEAD.replace("4)))", "4)), plain=True)")
    (tmp_path / "mine.py").write_text(text + "    assume('a' in w)\n    return model(w) > 0\n")
    sent = cloudpickle.dumps(*find_claims(str(tmp_path / "mine.py")))
    (tmp_path / "mine.py").unlink()
    linecache.checkcache()
    verdict = prove(pickle.loads(sent))
    assert (verdict.kind, verdict.scope.assumptions) == ("proved", ("'a' in w",))


def test_what_a_failure_shows():
    model, space = share_of_a(), words("ab", length=2)

    def witness(statement):
        found = prove(claim(w=space)(statement)).witness
        return found.expected, found.actual, found.replay.notes, found.replay.margin

    assert witness(lambda w: 2 * model(w) == 1) == (Fraction(1, 2), 1, (), -0.5)
    assert witness(lambda w: model(w) < Fraction(3, 4)) == (None, 1, ("1 < 3/4 is false",), -0.25)
    expected, actual, notes, _ = witness(lambda w: model(w) + model(w + "a") == 1)
    assert (expected, actual, len(notes)) == (1, 2, 2)
    assert witness(lambda w: w == "aa")[:2] == (["a", "a"], ["a", "b"])


def test_the_margin_of_a_label_is_its_lead():
    net = Builder("ab")
    model = net.classify(net.attend("votes", value=net.one_hot("letter")))
    stated = claim(w=words("ab", length=3))(lambda w: model(w) == w.sorted()[1])
    (size,) = prove(stated, method="enumerate").sizes
    assert (size.status, size.margin) == ("proved", pytest.approx(1 / 3))


def test_the_shared_example(cli, shared, tmp_path):
    text = (shared / "examples" / "dyck.py").read_text()
    assert cli("prove", shared / "examples" / "dyck.py").status == 0
    (tmp_path / "dyck.py").write_text(text.replace(" & (owed == 0)", ""))
    witness = json.loads(cli("prove", "dyck.py", "--json").out)["results"][0]["witness"]
    assert (witness["input"], witness["expected"], witness["actual"]) == ([")", "("], False, True)


def test_an_irrational_witness_has_a_margin():
    witness = prove(claim(x=reals())(lambda x: (x * x != 2) | (x < 0))).witness
    assert float(witness.input) == pytest.approx(2**0.5)


@pytest.mark.parametrize("method", ["z3", "enumerate", "counting", "diagram", "branch-and-bound"])
def test_a_model_reads_translated_tokens(method):
    net = Builder([0, 1, 2])
    model = net.output(net.attend("mean", value=net.embed("x", {0: 0, 1: 1, 2: 2})))

    def mirrored_by(table):
        @claim(w=words([0, 1, 2], length=range(1, 5)))
        def mirrored(w):
            return model([c.translate(table) for c in w]) == 2 - model(w)

        return prove(mirrored, method=method)

    assert mirrored_by(lambda c: 2 - c).proved
    assert mirrored_by({0: 2, 1: 1, 2: 1}).witness.input == [2]
    with pytest.raises(InputError, match="the token 3 is not in the alphabet"):
        mirrored_by(lambda c: c + 1)
