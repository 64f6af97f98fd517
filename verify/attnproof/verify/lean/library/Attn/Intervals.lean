import Attn.Softmax
/-! Sound bounds on a `Formal` expression, in fixed point. Lean checks this; it needs no reading. -/
namespace Attn
open Lean.Grind Std
attribute [local instance] Semiring.natCast Ring.intCast
set_option linter.unusedSectionVars false

/-- The unit of the bounds. With a power of 2, the kernel's hashes collide. -/
def unit : Int := 3 ^ 40

abbrev Bounds := Int × Int

/-- Division that rounds up, so that an exact value, such as a condition's, stays exact. -/
def up (a d : Int) : Int := -(-a / d)

def Bounds.mul (a b : Bounds) : Bounds :=
  (min (min (a.1 * b.1) (a.1 * b.2)) (min (a.2 * b.1) (a.2 * b.2)) / unit,
   up (max (max (a.1 * b.1) (a.1 * b.2)) (max (a.2 * b.1) (a.2 * b.2))) unit)

def Bounds.inv (a : Bounds) : Option Bounds :=
  if 0 < a.1 ∧ 0 < a.2 then some (unit * unit / a.2, unit * unit / a.1 + 1) else none

/-- Halve `k` times, use `1 + x ≤ exp x ≤ 1 / (1 - x)`, and square `k` times. -/
def Bounds.exp : Nat → Bounds → Option Bounds
  | 0, a => (Bounds.inv (unit - a.2, unit - a.1)).map fun b => (unit + a.1, b.2)
  | k + 1, a => (Bounds.exp k (a.1 / 2, up a.2 2)).map fun b => b.mul b

def Formal.bounds : Formal → Option Bounds
  | rat q => some (q.num * unit / q.den, up (q.num * unit) q.den)
  | add a b => a.bounds.bind fun x => b.bounds.map fun y => (x.1 + y.1, x.2 + y.2)
  | mul a b => a.bounds.bind fun x => b.bounds.map x.mul
  | inv a => a.bounds.bind Bounds.inv
  | exp a => a.bounds.bind (Bounds.exp 26)
  | positive a => a.bounds.map fun x => (if 0 < x.1 then unit else 0, if 0 < x.2 then unit else 0)

variable {K : Type} [Field K] [LE K] [LT K] [LawfulOrderLT K] [IsLinearOrder K] [OrderedRing K]

def Within (x : K) (b : Bounds) : Prop := (b.1 : K) ≤ x * unit ∧ x * unit ≤ (b.2 : K)

theorem cast_le {a b : Int} (h : a ≤ b) : (a : K) ≤ b := by
  have := OrderedRing.nonneg_intCast_of_nonneg (R := K) (b - a) (by omega)
  rw [Ring.intCast_sub] at this
  generalize (a : K) = a at *; generalize (b : K) = b at *
  grind

theorem cast_pos {a : Int} (h : 0 < a) : (0 : K) < a := OrderedRing.pos_intCast_of_pos a h

theorem unit_pos : 0 < unit := by decide

/-- Rounding outwards, when `x * d` lies between `a` and `b`. -/
theorem rounded {x : K} {a b d : Int} (hd : 0 < d) (low : (a : K) ≤ x * d) (high : x * d ≤ (b : K)) :
    ((a / d : Int) : K) ≤ x ∧ x ≤ ((up b d : Int) : K) := by
  have below := cast_le (K := K) (Int.ediv_mul_le a (Int.ne_of_gt hd))
  have above := cast_le (K := K) (show b ≤ up b d * d by
    have := Int.ediv_mul_le (-b) (Int.ne_of_gt hd); rw [up, Int.neg_mul]; omega)
  rw [Ring.intCast_mul] at below above
  exact ⟨(Field.IsOrdered.mul_le_mul_iff_of_pos_right (cast_pos hd)).1 (le_trans below low),
    (Field.IsOrdered.mul_le_mul_iff_of_pos_right (cast_pos hd)).1 (le_trans high above)⟩

theorem between {a x b y m M : K} (h : a ≤ x ∧ x ≤ b) (ha : m ≤ a * y ∧ a * y ≤ M)
    (hb : m ≤ b * y ∧ b * y ≤ M) : m ≤ x * y ∧ x * y ≤ M := by
  rcases Std.le_total (a := 0) (b := y) with hy | hy
  · exact ⟨le_trans ha.1 (OrderedRing.mul_le_mul_of_nonneg_right h.1 hy),
      le_trans (OrderedRing.mul_le_mul_of_nonneg_right h.2 hy) hb.2⟩
  · exact ⟨le_trans hb.1 (OrderedRing.mul_le_mul_of_nonpos_right h.2 hy),
      le_trans (OrderedRing.mul_le_mul_of_nonpos_right h.1 hy) ha.2⟩

