import pytest

from attnproof.models import Builder, InputError
from attnproof.verify import claim, prove, words


def successor(at, shift=1):
    """Outputs the token `shift` after the one that it reads, modulo 3."""
    net = Builder([0, 1, 2])
    token = net.one_hot("token")
    return net.classify({k: token[(k - shift) % 3] for k in range(3)}, at=at)


@pytest.mark.parametrize("at", ["last", "tokens"])
def test_a_model_reads_its_own_last_output(at):
    assert successor(at).generate([2, 0], 4) == [1, 2, 0, 1]
    assert successor(at).generate([2, 0], 0) == []


@pytest.mark.parametrize("at", ["last", "tokens"])
@pytest.mark.parametrize(("shift", "kind"), [(1, "proved"), (2, "refuted")])
def test_generation_inside_a_claim(at, shift, kind):
    model = successor(at, shift)

    @claim(w=words([0, 1, 2], length=range(1, 4)))
    def counts_on(w):
        new = model.generate(w, 3)
        return (new[2] == w[-1]) & (new[0] == w[-1].translate(lambda k: (k + 1) % 3))

    assert prove(counts_on, jobs=1).kind == kind


def test_what_cannot_be_generated_is_refused():
    net = Builder("ab")
    foreign = net.classify({"yes": net.one_hot("token")["a"], "no": 0}, at="last")
    with pytest.raises(InputError, match="own label 'yes'"):
        foreign.generate("a", 2)
    with pytest.raises(InputError, match="whole number"):
        successor("last").generate([0], -1)
    with pytest.raises(InputError, match="empty prompt"):
        successor("tokens").generate([], 1)
