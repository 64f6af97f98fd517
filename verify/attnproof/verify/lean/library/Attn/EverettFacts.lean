import Attn.StackFacts
/-! The alternating Everett sum over a stack is a head's output. It needs no reading. -/
namespace Attn.Ordered
variable {K : Type} [OrderedField K] {s : List K}

/-- The relay is on, by the entries up to the index `top` alone. -/
def OnBy (s : List K) (top : Int) (r : Relay K) : Prop :=
  ∃ k, 0 ≤ k ∧ k ≤ top ∧ k % 2 = 0 ∧ r.alpha ≤ entry s k ∧ (k = top ∨ r.beta.all (· < entry s (k + 1)))

abbrev Between (high low : K) (r : Relay K) : Prop := r.alpha ≤ high ∧ ¬r.beta.all (low > ·)

open Classical in
noncomputable def weightOf (relays : List (Relay K)) (p : Relay K → Prop) : K :=
  ((relays.filter (p ·)).map (·.weight)).sum

theorem weightOf_eq (relays : List (Relay K)) {p : Relay K → Prop} {q : Relay K → Bool} (h : ∀ r ∈ relays, q r ↔ p r) :
    ((relays.filter q).map (·.weight)).sum = weightOf relays p := by
  rw [weightOf]; congr 2
  exact List.filter_congr fun r mem => Bool.eq_iff_iff.2 (by simpa using h r mem)

theorem weightOf_add (relays : List (Relay K)) {p q both : Relay K → Prop}
    (h : ∀ r, (both r ↔ p r ∨ q r) ∧ ¬(p r ∧ q r)) : weightOf relays both = weightOf relays p + weightOf relays q := by
  unfold weightOf
  induction relays with
  | nil => simp; grind only
  | cons r rest ih =>
    obtain ⟨same, apart⟩ := h r
    clear h
    by_cases a : p r <;> by_cases b : q r <;> simp [same, a, b, ih] at apart ⊢ <;> clear ih same <;> grind only

theorem everett_eq (relays : List (Relay K)) (high low : K) :
    everett relays high (some low) = weightOf relays (Between high low) :=
  weightOf_eq relays fun r _ => by rcases r with ⟨_, _ | _, _⟩ <;> simp [Between] <;> grind only

theorem beta_rises (r : Relay K) {a b : K} (h : a < b) : r.beta.all (· < a) → r.beta.all (· < b) := by
  cases r.beta <;> simp; grind only

theorem Nested.after_maximum (nested : Nested s) {k : Int} (odd : k % 2 = 1) (range : 0 ≤ k ∧ k + 1 < depth s) (r) :
    (OnBy s (k + 1) r ↔ OnBy s k r ∨ Between (entry s (k + 1)) (entry s k) r) ∧
      ¬(OnBy s k r ∧ Between (entry s (k + 1)) (entry s k) r) := by
  refine ⟨⟨?_, ?_⟩, ?_⟩
  · rintro ⟨j, _, _, even, high, low⟩
    by_cases e : j = k + 1
    · by_cases stays : r.beta.all (· < entry s k)
      · have := nested (k - 1) j (by omega) (by omega) (by omega)
        exact .inl ⟨k - 1, by omega, by omega, by omega, by clear low stays; grind only,
          .inr (by rwa [Int.sub_add_cancel])⟩
      · exact .inr ⟨e ▸ high, stays⟩
    · exact .inl ⟨j, by omega, by omega, even, high, .inr (low.resolve_left e)⟩
  · rintro (⟨j, _, _, even, high, low⟩ | ⟨high, _⟩)
    · exact ⟨j, by omega, by omega, even, high, .inr (low.resolve_left (by omega))⟩
    · exact ⟨k + 1, by omega, by omega, by omega, high, .inl rfl⟩
  · rintro ⟨⟨j, _, _, even, _, low⟩, _, falls⟩
    replace low := low.resolve_left (by omega)
    by_cases e : j + 1 = k
    · exact falls (e ▸ low)
    · have := (nested (j + 1) k (by omega) (by omega) (by omega)).resolve_left (by omega)
      exact falls (beta_rises r this.2 low)

