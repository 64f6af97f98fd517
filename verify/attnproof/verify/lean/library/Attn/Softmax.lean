import Attn.Semantics
/-!
What softmax means, without the real numbers. A statement about softmax uses this file, so read it.

A value that depends on `exp` is a `Formal` expression, which has a value in every ordered field
with a function like `exp`, whose inverse is `log`. The reals are one such field.
A condition has the value 1 or 0.
-/
namespace Attn
open Lean.Grind
attribute [local instance] Semiring.natCast Ring.intCast

inductive Formal
  | rat (q : Rat)
  | add (a b : Formal)
  | mul (a b : Formal)
  | inv (a : Formal)
  | exp (a : Formal)
  | log (a : Formal)
  | positive (a : Formal)

variable {K : Type} [Field K] [LE K] [LT K]

structure IsExp (exp : K → K) : Prop where
  add : ∀ a b, exp (a + b) = exp a * exp b
  tangent : ∀ x, 1 + x ≤ exp x
  onto : ∀ y, 0 < y → ∃ x, exp x = y

open Classical in
noncomputable def Formal.value (exp : K → K) : Formal → K
  | rat q => (q.num : K) * ((q.den : Int) : K)⁻¹
  | add a b => a.value exp + b.value exp
  | mul a b => a.value exp * b.value exp
  | inv a => (a.value exp)⁻¹
  | Formal.exp a => exp (a.value exp)
  | log a => if h : ∃ x, exp x = a.value exp then h.choose else 0
  | positive a => if 0 < a.value exp then 1 else 0

namespace Formal

def sub (a b : Formal) := a.add ((rat (-1)).mul b)
def sum (xs : List Formal) := xs.foldr add (rat 0)
def relu (a : Formal) := a.mul a.positive
def sqrt (a : Formal) := a.positive.mul (a.log.mul (rat (1 / 2))).exp

def given (p : Prop) [Decidable p] := rat (if p then 1 else 0)
def not (p : Formal) := (rat 1).sub p
def all (ps : List Formal) := ps.foldr mul (rat 1)
def choose (p a b : Formal) := (p.mul a).add (p.not.mul b)
def implies (p q : Formal) := (p.mul q.not).not
def iff (p q : Formal) := p.choose q q.not
def isZero (a : Formal) := a.positive.not.mul ((rat 0).sub a).positive.not
def sign (a : Formal) := a.positive.sub ((rat 0).sub a).positive
def isTop (scores : List Formal) (label : Nat) :=
  all ((scores.eraseIdx label).map fun x => (x.sub (scores.getD label (rat 0))).positive.not)

/-- The greatest score is taken off each one, which leaves the weights as they are. -/
def softmax (visible : List Nat) (score value : Nat → Formal) : Formal :=
  match visible with
  | [] => rat 0
  | first :: rest =>
    let top := rest.foldl (fun top j => top.add ((score j).sub top).relu) (score first)
    let weight j := ((score j).sub top).exp
    (sum (visible.map fun j => (weight j).mul (value j))).mul (sum (visible.map weight)).inv

/-- Hard attention with rational scores: the mean of the values at the positions that it pools. -/
def mean (positions : List Nat) (value : Nat → Formal) : Formal :=
  (sum (positions.map value)).mul (rat (1 / positions.length))

/-- The condition holds, in every ordered field and for every function like `exp`. -/
def Holds (p : Formal) : Prop :=
  ∀ (K : Type) [Field K] [LE K] [LT K] [Std.LawfulOrderLT K] [Std.IsLinearOrder K] [OrderedRing K]
    (exp : K → K), IsExp exp → 0 < p.value exp

end Formal
end Attn
