import json
from fractions import Fraction
from itertools import accumulate, product

import pytest
from flint import arb, ctx, fmpq
from support.softmax_models import count

from attnproof.models import InputError, load, p3, p4, two_layer
from attnproof.models.domains.balls import Balls
from attnproof.models.plan.lowering import plan_of
from attnproof.models.replay import transformer as plain
from attnproof.models.run.driver import run_layers
from attnproof.models.run.semantics import Lists, embed
from attnproof.verify import Conformance, claim, prove, words
from attnproof.verify.engine.method import Candidate, Holds


def bits(text):
    return [int(c) for c in text]


def last_position(model, word):
    """The final stream there, and by how much each of the last heads' best scores leads."""
    domain, n = Balls(), len(word)
    with ctx.workprec(256):
        leads = []

        class AtTheEnd(Lists):
            """Whole runs cost n squared, and only the last position of a head is read."""

            def attend(self, step, stream):
                queries, keys, values = (domain.map(p, stream, n) for p in step.head.programs)
                scores = domain.scores(step.head, n - 1, range(n), queries, keys)
                second, best = sorted(map(arb, scores), key=arb.mid)[-2:]
                leads.append(float(best - second))
                return [[x] * n for x in domain.pool("softmax", scores, values)]

        stream = run_layers(plan_of(model), embed(model, word, domain), AtTheEnd(domain, n))
        last = next(layer for layer in reversed(model.layers) if layer.heads)
        leads = leads[-len(last.heads) :]
    return {name: column[-1] for name, column in stream.items()}, leads


def test_every_short_input_on_the_plain_executor():
    full, causal, three = p4(), p4(causal=True, every_position=True), p3()
    for word in product((0, 1), repeat=4):
        assert full(word) == sum(word) % 2
        assert causal(word) == [ones % 2 for ones in accumulate(word)]
    assert all(three(word) == sum(word) % 2 for word in product((0, 1), repeat=5))


def test_the_stream_on_one_input():
    row, _ = last_position(p4(), bits("11010011101100101101"))
    counts = [1, 3, 2, 1, 3, 0, 0, 2]
    shares = [0, fmpq(800, 99), fmpq(800, 89), fmpq(2400, 257)]
    moments = [1.208178584043e12, 6.072983189585e12, 6.365439756253e12, 6.470604402492e12]
    assert len(row) == 57
    assert [row[f"g{r}"] for r in range(8)] == [shares[k] for k in counts]
    assert [float(arb(row[name])) for name in ("A", "B", *(f"G{r}" for r in range(8)))] == (
        pytest.approx([6.718572940287e12, 7.232048374906e11, *(moments[k] for k in counts)], 1e-12)
    )
    assert abs(row["y"]) < 1e-60


@pytest.mark.parametrize(
    ("length", "lead"),
    [
        (2, 587.248),
        (3, 15989.6),
        (8, 3.07452e7),
        (9, 2.48304e7),
        (16, 2.44068e9),
        (64, 1.19021e13),
        (256, 5.13028e16),
        (1024, 2.13031e20),
    ],
)
def test_the_smallest_lead_of_the_peak(length, lead):
    assert min(last_position(p4(), [1] * length)[1]) == pytest.approx(lead, 1e-5)


def test_the_three_layer_model_is_closest_at_length_two():
    leads = [last_position(p3(), word)[1][0] for word in product((0, 1), repeat=2)]
    assert min(leads) == pytest.approx(13.8224, 1e-5)
    assert count(Conformance(p3(), "parity"), 2).margin == pytest.approx(0.999998, abs=1e-6)
    assert count(Conformance(p3(), "parity"), 512).margin > 0.999998
    with pytest.raises(InputError, match="max_len of 512"):
        Conformance(p3(), "parity").instances(513)


