"""Lean's reading of a model against the plain executor's."""

from dataclasses import replace
from fractions import Fraction
from random import Random

from hypothesis import Phase, given, settings

from attnproof.models import Builder, Mask, sign, where
from attnproof.models.errors import UndefinedError
from attnproof.models.replay import transformer as plain
from attnproof.models.replay.terms import enter, leave
from attnproof.models.terms.node import lift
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
    for model in [unusual_model(), undefined_from_length_three(), *random_models()]:
        try:
            channels = Channels(model, LETTERS, names)
        except NotExportableError:
            continue  # an irrational encoding of positions
        sources.append(channels.source)
        parts.append(conjunction(expectations(model, channels, random)))
    assert len(parts) > 15
    assert any("¬" in part for part in parts)
    whole = conjunction((f"({part})" for part in parts), " ∧\n  ")
    statement = "\n".join([*sources, f"def statement : Prop :=\n  {whole}"])
    holes = ", ".join(["?_"] * len(parts))
    proof = f"theorem verdict : statement := by\n  refine ⟨{holes}⟩ <;> decide +kernel"
    entry, about = project.Entry(tmp_path, "Values"), About("values")
    project.write(entry, about, "proved", Theorem(("Semantics",), statement, (), proof))
    assert check(entry, seconds=600, memory_mb=4096).fault is None
