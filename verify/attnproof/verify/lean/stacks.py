"""The theorem that an extremum stack gives the state of every relay, after any signal."""

from __future__ import annotations

from attnproof.models.preisach.relays import free_relay
from attnproof.models.preisach.rules import Rules
from attnproof.models.terms.node import flag
from attnproof.models.transformer.heads import signal_slot, state_slot
from attnproof.verify.lean.stack_rules import Text, TextStack, argument, as_text, condition
from attnproof.verify.lean.syntax import Printer, unwrapped
from attnproof.verify.lean.theorem import Theorem
from attnproof.verify.preisach.induction import EVERETT_GIVEN, EVERETT_TRUSTED, TRUSTED

ORDERED = "open Ordered\nvariable {K : Type} [OrderedField K]"

_STATEMENT = """\
-- The stack gives each relay's state, and so a head's output. The model's recurrence agrees.
def {name} : Prop :=
  ∀ (K : Type) [OrderedField K] (signal : List K),
    let stack := signal.foldl update []
    WellFormed stack ∧
    ∀ relays : List (Relay K), (∀ r ∈ relays, r.Valid) →
      (∀ r ∈ relays, (read stack r ↔ r.isOn signal) ∧ (runs r signal ↔ r.isOn signal)) ∧
      relayHead relays signal = ((relays.filter (read stack)).map (·.weight)).sum ∧
      ∀ r ∈ relays, ∀ x, r.weight * writes r signal x = relayHead [r] (signal ++ [x])"""

_PROOF = """\
{ordered}

theorem cuts (s : List K) (x : K) : update s x = place s (cut s x) x :=
  place_congr (by grind) (by intro k; grind)

theorem reads (s : List K) (r : Relay K) : read s r ↔ AtSome s (Shows s r) := by
  obtain ⟨alpha, _ | beta, weight⟩ := r <;> simp only [read, decide_eq_true_eq] <;>
    exact AtSome.congr fun k => by simp only [Shows, Option.all]; grind

theorem steps (r : Relay K) (valid : r.Valid) : step r = r.next := by
  funext on x
  obtain ⟨alpha, _ | beta, weight⟩ := r <;> simp [step, Relay.next, Relay.Valid] at * <;> grind

theorem follows (r : Relay K) (valid : r.Valid) (u) : runs r u = r.isOn u := by
  rw [runs, steps r valid]
  obtain ⟨alpha, _ | beta, weight⟩ := r <;> rfl

theorem outputs (r : Relay K) (valid : r.Valid) (u x) :
    writes r u x = if r.next (runs r u) x then 1 else 0 := by
  obtain ⟨alpha, _ | beta, weight⟩ := r <;> simp [writes, Relay.next, Relay.Valid] at * <;> grind

theorem {theorem} : {name} := by
  intro K _ u
  obtain ⟨nested, shows⟩ := stack_shows (K := K) cuts u
  refine ⟨nested.everywhere (by intro i j; grind), fun relays valid => ?_⟩
  have right r mem := (reads _ r).trans (shows r (valid r mem))
  refine ⟨fun r mem => ⟨right r mem, by rw [follows r (valid r mem)]⟩, relayHead_eq _ _ right, ?_⟩
  intro r mem x
  rw [outputs r (valid r mem), follows r (valid r mem), relayHead_one]"""

_SUM = """\
-- The Everett sum over the entries of a stack, up to an index.
def everettSum (relays : List (Relay K)) (s : List K) : Nat → K
  | 0 => everett relays (entry s 0) none
  | k + 1 =>
    let below := everettSum relays s k
    let previous := entry s k
    let x := entry s (k + 1)
    if (k + 1) % 2 = 0 then {at_maximum}
    else {at_minimum}

def statement : Prop :=
  stackGivesRelays ∧
  ∀ (K : Type) [OrderedField K] (signal : List K), signal ≠ [] →
    let stack := signal.foldl update []
    ∀ relays : List (Relay K), (∀ r ∈ relays, r.Valid) →
      everettSum relays stack (stack.length - 1) = relayHead relays signal"""