def test_the_score_is_within_a_hair_of_one():
    model = p4()
    hair = Fraction(1, 10**250)
    near = claim(w=words((0, 1), length=2))(
        lambda w: abs(model.scores(w) + 1 - 2 * (w.count(1) % 2)) < hair
    )
    assert all(isinstance(count(near, length), Holds) for length in (1, 2, 3, 20))


@pytest.mark.parametrize("length", [1024, 2048])
def test_all_inputs_of_a_long_length(cli, length):
    result = cli("prove", "parity/four-layer", "--size", length, "--jobs", 1, "--json").result
    assert (result["verdict"], result["method"]) == ("proved", "counting")
    details = result["sizes"][0]["details"]
    assert (details["classes"], details["evaluations"]) == (8, length + 8)


@pytest.mark.parametrize(
    "name", ["four-layer-causal", "four-layer-prefixes", "three-layer", "two-layer"]
)
def test_catalogue(cli, name):
    result = cli("prove", f"parity/{name}", "--size", "1,2,17", "--jobs", 1, "--json").result
    assert (result["verdict"], result["method"]) == ("proved", "counting")


@pytest.mark.parametrize(
    ("model", "word"),
    [
        (p4(classes=1), "11"),
        (p4(classes=4), "10001"),
        (p4(classes=6), "1000001"),
        (p4(alpha=Fraction(1, 100)), "100000001"),
        (p4(flag=False), "1"),
    ],
)
def test_broken_variants_are_refuted_by_counting(model, word):
    assert model(bits(word)) != word.count("1") % 2
    verdict = prove(Conformance(model, "parity"), "1..9", jobs=1)
    assert (verdict.kind, verdict.method) == ("refuted", "counting")
    assert len(verdict.witness.input) == len(word)
    assert model(verdict.witness.input) != sum(verdict.witness.input) % 2


def test_three_layers_without_the_flag_miss_only_the_zeros():
    assert count(Conformance(p3(flag=False), "parity"), 4).point == (0, 0, 0, 0)


def test_the_lengths_at_which_four_classes_are_too_few():
    wrong = Conformance(p4(classes=4), "parity")
    failing = [n for n in range(1, 33) if isinstance(count(wrong, n), Candidate)]
    assert failing == [5, 6, 7, *range(9, 16), 17, 18, 19, 21, 22, 25]


def test_two_layers_match_the_authors_weights(shared):
    samples = json.loads((shared / "corpus/weights/ndnlp-parity/samples.json").read_text())
    for sample in samples:
        score = float(arb(plain.run(two_layer(), sample["input"])[0][0]))
        assert score == pytest.approx(sample["scores"][0][0], abs=1e-6)


def test_imported_weights_and_a_copy_that_fails_at_one_count(cli, shared, tmp_path):
    from attnproof.models.weights import Weights, save_weights, weights_of

    folder = shared / "corpus/weights/ndnlp-parity"
    options = ("--spec", "parity", "--size", 256, "--jobs", 1, "--json")
    result = cli("check", folder, *options).result
    assert (result["verdict"], result["method"]) == ("proved", "counting")

    # Three spare hidden units make a tent around 77 ones, which is taken off the score.
    weights = weights_of(load(folder))
    arrays = {name: array.copy() for name, array in weights.arrays.items()}
    arrays["encoder.layers.1.linear1.weight"][:, 5:7] = [[1, -76], [1, -77], [1, -78]]
    arrays["encoder.layers.1.linear2.weight"][8] = [-1, 2, -1]
    save_weights(Weights(weights.description, arrays).model(), tmp_path / "altered")
    altered = load(tmp_path / "altered")
    word = count(Conformance(altered, "parity"), 256).point
    assert (sum(word), altered(word)) == (77, 0)


@pytest.mark.parametrize(
    ("name", "spec"), [("ndnlp-first", "first"), ("ndnlp-parity-layernorm", "parity")]
)
def test_other_imported_weights(shared, name, spec):
    assert isinstance(count(Conformance(load(shared / "corpus/weights" / name), spec), 30), Holds)
