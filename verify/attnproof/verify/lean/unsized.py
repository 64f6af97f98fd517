"""Theorems about words of every length in a range, by induction along the word."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from attnproof.models.terms.letters import Token
from attnproof.models.terms.node import Term, Value, lift
from attnproof.verify.lean.atoms import CAST, END, START, Place
from attnproof.verify.lean.case_analysis import Clash, as_data, as_proposition, clash_formula
from attnproof.verify.lean.facts import NOW, Fact, Facts, less
from attnproof.verify.lean.head_facts import head_facts
from attnproof.verify.lean.invariants import Induction, Inference, Part, Search, Use
from attnproof.verify.lean.open_words import OpenWord, Reading, both, either, negation
from attnproof.verify.lean.sized import ALPHABET
from attnproof.verify.lean.syntax import (
    NotExportableError,
    Printer,
    letter,
    letter_type,
    listed,
    nonzero_divisors,
)
from attnproof.verify.lean.theorem import Theorem

# From the word to the claim's assumptions and its goal.
Body = Callable[[OpenWord], tuple[Value, Value]]
# `Matches` has no decision procedure here, and a claim may still branch on it.
_CLASSICAL = "open Classical"


def claim_on_a_word(reading: Reading, body: Body) -> Term:
    """That it is defined and holds."""
    assumed, goal = map(lift, body(reading.word()))
    reading.closed([assumed, goal], START.base)
    claim = both([*reading.defined, *nonzero_divisors([goal]), goal])
    if assumed is not lift(True):
        # What an assumption reads must be defined whether or not it holds.
        first = [*reading.defined, *nonzero_divisors([assumed])]
        claim = both([*first, either(negation(assumed), claim)])
    return claim


def by_induction(alphabet: Sequence[Token], least: int, most: int | None, body: Body) -> Theorem:
    reading = Reading(alphabet, least)
    claim = claim_on_a_word(reading, body)
    if least == 0 and reading.labels:
        raise NotExportableError("it takes an argmax, and covers the empty word")
    lengths = f"{least} ≤ w.length" + ("" if most is None else f" → w.length ≤ {most}")
    labels = "".join(f"∀ {x} : Nat → Nat, ({top}) →\n  " for x, top in reading.labels.items())
    statement = (
        f"def statement : Prop :=\n  ∀ w : List Letter, {lengths} →\n"
        f"  {labels}{reading.atoms.text(claim)}"
    )
    facts = Facts(reading.atoms, alphabet, head_facts)
    end, low = (reading.atoms.at(CAST, place) for place in (END, Place("", least)))
    facts.add(negation(less(end, low)), "Rat.natCast_le_natCast.2 least")
    if most is not None:
        high = reading.atoms.at(CAST, Place("", most))
        facts.add(negation(less(high, end)), "Rat.natCast_le_natCast.2 most")
    proof = _Proof(reading, most, Search(facts, claim).induction())
    source = [_CLASSICAL, letter_type(alphabet), *reading.definitions, statement]
    uses = ("Facts", "Analysis", *["Automata"] * bool(reading.lemmas))
    return Theorem(("Semantics", "Words"), "\n\n".join(source), uses, proof.source())


class _Proof:
    """Each inference is a lemma about propositions, applied to facts and to linear clashes."""

    def __init__(self, reading: Reading, most: int | None, induction: Induction) -> None:
        self._reading, self._induction, self._show = reading, induction, reading.atoms.text
        binders = {"w": "List Letter", "least": f"{reading.least} ≤ w.length"}
        binders |= {} if most is None else {"most": f"w.length ≤ {most}"}
        for name, top in reading.labels.items():
            binders |= {name: "Nat → Nat", f"is_{name}": top}
        self._binders = " ".join(f"({name} : {sort})" for name, sort in binders.items())
        self._context = " ".join(binders)
        self._names: dict[str, str] = {}
        self._lemmas: list[str] = []
        self._rounds: dict[int, list[Part]] = {}
        for part in induction.parts:
            self._rounds.setdefault(part.round, []).append(part)

    def source(self) -> str:
        reading = self._reading
        rounds = [self._round(number) for number in sorted(self._rounds)]
        last = self._inference(self._induction.last, 3)
        empty = "  · omega"
        if reading.least == 0:
            empty = "  · obtain rfl := List.eq_nil_of_length_eq_zero empty\n    decide +kernel"
        verdict = (
            f"theorem verdict : statement := by\n  intro {self._context}\n"
            "  rcases Nat.eq_zero_or_pos w.length with empty | some\n"
            f"{empty}\n  obtain ⟨t, last⟩ : ∃ t, t + 1 = w.length := ⟨w.length - 1, by omega⟩\n"
            f"  have ht : t < w.length := by omega\n  exact {last}"
        )
        automata = [ALPHABET.format(listed(map(letter, reading.alphabet)))] * bool(reading.lemmas)
        parts = [_CLASSICAL, *automata, *reading.lemmas, *self._lemmas, *rounds, verdict]
        # Outside the section, Lean prints the axiom `Classical.choice` by its full name.
        return "\n\n".join(["section", *parts, "end"])

    def _round(self, number: int) -> str:
        parts = self._rounds[number]
        bases, steps = (
            "".join(
                f"\n      {self._inference(self._induction.parts[part][k], number)},"
                for part in parts
            )
            for k in (0, 1)
        )
        invariant = "".join(f"\n    {self._show(part.condition)} ∧" for part in parts)
        return (
            f"theorem invariant{number} {self._binders} (t : Nat) (ht : t ≤ w.length) :"
            f"{invariant} True := by\n  induction t with\n  | zero => exact ⟨{bases} trivial⟩\n"
            "  | succ t ih =>\n    replace ht : t < w.length := ht\n"
            f"    replace ih := ih (by omega)\n    exact ⟨{steps} trivial⟩"
        )

    def _lemma(self, text: str, command: str = "theorem") -> str:
        """Its name. Like cases share one lemma."""
        if text not in self._names:
            self._names[text] = f"lemma{len(self._lemmas)}"
            self._lemmas.append(f"{command} {self._names[text]} {text}")
        return self._names[text]

    def _inference(self, inference: Inference, number: int) -> str:
        analysis = inference.analysis
        atoms = [*analysis.atoms]
        premises = [*analysis.premises, *map(clash_formula, analysis.clashes)]
        texts = as_data(analysis.goal), " ".join(map(as_data, premises)), analysis.cases
        skeleton = self._lemma(str(len(atoms)) + "".join(f'\n  "{x}"' for x in texts), "analysis")
        arguments = [self._premise(x, number) for x in inference.premises]
        return " ".join([skeleton, *arguments, *(self._clash(x, atoms) for x in analysis.clashes)])

    def _clash(self, clash: Clash, atoms: Sequence[Term]) -> str:
        numbers = self._reading.atoms.inside(atoms[k] for k, _ in clash)
        show = Printer({x: f"x{k}" for k, x in enumerate(numbers)}, naming=False)
        claim = as_proposition(clash_formula(clash), lambda k: show(atoms[k]))
        # A number with the weight 0 is not written.
        binders = " ".join(f"{{{x} : Rat}}" for x in dict.fromkeys(re.findall(r"x\d+", claim)))
        return self._lemma(f"{binders} : {claim} := by grind")

    def _premise(self, premise: Fact | Use, number: int) -> str:
        if isinstance(premise, Use):
            own = premise.part.round
            whole = f"(invariant{own} {self._context} {premise.place} (by omega))"
            path = ".2" * self._rounds[own].index(premise.part) + ".1"
            return ("ih" if own == number and premise.place == NOW else whole) + path
        if premise is self._induction.ending:
            return f"(show {premise.text(self._show)} from {premise.proof})"
        step = " (t : Nat) (ht : t < w.length)" * premise.stepwise
        claim = premise.text(self._show)
        name = self._lemma(f"{self._binders}{step} :\n    {claim} :=\n  ({premise.proof})")
        return f"({name} {self._context}{' t ht' * premise.stepwise})"
