from fractions import Fraction
from itertools import product
from random import Random

import pytest

from attnproof.models import InputError, Relay, audit
from attnproof.models.preisach import (
    Decoder,
    pal,
    range_by_pal,
    relay_states,
    saw_a_one,
    stack_of,
    turning_word,
)
from attnproof.models.preisach.logic import (
    compile_formula,
    evaluate,
    pal_to_efo,
    pal_to_since,
    parse,
    to_since,
)
from attnproof.models.terms.node import walk
from attnproof.proofs.preisach.logic import CHAIN, RELAYS, VARIATION, seeded_since_formula
from attnproof.proofs.preisach.networks import seeded_network
from attnproof.verify import claim, prove, reals

LEVELS = (0, 1, 2)
WORDS = [w for n in range(1, 5) for w in product(LEVELS, repeat=n)]


def outputs(model, words=WORDS):
    """Each word's prefix comes before it, so one step a word is enough."""
    decoders, results = {(): Decoder(model)}, []
    for word in words:
        decoders[word] = decoders[word[:-1]].fork()
        results.append(decoders[word].step(word[-1]))
    return results


def seeded_sentence(random, depth, bound=()):
    if depth and (not bound or random.random() < 0.6):
        name = "xyz"[len(bound)]
        body = seeded_sentence(random, depth - 1, (*bound, name))
        guard = f"{name} {random.choice('<>')} {random.choice(bound)}" if bound else "true"
        test = f"u({name}) {random.choice(['=', '>=', '<=', '!='])} {random.choice(LEVELS)}"
        return f"{random.choice(['', 'not '])}(exists {name}: {guard} and {test} and {body})"
    return (
        f"u({random.choice(bound)}) {random.choice(['<=', '>=', '!='])} u({bound[0]})"
        if random.random() < 0.4
        else "true"
    )


def test_the_meaning_of_each_construct():
    u = [2, 2, 9, 1, 7, 3, 6, 4, 5, 8, 2]
    assert evaluate("sum(x: true, u(x))", u) == sum(turning_word(u))
    assert evaluate("sum(x: true, u(x))", u, over="positions") == sum(u)
    assert evaluate("sum(x: live(x), u(x) / 2)", u) == Fraction(sum(stack_of(u)), 2)
    assert evaluate(VARIATION, [-2, 1, -3, 5, -1, 3, -4, 4, -2]) == 46
    assert evaluate("exists x: u(x) = 5", u) is False
    assert evaluate("∀x. ¬live(x) ∨ u(x) ≥ 1 ∧ u(x) ≠ 7", u) is True
    assert evaluate("false -> false -> false", u) is True
    assert evaluate("1 - 2 - 3 * -2", u) == 5
    for text in ("relay(6, 3)", "u > 3 since u >= 6"):
        assert [evaluate(text, u[:n]) for n in range(1, 12)] == relay_states(u, 6, 3)


@pytest.mark.parametrize(
    ("text", "layers", "on_grid"),
    [
        (RELAYS, 1, False),
        ("exists a: (forall b: b > a -> u(b) < 2) and 2 * u(a) <= 1", 1, False),
        ("[relay(2, 0)] * (1/3 - 2 * [latch(1)]) + [[latch(2)] / 7 < 1/9]", 1, False),
        (CHAIN, 3, False),
        ("exists x: exists y: u(y) >= 2 and x < y and u(x) <= 1", 2, False),
        ("sum(x: live(x), u(x) / 3) > 2/3", 1, True),
        ("(u >= 1 since u = 2) since u / 3 < 1/3", 2, True),
    ],
)
def test_each_fragment_compiles_to_relays_and_relus(text, layers, on_grid):
    model = compile_formula(text, LEVELS if on_grid else None)
    assert outputs(model) == [evaluate(text, w) for w in WORDS]
    assert [evaluate(str(parse(text)), w) for w in WORDS[::5]] == outputs(model)[::5]
    assert (len(model.layers), audit(model).uses_positions) == (layers, False)
    assert all(
        term.op.name in ("LINEAR", "RELU", "VAR", "CONST")
        for term in walk(list(model.terms())[:-1])
    )


