"""MAJORITY: are there more ones than zeros? Uniform attention averages the votes.

The standard example of what averaging can do and unique hard attention cannot
(Merrill, Sabharwal and Smith, 2022).
"""

from attnproof.models import Builder
from attnproof.verify import claim, requires, words

net = Builder(alphabet=[0, 1], name="majority")
vote = net.embed("vote", {0: -1, 1: 1})
majority = net.accept(net.attend("mean", value=vote) > 0)


@requires(layers=1, activations=(), uses_positions=False)
@claim(w=words([0, 1], length="all"))
def recognises_majority(w):
    """It accepts exactly the words with more ones than zeros."""
    return majority(w) == (w.count(1) > w.count(0))
