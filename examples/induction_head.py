"""An induction head (Olsson et al., 2022): after "... a b ... a", predict b.

The first layer copies each token one step to the right. The second matches the current token
against those copies, and takes the latest match.
"""

from attnproof.models import OFFSET, Builder, where
from attnproof.verify import claim, requires, words

net = Builder(alphabet="abc", name="induction_head")
token = net.one_hot("token")
before = net.attend("before", value=token, score=OFFSET, mask="strict")
guess = net.attend(
    "guess", value=token, query=token, key=before, pooling="rightmost", mask="causal"
)
induction_head = net.classify(guess)


@requires(layers=2, bilinear=True, activations=())
@claim(w=words("abc", length="all"))
def continues_the_pattern(w):
    """It outputs what last followed the final token, or that token itself if it is new."""
    final = w[-1]

    def step(state, token):
        after_final, expected = state
        return token == final, where(after_final, token, expected)

    _, expected = w.fold((False, final), step)
    return induction_head(w) == expected
