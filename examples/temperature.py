"""Softmax imitates a hard look-up once its scale is large enough (after Yang, Strobl, Chiang and
Angluin, 2024). The scale is an argument of the claim, so one proof covers every value of it.
"""

from attnproof.models import Builder, lookup
from attnproof.verify import assume, claim, reals, words


def soft_lookup(beta):
    """It fetches the bit at the position that the number of ones names."""
    net = Builder([0, 1], name="soft_lookup")
    bit, i = net.embed("bit", {1: 1}), net.position("i")
    square = net.map("square", i * i)
    ones = net.map("ones", net.attend("share", value=bit) * net.length("n"))
    sides = {"query": [2 * ones, -1], "key": [i, square]}
    return net.output(net.attend("got", value=bit, scale=beta, pooling="softmax", **sides))


@claim(w=words([0, 1], length=range(1, 7)), beta=reals(2))
def within_a_quarter(w, beta):
    """For every scale from 2 up, the output is within 1/4 of that bit."""
    assume(w.count(1) >= 1)
    return 4 * abs(soft_lookup(beta)(w) - lookup(w.count(1) - 1, list(w))) <= 1