theorem Within.mul {x y : K} {a b} (ha : Within x a) (hb : Within y b) :
    Within (x * y) (a.mul b) := by
  simp only [Within, Bounds.mul]
  generalize hm : min (min (a.1 * b.1) (a.1 * b.2)) (min (a.2 * b.1) (a.2 * b.2)) = m
  generalize hM : max (max (a.1 * b.1) (a.1 * b.2)) (max (a.2 * b.1) (a.2 * b.2)) = M
  have corner (u v : Int) (h : m ≤ u * v ∧ u * v ≤ M) : (m : K) ≤ v * u ∧ (v : K) * u ≤ M := by
    rw [← Ring.intCast_mul, Int.mul_comm]; exact ⟨cast_le h.1, cast_le h.2⟩
  have low := between hb (corner a.1 b.1 (by omega)) (corner a.1 b.2 (by omega))
  have high := between hb (corner a.2 b.1 (by omega)) (corner a.2 b.2 (by omega))
  rw [CommSemiring.mul_comm (y * unit)] at low high
  have h := between ha low high
  rw [show ∀ u : K, x * u * (y * u) = x * y * u * u by grind] at h
  exact rounded unit_pos h.1 h.2

theorem Within.pos {x : K} {a} (ha : Within x a) (h : 0 < a.1) : 0 < x :=
  (Field.IsOrdered.mul_lt_mul_iff_of_pos_right (cast_pos unit_pos)).1
    (by rw [Semiring.zero_mul]; exact lt_of_lt_of_le (cast_pos h) ha.1)

theorem Within.inv {x : K} {a b} (ha : Within x a) (h : a.inv = some b) :
    0 < x ∧ Within x⁻¹ b := by
  simp only [Bounds.inv, Option.ite_none_right_eq_some, Option.some.injEq] at h
  obtain ⟨⟨low, high⟩, rfl⟩ := h
  have hx := ha.pos low
  have sign := le_of_lt (OrderedRing.mul_pos (Field.IsOrdered.inv_pos_iff.2 hx) (cast_pos unit_pos))
  have e : x⁻¹ * unit * (x * unit) = ((unit * unit : Int) : K) := by
    have : x ≠ 0 := by grind
    rw [Ring.intCast_mul]; generalize (unit : K) = u; clear ha sign; grind
  have l := OrderedRing.mul_le_mul_of_nonneg_left ha.1 sign
  have r := OrderedRing.mul_le_mul_of_nonneg_left ha.2 sign
  rw [e] at l r
  have below := cast_le (K := K) (Int.ediv_mul_le (unit * unit) (Int.ne_of_gt high))
  have above := cast_le (K := K) (Int.le_of_lt (Int.lt_ediv_add_one_mul_self (unit * unit) low))
  rw [Ring.intCast_mul _ a.2] at below; rw [Ring.intCast_mul _ a.1] at above
  exact ⟨hx, (Field.IsOrdered.mul_le_mul_iff_of_pos_right (cast_pos high)).1 (le_trans below r),
    (Field.IsOrdered.mul_le_mul_iff_of_pos_right (cast_pos low)).1 (le_trans l above)⟩

theorem Within.rat (n : Int) {d : Int} (hd : 0 < d) :
    Within ((n : K) * (d : K)⁻¹) (n * unit / d, up (n * unit) d) := by
  have e : (n : K) * (d : K)⁻¹ * unit * d = ((n * unit : Int) : K) := by
    have : (d : K) ≠ 0 := (ne_of_lt (cast_pos hd)).symm
    rw [Ring.intCast_mul]
    generalize (d : K) = d at *; generalize (n : K) = n; generalize (unit : K) = u; grind
  exact rounded hd (e ▸ le_refl _) (e ▸ le_refl _)

