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

/-! The kernel takes many steps for each operation on `Int`, and one for each on `Nat`. -/

def scale : Nat := nat_lit 12157665459056928801

noncomputable def nonneg (a : Int) : Bool := Int.rec (fun _ => true) (fun _ => false) a

/-- `a * m / (d + 1)`, rounded down. -/
noncomputable def scaledDown (a : Int) (m d : Nat) : Int :=
  Int.rec (fun k => .ofNat (Nat.div (Nat.mul k m) d.succ))
    (fun k => Nat.rec (.ofNat 0) (fun p _ => .negSucc (Nat.div p d.succ)) (Nat.mul k.succ m)) a

noncomputable def negated (a : Int) : Int :=
  Int.rec (fun k => Nat.rec (.ofNat 0) (fun p _ => .negSucc p) k) (fun k => .ofNat k.succ) a

noncomputable def scaledUp (a : Int) (m d : Nat) : Int := negated (scaledDown (negated a) m d)

/-- A product with a number between `low` and `high`. -/
noncomputable def Bounds.times (a : Bounds) (low high : Nat) : Bounds :=
  (scaledDown a.1 (Bool.rec high low (nonneg a.1)) scale.pred, scaledUp a.2 (Bool.rec low high (nonneg a.2)) scale.pred)

noncomputable def Bounds.neg (a : Bounds) : Bounds := (negated a.2, negated a.1)

def Bounds.corners (a b : Bounds) : Bounds :=
  (min (min (a.1 * b.1) (a.1 * b.2)) (min (a.2 * b.1) (a.2 * b.2)) / unit,
   up (max (max (a.1 * b.1) (a.1 * b.2)) (max (a.2 * b.1) (a.2 * b.2))) unit)

noncomputable def Bounds.mul (a b : Bounds) : Bounds :=
  Int.rec (fun low => Int.rec (b.times low) (fun _ => a.corners b) a.2)
    (fun high => Int.rec (fun _ => a.corners b) (fun low => b.neg.times low.succ high.succ) a.2) a.1

def Bounds.inv (a : Bounds) : Option Bounds :=
  if 0 < a.1 ∧ 0 < a.2 then some (unit * unit / a.2, unit * unit / a.1 + 1) else none

/-- `exp` is worked out in a finer unit, and in `Nat`, where the kernel is quickest. -/
def fine : Nat := 3 ^ 80

/-- Raises `m / fine` to the power `16 ^ k`. `extra` is 0 to round down, and 1 to round up. -/
noncomputable def raised (extra k m : Nat) : Nat :=
  Nat.rec m (fun _ m => Nat.add (Nat.div (Nat.pow m 16) (Nat.pow fine 15)) extra) k

/-- `1 + x / 16 ^ 15` in the fine unit, rounded down. -/
def near (x : Int) : Nat := (fine + x * unit / (16 ^ 15 : Nat)).toNat

noncomputable def expBelow (x : Int) : Int := (raised 0 15 (near x) : Nat) / unit

noncomputable def expAbove (x : Int) : Int := up (raised 1 15 (fine * fine / near (-x) + 1) : Nat) unit

/-- By `1 + x ≤ exp x ≤ 1 / (1 - x)`. The limit keeps the numbers short. -/
noncomputable def Bounds.exp (a : Bounds) : Option Bounds :=
  if a.2 ≤ 4096 * unit ∧ 0 < near (-a.2) then some (expBelow a.1, expAbove a.2) else none

/-- A guess at the logarithm, from the number of binary digits and the series of artanh. -/
noncomputable def guessLog (x : Int) : Int :=
  let digits := x.toNat.log2
  let series (top bottom : Nat) : Int :=
    let z := fine * (top - bottom) / (top + bottom)
    (2 * Nat.rec (motive := fun _ => Nat) 0 (fun k sum => sum + z ^ (2 * k + 1) / fine ^ (2 * k) / (2 * k + 1)) 24 : Nat)
  ((digits - 63 : Int) * series 2 1 + series x.toNat (2 ^ digits) - series unit.toNat (2 ^ 63)) / unit

/-- The guess is widened, and then checked. -/
noncomputable def Bounds.log (a : Bounds) : Option Bounds :=
  let slack := 100000 + 16 * unit / a.1
  let low := guessLog a.1 - slack
  let high := guessLog a.2 + slack
  if 0 < a.1 ∧ 0 < near (-low) ∧ expAbove low ≤ a.1 ∧ a.2 ≤ expBelow high then some (low, high) else none

