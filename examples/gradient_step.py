"""Linear attention takes one gradient step on least squares (after von Oswald et al., 2023).

Each token is an example (x, y), and the last is a query (x, 0). The step starts from zero weights,
and its learning rate is an argument of the claim.
"""

from attnproof.models import Builder, dot, total
from attnproof.verify import claim, reals


def learner(rate):
    net = Builder(name="learner")
    *x, y = net.input("e", width=3)
    return net.output(net.linear_attention("fit", query=x, key=x, value=rate * y, mask="causal"))


@claim(data=reals(length=range(1, 7), width=3), u=reals(), v=reals(), rate=reals())
def takes_one_step(data, u, v, rate):
    """The output is the prediction of the weights after one step on half the squared error."""
    gradient = [total(-row[2] * row[k] for row in data) for k in range(2)]
    return learner(rate)([*data, [u, v, 0]]) == dot([-rate * g for g in gradient], [u, v])