open Classical in
theorem Within.positive {x : K} {a} (ha : Within x a) : Within (if 0 < x then 1 else 0 : K)
    (if 0 < a.1 then unit else 0, if 0 < a.2 then unit else 0) := by
  have u := le_of_lt (cast_pos (K := K) unit_pos)
  by_cases hx : 0 < x
  · have : 0 < a.2 := Decidable.byContradiction fun h => by
      have := le_trans ha.2 (cast_le (Int.not_lt.1 h))
      rw [Ring.intCast_zero] at this
      exact absurd (lt_of_lt_of_le (OrderedRing.mul_pos hx (cast_pos unit_pos)) this) lt_irrefl
    simp only [Within, hx, this, ↓reduceIte, Semiring.one_mul]
    split <;> simp only [Ring.intCast_zero, u, le_refl, and_self]
  · simp only [Within, hx, mt ha.pos hx, ↓reduceIte, Semiring.zero_mul]
    split <;> simp only [Ring.intCast_zero, u, le_refl, and_self]

variable {E : K → K} (hE : IsExp E)
include hE

theorem IsExp.inverse (x : K) : E x * E (-x) = 1 := by
  have square := hE.add 0 0
  have : E 0 ≠ 0 := by have := hE.tangent 0; clear square; grind
  rw [Semiring.add_zero] at square
  rw [← hE.add, AddCommGroup.add_neg_cancel]
  grind

theorem IsExp.nonneg (x : K) : 0 ≤ E x := by
  have := OrderedRing.sq_nonneg (a := E (x / 2))
  rwa [Semiring.pow_two, ← hE.add, show x / 2 + x / 2 = x by clear this; grind] at this

theorem Within.exp (k) {x : K} {a b} (ha : Within x a) (h : Bounds.exp k a = some b) :
    Within (E x) b := by
  have u := le_of_lt (cast_pos (K := K) unit_pos)
  induction k generalizing x a b with
  | zero =>
    obtain ⟨c, hc, rfl⟩ := Option.map_eq_some_iff.1 h
    obtain ⟨pos, inverse⟩ := Within.inv (x := 1 + -x)
      (by simp only [Within, Ring.intCast_sub] at *; grind) hc
    have up : E x ≤ (1 + -x)⁻¹ := by
      have := OrderedRing.mul_le_mul_of_nonneg_left (hE.tangent (-x)) (hE.nonneg x)
      rw [hE.inverse] at this
      simpa only [Semiring.one_mul] using (Field.IsOrdered.le_mul_inv_iff_mul_le _ _ pos).2 this
    refine ⟨le_trans ?_ (OrderedRing.mul_le_mul_of_nonneg_right (hE.tangent x) u),
      le_trans (OrderedRing.mul_le_mul_of_nonneg_right up u) inverse.2⟩
    have := ha.1; simp only [Ring.intCast_add]; clear up inverse pos; grind
  | succ k ih =>
    obtain ⟨c, hc, rfl⟩ := Option.map_eq_some_iff.1 h
    have e : x / 2 * unit * ((2 : Int) : K) = x * unit := by rw [Ring.intCast_ofNat]; grind
    have half := ih (x := x / 2) (a := (a.1 / 2, up a.2 2))
      (rounded (by decide) (e ▸ ha.1) (e ▸ ha.2)) hc
    have := half.mul half
    rwa [← hE.add, show x / 2 + x / 2 = x by grind] at this

theorem Formal.within (t : Formal) {b} (h : t.bounds = some b) : Within (t.value E) b := by
  induction t generalizing b <;>
    simp only [bounds, value, Option.bind_eq_some_iff, Option.map_eq_some_iff,
      Option.some.injEq] at h ⊢
  case rat q => subst h; exact Within.rat _ (Int.natCast_pos.2 q.den_pos)
  case add _ _ iha ihb =>
    obtain ⟨x, hx, y, hy, rfl⟩ := h
    have a := iha hx; have b := ihb hy; clear iha ihb hx hy
    simp only [Within, Ring.intCast_add, Semiring.right_distrib] at *; grind
  case mul _ _ iha ihb => obtain ⟨x, hx, y, hy, rfl⟩ := h; exact (iha hx).mul (ihb hy)
  case inv _ ih => obtain ⟨x, hx, e⟩ := h; exact ((ih hx).inv e).2
  case exp _ ih => obtain ⟨x, hx, e⟩ := h; exact (ih hx).exp hE _ e
  case positive _ ih => obtain ⟨x, hx, rfl⟩ := h; exact (ih hx).positive

omit hE

abbrev Formal.Certain (p : Formal) : Prop := p.bounds.any (0 < ·.1)

theorem Formal.Certain.holds {p : Formal} (h : p.Certain) : p.Holds := fun _ _ _ _ _ _ _ _ hE =>
  let ⟨_, found, low⟩ := (Option.any_eq_true _ _).1 h
  (p.within hE found).pos (of_decide_eq_true low)

end Attn
