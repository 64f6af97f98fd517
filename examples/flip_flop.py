"""A softmax head recalls the last bit written (after Liu et al., 2023).

A write at position i has the weight exp(slope * i). `attnproof threshold` finds, for each length,
the least slope at which the last write outweighs all earlier ones.
"""

from attnproof.models import Builder
from attnproof.verify import claim, reals, words


def flip_flop(slope):
    net = Builder("01-", name="flip_flop")
    bit, writes = net.embed("bit", {"0": -1, "1": 1}), net.embed("writes", {"0": 1, "1": 1})
    when = net.map("when", writes * net.position("i"))
    last = net.attend("last", value=bit, query=[slope], key=[when], pooling="softmax")
    return net.accept(last > 0)


@claim(w=words("01-", length=range(1, 9)), slope=reals(1))
def recalls(w, slope):
    """It accepts exactly if the last write was a 1."""
    return flip_flop(slope)(w) == w.matches("[01-]*1-*")
