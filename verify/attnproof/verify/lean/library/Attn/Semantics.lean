/-!
What a transformer means. A statement uses these definitions and Lean's own, so read this file.

A channel gives a rational number at each position. Positions count from 0, markers included.
Lean has `x / 0 = 0`, so a statement also asserts that no divisor of its model is 0.
-/
namespace Attn

def relu (x : Rat) : Rat := if 0 < x then x else 0

def sign (x : Rat) : Rat := if 0 < x then 1 else if x < 0 then -1 else 0

/-- The remainder, from 0 up to `m`. -/
def remainder (x m : Rat) : Rat := x - (x / m).floor * m

/-- A channel of the embedding: `before` and `after` are its values at the markers. -/
def embed (before : List Rat) (table : α → Rat) (after : List Rat) (w : List α) (i : Nat) : Rat :=
  (before ++ w.map table ++ after).getD i 0

/-- Which keys a query sees. An offset is the key's position minus the query's. -/
structure Mask where
  maxOffset : Option Int := none
  minOffset : Option Int := none
  offsets : Option (List Int) := none
  hiddenLast : Nat := 0

def full : Mask := {}
def causal : Mask := { maxOffset := some 0 }
def strict : Mask := { maxOffset := some (-1) }

/-- The positions that position `i` sees, out of `n`, from left to right. -/
def Mask.visible (mask : Mask) (n i : Nat) : List Nat :=
  (List.range (n - mask.hiddenLast)).filter fun (j : Nat) =>
    let offset : Int := j - i
    mask.maxOffset.all (offset ≤ ·) && mask.minOffset.all (· ≤ offset) &&
      mask.offsets.all (offset ∈ ·)

/-- Those of the positions whose score is the greatest. -/
def best (score : Nat → Rat) (positions : List Nat) : List Nat :=
  positions.filter fun j => (positions.map score).max? = some (score j)

inductive Pooling | average | leftmost | rightmost | product

/-- Pooling nothing gives 0. -/
def Pooling.pool : Pooling → List Rat → Rat
  | average, xs => xs.sum / xs.length
  | leftmost, xs => xs.head?.getD 0
  | rightmost, xs => xs.getLast?.getD 0
  | product, xs => if xs = [] then 0 else (xs.map (· / (xs.length : Rat))).foldl (· * ·) 1

/-- Hard attention: pool the values at the best of the visible positions. -/
def attend (pooling : Pooling) (visible : List Nat) (score value : Nat → Rat) : Rat :=
  pooling.pool ((best score visible).map value)

/-- The state of a recurrent head, after the positions below `i`. -/
def scan (start : σ) (step : σ → Nat → σ) : Nat → σ
  | 0 => start
  | i + 1 => step (scan start step i) i

/-- An argmax read-out may give the label with this index: no label scores more. -/
abbrev IsTop (scores : List Rat) (label : Nat) : Prop := ∀ x ∈ scores, x ≤ scores.getD label 0

end Attn
