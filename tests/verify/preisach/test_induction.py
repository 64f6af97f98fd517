import pytest

from attnproof.models import InputError
from attnproof.models.preisach import (
    ExactStream,
    ExtremumStack,
    Rules,
    SymbolicStack,
    relay_states,
    streaming,
    triangle,
)
from attnproof.verify import About, Argument, claim, prove, reals
from attnproof.verify.claims.quantified import QuantifiedLemma
from attnproof.verify.preisach import everett_induction, stack_induction


class StrictWiping(Rules):
    @staticmethod
    def reaches(index, entry, x):
        return ((index % 2 == 0) & (x > entry)) | ((index % 2 == 1) & (x < entry))


class StrictAlpha(Rules):
    @staticmethod
    def switches_on(maximum, alpha):
        return maximum > alpha


class InclusiveBeta(Rules):
    @staticmethod
    def leaves_on(minimum, beta):
        return True if beta is None else minimum >= beta


class ForgetsDeepEntries(Rules):
    """Right on every signal that the bounded claim covers."""

    def read(self, stack, alpha, beta):
        return super().read(stack, alpha, beta) & stack.every(lambda k: k < 4)


class TrustsDroppedEntries(Rules):
    """Pushes twice, and takes the second sample back from where it was dropped."""

    def update(self, stack, x):
        cut = self.cut(stack, x)
        stack.place(cut, x)
        stack.place(cut + 1, x)
        stack.place(cut, x)
        stack.place(cut, stack.at(cut + 1))


class AlwaysAdds(Rules):
    @staticmethod
    def everett_sum(below, parity, previous, x, everett):
        return below + (everett(previous, x) if parity else everett(x, previous))


def test_the_rules_are_proved_for_all_lengths():
    for statement in (stack_induction(), everett_induction()):
        verdict = prove(statement, jobs=1).require()
        assert verdict.scope.all_sizes


@pytest.mark.parametrize(
    ("mutant", "length"), [(StrictWiping, 2), (StrictAlpha, 1), (InclusiveBeta, 2)]
)
def test_each_mutant_breaks_the_induction_and_is_refuted_by_a_signal(mutant, length):
    rules = mutant()
    verdict = prove(stack_induction(rules), jobs=1)
    assert (verdict.kind, verdict.method) == ("refuted", "induction")
    u, alpha, beta = (verdict.witness.input[name] for name in ("u", "alpha", "beta"))
    stack = ExtremumStack(u, rules)
    assert len(u) == length
    assert (
        not rules.well_formed(stack) or stack.read(alpha, beta) != relay_states(u, alpha, beta)[-1]
    )


def test_a_fault_beyond_the_bounded_search_is_caught_by_the_induction():
    verdict = prove(stack_induction(ForgetsDeepEntries()), jobs=1)
    assert verdict.kind == "unknown"
    assert "Read follows the relay" in verdict.reason


def test_no_proof_reads_an_entry_that_was_dropped():
    assert ExtremumStack([5], TrustsDroppedEntries()).entries == [0]
    assert not prove(stack_induction(TrustsDroppedEntries()), jobs=1).proved
    wiped = claim(x=reals())(lambda x: SymbolicStack([x, x - 1, x + 1]).at(1) == 0)
    assert prove(wiped).proved


def test_a_wrong_everett_sum_is_refuted():
    assert prove(everett_induction(AlwaysAdds()), jobs=1).refuted


def test_streams_run_the_rules_that_are_proved(monkeypatch):
    monkeypatch.setattr(streaming, "RULES", AlwaysAdds())
    assert ExactStream(triangle(range(3))).feed([2, 1]) == [3, 4]


def test_contradictory_premises_prove_nothing():
    lemma = QuantifiedLemma("vacuous", "(assert false)", "(assert false)")
    assert "premises" in prove(Argument(About("empty"), [lemma]), jobs=1).reason


def test_rules_that_branch_on_a_value_are_refused():
    class Branches(Rules):
        @staticmethod
        def switches_on(maximum, alpha):
            return bool(maximum >= alpha)

    with pytest.raises(InputError, match="cannot branch"):
        stack_induction(Branches()).obligations()
