"""FIRST: is the first bit a 1? One head looks for position 1.

A hard-attention version of the language studied by Chiang and Cholak (2022).
"""

from attnproof.models import Builder
from attnproof.verify import claim, requires, words

net = Builder(alphabet=[0, 1], name="first")
bit = net.embed("bit", {0: 0, 1: 1})
position = net.position("position")
first = net.positive(net.attend("first_bit", value=bit, query=[1], key=[-position]))


@requires(layers=1, heads=1, bilinear=True, activations=())
@claim(w=words([0, 1], length="all"))
def reads_the_first_bit(w):
    """The output is the first bit."""
    return first(w) == w[0]
