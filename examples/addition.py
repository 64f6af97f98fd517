"""Addition with index hints, lowest digit first (after Zhou et al., 2023).

The text is h1 a1 h2 a2 ... h1 b1 h2 b2 ... h1 c1 h2 c2 ..., where hint k is the number -k. On a
prefix that ends in a hint of the answer, the model gives the next digit.
"""

from attnproof.models import Builder, Mask, all_of, where
from attnproof.verify import claim, integers

net = Builder(name="adder")
x = net.input("x")
before = net.attend("before", value=x, mask=Mask(offsets={-1}))
square = net.map("square", before * before)


def column(name, hint):
    """The mean of the digits that follow this hint."""
    return net.attend(name, value=x, query=[2 * hint, -1], key=[before, square], mask="causal")


now, earlier = column("now", x), column("earlier", x + 1)
pair = net.map("pair", 3 * earlier - before)  # three digits follow the earlier hint
carry = (pair >= 10) | ((pair == 9) & (before == 0))
adder = net.output((2 * now + where((x < -1) & carry, 1, 0)) % 10)


def hinted(digits):
    return [token for k, digit in enumerate(digits, 1) for token in (-k, digit)]


@claim(columns=integers(0, 9, length=range(1, 4), width=2))
def adds(columns):
    """Given the right digits so far, it writes the right next one."""
    problem = [*hinted(a for a, _ in columns), *hinted(b for _, b in columns)]
    carried, answer, right = 0, [], []
    for k, (a, b) in enumerate(columns, 1):
        digit = (a + b + carried) % 10
        right.append(adder([*problem, *hinted(answer), -k]) == digit)
        carried = where(a + b + carried >= 10, 1, 0)
        answer.append(digit)
    return all_of(right)
