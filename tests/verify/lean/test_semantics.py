"""Lean's reading of a model against the plain executor's."""

from dataclasses import replace
from fractions import Fraction
from itertools import product
from random import Random
from typing import get_args

from hypothesis import Phase, given, settings

from attnproof.models import Builder, Mask, sign, total, where
from attnproof.models.errors import UndefinedError
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import enter, leave
from attnproof.models.terms.node import lift
from attnproof.models.transformer.heads import Pooling
from attnproof.models.transformer.model import ReadoutKind, ReadoutPositions
from attnproof.verify.lean import project
from attnproof.verify.lean.channels import Channels
from attnproof.verify.lean.checking import check
from attnproof.verify.lean.syntax import (
    Names,
    NotExportableError,
    conjunction,
    letter,
    letter_type,
    listed,
    numeral,
)
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.problems.about import About
from attnproof.verify.strategies import transformers

LETTERS = ("a", "b", "c", 0, 1)


def random_models():
    found = []

    @settings(max_examples=24, phases=[Phase.generate])
    @given(
        transformers(
            heads=("average", "leftmost", "rightmost", "product", "relay"),
            activations=("relu", "sign", "product"),
            undefined=True,
        )
    )
    def collect(model):
        found.append(model)

    collect()
    return found


def unusual_model():
    net = Builder(alphabet="ab", prefix=["BOS"], suffix=["EOS"])
    x = net.embed("x", {"a": Fraction(-7, 3), "b": 2, "EOS": 5})
    ahead = net.attend("ahead", value=x, mask=Mask(min_offset=1, hidden_last=1), pooling="softmax")
    model = net.output([ahead % Fraction(3, 2), where(x > 0, sign(ahead), x)], at="tokens")
    rows = tuple({"x": lift(Fraction(k, 4))} for k in range(6))
    return replace(model, embedding=replace(model.embedding, position_table=rows))


def scanning_both_ways():
    net = Builder(alphabet="ab", suffix=["EOS"])
    x = net.embed("x", {"a": 3, "b": Fraction(-1, 2), "EOS": 1})
    back = net.scan("back", signal=x, start=1, step=lambda s, x: s / x + 1, backward=True)
    pair = net.scan("on", signal=back, start=[0, 1], step=lambda s, y: [s[1], s[0] + y])
    return net.output(*pair, at="all_but_prefix")


def masked_in_each_way():
    net = Builder(alphabet="ab", prefix=["BOS"])
    x = net.map("x", net.embed("letter", {"a": 1, "b": -2}) + net.position("i") / net.length("n"))
    fields = product((None, -1, 0, 1), (None, frozenset({-2, 0, 1})), (0, 1), (None, -1, 1))
    heads = [net.attend(f"h{k}", value=x, mask=Mask(*own)) for k, own in enumerate(fields)]
    return net.output(total(k * head for k, head in enumerate(heads, 1)), at="all_but_prefix")


def undefined_from_length_three():
    net = Builder(alphabet="ab")
    return net.output(net.attend("mean", value=net.map("x", 1 / (net.position("i") - 3))))


def expectations(model, channels, random):
    embedding = model.embedding
    for length in (1, 3):
        if embedding.alphabet is None:
            rows = [[random.randint(-2, 2) for _ in embedding.inputs] for _ in range(length)]
            tokens = [tuple(map(enter, row)) for row in rows]
            word = f"({listed(listed(map(numeral, row)) for row in rows)} : List (List Rat))"
        else:
            tokens = random.choices(embedding.alphabet, k=length)
            word = listed(map(letter, tokens))
        places = [str(place) for place in model.read_positions(length)]
        defined = [f"{channels.defined} {word}"] * bool(channels.defined)
        defined += [channels.text(x, i, word) for x in channels.output_conditions for i in places]
        try:
            outputs = plain.run(model, tokens)
        except UndefinedError:
            yield f"¬({conjunction(defined)})"
            continue
        yield from defined
        for place, row in zip(places, outputs, strict=True):
            for output, x in zip(channels.outputs, map(leave, row), strict=True):
                wanted = f"↔ {x}" if output.is_bool else f"= {numeral(x)}"
                yield f"({channels.text(output, place, word)} {wanted})"


def test_lean_and_the_plain_executor_give_the_same_values(lean, tmp_path):
    random, names, sources, parts = Random(0), Names(), [letter_type(LETTERS)], []
    chosen = (unusual_model, scanning_both_ways, masked_in_each_way, undefined_from_length_three)
    compared = []
    for model in [*(make() for make in chosen), *random_models()]:
        try:
            channels = Channels(model, LETTERS, names)
        except NotExportableError:
            continue  # an irrational encoding of positions
        compared.append(model)
        sources.append(channels.source)
        parts.append(conjunction(expectations(model, channels, random)))
    assert len(parts) > 15
    assert {x.readout.kind for x in compared} == {*get_args(ReadoutKind)}
    assert {x.readout.positions for x in compared} == {*get_args(ReadoutPositions)}
    assert {getattr(x, "pooling", None) for y in compared for x in y.heads()} == {
        *get_args(Pooling),
        None,
    }
    assert {x.embedding.alphabet is None for x in compared} == {True, False}
    assert any("¬" in part for part in parts)
    whole = conjunction((f"({part})" for part in parts), " ∧\n  ")
    statement = "\n".join([*sources, f"def statement : Prop :=\n  {whole}"])
    holes = ", ".join(["?_"] * len(parts))
    proof = f"theorem verdict : statement := by\n  refine ⟨{holes}⟩ <;> decide +kernel"
    entry, about = project.Entry(tmp_path, "Values"), About("values")
    project.write(entry, about, "proved", Theorem(("Semantics",), statement, (), proof))
    assert check(entry, seconds=600, memory_mb=4096).fault is None
