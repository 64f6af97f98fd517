"""Holds an imported model against its PyTorch module."""

import numpy as np
import torch

from attnproof.models.replay import transformer as plain
from attnproof.verify.bounds.scores import Scores


def assert_is_the_module(model, module):
    """The plain executor and the dense evaluator, at each length."""
    tokens, generator = model.source.flow.tokens, np.random.default_rng(0)
    for length in range(max(model.min_length, 1), model.max_length + 1):
        letters = generator.integers(len(tokens.alphabet), size=(1, length))
        word = [tokens.alphabet[k] for k in letters[0]]
        ids = torch.tensor(
            [[tokens.rows.index(x) for x in (*tokens.prefix, *word, *tokens.suffix)]]
        )
        result = module.eval()(ids)
        theirs = getattr(result, "logits", result).detach().numpy()
        theirs = theirs[0, list(model.read_positions(length))] if theirs.ndim == 3 else theirs
        exact = np.array([[float(x) for x in row] for row in plain.run(model, word)])
        low, high = Scores(model, length).at(letters)
        assert np.allclose(exact, theirs, atol=1e-4), length
        assert np.allclose(low[0], theirs, atol=1e-4), length
        assert np.allclose(high[0], theirs, atol=1e-4), length