@pytest.mark.parametrize(
    "text",
    [
        "exists x: u(x) >= 1 and forall y: y > x -> u(y) > 1",
        "exists x: u(x) >= 1 and forall y: y < x -> u(y) > 0",
        "exists x: u(x) >= 1 and forall y: y > x -> u(x) > 0",
        "exists x: exists y: x < y and u(x) >= 1 and u(y) <= 1",
        "exists x: exists y: x < y and u(x) >= 1 and u(y) >= 2",
        "exists x: u(x) >= 2 and exists x: x < x and u(x) <= 0",
    ],
)
def test_near_misses_are_not_taken_for_relays_or_chains(text):
    with pytest.raises(InputError, match="give its levels"):
        compile_formula(text)
    assert outputs(compile_formula(text, LEVELS), WORDS[:39]) == [
        evaluate(text, w) for w in WORDS[:39]
    ]


def test_seeded_first_order_sentences_equal_their_since_forms():
    varied = 0
    for seed in range(14):
        sentence = parse(seeded_sentence(Random(seed), 3))
        words, temporal = (
            [*Random(seed).sample(WORDS, 12), (1, 1, 0, 2, 2, 1, 2, 0, 1)],
            to_since(sentence, LEVELS),
        )
        answers = [evaluate(sentence, w) for w in words]
        assert [evaluate(temporal, w) for w in words] == answers
        varied += len(set(answers)) == 2
    assert varied >= 5


@pytest.mark.parametrize("seed", range(4))
def test_since_logic_and_pal_translate_both_ways(seed):
    text = seeded_since_formula(Random(seed), 3)
    assert outputs(compile_formula(text, LEVELS)) == [evaluate(text, w) for w in WORDS]
    network = seeded_network(seed, 2)
    values = outputs(network, WORDS[:39])
    formula = pal_to_since(network, values[-1])
    assert [evaluate(formula, w) for w in WORDS[:39]] == [y == values[-1] for y in values]
    assert len(set(values)) > 1


def test_a_model_read_back_compiles_to_the_same_function_and_a_wrong_formula_is_refuted():
    model = range_by_pal(3)

    def same(other):
        @claim(u=reals(length=3))
        def agree(u):
            return model(u) == other(u)

        return prove(agree, jobs=1)

    assert same(compile_formula(str(pal_to_efo(model)))).proved
    assert same(lambda u: evaluate(pal_to_efo(range_by_pal(4)), u)).refuted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "column 1: expected a formula or a number, not the end"),
        ("exists x u(x) > 1", "column 10: expected ':'"),
        ("exists x:\n  u(y) > 1", "line 2, column 5: 'y' is not bound"),
        ("(latch(1)", "column 10: expected '\\)'"),
        ("latch(1) + 1", "column 1: expected a number, not a formula"),
        ("exists x: x > 1", "column 11: x is a position"),
        ("exists x: u(x) * u(x) > 1", "column 16: one side of"),
        ("true and relay(1, 2)", "column 10: a relay needs alpha > beta"),
        ("1 / 0 > 1", "column 3: division by zero"),
        ("0 < u < 1", "column 7: comparisons do not chain"),
        ("exists x: u > 1", "column 11: .* do not mix"),
        ("true $", "column 6: expected an operator"),
        ("(" * 5000, "nested more than"),
    ],
)
def test_a_malformed_formula_names_the_place(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: compile_formula(VARIATION, LEVELS), "no fragment"),
        (lambda: compile_formula("u > 0 since u > 1"), "finite alphabet"),
        (lambda: evaluate("latch(1)", [1, float("nan")]), "sample 2"),
        (lambda: pal_to_efo(saw_a_one()), "one real signal"),
        (lambda: pal_to_efo(range_by_pal(), only_live=True), "increasing affine"),
        (lambda: pal_to_efo(compile_formula(CHAIN)), "affine function"),
        (lambda: pal_to_since(pal([Relay(1, 0)])), "finite set"),
    ],
)
def test_what_lies_outside_the_fragments_is_refused(job, message):
    with pytest.raises(InputError, match=message):
        job()
