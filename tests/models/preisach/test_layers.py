import math
from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

from attnproof.models import Builder, InputError, Relay, UndecidedError, load, save, sin
from attnproof.models.preisach import (
    Decoder,
    FloatDecoder,
    Mlp,
    PalHead,
    PalLayer,
    batches,
    generate,
    interpolate,
    latches,
    pal,
    pal_transformer,
    range_by_pal,
    sinusoidal,
    triangle,
)
from attnproof.verify import claim, fuzz, prove, reals

SCALAR = PalHead([[1, -1]], triangle(range(-2, 3)), [0, Fraction(1, 4)])
VECTOR = PalHead([[1, 0], [0, 1]], [Relay(1, 0), Relay(2, -1, 3, 1)], [1, -1], bias=[0, 1])
LAYERS = [PalLayer([SCALAR, VECTOR], Mlp([[1, 1]], [-1], [[1], [-2]], [0, 1])), PalLayer([SCALAR])]
SIGNAL = [1, -2, 3, 0, 2, -1, 1]


def network(positions=None, **changes):
    options = {"embedding": [[1], [Fraction(1, 2)]], "readout": [[1, 0], [0, 1]]} | changes
    return pal_transformer(LAYERS, positions=positions, **options)


def in_numpy(signal, code):
    """The definition of the layers, with matrices."""
    x = np.outer(signal, [1, 0.5]) + [code(t) for t in range(1, len(signal) + 1)]
    for layer in LAYERS:
        added = np.zeros_like(x)
        for head in layer.heads:
            u = x @ np.array(head.projection).T + (head.bias or 0)
            for relay in head.relays:
                on = False
                for t, sample in enumerate(u[:, relay.signal]):
                    on = sample >= relay.alpha or (on and sample > relay.beta)
                    added[t] += on * relay.weight * np.array(head.output, float)
        x = x + added
        if mlp := layer.mlp:
            hidden = np.maximum(x @ np.array(mlp.hidden).T + mlp.hidden_bias, 0)
            x = x + hidden @ np.array(mlp.output).T + mlp.output_bias
    return x


@pytest.mark.parametrize(
    ("positions", "code"),
    [
        (None, lambda t: [0, 0]),
        (sinusoidal, lambda t: [math.sin(t), math.cos(t)]),
        (lambda t, width: [t % 2, t / 4], lambda t: [t % 2, t / 4]),
        ([[t, -t] for t in range(1, 8)], lambda t: [t, -t]),
    ],
)
def test_every_executor_gives_the_layers_their_meaning(positions, code, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_VALUES_AT_ONCE", 40)
    save(network(positions), tmp_path / "pal.json")
    model, wanted = load(tmp_path / "pal.json"), in_numpy(SIGNAL, code)
    chunked = FloatDecoder(model)
    assert np.allclose(np.concatenate([chunked.feed(SIGNAL[:2]), chunked.feed(SIGNAL[2:])]), wanted)
    for rows in (model(SIGNAL), map(Decoder(model).step, SIGNAL)):
        assert np.allclose([[float(getattr(y, "approx", y)) for y in row] for row in rows], wanted)


def test_sinusoidal_rates():
    model = pal_transformer(
        [], embedding=[[0]] * 4, readout=np.eye(4, dtype=int), positions=sinusoidal
    )
    wanted = [math.sin(2), math.cos(2), math.sin(0.02), math.cos(0.02)]
    assert FloatDecoder(model).feed([0, 0])[-1] == pytest.approx(wanted)


def test_markers_and_letters_stream():
    net = Builder("ab", prefix=["^"])
    u = net.embed("u", {"^": 2, "a": 1, "b": 0})
    on = net.preisach("on", signal=u, relays=[Relay(2, 0)])
    model = net.classify({"a": on * net.position("t"), "b": Fraction(3, 2)}, at="tokens")
    assert list(map(Decoder(model).step, "aaba")) == model("aaba") == list("babb")


def test_a_tie_that_intervals_cannot_call_is_undecided():
    net = Builder()
    u = net.input("u")
    model = net.output(net.preisach("y", signal=sin(u) - sin(2 * u - 1), relays=latches([0])))
    with pytest.raises(UndecidedError):
        Decoder(model).step(1)


@pytest.mark.parametrize("attention", [False, True])
def test_the_autoregressive_loop_makes_a_relay_oscillate(attention):
    net = Builder()
    u = net.input("u")
    on = net.preisach("on", signal=u, relays=[Relay(3, 0)])
    if attention:
        on = net.attend("copy", value=on, pooling="rightmost", mask="causal")
    model = net.output(u + 1 - 2 * on)
    assert list(islice(generate(model, [0]), 8)) == [1, 2, 3, 2, 1, 0, 1, 2]
    assert list(generate(model, [0], lambda y: None if y == 3 else y)) == [1, 2, 3]


def test_folded_ramps_equal_the_units_one_by_one():
    net = Builder()
    points = [(k, k * k % 7) for k in range(20)]
    model = net.output(net.map("y", interpolate(net.input("u"), points)), at="tokens")
    u = [Fraction(k, 3) for k in range(-3, 63)]
    assert list(map(Decoder(model).step, u)) == model(u)
    assert model(range(20)) == [y for _, y in points]


def test_prove_and_fuzz_find_where_a_bound_is_too_tight():
    model = range_by_pal(4)

    def within(bound):
        @claim(u=reals(0, 1, length=2))
        def close(u):
            return abs(u[0] - u[1]) - model(u) < bound

        return close

    assert prove(within(Fraction(2, 4)), jobs=1).proved
    assert prove(within(Fraction(19, 40)), jobs=1).refuted
    assert fuzz(within(Fraction(1, 8))).refuted


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (
            lambda: network(embedding=[[1]] * 3, readout=[[1, 1, 1]]),
            "projection of layer 1, head 1",
        ),
        (lambda: network(readout=[[1]]), "read-out"),
        (lambda: network(lambda t, width: [t]), "position encoding has 1 numbers"),
        (lambda: FloatDecoder(network([[0, 0]])).feed([1, 2]), "max_len of 1"),
        (lambda: list(generate(pal([Relay(1, 0)]), [])), "prompt"),
    ],
)
def test_bad_input(job, message):
    with pytest.raises(InputError, match=message):
        job()
