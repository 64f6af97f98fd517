import Attn.Listing
import Attn.Semantics
import Attn.Words
/-!
A tally is a sum over the positions of a word. Few lists of tallies stand for many words.
Lean checks this file; it needs no reading.
-/
namespace Attn
variable {α : Type}

/-- The letter at a position, after so many markers. -/
def letterAt [Inhabited α] (markers : Nat) (w : List α) (j : Nat) : α := w[j - markers]!

theorem letterAt_eq [Inhabited α] (markers) (w : List α) (j) : letterAt markers w j = w[j - markers]! := rfl

def tally : Nat → (Nat → α → Nat) → (Nat → α) → Nat
  | 0, _, _ => 0
  | size + 1, weight, word => tally size weight word + weight size (word size)

/-! ## All the tallies that some word has -/

def precedes : List Nat → List Nat → Bool
  | a :: as, b :: bs => if Nat.beq a b then precedes as bs else Nat.ble a b
  | _, _ => false

/-- Of two sorted lists it keeps each item once. -/
def union : List (List Nat) → List (List Nat) → List (List Nat)
  | [], ys => ys
  | x :: xs, ys => insert x xs (union xs) ys
where insert (x : List Nat) (xs : List (List Nat)) (rest : List (List Nat) → List (List Nat)) :
    List (List Nat) → List (List Nat)
  | [] => x :: xs
  | y :: ys => if precedes y x then y :: insert x xs rest ys else x :: rest (if x = y then ys else y :: ys)

theorem mem_union {z xs ys} : z ∈ union xs ys ↔ z ∈ xs ∨ z ∈ ys := by
  induction xs generalizing ys with
  | nil => simp [union]
  | cons x xs ih =>
    rw [union]
    induction ys with
    | nil => simp [union.insert]
    | cons y ys later =>
      rw [union.insert]
      split
      · simp only [List.mem_cons, later]; clear ih later; grind only
      · split <;> simp only [List.mem_cons, ih] <;> clear ih later <;> grind only

def reached [Alphabet α] (weights : List (Nat → α → Nat)) : Nat → List (List Nat)
  | 0 => [weights.map fun _ => 0]
  | size + 1 => (Alphabet.letters.map fun c => weights.map (· size c)).eraseDups.foldr
      (fun step => union ((reached weights size).map (List.zipWith Nat.add · step))) []

theorem mem_reached [Alphabet α] (weights : List (Nat → α → Nat)) (size word) :
    weights.map (tally size · word) ∈ reached weights size := by
  induction size with
  | zero => exact .head _
  | succ size ih =>
    have step : weights.map (· size (word size)) ∈ (Alphabet.letters.map fun c => weights.map (· size c)).eraseDups :=
      List.mem_eraseDups.2 (List.mem_map_of_mem (f := fun c => weights.map (· size c)) (Alphabet.complete _))
    rw [reached]
    generalize List.eraseDups (α := List Nat) _ = steps at step
    induction step with
    | head => exact mem_union.2 (.inl (List.mem_map.2 ⟨_, ih, by simp [tally, List.zipWith_map]⟩))
    | tail _ _ later => exact mem_union.2 (.inr later)

/-- The kernel remembers results by their text, so it must see equal numbers written alike. -/
def forced : List Nat → (List Nat → Bool) → Bool
  | [], p => p []
  | 0 :: ks, p => forced ks fun ks => p (0 :: ks)
  | (k + 1) :: ks, p => forced ks fun ks => p ((k + 1) :: ks)

theorem forced_eq (ks p) : forced ks p = p ks := by fun_induction forced ks p <;> simp [*]

/-! ## The letter at one position, and how often a letter occurs -/

theorem tally_at (size i) (weight : Nat → α → Nat) (word) :
    tally size (fun j c => if j = i then weight j c else 0) word = if i < size then weight i (word i) else 0 := by
  induction size <;> simp only [tally] <;> grind only

section
variable [Alphabet α] [DecidableEq α] [Inhabited α]

def pinned (i : Nat) (j : Nat) (c : α) : Nat := if j = i then Alphabet.letters.idxOf c else 0

def letterOf (k : Nat) : α := Alphabet.letters.getD k default

theorem getD_idxOf {β} [BEq β] [LawfulBEq β] {xs : List β} {x} (h : x ∈ xs) (d) : xs.getD (xs.idxOf x) d = x := by
  simp [List.idxOf_lt_length_of_mem h]

theorem letterOf_pinned {size i} (h : i < size) (word : Nat → α) : letterOf (tally size (pinned i) word) = word i := by
  unfold pinned
  rw [tally_at size i fun _ c => Alphabet.letters.idxOf c, if_pos h]
  exact getD_idxOf (Alphabet.complete _) _

def occurs (markers n : Nat) (a : α) (j : Nat) (c : α) : Nat := if markers ≤ j ∧ j < markers + n ∧ c = a then 1 else 0

