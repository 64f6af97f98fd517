import Attn.Relays
import Attn.Stack
/-! The extremum stack knows the state of every relay. Lean checks this file; it needs no reading. -/
namespace Attn.Ordered
variable {K : Type} [OrderedField K]

abbrev Reaches (s : List K) (x : K) (k : Int) : Prop :=
  (k % 2 = 0 ∧ entry s k ≤ x) ∨ (k % 2 = 1 ∧ x ≤ entry s k)

abbrev Outside (s : List K) (i j : Int) : Prop :=
  (i % 2 = 0 ∧ entry s j < entry s i) ∨ (i % 2 = 1 ∧ entry s i < entry s j)

def Nested (s : List K) : Prop := ∀ i j, 0 ≤ i → i < j → j < depth s → Outside s i j

def cut (s : List K) (x : K) : Int :=
  descend (depth s - if 0 < depth s ∧ Reaches s x (depth s - 1) then 1 else 0)
    fun c => Reaches s x (c - 2)

/-- The maximum at `k` turned the relay on, and the minimum after it left it so. -/
abbrev Shows (s : List K) (relay : Relay K) (k : Int) : Prop :=
  k % 2 = 0 ∧ relay.alpha ≤ entry s k ∧ (k = depth s - 1 ∨ relay.beta.all (· < entry s (k + 1)))

theorem descend_spec (start : Int) (test : Int → Bool) (h : 0 ≤ start) :
    let c := descend start test
    0 ≤ c ∧ c ≤ start ∧ c % 2 = start % 2 ∧ (c = start ∨ test (c + 2)) ∧ (c < 2 ∨ ¬test c) := by
  have enough : start ≤ start.toNat := by omega
  unfold descend
  generalize start.toNat = steps at enough
  fun_induction descend.go test steps start <;> grind

/-- `c` is the least index that `x` reaches, or else the depth. -/
structure IsCut (s : List K) (x : K) (c : Int) : Prop where
  range : 0 ≤ c ∧ c ≤ depth s
  missed : ∀ k, 0 ≤ k → k < c → ¬Reaches s x k
  reached : c = depth s ∨ Reaches s x c

theorem Nested.isCut {s : List K} (nested : Nested s) (x : K) : IsCut s x (cut s x) := by
  have : 0 ≤ depth s := Int.natCast_nonneg _
  have spec := descend_spec (depth s - if 0 < depth s ∧ Reaches s x (depth s - 1) then 1 else 0)
    (fun c => Reaches s x (c - 2)) (by split <;> omega)
  rw [← cut] at spec
  generalize cut s x = c at spec
  simp only [Int.add_sub_cancel, decide_eq_true_eq] at spec
  have range : 0 ≤ c ∧ c ≤ depth s := by split at spec <;> omega
  have reached : c = depth s ∨ Reaches s x c := by grind
  refine ⟨range, fun k _ _ => ?_, reached⟩
  by_cases k % 2 = c % 2
  · have missed : ¬Reaches s x (c - 2) := spec.2.2.2.2.resolve_left (by omega)
    have := nested k (c - 2)
    clear spec reached
    grind
  · by_cases c = depth s
    · have missed : ¬Reaches s x (c - 1) := by grind
      have := nested k (c - 1)
      clear spec reached
      grind
    · have := nested k c
      clear spec
      grind

section
variable {s : List K} {x : K} {c : Int} (h : IsCut s x c)
include h

theorem IsCut.depth : depth (place s c x) = c + 1 := by
  have := h.range
  simp [Ordered.depth, place] at *; omega

theorem IsCut.top : entry (place s c x) c = x := by
  have := h.range
  simp only [Ordered.depth, place, entry] at *; grind

theorem IsCut.below (k : Int) (_ : k < c) : entry (place s c x) k = entry s k := by
  have := h.range
  simp only [Ordered.depth, place, entry] at *; grind

theorem IsCut.nested (nested : Nested s) : Nested (place s c x) := by
  intro i j _ _ hj
  rw [h.depth] at hj
  rw [Outside, h.below i (by omega)]
  by_cases e : j = c
  · have := h.missed i (by omega) (by omega)
    rw [e, h.top]; grind
  · rw [h.below j (by omega)]
    exact nested i j (by omega) (by omega) (by have := h.range; omega)

