import Attn.Semantics
import Attn.Words
/-!
What a channel is at one position, given a few running values. An induction along the word needs
nothing else. Lean checks this file; it needs no reading.
-/
namespace Attn

/-! ## The word -/

theorem embed_token [Inhabited α] (before table after) (w : List α) (t) (h : t < w.length) :
    embed before table after w (t + before.length) = table w[t]! := by
  simp [embed, List.getElem?_append, h, show ¬ t + before.length < before.length by omega]

theorem embed_after (before table after) (w : List α) (k) :
    embed before table after w (w.length + (before.length + k)) = after.getD k 0 := by
  rw [embed, List.getD_eq_getElem?_getD, List.getElem?_append_right (by simp; omega)]
  simp; congr 2; omega

theorem count_succ [DecidableEq α] [Inhabited α] (w : List α) (c t) (h : t < w.length) :
    count (w.take (t + 1)) c = count (w.take t) c + if w[t]! = c then 1 else 0 := by
  rw [count, List.take_succ_eq_append_getElem h, List.count_append, getElem!_pos w t h]
  split <;> simp [count, Rat.natCast_add, Rat.add_zero, *]

theorem same_place (f : Nat → α) {a b x y : Nat} (h : x = y → a = b) (e : (x : Rat) = y) :
    f a = f b := by rw [h (Rat.natCast_inj.1 e)]

theorem cast_opposite {t n : Nat} (h : t < n) : ((n - 1 - t : Nat) : Rat) = n - t - 1 := by
  have : ((n - 1 - t + t + 1 : Nat) : Rat) = n := congrArg Nat.cast (by omega)
  simp only [Rat.natCast_add, Rat.natCast_ofNat] at this
  generalize ((n - 1 - t : Nat) : Rat) = x at *
  grind

/-! ## Whole numbers -/

def Whole (x : Rat) : Prop := ∃ k : Int, x = k

theorem Whole.gap (h : Whole (b - a)) : a < b → a + 1 ≤ b := by
  obtain ⟨k, e⟩ := h
  have : k ≤ 0 ∨ 1 ≤ k := by omega
  simp only [← Rat.intCast_le_intCast] at this
  grind
theorem Whole.cast (n : Nat) : Whole n := ⟨n, rfl⟩
theorem Whole.numeral (n : Nat) : Whole (OfNat.ofNat n) := ⟨n, rfl⟩
theorem Whole.count [DecidableEq α] (w : List α) (c) : Whole (count w c) := .cast _
theorem Whole.add : Whole a → Whole b → Whole (a + b) := fun ⟨j, a⟩ ⟨k, b⟩ => ⟨j + k, by simp [a, b]⟩
theorem Whole.sub : Whole a → Whole b → Whole (a - b) := fun ⟨j, a⟩ ⟨k, b⟩ => ⟨j - k, by simp [a, b]⟩
theorem Whole.mul : Whole a → Whole b → Whole (a * b) := fun ⟨j, a⟩ ⟨k, b⟩ => ⟨j * k, by simp [a, b]⟩
theorem Whole.neg : Whole a → Whole (-a) := fun ⟨j, a⟩ => ⟨-j, by simp [a]⟩