omit [Alphabet α] in
theorem count_tally {w : List α} {n} (h : w.length = n) {markers size} (room : markers + n ≤ size) (a) :
    ((tally size (occurs markers n a) (letterAt markers w) : Nat) : Rat) = count w a := by
  suffices ∀ size, tally size (occurs markers n a) (letterAt markers w) = (w.take (size - markers)).count a by
    rw [this, List.take_of_length_le (by omega), count]
  clear room
  intro size
  induction size with
  | zero => simp [tally]
  | succ j ih =>
    rw [tally, ih, occurs, letterAt]
    by_cases late : markers ≤ j
    · rw [Nat.succ_sub late, List.take_add_one, List.count_append]
      clear ih
      by_cases inside : j - markers < w.length
      · simp [inside, late, show j < markers + n by omega, List.count_singleton]
      · simp [inside, show ¬j < markers + n by omega]
    · simp [late, show j + 1 - markers = j - markers by omega]
end

/-! ## Channels that depend on one letter, or on none -/

theorem embed_length {before after table} {w v : List α} (length : w.length = v.length)
    (constant : ∀ a b, table a = table b) (i) : embed before table after w i = embed before table after v i := by
  rw [embed, embed, show w.map table = v.map table from
    List.ext_getElem (by simpa) fun _ _ _ => by simpa using constant _ _]

theorem embed_letter {before after table} {w v : List α} (length : w.length = v.length) {i}
    (same : w[i - before.length]? = v[i - before.length]?) :
    embed before table after w i = embed before table after v i := by
  simp only [embed, List.getD, List.append_assoc, List.getElem?_append, List.getElem?_map, List.length_map, same, length]

theorem same_letter [Inhabited α] (w : List α) (k : Nat) : w[k]? = (List.replicate w.length w[k]!)[k]? := by
  by_cases h : k < w.length <;> simp [h]

/-! ## What a head sees, as a bag: how many visible positions have each list of features -/

theorem full_visible (size i) : full.visible size i = List.range size := by simp [Mask.visible, full]

structure Bag (α : Type) where
  mask : Mask
  size : Nat
  query : Nat
  features : Nat → α → List Rat

namespace Bag
variable [Alphabet α] (b : Bag α)

def visible : List Nat := b.mask.visible b.size b.query

def kinds : List (List Rat) := (b.visible.flatMap fun j => Alphabet.letters.map (b.features j)).eraseDups

def kind (t : Nat) : List Rat := b.kinds.getD t []

def index (j : Nat) (c : α) : Nat := b.kinds.idxOf (b.features j c)

/-- The tally has one digit for each kind. -/
def weight (j : Nat) (c : α) : Nat := b.visible.count j * (b.visible.length + 1) ^ b.index j c

def number (k t : Nat) : Nat := k / (b.visible.length + 1) ^ t % (b.visible.length + 1)

def present (k : Nat) : List Nat := (List.range b.kinds.length).filter fun t => b.number k t ≠ 0

/-- The kind of each visible position, in some order. -/
def listed (k : Nat) : List Nat := (b.present k).flatMap fun t => List.replicate (b.number k t) t

theorem mem_kinds {j} (h : j ∈ b.visible) (c) : b.features j c ∈ b.kinds :=
  List.mem_eraseDups.2 (List.mem_flatMap.2 ⟨j, h, List.mem_map_of_mem (Alphabet.complete c)⟩)

theorem kind_index {j} (h : j ∈ b.visible) (c) : b.kind (b.index j c) = b.features j c :=
  getD_idxOf (b.mem_kinds h c) _

omit [Alphabet α] in
theorem tally_over (js : List Nat) {size} (inside : ∀ j ∈ js, j < size) (weight : Nat → α → Nat) (word) :
    tally size (fun j c => js.count j * weight j c) word = (js.map fun j => weight j (word j)).sum := by
  induction js with
  | nil => clear inside; induction size <;> simp_all [tally]
  | cons i js ih =>
    rw [List.map_cons, List.sum_cons, ← ih fun j h => inside j (.tail _ h),
      ← (tally_at size i weight word).trans (if_pos (inside i (.head _)))]
    clear ih inside
    induction size with
    | zero => rfl
    | succ j ih =>
      rw [tally, ih, tally, tally, List.count_cons, Nat.add_mul]
      by_cases same : j = i <;> simp [same, Ne.symm] <;> omega

