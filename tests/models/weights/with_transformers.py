"""`from_module` on the libraries' own models. It takes a minute, so run this file by name."""

import pytest
import torch
from support.imported import assert_is_the_module
from torch import nn

from attnproof.models import from_module

SMALL = {"vocab_size": 3, "bos_token_id": 0, "eos_token_id": 0, "initializer_range": 0.3}
WIDTHS = {
    "hidden_size": 16,
    "intermediate_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}


def gpt2():
    library = pytest.importorskip("transformers")
    config = library.GPT2Config(n_positions=8, n_embd=16, n_layer=2, n_head=2, **SMALL)
    return library.GPT2LMHeadModel(config)


def neox():
    library = pytest.importorskip("transformers")
    return library.GPTNeoXForCausalLM(library.GPTNeoXConfig(**WIDTHS, **SMALL))


def llama():
    library = pytest.importorskip("transformers")
    config = library.LlamaConfig(num_key_value_heads=1, **WIDTHS, **SMALL)
    return library.LlamaForCausalLM(config)


def lens():
    library = pytest.importorskip("transformer_lens")
    config = library.HookedTransformerConfig(
        n_layers=2,
        d_model=16,
        d_head=8,
        n_heads=2,
        d_vocab=3,
        n_ctx=8,
        act_fn="gelu_new",
        device="cpu",
    )
    return library.HookedTransformer(config)


class Halved(nn.TransformerEncoderLayer):
    def _ff_block(self, x):
        return super()._ff_block(x) / 2


def subclassed():
    layers = nn.TransformerEncoder(
        Halved(16, 2, 8, batch_first=True), 2, enable_nested_tensor=False
    )
    return nn.Sequential(nn.Embedding(3, 16), layers, nn.Linear(16, 3))


@pytest.mark.parametrize("build", [gpt2, neox, llama, lens, subclassed])
def test_a_library_model_is_the_module(build):
    torch.manual_seed(0)
    net = build()
    model = from_module(net, alphabet=range(3), max_len=4, at="tokens")
    assert len(model.heads()) == 4
    assert {step.name for step in model.source.flow.steps if hasattr(step, "name")} <= {
        "gelu",
        "gelu_tanh",
        "silu",
        "relu",
        "reciprocal",
    }
    assert_is_the_module(model, net)
