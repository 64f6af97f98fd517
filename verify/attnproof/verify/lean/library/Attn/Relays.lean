import Attn.Ordered
/-! What a relay head means. A statement about relays uses this file, so read it. -/
namespace Attn.Ordered
variable {K : Type} [OrderedField K]

/-- With no `beta` it is a latch. -/
structure Relay (K : Type) where
  alpha : K
  beta : Option K
  weight : K

def Relay.Valid (relay : Relay K) : Prop := ∀ beta ∈ relay.beta, beta < relay.alpha

/-- It turns on at `alpha` or above, and off again at `beta` or below. -/
def Relay.next (relay : Relay K) (on : Bool) (x : K) : Bool :=
  if relay.alpha ≤ x then true else on && relay.beta.all (· < x)

/-- After a signal. It starts off. -/
def Relay.isOn (relay : Relay K) (signal : List K) : Bool := signal.foldl relay.next false

/-- What a head writes at the last sample of a signal. -/
def relayHead (relays : List (Relay K)) (signal : List K) : K :=
  ((relays.filter (·.isOn signal)).map (·.weight)).sum

/-- The weight of the relays that `high` turns on, and that `low`, if there is one, turns off. -/
def everett (relays : List (Relay K)) (high : K) (low : Option K) : K :=
  ((relays.filter fun r => r.alpha ≤ high && low.all fun x => r.beta.any (x ≤ ·)).map (·.weight)).sum

/-- There are valid relays, and their state depends on more than the last sample. -/
example : ∃ r : Relay Rat, r.Valid ∧ r.isOn [3, 1] ∧ ¬r.isOn [3, 0, 1] :=
  ⟨⟨2, some 0, 1⟩, by unfold Relay.Valid; decide +kernel⟩

end Attn.Ordered
