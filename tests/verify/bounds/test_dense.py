"""Each kernel against Arb, then whole models."""

from decimal import Decimal
from random import Random

import numpy as np
import pytest
from campaign.families.trained import missed_value
from campaign.flows import STYLES, FlowWriter, random_dense
from flint import arb, ctx

from attnproof.models.weights import flow as steps
from attnproof.models.weights.flow import Flow
from attnproof.verify import Conformance, claim, prove, words
from attnproof.verify.bounds.dense.arithmetic import DOUBLES, PAIRS
from attnproof.verify.bounds.dense.matrix_norms import spectral
from attnproof.verify.bounds.dense.steps import Heads, Memory, Rows, pointwise
from attnproof.verify.bounds.scores import Scores
from attnproof.verify.onelayer.question import ask
from attnproof.verify.sensitivity.dense import DenseOracle
from attnproof.verify.sensitivity.oracle import bits_of

WIDTH, ROWS = 16, 4
GENERATOR = np.random.default_rng(0)
ARRAYS = {"w": GENERATOR.normal(size=(WIDTH, WIDTH)), "b": GENERATOR.normal(size=WIDTH)}
ARRAYS["bias"] = GENERATOR.normal(size=(2, 2 * ROWS - 1))


def balls(array):
    return np.vectorize(lambda x: arb(x.real) + arb(x.imag), otypes=[object])(array)


def each(function):
    return np.vectorize(function, otypes=[object])


def sigmoid(x):
    return 1 / (1 + (-x).exp())


def normalised(x, centre):
    x = x - x.sum(axis=1, keepdims=True) / WIDTH * centre
    spread = each(arb.sqrt)((x * x).sum(axis=1, keepdims=True) / WIDTH + arb(1) / 1000)
    return x / spread * balls(ARRAYS["b"]) + balls(ARRAYS["b"])


def attended(query, key, value):
    offsets, parts = np.arange(ROWS) - np.arange(ROWS)[:, None], []
    for h, own in enumerate((slice(8), slice(8, 16))):
        scores = query[:, own] @ key[:, own].T / arb(8).sqrt() + balls(ARRAYS["bias"][h, offsets])
        weights = each(arb.exp)(scores) * (offsets <= 0).astype(object)
        parts.append(weights / weights.sum(axis=1, keepdims=True) @ value[:, own])
    return np.concatenate(parts, axis=1)


FUNCTIONS = {
    "relu": lambda x: x.max(0),
    "gelu": lambda x: x * (1 + (x / arb(2).sqrt()).erf()) / 2,
    "gelu_tanh": lambda x: x * sigmoid((8 / arb.pi()).sqrt() * (x + 44715 * x * x * x / 10**6)),
    "silu": lambda x: x * sigmoid(x),
    "sigmoid": sigmoid,
    "tanh": arb.tanh,
    "erf": arb.erf,
    "reciprocal": lambda x: 1 / x,
    "sqrt": arb.sqrt,
}
STEPS = [
    (steps.Linear((0,), "w", "b"), lambda x: x @ balls(ARRAYS["w"]) + balls(ARRAYS["b"])),
    (steps.Add((0, 0)), np.add),
    (steps.Multiply((0, 0)), np.multiply),
    (steps.Pick((0,), (0,) * WIDTH), lambda x: x[:, [0] * WIDTH]),
    (steps.Normalise((0,), Decimal("0.001"), True, "b", "b"), lambda x: normalised(x, 1)),
    (steps.Normalise((0,), Decimal("0.001"), False, "b", "b"), lambda x: normalised(x, 0)),
    (steps.Attend((0, 0, 0), 2, 8, None, 0, "bias"), attended),
    *((steps.Function((0,), name), each(function)) for name, function in FUNCTIONS.items()),
]


def run_step(step, operands, precision):
    flow = Flow((steps.Constant((), "b"), step), ARRAYS, None, "value", "last", ())
    if not isinstance(step, steps.Attend):
        return pointwise(flow, step, precision)(*operands)
    memory, places = Memory(step.heads, ROWS), np.arange(ROWS)
    memory.extend(*operands[1:])
    return Heads(flow, step, ROWS, precision)(
        operands[0], memory, 0 * places, places, places[None].copy()
    )


