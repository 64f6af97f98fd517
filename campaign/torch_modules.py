"""Small torch encoders whose `forward` can be made to differ from their parts."""

from collections.abc import Sequence
from random import Random
from typing import Any

import torch
from torch import nn

from attnproof.models import Transformer, from_torch

PLANTS = ("nothing", "mean pooling", "window", "scaled embedding")
_CLOSE = 1e-3  # float32 cannot judge a nearer call


class Planted:
    """Its third label is banned by a huge bias. A plant acts only at `from_length` and beyond."""

    def __init__(self, ban: float) -> None:
        layer = nn.TransformerEncoderLayer(4, 1, 2, dropout=0.5, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 1, enable_nested_tensor=False)
        self.embedding, self.head = nn.Embedding(2, 4), nn.Linear(4, 3)
        self.plant, self.from_length = "nothing", 1
        with torch.no_grad():
            for name, parameter in self.encoder.named_parameters():
                if "weight" in name:
                    parameter.normal_()
            self.head.bias[:] = torch.tensor([0, 0, ban])

    def forward(self, ids: Any) -> Any:
        length = ids.shape[1]
        plant = self.plant if length >= self.from_length else "nothing"
        gaps = (torch.arange(length)[:, None] - torch.arange(length)).abs()
        x = self.embedding(ids) * (4 if plant == "scaled embedding" else 1)
        x = self.encoder(x, gaps > 0 if plant == "window" else None)
        return self.head(x.mean(1) if plant == "mean pooling" else x[:, -1])

    def imported(self) -> Transformer:
        self.encoder.train()
        parts = {"embedding": self.embedding, "readout": self.head, "forward": self.forward}
        return from_torch(self.encoder, alphabet=[0, 1], max_len=4, **parts)

    def _scores(self, word: Sequence[int]) -> Any:
        self.encoder.eval()
        return self.forward(torch.tensor([word])).detach()[0]

    def label(self, word: Sequence[int]) -> int:
        return int(self._scores(word).argmax())

    def is_close(self, word: Sequence[int]) -> bool:
        first, second, _ = self._scores(word).tolist()
        return bool(abs(first - second) < _CLOSE)


def random_module(random: Random) -> Planted:
    torch.set_num_threads(1)
    torch.manual_seed(random.getrandbits(32))
    return Planted(random.choice((-1e3, -1e9, -1e9)))