noncomputable def Formal.bounds : Formal → Option Bounds :=
  Formal.rec (fun q => some (scaledDown q.num scale q.den.pred, scaledUp q.num scale q.den.pred))
    (fun _ _ a b => a.bind fun x => b.map fun y => (x.1 + y.1, x.2 + y.2))
    (fun _ _ a b => a.bind fun x => b.map x.mul)
    (fun _ a => a.bind Bounds.inv)
    (fun _ a => a.bind Bounds.exp)
    (fun _ a => a.bind Bounds.log)
    (fun _ a => a.map fun x => (if 0 < x.1 then unit else 0, if 0 < x.2 then unit else 0))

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

theorem Within.corners {x y : K} {a b} (ha : Within x a) (hb : Within y b) :
    Within (x * y) (a.corners b) := by
  simp only [Within, Bounds.corners]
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

theorem negated_eq (a : Int) : negated a = -a := by rcases a with (_ | _) | _ <;> rfl

theorem scaledDown_eq (a : Int) (m d : Nat) : scaledDown a m d = a * m / (d.succ : Nat) := by
  cases a with
  | ofNat k => rfl
  | negSucc k =>
    show Nat.rec (motive := fun _ => Int) _ _ (k.succ * m) = Int.negOfNat (k.succ * m) / _
    cases k.succ * m
    · exact (Int.zero_ediv _).symm
    · rfl

theorem scaledUp_eq (a : Int) (m d : Nat) : scaledUp a m d = up (a * m) (d.succ : Nat) := by
  rw [scaledUp, negated_eq, scaledDown_eq, negated_eq, up, Int.neg_mul]

theorem Within.neg {x : K} {a} (ha : Within x a) : Within (-x) a.neg := by
  simp only [Within, Bounds.neg, negated_eq, Ring.intCast_neg, Ring.neg_mul] at *
  generalize (a.1 : K) = low at *; generalize (a.2 : K) = high at *; generalize x * unit = x at *
  grind

theorem Within.times {x y : K} {low high : Nat} {b} (ha : Within x (low, high)) (hb : Within y b) :
    Within (x * y) (b.times low high) := by
  have pos := le_trans (OrderedRing.nonneg_intCast_of_nonneg (R := K) _ (Int.natCast_nonneg low)) ha.1
  have sign (k : Int) : nonneg k = true ∧ (0 : K) ≤ k ∨ nonneg k = false ∧ (k : K) ≤ 0 := by
    cases k with
    | ofNat k => exact .inl ⟨rfl, OrderedRing.nonneg_intCast_of_nonneg _ (Int.natCast_nonneg k)⟩
    | negSucc k => exact .inr ⟨rfl, OrderedRing.nonpos_intCast_of_nonpos _ (Int.negSucc_le_zero k)⟩
  have shape : ∀ u : K, x * y * u * u = y * u * (x * u) := by clear ha hb pos sign; grind
  simp only [Within, Bounds.times, scaledDown_eq, scaledUp_eq, show ((scale.pred.succ : Nat) : Int) = unit by decide]
  refine rounded unit_pos ?_ ?_ <;> rw [shape, Ring.intCast_mul]
  · refine le_trans ?_ (OrderedRing.mul_le_mul_of_nonneg_right hb.1 pos)
    rcases sign b.1 with ⟨e, h⟩ | ⟨e, h⟩ <;> rw [e]
    · exact OrderedRing.mul_le_mul_of_nonneg_left ha.1 h
    · exact OrderedRing.mul_le_mul_of_nonpos_left ha.2 h
  · refine le_trans (OrderedRing.mul_le_mul_of_nonneg_right hb.2 pos) ?_
    rcases sign b.2 with ⟨e, h⟩ | ⟨e, h⟩ <;> rw [e]
    · exact OrderedRing.mul_le_mul_of_nonneg_left ha.2 h
    · exact OrderedRing.mul_le_mul_of_nonpos_left ha.1 h

