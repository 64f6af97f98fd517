"""Index lookup (Bhattamishra, Hahn, Blunsom and Kanade, 2024): return the entry at an index.

The entries are any real numbers. The last token is the index, and one head fetches the entry.
"""

from attnproof.models import Builder
from attnproof.verify import assume, claim, reals, requires

net = Builder(name="index_lookup")
x, j = net.input("x"), net.position("j")
square = net.map("square", j * j)
index_lookup = net.output(net.attend("entry", value=x, query=[2 * x, -1], key=[j, square]))


@requires(layers=1, heads=1, bilinear=True, activations=())
@claim(w=reals(length="all"))
def returns_the_entry(w):
    """With an index from 1 to the number of entries, the output is that entry."""
    index = w[-1]
    assume((index % 1 == 0) & (index >= 1) & (index < w.length))
    return index_lookup(w) == w[index - 1]
