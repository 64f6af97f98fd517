import Attn.Intervals
import Attn.Tallies
/-!
A claim about softmax at one length, decided once for each list of tallies.
Lean checks this file; it needs no reading.
-/
namespace Attn
open Lean.Grind Std
attribute [local instance] Semiring.natCast Ring.intCast
set_option linter.unusedSectionVars false
variable {α : Type}

/-- Goes on with the item whose score seems the greatest. Any other would be as sound. -/
noncomputable def leader (score : Nat → Formal) (next : Nat → Formal) (items : List Nat) : Nat → Formal :=
  let height j := ((score j).bounds.map (·.1)).getD 0
  List.rec next (fun j _ rest top => Bool.rec (rest j) (rest top) (Int.ble' (height j) (height top))) items

theorem leader_eq (score next items first) : ∃ top, leader score next items first = next top := by
  induction items generalizing first with
  | nil => exact ⟨first, rfl⟩
  | cons j items ih =>
    show ∃ top, Bool.rec (motive := fun _ => Formal) _ _ (Int.ble' _ _) = _
    cases Int.ble' _ _ <;> exact ih _

/-- Softmax over items that each occur so many times. The leader's own weight is exact. -/
noncomputable def Formal.pooled (items : List Nat) (times : Nat → Formal → Formal) (score value : Nat → Formal) : Formal :=
  leader score (fun top =>
    let weight j := times j (if j = top then rat 1 else ((score j).sub (score top)).exp)
    (sum (items.map fun j => (weight j).mul (value j))).mul (sum (items.map weight)).inv) items (items.headD 0)

noncomputable def Formal.quickSoftmax (items : List Nat) := pooled items fun _ x => x

noncomputable def Bag.softmax [Alphabet α] (b : Bag α) (k : Nat) (score value : List Rat → Formal) : Formal :=
  .pooled (b.present k) (fun t => .mul (.rat (b.number k t))) (fun t => score (b.kind t)) fun t => value (b.kind t)

def Bag.mean [Alphabet α] (b : Bag α) (k : Nat) (score : List Rat → Rat) (value : List Rat → Formal) : Formal :=
  .mean (best (fun t => score (b.kind t)) (b.listed k)) fun t => value (b.kind t)

variable {K : Type} [Field K] [LE K] [LT K] [LawfulOrderLT K] [IsLinearOrder K] [OrderedRing K] {E : K → K}

/-! ## The value of each form, from the values of its parts alone -/

def total (xs : List K) : K := xs.foldr (· + ·) 0

def soft {β} (E : K → K) (items : List β) (score value : β → K) : K :=
  total (items.map fun j => E (score j) * value j) * (total (items.map fun j => E (score j)))⁻¹

theorem total_perm {xs ys : List K} (h : xs.Perm ys) : total xs = total ys := by
  unfold total; induction h <;> simp [*]; grind

theorem total_scaled {β} (items : List β) (c : K) (x : β → K) :
    total (items.map fun j => c * x j) = c * total (items.map x) := by
  unfold total; induction items <;> simp [*] <;> grind

theorem total_repeated (items : List Nat) (times : Nat → Nat) (x : Nat → K) :
    total ((items.flatMap fun t => List.replicate (times t) t).map x) =
      total (items.map fun t => ((times t : Int) : K) * x t) := by
  induction items with
  | nil => rfl
  | cons t items ih =>
    simp only [total, List.flatMap_cons, List.map_append, List.foldr_append, List.map_cons, List.foldr_cons] at *
    rw [ih]; clear ih
    generalize List.foldr _ _ (items.map _) = rest
    induction times t with
    | zero => simp [Ring.intCast_zero]; grind
    | succ k ih =>
      rw [List.replicate_succ, List.map_cons, List.foldr_cons, ih, Int.natCast_succ, Ring.intCast_add, Ring.intCast_one]
      generalize ((k : Int) : K) = k; clear ih; grind

namespace Formal

theorem value_whole (k : Int) : (rat k).value E = k := by
  simp [value, Ring.intCast_one, Field.inv_one, Semiring.mul_one]

theorem value_one : (rat 1).value E = 1 := (value_whole 1).trans Ring.intCast_one

theorem value_minus (a b : Formal) : (a.sub b).value E = a.value E + -b.value E := by
  have : (rat (-1)).value E = -1 := (value_whole (-1)).trans (by rw [Ring.intCast_neg, Ring.intCast_one])
  rw [sub, value, value, this, Ring.neg_mul, Semiring.one_mul]

theorem value_sum (xs : List Formal) : (sum xs).value E = total (xs.map (value E)) := by
  induction xs with
  | nil => exact (value_whole 0).trans Ring.intCast_zero
  | cons x xs ih => exact congrArg (x.value E + ·) ih

theorem value_all (xs : List Formal) : (all xs).value E = (xs.map (value E)).foldr (· * ·) 1 := by
  induction xs with
  | nil => exact value_one
  | cons x xs ih => exact congrArg (x.value E * ·) ih

open Classical in
noncomputable def truth (E : K → K) (p : Prop) : K := (given p).value E

theorem value_given (p : Prop) [Decidable p] : (given p).value E = truth E p := by unfold truth; congr

open Classical in
noncomputable def step (x : K) : K := if 0 < x then 1 else 0

theorem value_positive (a : Formal) : a.positive.value E = step (a.value E) := rfl

open Classical in
noncomputable def logarithm (E : K → K) (y : K) : K := if h : ∃ x, E x = y then h.choose else 0

theorem value_log (a : Formal) : a.log.value E = logarithm E (a.value E) := rfl

noncomputable def topmost (E : K → K) (scores : List K) (label : Nat) : K :=
  ((scores.eraseIdx label).map fun x =>
    1 + -step (x + -scores.getD label ((rat 0).value E))).foldr (· * ·) (1 : K)

theorem value_isTop (scores label) : (isTop scores label).value E = topmost E (scores.map (value E)) label := by
  have erased : (scores.map (value E)).eraseIdx label = (scores.eraseIdx label).map (value E) := by
    simp [List.eraseIdx_eq_take_drop_succ]
  have own : (scores.map (value E)).getD label ((rat 0).value E) = (scores.getD label (rat 0)).value E := by simp
  simp only [isTop, topmost, value_all, erased, own, List.map_map, Function.comp_def, not, value_minus, value_one,
    value_positive]

theorem value_mean (items x) :
    (mean items x).value E = total (items.map fun j => (x j).value E) * (rat (1 / items.length)).value E := by
  simp only [mean, value.eq_3, value_sum, List.map_map, Function.comp_def]

variable (hE : IsExp E)
include hE

theorem shifted (items : List Nat) (times score x : Nat → K) (top : K) :
    total (items.map fun j => times j * E (score j + top) * x j) * (total (items.map fun j => times j * E (score j + top)))⁻¹ =
      total (items.map fun j => times j * (E (score j) * x j)) * (total (items.map fun j => times j * E (score j)))⁻¹ := by
  have first j : times j * E (score j + top) * x j = E top * (times j * (E (score j) * x j)) := by rw [hE.add]; grind
  have second j : times j * E (score j + top) = E top * (times j * E (score j)) := by clear first; rw [hE.add]; grind
  simp only [first]
  simp only [second, total_scaled, Field.inv_mul]
  have := Field.mul_inv_cancel (ne_of_lt (hE.pos top)).symm
  clear first second
  generalize (E top)⁻¹ = a at *; generalize (total (K := K) _)⁻¹ = b
  grind

theorem value_softmax (items score x) :
    (softmax items score x).value E = soft E items (fun j => (score j).value E) fun j => (x j).value E := by
  have shift top := shifted hE items (fun _ => 1) (fun j => (score j).value E) (fun j => (x j).value E) top
  simp only [Semiring.one_mul] at shift
  cases items with
  | nil => exact ((value_whole 0).trans Ring.intCast_zero).trans (Semiring.zero_mul _).symm
  | cons first rest =>
    simp only [softmax, value.eq_3, value.eq_4, value.eq_5, value_sum, value_minus, List.map_map, Function.comp_def]
    exact shift _

theorem value_pooled {items times score x} (number : Nat → K) (scales : ∀ j y, (times j y).value E = number j * y.value E) :
    (pooled items times score x).value E = total (items.map fun j => number j * (E ((score j).value E) * (x j).value E)) *
      (total (items.map fun j => number j * E ((score j).value E)))⁻¹ := by
  have weight (j top) : (if j = top then rat 1 else ((score j).sub (score top)).exp).value E =
      E ((score j).value E + -(score top).value E) := by
    split
    · rw [‹j = top›, AddCommGroup.add_neg_cancel, hE.zero, value_one]
    · rw [value, value_minus]
  rw [pooled, (leader_eq ..).choose_spec]
  generalize Exists.choose _ = top
  simp only [value.eq_3, value.eq_4, value_sum, List.map_map, Function.comp_def, scales, weight]
  exact shifted hE ..

theorem value_quickSoftmax (items score x) :
    (quickSoftmax items score x).value E = soft E items (fun j => (score j).value E) fun j => (x j).value E := by
  rw [quickSoftmax, value_pooled hE (fun _ => 1) fun _ _ => (Semiring.one_mul _).symm]
  simp only [Semiring.one_mul, soft]

end Formal

theorem Bag.softmax_eq [Alphabet α] (hE : IsExp E) (b : Bag α) {size} (same : b.size = size) (word score x) :
    (b.softmax (tally size b.weight word) score x).value E =
      (Formal.softmax b.visible (fun j => score (b.features j (word j))) fun j => x (b.features j (word j))).value E := by
  subst same
  have sums (f : List Rat → K) := total_perm ((b.kinds_perm word).map f)
  simp only [List.map_map, Function.comp_def, listed, total_repeated] at sums
  rw [softmax, Formal.value_pooled hE (fun t => ((b.number (tally b.size b.weight word) t : Int) : K))
    fun t y => congrArg (· * _) (Formal.value_whole _), Formal.value_softmax hE, soft,
    sums fun f => E ((score f).value E) * (x f).value E, sums fun f => E ((score f).value E)]

theorem Bag.mean_eq [Alphabet α] (b : Bag α) {size} (same : b.size = size) (word score x) :
    (b.mean (tally size b.weight word) score x).value E =
      (Formal.mean (best (fun j => score (b.features j (word j))) b.visible) fun j => x (b.features j (word j))).value E := by
  subst same
  have perm := best_perm (b.kinds_perm word) score
  have sum := total_perm (perm.map fun f => (x f).value E)
  have length := perm.length_eq
  simp only [List.map_map, Function.comp_def, List.length_map] at sum length
  rw [mean, Formal.value_mean, Formal.value_mean, sum, length]

/-- `twin` is the claim as a function of the tallies. -/
theorem holds_by_tallies [Alphabet α] {claim : Formal} (size) (weights : List (Nat → α → Nat)) (word : Nat → α)
    (twin : List Nat → Formal) (certain : (reached weights size).all (forced · fun ks => (twin ks).Certain))
    (same : ∀ (K : Type) [Field K] [LE K] [LT K] [LawfulOrderLT K] [IsLinearOrder K] [OrderedRing K] (E : K → K),
      IsExp E → claim.value E = (twin (weights.map (tally size · word))).value E) : claim.Holds := by
  intro K _ _ _ _ _ _ E hE
  have := List.all_eq_true.1 certain _ (mem_reached weights size word)
  rw [forced_eq] at this
  exact same K E hE ▸ Formal.Certain.holds (of_decide_eq_true this) K E hE

open Lean.Parser.Tactic (simpLemma) in
/-- Shows that two expressions of one shape are equal, by these equations between their parts. -/
macro "same_shape" "[" rules:simpLemma,* "]" : tactic => `(tactic| (
  simp only [Formal.value.eq_2, Formal.value.eq_3, Formal.value.eq_4, Formal.value.eq_5, Formal.value_log,
    Formal.value_positive, Formal.value_minus, Formal.value_sum, Formal.value_all, Formal.value_given, Formal.value_isTop,
    Formal.value_mean, Formal.relu, Formal.sqrt, Formal.not, Formal.choose, Formal.implies, Formal.iff, Formal.isZero,
    Formal.sign, List.map_cons, List.map_nil, List.map_map, Function.comp_def, List.getD_cons_zero, List.getD_cons_succ,
    full_visible, Bag.visible, letterAt_eq, Nat.reduceAdd, Nat.reduceSub, Nat.reduceLT, Nat.reduceLeDiff,
    Nat.le_refl, $rules,*]))

end Attn
