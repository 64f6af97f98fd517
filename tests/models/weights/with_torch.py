"""`from_torch` against PyTorch. `test_frameworks.py` runs this file."""

import runpy
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
import torch
from support.processes import python
from torch import nn

from attnproof.models import InputError, exact_floats, load, save_weights
from attnproof.models.formats.model_json import fingerprint
from attnproof.models.replay import transformer as plain
from attnproof.models.terms.node import walk
from attnproof.models.weights import from_torch, load_weights
from attnproof.verify import claim, integers, prove
from attnproof.verify.claims.conformance import Conformance


class Net(nn.Module):
    def __init__(self, final_norm=None, causal=False, classes=3, scale=1, **options):
        super().__init__()
        torch.manual_seed(0)
        self.causal, self.scale = causal, scale
        self.embedding, self.positions = nn.Embedding(3, 6), nn.Embedding(5, 6)
        layer = nn.TransformerEncoderLayer(6, 2, 4, **{"batch_first": True, **options})
        self.encoder = nn.TransformerEncoder(layer, 2, final_norm, enable_nested_tensor=False)
        self.head = nn.Linear(6, classes, bias=options.get("bias", True))
        for parameter in self.parameters():  # as built, the layers are equal and the gains are 1
            nn.init.normal_(parameter, std=0.7)

    def forward(self, ids):
        x = self.embedding(ids) * self.scale + self.positions.weight[: ids.shape[1]]
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1], dtype=x.dtype)
        batch = 0 if self.encoder.layers[0].self_attn.batch_first else 1
        x = self.encoder(x.transpose(0, batch), mask if self.causal else None)
        return self.head(x.transpose(0, batch)[:, -1])


def imported(net, **changes):
    parts = {"embedding": net.embedding, "positions": net.positions, "readout": net.head}
    options = {"alphabet": "ab", "suffix": ["CLS"], "causal": net.causal, "forward": net}
    return from_torch(net.encoder, **(parts | options | changes))


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"norm_first": first, "activation": activation, "causal": causal}
            for first, activation, causal in product([0, 1], ["relu", "gelu"], [False, True])
        ),
        {"norm_first": True, "final_norm": nn.LayerNorm(6, eps=0.01)},
        {"final_norm": nn.LayerNorm(6, elementwise_affine=False), "activation": nn.GELU()},
        {"batch_first": False, "bias": False, "layer_norm_eps": 0.1, "classes": 1},
    ],
    ids=str,
)
def test_stock_options(options, tmp_path):
    net = Net(**options)
    model = imported(net, name="net")
    assert all(module.training for module in net.modules())
    theirs = net.double().eval()(torch.tensor([[1, 0, 0, 1, 2]])).detach()
    ours = [[float(x) for x in row] for row in plain.run(model, "baab")]
    assert np.allclose(ours, theirs, rtol=0, atol=1e-12)
    save_weights(model, tmp_path / "net")
    assert fingerprint(load_weights(tmp_path / "net")) == fingerprint(model)


def test_a_model_is_proved_to_give_its_own_answers_and_no_others():
    net = Net().eval()
    model = imported(net, labels="xyz")
    answers = {
        word: "xyz"[net(torch.tensor([[*map("ab".index, word), 2]])).argmax()]
        for word in product("ab", repeat=3)
    }
    claim = Conformance(model, lambda w: answers[tuple(w)], length=3)
    assert prove(claim, jobs=1).proved
    answers["b", "a", "b"] = "x" if answers["b", "a", "b"] != "x" else "y"
    assert prove(claim, jobs=1).witness.input == ["b", "a", "b"]


def test_norms_replaced_by_the_identity():
    net = Net()
    for layer in net.encoder.layers:
        layer.norm1 = layer.norm2 = nn.Identity()
    assert "INV_RMS" not in {term.op.name for term in walk(imported(net).terms())}


def test_a_scaled_embedding_is_given_as_a_tensor():
    net = Net(scale=6**0.5)
    with pytest.raises(InputError, match="does not match forward: on the input"):
        imported(net)
    table = net.positions.weight[:, None]
    assert imported(net, embedding=net.embedding.weight * 6**0.5, positions=table).max_length == 4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"causal": True}, "does not match forward"),
        ({"at": "first"}, "does not match forward"),
        ({"tokens": "ab"}, "3 rows, and there are 2 tokens"),
        ({"tokens": {"a": 1, "b": 0, "CLS": 2}}, "as a list"),
        ({"alphabet": {"a", "b"}}, "as a list"),
        ({"labels": {0: "x", 1: "y", 2: "z"}}, "as a list"),
        ({"forward": lambda ids: torch.zeros(2)}, "gave scores of the shape"),
        ({"causal": torch.ones(2, 2)}, "other masks"),
        ({"readout": nn.Sequential(nn.Linear(6, 3))}, "readout is not supported"),
        ({"embedding": nn.Embedding(3, 6, max_norm=1)}, "max_norm"),
        ({"embedding": nn.Embedding(3, 6).half()}, "float16"),
        ({"max_len": 5}, "needs 6 rows"),
        ({"alphabet": [(), "b"]}, r"the token \(\) is not supported"),
    ],
)
def test_wrong_arguments_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        imported(Net(), **changes)


