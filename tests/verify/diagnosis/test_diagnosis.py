from dataclasses import replace

import pytest
from support.bounded_models import planted, reverser

from attnproof.models import Readout, as_stage, construction, variable
from attnproof.verify import Conformance, prove
from attnproof.verify.diagnosis.divergence import explained
from attnproof.verify.problems.problem import Replay, Run


def diagnosis(model, word, spec="reverse"):
    problem = Conformance(model, spec).problem({"length": len(word)})
    replay = problem.replay(tuple(word))
    assert replay.status == "fails"
    replay = problem.explain(tuple(word), replay)
    place = replay.divergence
    return place and (place.layer, place.channel, place.expected), " ".join(replay.notes)


def test_a_soft_step_is_named_with_the_margin_by_length():
    verdict = prove(Conformance(reverser(2, 7, steepness=32), "reverse"), jobs=1)
    *safe, failing = verdict.sizes
    assert (verdict.kind, verdict.scope.sizes) == ("refuted", "length 1 to 4")
    margins = [size.margin for size in safe]
    assert margins[0] > margins[-1] > 0 > failing.margin
    place = verdict.witness.replay.divergence
    assert (place.layer, place.channel, place.expected) == (1, "count:5", 1)
    assert place.actual == pytest.approx(0.38095, abs=1e-4)


def test_a_harmless_blur_does_not_hide_the_cause():
    model = planted(reverser(3, 6, steepness=60), [0, 1, 2, 2, 1], at=2, changes="out")
    place, note = diagnosis(model, [0, 1, 2, 2, 1])
    assert place == (3, "flag", 0)
    assert "[0, 1, 2, 2, 0], which passes" in note


def test_channels_without_one_hot_names_are_compared_with_a_shorter_input():
    model = reverser(2, 3)
    drift = as_stage({"seen": 1 - variable("count:3") * 3 / 4})
    first, last = model.layers
    faded = replace(
        model,
        channels=(*model.channels, "seen"),
        layers=(replace(first, stages=(*first.stages, drift)), last),
        readout=Readout("positive", (2 * variable("seen") - 1,)),
    )
    place, note = diagnosis(faded, [0, 0, 0], lambda w: 1)
    assert place == (1, "seen", 1)
    assert "seen = 0.25" in note


def test_a_fraction_that_was_meant_is_not_blamed():
    assert "should be whole" not in diagnosis(construction("p4"), [0, 1], "majority")[1]


def test_a_read_out_from_the_wrong_channels():
    model = reverser(2, 2)
    terms = variable("index:0"), variable("index:1")
    place, note = diagnosis(replace(model, readout=replace(model.readout, terms=terms)), [1])
    assert place == (0, "index:1", 1)
    assert "no layer writes" in note


def test_two_models_are_told_apart_where_they_first_differ():
    soft, sharp, word = reverser(2, 7, steepness=32), reverser(2, 7), (0, 0, 0, 0, 0, 1)
    runs = Run(soft, word), Run(sharp, word)
    place = explained(Replay("fails", sharp(word), soft(word), runs=runs)).divergence
    assert place.layer == 1
    assert place.channel.startswith("count:")
