import Attn.Ordered
/-! The operations in which the rules of a stack are written. Its statement uses this file. -/
namespace Attn.Ordered
variable {K : Type} [OrderedField K]

def depth (stack : List K) : Int := stack.length

/-- Index 0 is the bottom. -/
def entry (stack : List K) (k : Int) : K := if 0 ≤ k then stack.getD k.toNat 0 else 0

abbrev AtSome (stack : List K) (test : Int → Prop) : Prop := ∃ k : Nat, k < stack.length ∧ test k

abbrev AtEvery (stack : List K) (test : Int → Prop) : Prop := ∀ k : Nat, k < stack.length → test k

/-- The first of `start`, `start - 2`, ... that is below 2 or fails the test. -/
def descend (start : Int) (test : Int → Bool) : Int := go start.toNat start where
  go : Nat → Int → Int
    | 0, k => k
    | steps + 1, k => if 2 ≤ k ∧ test k then go steps (k - 2) else k

/-- Drop the entries from index `k` on, and push `x`. -/
def place (stack : List K) (k : Int) (x : K) : List K := stack.take k.toNat ++ [x]

end Attn.Ordered
