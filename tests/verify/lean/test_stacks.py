"""The stack's theorem in Lean: about the rules that run, and false for others."""

from fractions import Fraction
from random import Random

import pytest

from attnproof.models.preisach.layers import pal
from attnproof.models.preisach.rules import Rules
from attnproof.models.preisach.stack import ExtremumStack
from attnproof.models.transformer.heads import Relay
from attnproof.verify import prove
from attnproof.verify.lean import stacks
from attnproof.verify.lean.syntax import conjunction, listed, numeral
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.preisach.induction import everett_induction, stack_induction


class StrictWiping(Rules):
    @staticmethod
    def reaches(index, entry, x):
        return ((index % 2 == 0) & (x > entry)) | ((index % 2 == 1) & (x < entry))


class InclusiveBeta(Rules):
    @staticmethod
    def leaves_on(minimum, beta):
        return True if beta is None else minimum >= beta


class AlwaysAdds(Rules):
    @staticmethod
    def everett_sum(below, parity, previous, x, everett):
        return below + (everett(previous, x) if parity else everett(x, previous))


@pytest.mark.slow
@pytest.mark.parametrize("claim", [stack_induction(), everett_induction()])
def test_the_stack_is_certified(lean, tmp_path, claim):
    verdict = prove(claim, lean=tmp_path, jobs=1, timeout=600).require("certified")
    assert "SMT" not in " ".join(verdict.trusted)


def test_a_hand_step_of_the_users_is_not_certified_away(tmp_path):
    claim = stack_induction().described(statement="Every head does.", given=("linearity",))
    assert prove(claim, lean=tmp_path, jobs=1).basis == "given"
    assert not [*tmp_path.rglob("Statement.lean")]


@pytest.mark.parametrize("mutant", [StrictWiping, InclusiveBeta])
def test_lean_rejects_other_rules(rejection, mutant):
    assert "Proof.lean" in rejection(stacks.stack_equals_relays(mutant()))


def test_lean_rejects_another_sum(rejection):
    assert "Proof.lean" in rejection(stacks.everett_sum(AlwaysAdds()))


def test_the_exported_stack_and_head_run_as_pythons_do(rejection):
    random, rules, parts = Random(0), StrictWiping(), []
    relays = [Relay(2, 0, Fraction(1, 3)), Relay(3, 1, -2), Relay(3, None, 5)]
    texts = ["⟨2, some 0, 1/3⟩", "⟨3, some 1, -2⟩", "⟨3, none, 5⟩"]
    for length in range(1, 13):
        samples = [random.randint(-1, 4) for _ in range(length)]
        signal, stack = f"({samples} : List Rat)", ExtremumStack(samples, rules)
        output = pal(relays, at="last")(samples)
        parts.append(f"{signal}.foldl update [] = {stack.entries}")
        parts.append(f"relayHead {listed(texts)} {signal} = {numeral(output)}")
        reads = listed(str(stack.read(r.alpha, r.beta)).lower() for r in relays)
        parts.append(f"{listed(texts)}.map (read ({stack.entries} : List Rat)) = {reads}")
    statement = f"{stacks.definitions(rules)}\ndef statement : Prop := {conjunction(parts)}"
    proof = "theorem verdict : statement := by unfold statement; decide +kernel"
    assert rejection(Theorem(("Relays", "Stack"), statement, (), proof)) is None