theorem IsCut.shows (nested : Nested s) (relay : Relay K) (valid : ∀ b ∈ relay.beta, b < relay.alpha) :
    (∃ k, 0 ≤ k ∧ k < Ordered.depth (place s c x) ∧ Shows (place s c x) relay k) ↔
      relay.alpha ≤ x ∨ (∃ k, 0 ≤ k ∧ k < Ordered.depth s ∧ Shows s relay k) ∧ relay.beta.all (· < x) := by
  have rises (a b : K) : a ≤ b → relay.beta.all (· < a) → relay.beta.all (· < b) := by
    cases relay.beta <;> simp; grind
  have above : relay.alpha ≤ x → relay.beta.all (· < x) := by
    revert valid; cases relay.beta <;> simp; grind
  have range := h.range
  have reached := h.reached
  simp only [Shows, h.depth, Int.add_sub_cancel]
  clear valid
  constructor
  · rintro ⟨k, _, _, even, high, low⟩
    by_cases e : k = c
    · exact .inl (by rwa [e, h.top] at high)
    rw [h.below k (by omega)] at high
    replace low := low.resolve_left e
    by_cases e : k + 1 = c
    · rw [e, h.top] at low
      refine .inr ⟨⟨k, by omega, by omega, even, high, ?_⟩, low⟩
      rcases reached with _ | _ | ⟨_, le⟩
      · omega
      · omega
      · exact .inr (e ▸ rises _ _ le low)
    · rw [h.below _ (by omega)] at low
      have := h.missed (k + 1) (by omega) (by omega)
      exact .inr ⟨⟨k, by omega, by omega, even, high, .inr low⟩, rises _ _ (by clear rises; grind) low⟩
  · have under (odd : c % 2 = 1) (high : relay.alpha ≤ entry s (c - 1)) (low : relay.beta.all (· < x)) :
        ∃ k, 0 ≤ k ∧ k < c + 1 ∧ k % 2 = 0 ∧ relay.alpha ≤ entry (place s c x) k ∧
          (k = c ∨ relay.beta.all (· < entry (place s c x) (k + 1))) :=
      ⟨c - 1, by omega, by omega, by omega, by rwa [h.below _ (by omega)],
        .inr (by rwa [Int.sub_add_cancel, h.top])⟩
    clear rises
    by_cases on : relay.alpha ≤ x
    · intro _
      by_cases even : c % 2 = 0
      · exact ⟨c, by omega, by omega, even, by rwa [h.top], .inl rfl⟩
      · have := h.missed (c - 1) (by omega) (by omega)
        exact under (by omega) (by clear under; grind) (above on)
    · rintro (_ | ⟨⟨k, _, _, even, high, low⟩, stays⟩)
      · contradiction
      by_cases k + 1 < c
      · exact ⟨k, by omega, by omega, even, by rwa [h.below _ (by omega)],
          .inr (by rw [h.below _ (by omega)]; exact low.resolve_left (by omega))⟩
      have := nested c k
      have := nested (c - 1) k
      have odd : c % 2 = 1 := by clear under; grind
      exact under odd (by clear under; grind) stays
end

omit [OrderedField K] in
theorem atSome_iff (s : List K) (test) : AtSome s test ↔ ∃ k, 0 ≤ k ∧ k < depth s ∧ test k := by
  unfold depth
  exact ⟨fun ⟨k, _, h⟩ => ⟨k, by omega, by omega, h⟩,
    fun ⟨k, low, _, h⟩ => ⟨k.toNat, by omega, by rwa [Int.toNat_of_nonneg low]⟩⟩

/-- `update` is any function that cuts where `cut` does. -/
theorem stack_shows {update : List K → K → List K} (cuts : ∀ s x, update s x = place s (cut s x) x)
    (u : List K) : Nested (u.foldl update []) ∧ ∀ relay : Relay K, (∀ b ∈ relay.beta, b < relay.alpha) →
      (AtSome (u.foldl update []) (Shows (u.foldl update []) relay) ↔ relay.isOn u) := by
  rw [← u.reverse_reverse]
  induction u.reverse with
  | nil => exact ⟨fun i j => by simp [depth]; omega, by simp [AtSome, Relay.isOn]⟩
  | cons x u ih =>
    simp only [List.reverse_cons, List.foldl_append, List.foldl_cons, List.foldl_nil, Relay.isOn] at *
    have isCut := ih.1.isCut x
    rw [cuts]
    refine ⟨isCut.nested ih.1, fun relay valid => ?_⟩
    rw [atSome_iff, isCut.shows ih.1 relay valid, ← atSome_iff, ih.2 relay valid]
    simp [Relay.next]

theorem Nested.everywhere {s : List K} (nested : Nested s) {test : Int → Int → Prop}
    (h : ∀ i j, (i < j → Outside s i j) → test i j) : AtEvery s fun i => AtEvery s (test i) :=
  fun i _ j _ => h i j fun lt => nested i j (by omega) lt (by simp only [depth]; omega)

omit [OrderedField K] in
theorem AtSome.congr {s : List K} {p q : Int → Prop} (h : ∀ k, p k ↔ q k) : AtSome s p ↔ AtSome s q := by
  simp only [AtSome, h]

omit [OrderedField K] in
theorem place_congr {s : List K} {x a b} {p q : Int → Bool} (start : a = b) (test : ∀ k, p k ↔ q k) :
    place s (descend a p) x = place s (descend b q) x := by
  rw [start, show p = q from funext fun k => Bool.eq_iff_iff.2 (test k)]

theorem relayHead_eq (relays : List (Relay K)) (u : List K) {read : Relay K → Bool}
    (h : ∀ relay ∈ relays, read relay ↔ relay.isOn u) :
    relayHead relays u = ((relays.filter read).map (·.weight)).sum := by
  rw [relayHead, List.filter_congr fun relay mem => Bool.eq_iff_iff.2 (h relay mem)]

theorem relayHead_one (relay : Relay K) (u : List K) (x : K) :
    relayHead [relay] (u ++ [x]) = relay.weight * if relay.next (relay.isOn u) x then 1 else 0 := by
  simp only [relayHead, Relay.isOn, List.foldl_append, List.foldl_cons, List.foldl_nil, List.filter]
  split <;> simp [*] <;> grind

end Attn.Ordered