@pytest.mark.parametrize("precision", [DOUBLES, PAIRS], ids=lambda x: x.name)
@pytest.mark.parametrize(("step", "exactly"), STEPS, ids=[str(step)[:30] for step, _ in STEPS])
def test_a_step_bounds_its_own_rounding_and_the_error_that_it_is_given(step, exactly, precision):
    generator = np.random.default_rng(1)
    for scale, moved in ((1, 0), (4, 0), (1e-3, 0), (300, 0), (1, 1e-9), (3, 1e-6)):
        shape = len(step.reads), ROWS, WIDTH
        xs = (scale * generator.normal(size=shape)).astype(precision.dtype)
        xs += xs * 2.0**-55 * 1j if precision is PAIRS else 0
        xs *= np.sign(xs.real) if getattr(step, "name", "") == "sqrt" else 1
        shifts = moved * (np.arange(WIDTH) == 0) * generator.choice((-1, 1), shape)
        values, errors = run_step(
            step, [Rows(x, np.full(ROWS, float(moved))) for x in xs], precision
        )
        with ctx.workprec(400):
            gaps = exactly(*(balls(xs) + balls(shifts))) - balls(values)
            sizes = (gaps * gaps).sum(axis=1)
            assert all(size <= arb(r) * arb(r) for size, r in zip(sizes, errors, strict=True))
        if scale == 1:
            assert errors.max() < 1e6 * (moved + 100 * precision.unit)


def test_the_spectral_bound_is_above_the_norm_and_near_it():
    for scale in (1, 1e-30, 1e30):
        matrix = scale * GENERATOR.normal(size=(12, 30))
        assert 1 < spectral(matrix) / np.linalg.norm(matrix, 2) < 1.05


@pytest.mark.parametrize("style", STYLES)
def test_every_bound_holds_arbs_value(style):
    for seed in range(6):
        assert missed_value(random_dense(Random(seed), 2, style, seed % 3), 2) is None


def steep_model(layers):
    writer = FlowWriter(Random(3))
    x = writer.embedded(3, 4)
    for _ in range(layers):
        x = writer.add(steps.Add((x, writer.attention(x, 4))))
        gain = writer.store(np.full(4, 3))
        x = writer.add(steps.Normalise((x,), Decimal("1e-5"), True, gain, writer.drawn(4)))
    writer.linear(x, 4, 2)
    return writer.model(2)


def test_what_doubles_leave_open_is_decided_in_pairs():
    model, inputs = steep_model(7), np.array([[0, 1, 1], [1, 0, 1]])
    scores = Scores(model, 3)
    (low, high), (finer_low, finer_high) = (scores.at(inputs, rung) for rung in scores.rungs)
    assert (high - low).min() > 100
    assert (finer_high - finer_low).max() < 1e-3
    assert scores.labels(inputs)[0].ravel().tolist() == [model(w) for w in inputs]


def test_an_undefined_value_bars_a_proof_where_nothing_is_read():
    writer = FlowWriter(Random(0))
    x = writer.add(steps.Lookup((), writer.store([[1, 2], [2, 1], [0, 0]])))
    x = writer.add(steps.Attend((x, x, x), 1, max_offset=0))
    x = writer.add(steps.Function((x,), "reciprocal"))
    writer.add(steps.Linear((x,), writer.store(np.zeros((2, 2))), writer.store([1, 0])))
    for prefix, kind in ((False, "proved"), (True, "unknown")):
        verdict = prove(Conformance(writer.model(2, prefix=prefix), lambda w: 0, length=2), jobs=1)
        assert verdict.kind == kind


@pytest.mark.parametrize(("flip", "kind"), [(0, "proved"), (1, "refuted")])
def test_a_claim_on_a_models_labels(flip, kind):
    model = steep_model(1)
    table = {(a, b): model.generate([a, b], 2)[1] for a in (0, 1) for b in (0, 1)}
    table[1, 0] ^= flip

    @claim(w=words([0, 1], length=2))
    def generates(w):
        wanted = w[0].map(lambda a: w[1].map(lambda b: table[a, b]))
        return model.generate(w, 2)[1] == wanted

    assert prove(generates, method="enumerate", jobs=1).kind == kind


def test_sensitivity_asks_the_dense_evaluator():
    model = steep_model(2)
    question, bits = ask(model), bits_of(np.arange(8), 3)
    answers = DenseOracle(question, 3).answers(bits).tolist()
    assert answers == [model(w) for w in bits] == [question.answer(w.tolist()) for w in bits]


def test_attention_on_constants_alone_is_a_layer():
    writer = FlowWriter(Random(0))
    places = writer.add(steps.Constant((), writer.drawn(6, 2)))
    pooled = writer.add(steps.Attend((places,) * 3, 1))
    writer.add(steps.Multiply((pooled, writer.add(steps.Lookup((), writer.drawn(3, 2))))))
    model = writer.model(2)
    assert missed_value(model, 2) is None
    assert "linear read-out" in str(prove(Conformance(model, "maximum", length=2), method="sets"))
