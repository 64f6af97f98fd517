"""Histogram: how often each token occurs, by the selector-width trick of RASP (Weiss et al., 2021).

A token attends to its equals and to a start marker, which then gets the share 1 / (count + 1).
"""

from attnproof.models import Builder
from attnproof.verify import claim, words

net = Builder(alphabet="abc", prefix=["BOS"], name="histogram")
token, start = net.one_hot("token"), net.embed("start", {"BOS": 1})
share = net.attend("share", value=start, query=[*token, 1], key=[*token, start])
histogram = net.output(net.map("count", 1 / share - 1), at="tokens")


@claim(w=words("abc", length="all"))
def counts_each_token(w):
    """Each position outputs the number of times that its token occurs."""
    counts = histogram(w)
    return w.every_position(lambda k: counts[k] == w.count(w[k]))