theorem Within.mul {x y : K} {a b} (ha : Within x a) (hb : Within y b) : Within (x * y) (a.mul b) := by
  obtain ⟨low | high, high' | low'⟩ := a
  · exact ha.times hb
  · exact ha.corners hb
  · exact ha.corners hb
  · rw [show x * y = -x * -y by clear ha hb; grind]
    exact Within.times (low := low'.succ) (high := high.succ) ha.neg hb.neg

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

theorem IsExp.zero : E 0 = 1 := by
  have square := hE.add 0 0
  have : E 0 ≠ 0 := by have := hE.tangent 0; clear square; grind
  rw [Semiring.add_zero] at square
  grind

theorem IsExp.inverse (x : K) : E x * E (-x) = 1 := by
  rw [← hE.add, AddCommGroup.add_neg_cancel, hE.zero]

theorem IsExp.nonneg (x : K) : 0 ≤ E x := by
  have := OrderedRing.sq_nonneg (a := E (x / 2))
  rwa [Semiring.pow_two, ← hE.add, show x / 2 + x / 2 = x by clear this; grind] at this

theorem IsExp.pos (x : K) : 0 < E x := by
  have := hE.nonneg x
  have : E x ≠ 0 := fun h => by have := hE.inverse x; rw [h] at this; grind
  grind

theorem IsExp.reflects {x y : K} (h : E x ≤ E y) : x ≤ y := by
  have step := OrderedRing.mul_le_mul_of_nonneg_right h (hE.nonneg (-y))
  rw [hE.inverse, ← hE.add] at step
  have := hE.tangent (x + -y)
  clear h; grind

theorem IsExp.pow (x : K) (k : Nat) : E (x * ((k : Int) : K)) = E x ^ k := by
  induction k with
  | zero => rw [Int.natCast_zero, Ring.intCast_zero, Semiring.mul_zero, hE.zero, Semiring.pow_zero]
  | succ k ih => rw [Int.natCast_succ, Ring.intCast_add, Ring.intCast_one, Semiring.left_distrib,
      Semiring.mul_one, hE.add, ih, Semiring.pow_succ]

omit hE in
theorem pow_le {a b : K} (pos : 0 ≤ a) (h : a ≤ b) (k : Nat) : 0 ≤ a ^ k ∧ a ^ k ≤ b ^ k := by
  induction k with
  | zero => rw [Semiring.pow_zero, Semiring.pow_zero]; grind
  | succ k ih =>
    rw [Semiring.pow_succ, Semiring.pow_succ]
    exact ⟨OrderedRing.mul_nonneg ih.1 pos, le_trans (OrderedRing.mul_le_mul_of_nonneg_right ih.2 pos)
      (OrderedRing.mul_le_mul_of_nonneg_left h (le_trans ih.1 ih.2))⟩

omit hE in
theorem cast_nonneg (m : Nat) : (0 : K) ≤ ((m : Int) : K) :=
  OrderedRing.nonneg_intCast_of_nonneg _ (Int.natCast_nonneg m)

omit hE in
theorem fine_pos : (0 : Int) < fine := by decide

omit hE in
theorem below_div {x : K} {a d : Int} (hd : 0 < d) (h : (a : K) ≤ x * d) : ((a / d : Int) : K) ≤ x :=
  (Field.IsOrdered.mul_le_mul_iff_of_pos_right (cast_pos hd)).1
    (le_trans (Ring.intCast_mul (α := K) _ _ ▸ cast_le (Int.ediv_mul_le a (Int.ne_of_gt hd))) h)

omit hE in
theorem above_div {x : K} {a d b : Int} (hd : 0 < d) (h : x * d ≤ (a : K)) (enough : a ≤ b * d) : x ≤ (b : K) :=
  (Field.IsOrdered.mul_le_mul_iff_of_pos_right (cast_pos hd)).1
    (le_trans h (Ring.intCast_mul (α := K) _ _ ▸ cast_le enough))

theorem raised_sound (x : K) (k m : Nat) :
    let y := E (x * (((16 ^ k : Nat) : Int) : K)) * ((fine : Int) : K)
    (((m : Int) : K) ≤ E x * ((fine : Int) : K) → ((raised 0 k m : Int) : K) ≤ y) ∧
      (E x * ((fine : Int) : K) ≤ ((m : Int) : K) → y ≤ ((raised 1 k m : Int) : K)) := by
  induction k with
  | zero => simp only [Nat.pow_zero, Int.natCast_one, Ring.intCast_one, Semiring.mul_one]; exact ⟨id, id⟩
  | succ k ih =>
    have step (extra) : (raised extra (k + 1) m : Int) = (raised extra k m : Int) ^ 16 / (fine : Int) ^ 15 + extra := by
      show ((raised extra k m ^ 16 / fine ^ 15 + extra : Nat) : Int) = _
      rw [Int.natCast_add, Int.natCast_ediv, Int.natCast_pow, Int.natCast_pow]
    have pos : (0 : Int) < (fine : Int) ^ 15 := Int.pow_pos fine_pos
    have split (e f : K) : (e * f) ^ 16 = e ^ 16 * f * f ^ 15 := by clear ih step pos; grind
    dsimp only at ih ⊢
    rw [Nat.pow_succ, Int.natCast_mul, Ring.intCast_mul, ← Semiring.mul_assoc, hE.pow _ 16, step, step]
    refine ⟨fun h => ?_, fun h => ?_⟩
    · rw [Int.natCast_zero, Int.add_zero]
      refine below_div pos ?_
      rw [Ring.intCast_pow, Ring.intCast_pow, ← split]
      exact (pow_le (cast_nonneg _) (ih.1 h) 16).2
    · refine above_div pos ?_ (Int.le_of_lt (Int.lt_ediv_add_one_mul_self _ pos))
      rw [Ring.intCast_pow, Ring.intCast_pow, ← split]
      exact (pow_le (OrderedRing.mul_nonneg (hE.nonneg _) (cast_nonneg _)) (ih.2 h) 16).2

omit hE in
theorem fine_eq : ((fine : Int) : K) = (unit : K) * unit := by
  rw [← Ring.intCast_mul]; congr 1

theorem near_sound {x : K} {a : Int} (h : (a : K) ≤ x * (((16 ^ 15 : Nat) : Int) : K) * unit) :
    ((near a : Int) : K) ≤ E x * ((fine : Int) : K) := by
  rw [near, Int.ofNat_toNat, Int.max_def]
  split
  · rw [Ring.intCast_zero]; exact OrderedRing.mul_nonneg (hE.nonneg _) (cast_nonneg _)
  refine le_trans ?_ (OrderedRing.mul_le_mul_of_nonneg_right (hE.tangent x) (cast_nonneg _))
  have part : ((a * unit / (16 ^ 15 : Nat) : Int) : K) ≤ x * ((fine : Int) : K) := by
    refine below_div (by decide) ?_
    rw [Ring.intCast_mul, fine_eq, show ∀ u n : K, x * (u * u) * n = x * n * u * u by clear h; grind]
    exact OrderedRing.mul_le_mul_of_nonneg_right h (le_of_lt (cast_pos unit_pos))
  rw [Ring.intCast_add, Semiring.right_distrib, Semiring.one_mul]
  exact (OrderedAdd.add_le_right_iff _).1 part

omit hE in
theorem small_part (x : K) : ∃ y, x = y * (((16 ^ 15 : Nat) : Int) : K) := by
  have : (((16 ^ 15 : Nat) : Int) : K) ≠ 0 := (ne_of_lt (cast_pos (by decide))).symm
  generalize (((16 ^ 15 : Nat) : Int) : K) = n at *
  exact ⟨x / n, by grind⟩

theorem expBelow_sound {x : K} {a : Int} (h : (a : K) ≤ x * unit) : (expBelow a : K) ≤ E x * unit := by
  obtain ⟨y, rfl⟩ := small_part x
  refine below_div unit_pos ?_
  rw [Semiring.mul_assoc, ← fine_eq]
  exact (raised_sound hE y 15 _).1 (near_sound hE h)

theorem expAbove_sound {x : K} {a : Int} (h : x * unit ≤ (a : K)) (pos : 0 < near (-a)) :
    E x * unit ≤ (expAbove a : K) := by
  obtain ⟨y, rfl⟩ := small_part x
  have low := near_sound hE (x := -y) (a := -a) (by
    rw [Ring.intCast_neg, Ring.neg_mul, Ring.neg_mul]; exact OrderedAdd.neg_le_iff.1 (by rwa [AddCommGroup.neg_neg]))
  have start : E y * ((fine : Int) : K) ≤ (((fine * fine / near (-a) + 1 : Nat) : Int) : K) := by
    rw [Int.natCast_add, Int.natCast_ediv, Int.natCast_mul]
    have pos := Int.natCast_pos.2 pos
    refine above_div pos ?_ (Int.le_of_lt (Int.lt_ediv_add_one_mul_self _ pos))
    have := OrderedRing.mul_le_mul_of_nonneg_left low (OrderedRing.mul_nonneg (hE.nonneg y) (cast_nonneg fine))
    rwa [show ∀ a b f : K, a * f * (b * f) = a * b * (f * f) by clear low this h; grind, hE.inverse,
      Semiring.one_mul, ← Ring.intCast_mul] at this
  have high := (raised_sound hE y 15 _).2 start
  rw [fine_eq, ← Semiring.mul_assoc] at high
  refine above_div unit_pos high ?_
  rw [expAbove, up, Int.neg_mul]
  exact Int.le_neg_of_le_neg (Int.ediv_mul_le _ (Int.ne_of_gt unit_pos))

theorem Within.exp {x : K} {a b : Bounds} (ha : Within x a) (h : a.exp = some b) : Within (E x) b := by
  simp only [Bounds.exp, Option.ite_none_right_eq_some, Option.some.injEq] at h
  obtain ⟨⟨_, pos⟩, rfl⟩ := h
  exact ⟨expBelow_sound hE ha.1, expAbove_sound hE ha.2 pos⟩

theorem Within.log {t : Formal} {a b : Bounds} (ha : Within (t.value E) a) (h : a.log = some b) :
    Within (t.log.value E) b := by
  simp only [Bounds.log, Option.ite_none_right_eq_some, Option.some.injEq] at h
  obtain ⟨⟨pos, near, low, high⟩, rfl⟩ := h
  have found := hE.onto _ (ha.pos pos)
  rw [Formal.value, dif_pos found]
  rw [← found.choose_spec] at ha
  generalize found.choose = x at ha
  have u := cast_pos (K := K) unit_pos
  have scaled (k : Int) : ∃ y : K, y * unit = k := by
    have := (ne_of_lt u).symm
    clear ha low high near found u
    generalize (unit : K) = u at *
    exact ⟨(k : K) / u, by generalize (k : K) = k; grind⟩
  have ordered {y z : K} (h : E y * unit ≤ E z * unit) : y * unit ≤ z * unit :=
    OrderedRing.mul_le_mul_of_nonneg_right
      (hE.reflects ((Field.IsOrdered.mul_le_mul_iff_of_pos_right u).1 h)) (le_of_lt u)
  constructor
  · obtain ⟨y, e⟩ := scaled (guessLog a.1 - (100000 + 16 * unit / a.1))
    exact e ▸ ordered (le_trans (expAbove_sound hE (e ▸ le_refl _) near) (le_trans (cast_le low) ha.1))
  · obtain ⟨y, e⟩ := scaled (guessLog a.2 + (100000 + 16 * unit / a.1))
    exact e ▸ ordered (le_trans (le_trans ha.2 (cast_le high)) (expBelow_sound hE (e ▸ le_refl _)))

theorem Formal.within (t : Formal) {b} (h : t.bounds = some b) : Within (t.value E) b := by
  induction t generalizing b
  case log _ ih => obtain ⟨x, hx, e⟩ := Option.bind_eq_some_iff.1 h; exact (ih hx).log hE e
  all_goals
    simp only [bounds, value, Option.bind_eq_some_iff, Option.map_eq_some_iff,
      Option.some.injEq] at h ⊢
  case rat q =>
    subst h
    rw [scaledDown_eq, scaledUp_eq, Nat.succ_pred q.den_nz, show (scale : Int) = unit by decide]
    exact Within.rat _ (Int.natCast_pos.2 q.den_pos)
  case add _ _ iha ihb =>
    obtain ⟨x, hx, y, hy, rfl⟩ := h
    have a := iha hx; have b := ihb hy; clear iha ihb hx hy
    simp only [Within, Ring.intCast_add, Semiring.right_distrib] at *; grind
  case mul _ _ iha ihb => obtain ⟨x, hx, y, hy, rfl⟩ := h; exact (iha hx).mul (ihb hy)
  case inv _ ih => obtain ⟨x, hx, e⟩ := h; exact ((ih hx).inv e).2
  case exp _ ih => obtain ⟨x, hx, e⟩ := h; exact (ih hx).exp hE e
  case positive _ ih => obtain ⟨x, hx, rfl⟩ := h; exact (ih hx).positive

omit hE

abbrev Formal.Certain (p : Formal) : Prop := p.bounds.any (0 < ·.1)

theorem Formal.Certain.holds {p : Formal} (h : p.Certain) : p.Holds := fun _ _ _ _ _ _ _ _ hE =>
  let ⟨_, found, low⟩ := (Option.any_eq_true _ _).1 h
  (p.within hE found).pos (of_decide_eq_true low)

end Attn
