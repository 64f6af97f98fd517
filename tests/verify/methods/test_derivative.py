from fractions import Fraction

import pytest

from attnproof.models import exp, log, sin
from attnproof.verify import claim, prove, reals

TINY = Fraction(1, 10**30)


@pytest.mark.parametrize(
    ("statement", "proved"),
    [
        (lambda x, a: exp(x) >= 1 + x + x**2 / 2, True),
        (lambda x, a: exp(x) >= 1 + x + (1 + TINY) * x**2 / 2, False),
        (lambda x, a: (log(1 + x) <= x) & (log(1 + x) >= x / (1 + x)), True),
        (lambda x, a: log(1 + x) <= x - TINY * x, False),
        (lambda x, a: exp(a * log(1 + x)) / (1 + a * x) >= 1, True),
        (lambda x, a: exp((a - TINY) * log(1 + x)) / (1 + (a - TINY) * x) >= 1, False),
        (lambda x, a: exp(x) <= 10**100, False),
        (lambda x, a: log(x + Fraction(1, 2)) >= 0, False),
        # True wherever they are defined.
        (lambda x, a: exp(x) + 0 * log(x) >= 1, False),
        (lambda x, a: exp(x) + 0 / (x - 10**9) >= 1, False),
        (lambda x, a: exp(1 / (x - 10**9)) >= 0, False),
        (lambda x, a: exp(x) > 1, False),
        (lambda x, a: exp(x) >= sin(x), False),
    ],
)
def test_only_true_and_defined_inequalities_are_proved(statement, proved):
    inequality = claim(x=reals(0), a=reals(1))(statement)
    assert prove(inequality, method="derivative", jobs=1).proved == proved
