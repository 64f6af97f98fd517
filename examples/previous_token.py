"""A previous-token head (Elhage et al., 2021), with a dot product over the positions i and i^2.

2 (i - 1) j - j^2 is greatest at j = i - 1.
"""

from attnproof.models import Builder
from attnproof.verify import claim, requires, words

net = Builder(alphabet="abc", name="previous_token")
token, i = net.one_hot("token"), net.position("i")
square = net.map("square", i * i)
previous = net.attend("previous", value=token, query=[2 * (i - 1), -1], key=[i, square])
previous_token = net.classify(previous, at="tokens")


@requires(layers=1, bilinear=True, activations=())
@claim(w=words("abc", length="all"))
def shifts_right(w):
    """Every position after the first outputs the token before it."""
    return previous_token(w)[1:] == w[:-1]
