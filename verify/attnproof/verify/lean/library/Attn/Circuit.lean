/-! What an arithmetic circuit means, over any field. A statement about circuits uses this file. -/
namespace Attn
open Lean.Grind
attribute [local instance] Semiring.natCast Ring.intCast

/-- An operand counts back: 0 is the gate just before this one. -/
inductive Gate
  | input (index : Nat)
  | const (numerator : Int) (denominator : Nat)
  | add (a b : Nat)
  | mul (a b : Nat)

/-- The gates come in blocks, only to keep each list short. Outputs count back from the end. -/
structure Circuit where
  blocks : List (List Gate)
  outputs : List Nat

variable {K : Type} [Field K]

def Gate.value (inputs earlier : List K) : Gate → K
  | input i => inputs.getD i 0
  | const n d => (n : K) / (d : K)
  | add a b => earlier.getD a 0 + earlier.getD b 0
  | mul a b => earlier.getD a 0 * earlier.getD b 0

def Circuit.run (circuit : Circuit) (inputs : List K) : List K :=
  let values := circuit.blocks.flatten.foldl (fun vs gate => gate.value inputs vs :: vs) []
  circuit.outputs.map (values.getD · 0)

end Attn
