"""C-RASP programs as text, as models and as specifications."""

import re
from itertools import product
from pathlib import Path

import pytest

from attnproof.models import Builder, InputError, load, parse_crasp
from attnproof.verify import Conformance, prove

EXAMPLES = Path(__file__).parents[3] / "examples" / "programs"
LANGUAGES = {
    '#import pred\nhit = "b" && (#[pred] "a" > 0)\nr = #hit >= 1': ".*ab.*",
    '#import pred2\nr = #[pred2] !"a" == 1': ".*b..",
    '#import pos_even\nr = (!pos_even) && (# !"a" == 0)': "(aa)*",
    "#import pos_mod3_1\nr = pos_mod3_1": "..(...)*",
    'x = # "a"\nx = min(x, 2)\nr = max(x, 1) != 1': ".*a.*a.*",
    'r = (1 if "a" else 2 if false else 3) == 3': ".*b",
    'r = "a" || "b" && false': ".*a",
    'r = #true - #"a" - #"b" + 2 * #"b" + 1 == 3': "a*ba*",
}


@pytest.mark.parametrize("text", LANGUAGES)
def test_the_program_and_its_model_accept_the_language(text):
    program = parse_crasp(text)
    model = program.model("ab")
    for word in ("".join(w) for n in range(1, 6) for w in product("ab", repeat=n)):
        assert program(word)[-1] is model(word) is bool(re.fullmatch(LANGUAGES[text], word))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('a = "a"\n\nb = a &&', 3, "expected a value"),
        ("// note\n#import os", 2, "unknown predicate os"),
        ('a = #[near] "a"', 1, "unknown predicate near"),
        ('a = #[pred] "a"', 1, "#import pred"),
        ("#import pred\na = pred", 2, "two positions"),
        ('a = "a"\nb = a + 1', 2, "takes a count"),
        ('a = # "a"\nb = a * a', 2, "must be a number"),
        ("a = b", 1, "b is not defined"),
        ("a = 'a'", 1, "double quotes"),
        ('a = "a', 1, "closing quote"),
        ('a = ("a"', 1, "expected )"),
        ("a = " + "(" * 5000, 1, "nested"),
        ("// nothing\n", 1, "assigns nothing"),
    ],
    ids=lambda x: str(x)[:20],
)
def test_a_mistake_is_named_with_its_line(cli, files, text, line, cause):
    files({"bad.cr": text})
    for command in (("show", "bad.cr"), ("check", EXAMPLES / "brackets.cr", "--spec", "bad.cr")):
        outcome = cli(*command)
        assert outcome.status == 2
        assert f"bad.cr:{line}:" in outcome.err
        assert cause in outcome.err


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = (EXAMPLES / "brackets.cr").read_text().replace(" ", "\t").replace("\n", " \r\n")
    (tmp_path / "B.CR").write_bytes(text.strip().encode("utf-8-sig"))
    assert [load(tmp_path / "B.CR")(w) for w in ("(())", "())(")] == [True, False]


def test_a_grouping_that_the_interpreter_reads_otherwise_is_pointed_out(cli, files):
    files({"p.cr": 'a = "a"\nb = !a && a', "q.cr": 'b = (!"a") && "a"'})
    outcome = cli("equiv", "p.cr", "q.cr", "--alphabet", "ab", "--size", 2)
    assert outcome.status == 0
    assert re.findall(r"warning: (\S+)", outcome.err) == ["p.cr:2:"]


def test_the_alphabet_is_that_given_or_else_all_that_are_named(cli, files):
    files({"a.cr": 'r = "up"', "b.cr": 'r = !"down"'})
    command = "equiv", "a.cr", "b.cr", "--size", 2
    assert cli(*command).status == 0
    for tokens in ("up,down,stay", "up down stay", "up, down, stay"):
        assert (
            cli(*command, "--alphabet", tokens, "--json").result["witness"]["input"][-1] == "stay"
        )
    assert "names 'down'" in cli(*command, "--alphabet", "up,stay").err


def test_a_model_that_is_read_everywhere_is_held_to_each_prefix():
    net = Builder([0, 1])
    share = net.attend("share", value=net.embed("one", {1: 1}), mask="causal")
    model = net.accept(2 * share > 1, at="tokens")
    for size in (6, "all"):
        prove(Conformance(model, parse_crasp('r = #"1" > #"0"')), size, jobs=1).require()
        assert prove(Conformance(model, parse_crasp('r = #"1" >= #"0"')), size, jobs=1).refuted
    with pytest.raises(InputError, match="names 'a'"):
        Conformance(model, parse_crasp('r = "a"'))


def test_programs_are_compared_at_every_length(cli):
    def compare(other):
        return cli("equiv", EXAMPLES / "brackets.cr", EXAMPLES / other, "--size=all", "--json")

    assert compare("brackets_by_halves.cr").result["scope"]["all_sizes"]
    assert len(compare("short_brackets.cr").result["witness"]["input"]) > 100