macro "whole" : tactic => `(tactic| repeat' with_reducible first
  | apply Whole.cast | apply Whole.numeral | apply Whole.count
  | apply Whole.add | apply Whole.sub | apply Whole.mul | apply Whole.neg)

/-! ## Clearing the denominator of a mean -/

theorem scale_sign (x n : Rat) (h : 0 < n) : (0 < x ↔ 0 < x * n) ∧ (x = 0 ↔ x * n = 0) :=
  ⟨(Rat.mul_pos_iff_of_pos_right h).symm, by simp [Rat.mul_eq_zero]; grind⟩
theorem scale_relu (x n : Rat) (h : 0 < n) : relu x * n = relu (x * n) := by
  simp only [relu, ← (scale_sign x n h).1]; split <;> simp
theorem scale_ite (p : Prop) [Decidable p] (a b n : Rat) :
    (if p then a else b) * n = if p then a * n else b * n := by split <;> rfl
theorem scale_reciprocal (x n : Rat) (h : x * n = 1) : 1 / x = n := by grind

/-! ## Heads that see the positions below some `k` -/

theorem visible_full (n i) : full.visible n i = List.range n := by simp [Mask.visible, full]

theorem filter_range (p : Nat → Bool) {n k} (h : k ≤ n) (hp : ∀ j, p j ↔ j < k) :
    (List.range n).filter p = List.range k := by
  obtain ⟨d, rfl⟩ := Nat.exists_eq_add_of_le h
  rw [List.range_add, List.filter_append, List.filter_eq_self.2 (by simp [hp]),
    List.filter_eq_nil_iff.2 (by simp [hp]), List.append_nil]

theorem visible_causal {n i} (h : i < n) : causal.visible n i = List.range (i + 1) :=
  filter_range _ h (by simp [causal]; omega)
theorem visible_strict {n i} (h : i < n) : strict.visible n i = List.range i :=
  filter_range _ (Nat.le_of_lt h) (by simp [strict]; omega)

theorem mem_best {score : Nat → Rat} {js j} :
    j ∈ best score js ↔ j ∈ js ∧ ∀ k ∈ js, score k ≤ score j := by
  have : Std.LawfulOrderMax Rat := .of_max_le_iff (by intros; grind) (by intros; grind)
  simp only [best, List.mem_filter, decide_eq_true_eq, List.max?_eq_some_iff, List.forall_mem_map]
  exact and_congr_right fun h => and_iff_right (List.mem_map_of_mem h)

def total (value : Nat → Rat) : Nat → Rat
  | 0 => 0
  | k + 1 => total value k + value k

def top (score : Nat → Rat) : Nat → Rat
  | 0 => 0
  | k + 1 => if (k : Rat) = 0 ∨ top score k < score k then score k else top score k

/-- The sum of the values that are pooled. -/
def pooled (p : Pooling) (score value : Nat → Rat) : Nat → Rat
  | 0 => 0
  | k + 1 =>
    if (k : Rat) = 0 ∨ top score k < score k then value k
    else if score k = top score k then
      match p with
      | .leftmost => pooled p score value k
      | .rightmost => value k
      | _ => pooled p score value k + value k
    else pooled p score value k

theorem top_spec (score : Nat → Rat) (k) :
    (∀ j < k, score j ≤ top score k) ∧ (0 < k → ∃ j < k, score j = top score k) := by
  induction k with
  | zero => simp
  | succ k ih =>
    simp only [top, Rat.natCast_eq_zero_iff, Nat.forall_lt_succ_right, Nat.exists_lt_succ_right]
    grind

theorem best_range (score : Nat → Rat) (k) :
    best score (List.range k) = (List.range k).filter (score · = top score k) := by
  refine List.filter_congr fun j hj => ?_
  have member := @mem_best score (List.range k) j
  simp only [best, List.mem_filter, hj, true_and, List.mem_range] at member
  rw [List.mem_range] at hj
  rw [Bool.eq_iff_iff, member, decide_eq_true_eq]
  have := top_spec score k
  grind

theorem best_succ (score : Nat → Rat) (k : Nat) :
    best score (List.range (k + 1)) =
      if (k : Rat) = 0 ∨ top score k < score k then [k]
      else if score k = top score k then best score (List.range k) ++ [k]
      else best score (List.range k) := by
  rw [best_range, best_range, List.range_succ, List.filter_append, top]
  split
  next wins =>
    have below := (top_spec score k).1
    simp only [Rat.natCast_eq_zero_iff] at wins
    rw [List.filter_eq_nil_iff.2 (by simp only [List.mem_range]; grind)]; simp
  next => split <;> simp [*]

theorem best_ne_nil (score : Nat → Rat) {k : Nat} (h : ¬ (k : Rat) = 0) :
    best score (List.range k) ≠ [] := by
  obtain ⟨j, hj, e⟩ := (top_spec score k).2 (Nat.pos_of_ne_zero (by simpa using h))
  exact List.ne_nil_of_mem (a := j) (by simp [best_range, hj, e])

theorem pooled_sum (score value k) :
    ((best score (List.range k)).map value).sum = pooled .average score value k := by
  induction k with
  | zero => rfl
  | succ k ih =>
    simp only [best_succ, pooled]
    (repeat' split) <;> simp [ih, List.sum_append, Rat.add_zero]

theorem attend_leftmost {seen k} (h : seen = List.range k) (score value) :
    attend .leftmost seen score value = pooled .leftmost score value k := by
  subst h
  induction k with
  | zero => rfl
  | succ k ih =>
    simp only [attend, Pooling.pool, best_succ, pooled, ← ih]
    split
    next => rfl
    next h =>
      obtain ⟨j, js, e⟩ := List.exists_cons_of_ne_nil (best_ne_nil score (not_or.1 h).1)
      split <;> simp [e]

theorem attend_rightmost {seen k} (h : seen = List.range k) (score value) :
    attend .rightmost seen score value = pooled .rightmost score value k := by
  subst h
  induction k with
  | zero => rfl
  | succ k ih => simp only [attend, Pooling.pool, best_succ, pooled, ← ih]; (repeat' split) <;> simp

/-- `mean` is `sum / n`, in the forms that linear arithmetic can use. -/
abbrev IsMean (mean sum n : Rat) : Prop :=
  mean * n = sum ∧ (n ≠ 0 ∨ mean = 0) ∧ (n ≠ 1 ∨ mean = sum)

theorem isMean (xs : List Rat) : IsMean (xs.sum / xs.length) xs.sum xs.length := by
  have : (xs.length : Rat) = 0 → xs.sum = 0 := by simp +contextual
  generalize (xs.length : Rat) = n at *
  grind

theorem sum_ones (js : List Nat) : (js.map fun _ => (1 : Rat)).sum = js.length := by
  induction js <;> simp_all [Rat.natCast_add, Rat.add_comm]

theorem attend_average {seen k} (h : seen = List.range k) (score value) :
    IsMean (attend .average seen score value) (pooled .average score value k)
      (pooled .average score (fun _ => 1) k) := by
  simpa only [h, attend, Pooling.pool, ← pooled_sum, sum_ones, List.length_map] using
    isMean ((best score seen).map value)

theorem attend_uniform {seen k} (h : seen = List.range k) (score : Rat) (value) :
    IsMean (attend .average seen (fun _ => score) value) (total value k) k := by
  have all : best (fun _ => score) seen = seen :=
    List.filter_eq_self.2 fun j hj => (List.mem_filter.1 (mem_best.2 ⟨hj, by simp⟩)).2
  have sum : (seen.map value).sum = total value k := by
    subst h; clear all
    induction k with
    | zero => rfl
    | succ k ih => simp [List.range_succ, List.sum_append, total, ih, Rat.add_zero]
  have := isMean (seen.map value)
  rw [attend, all, Pooling.pool]
  rwa [← sum, ← List.length_range (n := k), ← h, ← List.length_map value]

/-! ## Heads that pick one position -/

theorem attend_pick (p) {mask : Mask} {n i j} {score value : Nat → Rat} (h : j ∈ mask.visible n i)
    (wins : ∀ k ∈ mask.visible n i, k ≠ j → score k < score j) :
    attend p (mask.visible n i) score value = value j := by
  have distinct : (best score (mask.visible n i)).Nodup := (List.nodup_range.filter _).filter _
  have only (k) : k ∈ best score (mask.visible n i) ↔ k = j := by rw [mem_best]; grind
  have : best score (mask.visible n i) = [j] := List.perm_singleton.1
    ((List.perm_ext_iff_of_nodup distinct (by simp)).2 (by simpa using only))
  cases p <;> simp [attend, this, Pooling.pool] <;> grind

/-- The head takes the position `d` steps back, and sees nothing if there is none. -/
theorem attend_back (p) {mask : Mask} {n i} (d : Nat) {score value : Nat → Rat}
    (sees : d ≤ i → i - d ∈ mask.visible n i) (behind : ∀ k ∈ mask.visible n i, k + d ≤ i)
    (wins : ∀ k ∈ mask.visible n i, ∀ j : Nat, k < j → j + d = i → score k < score j) :
    attend p (mask.visible n i) score value = if (i : Rat) < d then 0 else value (i - d) := by
  simp only [Rat.natCast_lt_natCast]
  split
  · rw [show mask.visible n i = [] from
      List.eq_nil_iff_forall_not_mem.2 fun k hk => by have := behind k hk; omega]
    cases p <;> simp [attend, best, Pooling.pool] <;> grind
  · exact attend_pick p (sees (by omega)) fun k hk _ =>
      wins k hk _ (by have := behind k hk; omega) (by omega)

/-- The score is a parabola in the key's position, with its peak `d` steps back. -/
theorem attend_peak (p) {mask : Mask} {n i} (d : Nat) (a : Rat) {score value : Nat → Rat}
    (bends : 0 < a) (sees : i - d ∈ mask.visible n i)
    (shape : ∀ j : Nat, score j = score 0 - a * j * (j - 2 * ((i : Rat) - d))) :
    attend p (mask.visible n i) score value = value (i - d) := by
  refine attend_pick p sees fun k _ other => ?_
  have whole : (0 : Int) < ((k : Int) - (i - d : Nat)) * (k + (i - d : Nat) - 2 * ((i : Int) - d)) := by
    rcases Nat.lt_or_gt_of_ne other with h | h
    · exact Int.mul_pos_of_neg_of_neg (by omega) (by omega)
    · exact Int.mul_pos (by omega) (by omega)
  have gap := Rat.mul_pos bends (Rat.intCast_pos.2 whole)
  simp only [Rat.intCast_mul, Rat.intCast_sub, Rat.intCast_add, Rat.intCast_natCast,
    Rat.intCast_ofNat] at gap
  rw [shape k, shape (i - d)]
  clear whole shape sees other
  generalize ((i - d : Nat) : Rat) = j at *
  grind

/-- The score is a parabola in the key's position, with its peak at `j`. -/
theorem attend_vertex (p) {mask : Mask} {n i} (j : Nat) (a : Rat) {score value : Nat → Rat}
    (bends : 0 < a) (sees : j ∈ mask.visible n i)
    (shape : ∀ k : Nat, score k = score 0 - a * k * (k - 2 * j)) :
    attend p (mask.visible n i) score value = value j := by
  refine attend_pick p sees fun k _ other => ?_
  have whole : (0 : Int) < ((k : Int) - j) * (k - j) := by
    rcases Nat.lt_or_gt_of_ne other with h | h
    · exact Int.mul_pos_of_neg_of_neg (by omega) (by omega)
    · exact Int.mul_pos (by omega) (by omega)
  have gap := Rat.mul_pos bends (Rat.intCast_pos.2 whole)
  simp only [Rat.intCast_mul, Rat.intCast_sub, Rat.intCast_natCast] at gap
  rw [shape k, shape j]
  clear whole shape sees other
  grind

macro "masks" : tactic => `(tactic| (intros; simp [Mask.visible, full, causal, strict] at * <;> omega))

end Attn
