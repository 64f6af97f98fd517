from fractions import Fraction

import pytest

from attnproof.models import InputError, variable, where
from attnproof.verify import (
    About,
    Argument,
    Obligation,
    claim,
    induction,
    integers,
    invariant,
    prove,
    reals,
    words,
)
from attnproof.verify.problems.exact_json import to_json

n, x = variable("n"), variable("x")
BITS = words([0, 1], length=range(7))


def decided(*obligations, **options):
    return prove(Argument(About("argument"), obligations, **options))


def counting(s, bit):
    return {"n": s.n + 1, "ones": s.ones + bit}


def test_an_invariant_is_proved_for_all_lengths():
    @invariant(BITS, start={"n": 0, "ones": 0}, step=counting)
    def bounded(s):
        return (s.ones >= 0) & (s.ones <= s.n)

    verdict = prove(bounded).require()
    assert verdict.scope.all_sizes
    assert "induction on the length" in verdict.trusted
    assert verdict.sizes[0].details["obligations"] == ["bounded: base", "bounded: step"]
    assert prove(bounded, method="z3").proved
    assert not prove(bounded, method="enumerate").proved


def test_a_false_invariant_is_refuted_by_the_shortest_sequence():
    @invariant(BITS, start={"n": 0, "ones": 0}, step=counting)
    def few(s):
        return s.ones < 3

    witness = prove(few).witness
    assert witness.input == [1, 1, 1]
    problem, point = few.locate(witness.size, to_json(witness.input))
    assert problem.replay(point).status == "fails"


def test_a_true_statement_that_is_not_inductive_is_unknown_until_strengthened():
    options = {"start": {"a": 0, "b": 0}, "step": lambda s, c: {"a": s.a + s.b, "b": s.b + c}}
    verdict = prove(invariant(BITS, **options)(lambda s: s.a >= 0), method="induction")
    assert verdict.kind == "unknown"
    assert "step' fails at" in verdict.reason
    assert "length 0 to 6" in verdict.reason
    stronger = invariant(BITS, **options, conclusion=lambda s: s.a >= 0)
    assert prove(stronger(lambda s: (s.a >= 0) & (s.b >= 0))).proved


def test_a_state_counts_as_whole_only_if_it_stays_whole():
    def skips(amount):
        @invariant(BITS, start={"n": 0}, step=lambda s, c: {"n": s.n + amount})
        def outside(s):
            return (s.n <= 0) | (s.n >= 1)

        return outside

    def never_half(amount):
        return invariant(BITS, start={"n": 0}, step=lambda s, c: {"n": s.n + amount})(
            lambda s: s.n != Fraction(41, 2)
        )

    assert prove(never_half(1)).proved
    assert prove(never_half(Fraction(1, 2)), method="induction").kind == "unknown"
    assert len(prove(never_half(Fraction(1, 2))).witness.input) == 41
    assert prove(skips(Fraction(1, 2))).refuted


def test_conditions_can_be_state():
    @invariant(
        reals(length=range(4)),
        start={"top": 0, "seen": False},
        step=lambda s, x: {"top": where(x > s.top, x, s.top), "seen": s.seen | (x > 0)},
    )
    def latch(s):
        return (s.top >= 0) & (s.seen == (s.top > 0))

    assert prove(latch).proved


@pytest.mark.parametrize(
    ("obligation", "reason"),
    [
        (Obligation("o", x > 5, [x > 1, x < 0]), "nothing meets"),
        (Obligation("o", n * n == 7, [2 * n == 1], [n]), "nothing meets"),
        (Obligation("o", 0 * (1 / x) == 0), "undefined at x = 0"),
        (Obligation("o", x == x, [1 / x > 0]), "hypothesis that is undefined"),
        (Obligation("o", n * n >= n), "fails at"),
    ],
)
def test_a_failed_obligation_is_unknown(obligation, reason):
    verdict = decided(Obligation("fine", n * n >= n, integers=[n]), obligation)
    assert verdict.kind == "unknown"
    assert "'o'" in verdict.reason
    assert reason in verdict.reason


def test_a_step_that_divides_by_zero_is_not_proved():
    steps = induction("i", start={"n": 1, "x": 0}, step={"x": 1 / (n - 1)}, invariant=n == 1)
    assert decided(*steps).kind == "unknown"


def test_a_rebuilt_input_refutes_only_if_it_fails():
    @claim(w=integers(0, 1, length=range(3)))
    def short(w):
        return sum(w) != 50

    def argument(rebuild):
        return decided(Obligation("o", n != 50, integers=[n], rebuild=rebuild), bounded=short)

    assert argument(lambda at: [({"length": at["n"]}, [1] * at["n"])]).witness.input == [1] * 50
    assert argument(lambda at: [({"length": 50}, [0] * 50)]).kind == "unknown"


def test_obligations_that_miss_the_statement_do_not_prove_it():
    wrong = claim(x=reals())(lambda x: x > 100)
    assert decided(Obligation("beside the point", x * x >= 0), bounded=wrong).refuted


def test_a_claim_can_be_an_obligation():
    assert decided(claim(x=reals())(lambda x: x * x >= 0)).proved
    assert decided(claim(x=reals())(lambda x: x * x > 0)).kind == "unknown"


def test_no_obligations_is_an_error():
    with pytest.raises(InputError, match="one or more obligations"):
        decided()


def test_a_set_lookup_cannot_hide_a_state():
    """Python would say that n is never in the set, and the invariant would hold."""
    never_three = invariant(
        words("ab", length=0),
        start={"n": 0, "hit": False},
        step=lambda s, c: {"n": s.n + 1, "hit": s.hit | (s.n in {3})},
    )(lambda s: ~s.hit)
    for stated in (never_three, Argument(About("a"), lambda: [Obligation("o", n not in {3})])):
        with pytest.raises(InputError, match="set member"):
            prove(stated)


def test_a_python_bool_is_not_inverted_in_a_step():
    done = False
    counted = invariant(BITS, start={"n": 0}, step=lambda s, c: {"n": s.n + ~done})
    with pytest.raises(InputError, match="Python bool"):
        prove(counted(lambda s: s.n <= 0))


def test_a_condition_of_the_state_is_not_read_as_a_number():
    with pytest.raises(InputError, match="both a number and a condition"):
        induction("i", start={"x": False}, step={"x": True}, invariant=x <= 1)


def test_an_invariant_cannot_change_the_state_that_the_conclusion_reads():
    @invariant(BITS, start={"n": 0, "ones": 0}, step=counting, conclusion=lambda s: s.n < 100)
    def reset(s):
        s.n = 0 * s.n
        return s.n == 0

    with pytest.raises(InputError, match="read-only"):
        prove(reset)


def test_invariants_made_in_a_loop_do_not_read_the_last_value():
    made = []
    for rise in (1, 0):
        rising = invariant(BITS, start={"n": 0}, step=lambda s, c: {"n": s.n + rise})  # noqa: B023
        made.append(rising(lambda s: s.n <= 0))
    with pytest.raises(InputError, match="rise was given another value"):
        prove(made[0])
    assert prove(made[1]).proved


def test_a_step_cannot_keep_a_state_of_its_own():
    seen = []

    def step(s, bit):
        seen.append(bit)
        return {"n": len(seen)}

    with pytest.raises(InputError, match="run again"):
        prove(invariant(BITS, start={"n": 0}, step=step)(lambda s: s.n + s.n * s.n <= 2))