class OwnLayer(nn.TransformerEncoderLayer):
    def _ff_block(self, x):
        return 2 * super()._ff_block(x)


def hooked():
    linear = nn.Linear(6, 4)
    linear.register_forward_hook(lambda module, inputs, output: output)
    return linear


@pytest.mark.parametrize(
    ("part", "value", "cause"),
    [
        ("activation", nn.functional.silu, "activation is not supported: it is silu"),
        ("activation", nn.GELU("tanh"), "approximate='tanh'"),
        ("activation", nn.functional.gelu, "swapped"),
        ("norm2", nn.RMSNorm(6), "layers.1.norm2 is not supported: it is a RMSNorm"),
        ("norm2", nn.LayerNorm(6, eps=1), "differ in eps"),
        ("norm_first", True, "its layer_norm is pre"),
        ("dropout1", nn.Tanh(), "dropout1"),
        ("linear1", hooked(), "forward hook"),
        ("self_attn", nn.MultiheadAttention(6, 2, add_bias_kv=True), "add_bias_kv"),
        ("self_attn", nn.MultiheadAttention(6, 2, add_zero_attn=True), "add_zero_attn"),
        ("__class__", OwnLayer, "OwnLayer has its own _ff_block"),
    ],
)
def test_parts_that_are_not_stock_are_refused_by_name(part, value, cause):
    net = Net()
    setattr(net.encoder.layers[1], part, value)
    with pytest.raises(InputError, match=cause):
        imported(net)


def run_fault(faults, name, capfd):
    runpy.run_path(str(faults / name))
    return capfd.readouterr().out


def test_a_huge_score_excuses_no_other(faults, capfd):
    assert run_fault(faults, "import_big_logit.py", capfd).count("refused") == 3
    net = Net(classes=3)
    with torch.no_grad():
        net.head.bias[0] = 1e12
    assert imported(net).name
    with pytest.raises(InputError, match="score 2"):
        imported(net, forward=lambda ids: net(ids) + torch.tensor([0, 0, 0.01]))


def test_a_difference_at_one_length_is_refused_or_not_proved(faults, tmp_path):
    with pytest.raises(InputError, match="does not match forward"):
        runpy.run_path(str(faults / "import_long_window.py"))
    net = Net(classes=1)

    def forward(ids):
        return net.head(net.encoder(net.embedding(ids))[:, -1]) + (ids.shape[1] == 20)

    model = imported(net, positions=None, forward=forward)
    with torch.no_grad():
        net.head.bias += 1  # training goes on

    def is_a_bit(subject):
        return claim(x=integers(0, 0, length=range(18, 20)))(lambda x: subject("a" * len(x)) <= 1)

    verdict = prove(is_a_bit(model))
    assert verdict.reason.startswith("proved for length 18; at length 19: the import does not")
    save_weights(model, tmp_path)
    (note,) = prove(is_a_bit(load(tmp_path))).require().notes
    assert "not compared with the original at length 19," in note


def test_weights_are_read_in_eval_mode_and_nothing_is_changed(faults, capfd):
    printed = run_fault(faults, "import_train_mode.py", capfd)
    assert printed.startswith("REFUTED")
    assert "state_dict: [] eval weight moved by 0.0" in printed
    net = Net()
    net.register_buffer("calls", torch.zeros(1))
    net.encoder.eval()
    state = torch.get_rng_state()
    imported(net, forward=lambda ids: net(ids) + 0 * net.calls.add_(torch.rand(1)))
    assert (net.calls.item(), net.training, net.encoder.training) == (0, True, False)
    assert torch.equal(state, torch.get_rng_state())


def test_global_hooks_are_refused(faults):
    hooks = nn.modules.module
    with pytest.raises(InputError, match="global forward hook"):
        runpy.run_path(str(faults / "import_global_hook.py"))
    hooks._global_forward_hooks.clear()
    with (
        hooks.register_module_forward_pre_hook(lambda module, inputs: None),
        pytest.raises(InputError, match="global forward hook"),
    ):
        imported(Net())


def test_subnormal_weights_survive_flushing(faults, capfd):
    tiny = torch.tensor([2.0**-140])
    try:
        assert run_fault(faults, "flush_to_zero.py", capfd).count("REFUTED") == 2
        assert exact_floats(tiny) == [Fraction(1, 2**140)]
    finally:
        torch.set_flush_denormal(False)


def test_a_check_works_after_torch_has_started_its_threads(faults):
    assert python(faults / "fork_torch.py", OMP_NUM_THREADS="2").stdout.count("proved None") == 3