_SUM_PROOF = """\
theorem verdict : statement := by
  refine ⟨gives, fun K _ u some relays valid => ?_⟩
  rw [((gives K u).2 relays valid).2.1]
  refine (stack_shows cuts u).1.alternating (stack_nonempty cuts some) relays (reads _) _ rfl ?_
  intro k
  simp only [everettSum]
  grind only"""


def _by_kind(relay: str, latch: str) -> str:
    return f"match r.beta with\n  | some beta => {relay}\n  | none => {latch}"


def _rules(rules: Rules) -> str:
    updated, alpha = TextStack("s"), Text("r.alpha", "K")
    rules.update(updated, Text("x", "K"))
    reads = [condition(rules.read(TextStack("s"), alpha, x)) for x in (Text("beta", "K"), None)]
    nested = condition(rules.well_formed(TextStack("s"))).text
    return (
        "-- The rules of the stack.\n"
        f"def update (s : List K) (x : K) : List K :=\n  {unwrapped(updated.text)}\n"
        f"def read (s : List K) (r : Relay K) : Bool :=\n  {_by_kind(*(x.text for x in reads))}\n"
        f"abbrev WellFormed (s : List K) : Prop :=\n  {nested}"
    )


def _recurrence() -> str:
    known = {flag(state_slot(0).payload): "(on = true)"}
    known |= {signal_slot(k): text for k, text in enumerate(("x", "r.alpha", "beta"))}
    show, heads = Printer(known, number="K").bare, (free_relay(), free_relay(latch=True))
    start = _by_kind(*(show(*head.start) for head in heads))
    step = _by_kind(*(show(*head.step) for head in heads))
    output = _by_kind(*(show(*head.outputs.values()) for head in heads))
    return (
        "-- A model's head of one relay, of weight 1, as attnproof's proofs run it.\n"
        f"def start (r : Relay K) : Bool :=\n  {start}\n"
        f"def step (r : Relay K) (on : Bool) (x : K) : Bool :=\n  {step}\n"
        "def runs (r : Relay K) (signal : List K) : Bool := signal.foldl (step r) (start r)\n"
        "def writes (r : Relay K) (earlier : List K) (x : K) : K :=\n"
        f"  let on := runs r earlier\n  {output}"
    )


def definitions(rules: Rules) -> str:
    return "\n\n".join([ORDERED, _rules(rules), _recurrence()])


def stack_equals_relays(rules: Rules) -> Theorem:
    statement = f"{definitions(rules)}\n\n{_STATEMENT.format(name='statement')}"
    proof = _PROOF.format(ordered=ORDERED, theorem="verdict", name="statement")
    return Theorem(("Relays", "Stack"), statement, ("StackFacts",), proof, settles=TRUSTED)


def _everett(high: object, low: object) -> Text:
    below = "none" if low is None else f"(some {argument(low)})"
    return Text(f"(everett relays {argument(high)} {below})", "K")


def everett_sum(rules: Rules) -> Theorem:
    below, previous, x = (Text(name, "K") for name in ("below", "previous", "x"))
    at_maximum, at_minimum = (
        as_text(rules.everett_sum(below, parity, previous, x, _everett)).number("K").text
        for parity in (0, 1)
    )
    name = "stackGivesRelays"
    parts = [definitions(rules), _STATEMENT.format(name=name)]
    statement = "\n\n".join([*parts, _SUM.format(at_maximum=at_maximum, at_minimum=at_minimum)])
    proof = f"{_PROOF.format(ordered=ORDERED, theorem='gives', name=name)}\n\n{_SUM_PROOF}"
    settles = (*EVERETT_GIVEN, *EVERETT_TRUSTED)
    return Theorem(("Relays", "Stack"), statement, ("EverettFacts",), proof, settles=settles)
