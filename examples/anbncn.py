"""a^n b^n c^n, which is not context-free, with uniform attention and no positions.

After the counter languages of Bhattamishra, Ahuja and Goyal (2020). A letter is out of order if
a later kind of letter has come before it.
"""

from attnproof.models import Builder, relu
from attnproof.verify import claim, requires, words

net = Builder(alphabet="abc", name="anbncn")
letter = net.one_hot("letter")
seen = net.attend("seen", value=letter, mask="causal")
# A share is at most 1, so each ReLU is 0 unless the current letter is the one in question.
early_a = relu(seen["b"] + seen["c"] + letter["a"] - 1)
early_b = relu(seen["c"] + letter["b"] - 1)
disorder = net.attend("disorder", value=net.map("misplaced", early_a + early_b), mask="causal")
imbalance = abs(seen["a"] - seen["b"]) + abs(seen["b"] - seen["c"])
anbncn = net.accept(disorder + imbalance == 0)


@requires(layers=2, activations="relu", uses_positions=False)
@claim(w=words("abc", length="all"))
def recognises_anbncn(w):
    """It accepts a^n b^n c^n and nothing else."""
    a, b, c = w.count("a"), w.count("b"), w.count("c")
    return anbncn(w) == (w.matches("a*b*c*") & (a == b) & (b == c))
