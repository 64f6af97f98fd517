"""Dyck-1: balanced brackets, by the counter idea of Bhattamishra, Ahuja and Goyal (2020).

The first layer averages +1 and -1 over each prefix. The second finds any prefix that went negative.
"""

from attnproof.models import Builder, relu
from attnproof.verify import claim, requires, words

net = Builder(alphabet="()", name="dyck1")
bracket = net.embed("bracket", {"(": 1, ")": -1})
surplus = net.attend("surplus", value=bracket, mask="causal")
overdrawn = net.attend("overdrawn", value=net.map("deficit", relu(-surplus)), mask="causal")
dyck1 = net.accept(overdrawn + relu(surplus) == 0)


@requires(layers=2, masks="causal", activations="relu", uses_positions=False)
@claim(w=words("()", length="all"))
def recognises_dyck1(w):
    """It accepts when the brackets are as many, and no prefix closes more than it opens."""
    never_negative = w.every_prefix(lambda p: p.count("(") >= p.count(")"))
    return dyck1(w) == (never_negative & (w.count("(") == w.count(")")))
