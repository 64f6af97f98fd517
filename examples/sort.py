"""Sorting by counting, in the manner of RASP's sort (Weiss et al., 2021).

Position i holds a value above v exactly when fewer than i tokens are at most v. Counts are whole
numbers, so two ReLUs make that test.
"""

from attnproof.models import Builder, relu, total
from attnproof.verify import claim, words

DIGITS = [0, 1, 2]

net = Builder(alphabet=DIGITS, name="sort")
at_most = net.embed("at_most", {d: [int(d <= v) for v in DIGITS[:-1]] for d in DIGITS})
shares = net.attend("shares", value=at_most)
gaps = net.map("gaps", net.position("i") - shares * net.length("n"))
sort = net.output(total(relu(gaps) - relu(gaps - 1)), at="tokens")


@claim(w=words(DIGITS, length="all"))
def sorts(w):
    """The output is the input in ascending order."""
    return sort(w) == w.sorted()