theorem Nested.after_minimum (nested : Nested s) {k : Int} (even : k % 2 = 0) (range : 0 ≤ k ∧ k + 1 < depth s) (r) :
    (OnBy s k r ↔ OnBy s (k + 1) r ∨ Between (entry s k) (entry s (k + 1)) r) ∧
      ¬(OnBy s (k + 1) r ∧ Between (entry s k) (entry s (k + 1)) r) := by
  refine ⟨⟨?_, ?_⟩, ?_⟩
  · rintro ⟨j, _, _, even, high, low⟩
    by_cases stays : r.beta.all (· < entry s (j + 1))
    · exact .inl ⟨j, by omega, by omega, even, high, .inr stays⟩
    · exact .inr (low.resolve_right stays ▸ ⟨high, stays⟩)
  · rintro (⟨j, _, _, even, high, low⟩ | ⟨high, _⟩)
    · exact ⟨j, by omega, by omega, even, high, .inr (low.resolve_left (by omega))⟩
    · exact ⟨k, by omega, by omega, even, high, .inl rfl⟩
  · rintro ⟨⟨j, _, _, even, _, low⟩, _, falls⟩
    replace low := low.resolve_left (by omega)
    by_cases e : j = k
    · exact falls (e ▸ low)
    · have := (nested (j + 1) (k + 1) (by omega) (by omega) (by omega)).resolve_left (by omega)
      exact falls (beta_rises r this.2 low)

/-- `y` is any sequence that adds at a maximum and subtracts at a minimum. -/
theorem Nested.alternating (nested : Nested s) (some : s ≠ []) (relays : List (Relay K)) {read : Relay K → Bool}
    (reads : ∀ r, read r ↔ AtSome s (Shows s r)) (y : Nat → K) (first : y 0 = everett relays (entry s 0) none)
    (later : ∀ k : Nat, y (k + 1) = if k % 2 = 0 then y k - everett relays (entry s k) (.some (entry s (k + 1)))
      else y k + everett relays (entry s (k + 1)) (.some (entry s k))) :
    y (s.length - 1) = ((relays.filter read).map (·.weight)).sum := by
  have pos := List.length_pos_iff.2 some
  have each (k : Nat) (inside : k < s.length) : y k = weightOf relays (OnBy s k) := by
    induction k with
    | zero =>
      refine first.trans (weightOf_eq relays fun r _ => ?_)
      simp only [Option.all_none, Bool.and_true, decide_eq_true_eq]
      exact ⟨fun h => ⟨0, by omega, by omega, rfl, h, .inl rfl⟩, fun ⟨k, _, _, _, h, _⟩ => (by omega : k = 0) ▸ h⟩
    | succ k ih =>
      have range : 0 ≤ (k : Int) ∧ (k : Int) + 1 < depth s := by unfold depth; omega
      rw [later, ih (by omega), everett_eq, everett_eq, Int.natCast_succ]
      split
      · rw [weightOf_add relays (nested.after_minimum (by omega) range)]
        exact Lean.Grind.AddCommGroup.add_sub_cancel
      · rw [weightOf_add relays (nested.after_maximum (by omega) range)]
  rw [each _ (by omega), show ((s.length - 1 : Nat) : Int) = depth s - 1 by unfold depth; omega]
  refine (weightOf_eq relays fun r _ => ?_).symm
  simp only [reads, atSome_iff, OnBy, Shows, Int.le_sub_one_iff]

theorem stack_nonempty {update : List K → K → List K} (cuts : ∀ s x, update s x = place s (cut s x) x)
    {u : List K} (some : u ≠ []) : u.foldl update [] ≠ [] := by
  rw [← List.dropLast_concat_getLast some, List.foldl_append]
  simp [cuts, place]

end Attn.Ordered
