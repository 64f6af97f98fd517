"""`from_module` on hand-written modules. `test_frameworks.py` runs this file."""

from itertools import product

import pytest
import torch
import torch.nn.functional as F
from support.imported import assert_is_the_module
from support.processes import python
from torch import nn

from attnproof.models import InputError, from_module, save_weights
from attnproof.verify import Conformance, accuracy, prove


class Tiny(nn.Module):
    """`body(self, x)` goes from embedded tokens to scores."""

    def __init__(self, body):
        super().__init__()
        torch.manual_seed(0)
        self.body, self.tokens, self.places = body, nn.Embedding(3, 4), nn.Embedding(8, 4)
        self.qkv, self.mix, self.norm = nn.Linear(4, 12), nn.Linear(4, 4), nn.LayerNorm(4)
        self.out, self.inner = nn.Linear(4, 3), nn.Sequential(nn.Softplus())

    def forward(self, ids):
        return self.body(self, self.tokens(ids))

    def heads(self, x):
        return (z.unflatten(-1, (2, 2)).transpose(1, 2) for z in self.qkv(x).split(4, -1))


def gpt(net, x):
    x = x + net.places(torch.arange(x.shape[1]))
    pooled = F.scaled_dot_product_attention(*net.heads(net.norm(x)), is_causal=True)
    return net.out(F.gelu(x + net.mix(pooled.transpose(1, 2).flatten(2))))


def relative(net, x):
    """Positions and a scale that depend on the length, a window, a bias by distance, a mean."""
    n = x.shape[1]
    places = torch.arange(n)
    query, key, value = net.heads(
        torch.cat([x[..., :3], (places / n).expand(len(x), n)[..., None]], -1)
    )
    distance = places[:, None] - places
    scores = query @ key.mT * torch.log(places[-1] + 2.0) - distance / 2
    scores = scores.masked_fill((distance > 1) | (distance < -2), -1e9)
    pooled = (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
    return net.out(F.silu(x * pooled).mean(1))


def test_a_gpt_imports_with_its_heads_and_loads_without_torch(tmp_path):
    net = Tiny(gpt)
    model = from_module(net, alphabet="ab", prefix=["^"], min_len=1, max_len=4, at="tokens")
    assert [head.name for head in model.heads()] == ["layer1.head1", "layer1.head2"]
    assert net.training
    assert_is_the_module(model, net)
    labels = {
        w: net(torch.tensor([[2, *w]]))[0, 1:].argmax(1).tolist() for w in product((0, 1), repeat=4)
    }

    def right(w):
        return labels[tuple(map("ab".index, w))]

    def slipped(w):
        return [(x + (w == list("abba"))) % 3 for x in right(w)]

    assert prove(Conformance(model, right, length=4), jobs=1).proved
    assert prove(Conformance(model, slipped, length=4), jobs=1).witness.input == list("abba")
    assert accuracy(model, slipped, 4, jobs=1)[4].failing == (1, 1)
    save_weights(model, tmp_path / "saved")
    script = (
        "import sys; from attnproof.models import load;"
        f"print(load({str(tmp_path / 'saved')!r})('abba'), 'torch' in sys.modules)"
    )
    assert python("-c", script).stdout.strip() == f"{right('abba')} False"


def test_positions_that_depend_on_the_length():
    net = Tiny(relative)
    model = from_module(net, alphabet=range(3), max_len=5)
    assert any("-1e9" in text for text in model.source.assumptions)
    assert_is_the_module(model, net)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            lambda net, x: net.out(net.inner(x)),
            r"aten\..* in inner.0 \(Softplus\) is not supported",
        ),
        (lambda net, x: net.out(x + x.flip(1)), "mixes positions"),
        (lambda net, x: net.out(x + torch.rand(4)), "random"),
        (lambda net, x: net.out(x if x.shape[1] == 2 else net.mix(x)), "other steps"),
        (lambda net, x: net.out(x if x.sum() > 0 else -x), "control flow"),
        (lambda net, x: net.out(x * len(x)), "does not match the module"),
        (lambda net, x: net.out(x[:, 0]), "say which is read"),
    ],
)
def test_what_is_not_followed_is_refused_by_name(body, message):
    with pytest.raises(InputError, match=message):
        from_module(Tiny(body), alphabet=range(3), min_len=2, max_len=2 + ("other" in message))


def test_a_large_module_is_refused_before_it_runs():
    with pytest.raises(InputError, match="1,001,000 parameters, past the limit"):
        from_module(nn.Linear(1000, 1000), alphabet="ab", max_len=2)