theorem digit (ts : List Nat) {base} (few : ts.length < base) (t) :
    (ts.map (base ^ ·)).sum / base ^ t % base = ts.count t := by
  have pos : 0 < base := by omega
  have parts : ∃ low high, (ts.map (base ^ ·)).sum = low + base ^ t * (ts.count t + base * high) ∧
      base * low ≤ ts.length * base ^ t := by
    clear few
    induction ts with
    | nil => exact ⟨0, 0, by simp⟩
    | cons u ts ih =>
      obtain ⟨low, high, sum, small⟩ := ih
      rw [List.map_cons, List.sum_cons, sum, List.length_cons, Nat.succ_mul]
      rcases Nat.lt_trichotomy u t with lt | rfl | gt
      · have := Nat.pow_le_pow_right pos (Nat.succ_le_of_lt lt)
        rw [Nat.pow_succ'] at this
        exact ⟨low + base ^ u, high, by rw [List.count_cons_of_ne (by omega)]; omega, by rw [Nat.mul_add]; omega⟩
      · exact ⟨low, high, by simp only [List.count_cons_self, Nat.mul_add]; omega, by omega⟩
      · obtain ⟨d, rfl⟩ := Nat.exists_eq_add_of_lt gt
        refine ⟨low, high + base ^ d, ?_, by omega⟩
        rw [List.count_cons_of_ne (by omega), Nat.add_assoc t, Nat.pow_add, Nat.pow_succ']
        simp only [Nat.mul_add]; omega
  obtain ⟨low, high, sum, small⟩ := parts
  have lt : low < base ^ t := Nat.lt_of_mul_lt_mul_left
    (Nat.lt_of_le_of_lt small (Nat.mul_lt_mul_of_pos_right few (Nat.pow_pos pos)))
  rw [sum, Nat.add_mul_div_left _ _ (Nat.pow_pos pos), Nat.div_eq_of_lt lt, Nat.zero_add,
    Nat.add_mul_mod_self_left, Nat.mod_eq_of_lt (Nat.lt_of_le_of_lt List.count_le_length few)]

theorem listed_perm (word : Nat → α) :
    (b.listed (tally b.size b.weight word)).Perm (b.visible.map fun j => b.index j (word j)) := by
  have number t : b.number (tally b.size b.weight word) t = (b.visible.map fun j => b.index j (word j)).count t := by
    rw [← digit _ (base := b.visible.length + 1) (by simp), List.map_map, number]
    congr 2
    exact tally_over _ (fun j h => by simp [visible, Mask.visible] at h; omega) _ _
  have counted (m t) : (((List.range m).filter fun t => b.number (tally b.size b.weight word) t ≠ 0).flatMap
      fun t => List.replicate (b.number (tally b.size b.weight word) t) t).count t =
        if t < m then b.number (tally b.size b.weight word) t else 0 := by
    clear number
    induction m with
    | zero => rfl
    | succ m ih =>
      rw [List.range_succ, List.filter_append, List.flatMap_append, List.count_append, ih]
      clear ih
      generalize b.number (tally b.size b.weight word) = number
      by_cases number m = 0 <;> simp [*, List.count_replicate] <;> grind only
  refine List.perm_iff_count.2 fun t => ?_
  rw [listed, present, counted, number]
  split
  · rfl
  refine (List.count_eq_zero.2 fun mem => ?_).symm
  obtain ⟨j, seen, rfl⟩ := List.mem_map.1 mem
  exact absurd (List.idxOf_lt_length_of_mem (b.mem_kinds seen (word j))) ‹_›

/-- The features of the visible positions, in some order. -/
theorem kinds_perm (word : Nat → α) :
    ((b.listed (tally b.size b.weight word)).map b.kind).Perm (b.visible.map fun j => b.features j (word j)) := by
  refine ((b.listed_perm word).map _).trans (.of_eq ?_)
  rw [List.map_map]
  exact List.map_congr_left fun j h => b.kind_index h _

end Bag

local instance : Std.MaxEqOr Rat := ⟨fun a b => by rw [Rat.max_def]; split <;> simp⟩

local instance : Std.LawfulOrderSup Rat := ⟨fun a b c => by rw [Rat.max_def]; split <;> grind only⟩

theorem sum_perm {xs ys : List Rat} (h : xs.Perm ys) : xs.sum = ys.sum :=
  h.foldr_eq' (fun a _ b _ c => Rat.add_left_comm b a c) 0

/-- Hard attention picks the same features, in whatever order they come. -/
theorem best_perm {is js : List Nat} {f g : Nat → List Rat} (h : (is.map f).Perm (js.map g)) (score : List Rat → Rat) :
    ((best (fun i => score (f i)) is).map f).Perm ((best (fun j => score (g j)) js).map g) := by
  have shape (f : Nat → List Rat) (is) : (best (fun i => score (f i)) is).map f =
      (is.map f).filter fun x => ((is.map f).map score).max? = some (score x) := by
    rw [List.filter_map, List.map_map]; rfl
  have top : ((is.map f).map score).max? = ((js.map g).map score).max? :=
    Option.ext fun x => by simp only [List.max?_eq_some_iff, (h.map score).mem_iff]
  rw [shape, shape, top]
  exact h.filter _

def Bag.average [Alphabet α] (b : Bag α) (k : Nat) (score value : List Rat → Rat) : Rat :=
  attend .average (b.listed k) (fun t => score (b.kind t)) fun t => value (b.kind t)

theorem Bag.average_eq [Alphabet α] (b : Bag α) {size} (same : b.size = size) (word score value) :
    b.average (tally size b.weight word) score value =
      attend .average b.visible (fun j => score (b.features j (word j))) fun j => value (b.features j (word j)) := by
  subst same
  have perm := (best_perm (b.kinds_perm word) score).map value
  simp only [List.map_map, Function.comp_def] at perm
  simp only [average, attend, Pooling.pool, sum_perm perm, perm.length_eq]

end Attn
