/-!
The numbers of a statement about real inputs. Such a statement uses this file, so read it.

It holds in every ordered field, and the reals are one. The rationals, below, are another.
-/
namespace Attn.Ordered
open Lean.Grind

class OrderedField (K : Type) extends Field K, LE K, LT K where
  [linear : Std.IsLinearOrder K]
  [lawful : Std.LawfulOrderLT K]
  [ordered : OrderedRing K]
  [decideLE : DecidableLE K]
  [decideLT : DecidableLT K]
  [decideEq : DecidableEq K]

open OrderedField in
attribute [implicit_reducible, instance] decideLE decideLT decideEq
open OrderedField in
attribute [instance] linear lawful ordered
attribute [scoped instance] Semiring.natCast Ring.intCast

instance : OrderedField Rat := {}

variable {K : Type} [OrderedField K]

def relu (x : K) : K := if 0 < x then x else 0

def sign (x : K) : K := if 0 < x then 1 else if x < 0 then -1 else 0

end Attn.Ordered
