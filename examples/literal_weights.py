"""Does the word contain "ab"? Two textbook layers, written as weight matrices.

The stream is (a, b, found). The first head adds the previous token's `a` to `found`,
the hidden layer keeps it only under a `b`, and a second head averages the result.
"""

from attnproof.models import Attention, Builder, FeedForward, Mask
from attnproof.verify import claim, requires, words

net = Builder(alphabet="ab", name="contains_ab")
x = net.embed("x", {"a": [1, 0, 0], "b": [0, 1, 0]})
into_found = [[0], [0], [1]]
net.layer(
    x,
    Attention(value=[[1, 0, 0]], output=into_found, mask=Mask(offsets=frozenset({-1}))),
    feed_forward=FeedForward(
        first=[[0, 1, 1], [0, 0, 1]], first_bias=[-1, 0], second=[[0, 0], [0, 0], [1, -1]]
    ),
)
net.layer(x, Attention(value=[[0, 0, 1]], output=into_found, pooling="softmax"))
contains_ab = net.positive(x[2])


@requires(layers=2, width=3, activations="relu", activation_depth=1)
@claim(w=words("ab", length="all"))
def finds_ab(w):
    """The score is positive exactly when an a is directly followed by a b."""
    return contains_ab(w) == w.matches(".*ab.*")
