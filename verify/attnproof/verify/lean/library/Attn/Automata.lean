import Attn.Semantics
import Attn.Words
import Attn.Listing
/-! A regular expression agrees with an automaton, by partial derivatives. It needs no reading. -/
namespace Attn
variable {α : Type}

def Regex.nullable : Regex α → Bool
  | empty | star _ => true
  | oneOf _ => false
  | seq r s => r.nullable && s.nullable
  | alt r s => r.nullable || s.nullable

theorem Regex.nullable_iff (r : Regex α) : r.nullable ↔ Matches r [] := by
  constructor
  · induction r with
    | empty => exact fun _ => .empty
    | oneOf => simp [nullable]
    | star => exact fun _ => .stop
    | seq r s a b => simp only [nullable, Bool.and_eq_true]; exact fun h => .seq (a h.1) (b h.2)
    | alt r s a b =>
      simp only [nullable, Bool.or_eq_true]; exact (·.elim (.left ∘ a) (.right ∘ b))
  · suffices ∀ u, Matches r u → u = [] → r.nullable from (this [] · rfl)
    intro u h
    induction h <;> simp_all [nullable]

variable [DecidableEq α]

def Regex.after (c : α) : Regex α → List (Regex α)
  | empty => []
  | oneOf letters => if c ∈ letters then [empty] else []
  | seq r s => (r.after c).map (seq · s) ++ if r.nullable then s.after c else []
  | alt r s => r.after c ++ s.after c
  | star r => (r.after c).map (seq · (star r))

theorem Regex.after_sound {c : α} {r x : Regex α} {u} (hx : x ∈ r.after c) (h : Matches x u) :
    Matches r (c :: u) := by
  induction r generalizing x u with
  | empty => simp [after] at hx
  | oneOf letters =>
    simp [after] at hx; obtain ⟨hc, rfl⟩ := hx; cases h; exact .oneOf hc
  | alt r s a b => simp [after] at hx; exact hx.elim (.left <| a · h) (.right <| b · h)
  | seq r s a b =>
    simp [after] at hx
    rcases hx with ⟨y, hy, rfl⟩ | ⟨none, hx⟩
    · cases h with | seq p q => exact .seq (a hy p) q
    · exact .seq (u := []) (r.nullable_iff.1 none) (b hx h)
  | star r a =>
    simp [after] at hx; obtain ⟨y, hy, rfl⟩ := hx
    cases h with | seq p q => exact .again (a hy p) q

theorem Regex.after_complete {r : Regex α} {v} (h : Matches r v) :
    ∀ c u, v = c :: u → ∃ x ∈ r.after c, Matches x u := by
  induction h with
  | empty | stop => simp
  | oneOf hc => rintro c u ⟨⟩; exact ⟨.empty, by simp [after, hc], .empty⟩
  | left _ a | right _ a =>
    intro c u e; obtain ⟨x, hx, m⟩ := a c u e; exact ⟨x, by simp [after, hx], m⟩
  | @seq r u s v p q a b =>
    intro c rest e
    cases u with
    | nil => obtain ⟨x, hx, m⟩ := b c rest e; exact ⟨x, by simp [after, hx, r.nullable_iff.2 p], m⟩
    | cons d u =>
      cases e; obtain ⟨x, hx, m⟩ := a _ _ rfl; exact ⟨.seq x s, by simp [after, hx], .seq m q⟩
  | @again r u v p q a b =>
    intro c rest e
    cases u with
    | nil => exact b c rest e
    | cons d u =>
      cases e; obtain ⟨x, hx, m⟩ := a _ _ rfl
      exact ⟨.seq x (.star r), by simp [after, hx], .seq m q⟩

def allAfter (rs : List (Regex α)) (c : α) := (rs.flatMap (·.after c)).eraseDups

theorem matches_after (rs : List (Regex α)) (u) :
    (∃ r ∈ rs, Matches r u) ↔ (u.foldl allAfter rs).any (·.nullable) := by
  induction u generalizing rs with
  | nil => simp [Regex.nullable_iff]
  | cons c u ih =>
    rw [List.foldl, ← ih]
    simp only [allAfter, List.mem_eraseDups, List.mem_flatMap]
    exact ⟨fun ⟨r, hr, m⟩ => let ⟨x, hx, m⟩ := Regex.after_complete m _ _ rfl; ⟨x, ⟨r, hr, hx⟩, m⟩,
      fun ⟨_, ⟨r, hr, hx⟩, m⟩ => ⟨r, hr, Regex.after_sound hx m⟩⟩

variable [Alphabet α] [DecidableEq σ]

def explore (move : σ → α → σ) :
    Nat → List (List (Regex α) × σ) → List (List (Regex α) × σ) → List (List (Regex α) × σ)
  | fuel + 1, p :: todo, seen =>
    if p ∈ seen then explore move fuel todo seen else
    explore move fuel (Alphabet.letters.map (fun c => (allAfter p.1 c, move p.2 c)) ++ todo)
      (p :: seen)
  | _, _, seen => seen

abbrev Follows (r : Regex α) (start : σ) (move : σ → α → σ) (accepts : σ → Prop) : Prop :=
  ∀ pairs ∈ [explore move 100000 [([r], start)] []], ([r], start) ∈ pairs ∧
    ∀ p ∈ pairs, (p.1.any (·.nullable) ↔ accepts p.2) ∧
      ∀ c ∈ Alphabet.letters, (allAfter p.1 c, move p.2 c) ∈ pairs

theorem Follows.matches [Inhabited α] {r : Regex α} {start : σ} {move accepts}
    (h : Follows r start move accepts) (w : List α) (t) (ht : t ≤ w.length) :
    Matches r (w.take t) ↔ accepts (scan start (fun s j => move s w[j]!) t) := by
  obtain ⟨first, closed⟩ := h _ (List.mem_singleton.2 rfl)
  generalize explore move _ _ _ = pairs at first closed
  have reached : ((w.take t).foldl allAfter [r], scan start (fun s j => move s w[j]!) t) ∈ pairs := by
    induction t with
    | zero => exact first
    | succ t ih =>
      have := (closed _ (ih (by omega))).2 w[t]! (Alphabet.complete _)
      rw [List.take_succ_eq_append_getElem ht, List.foldl_append, ← getElem!_pos w t ht]
      exact this
  rw [← (closed _ reached).1, ← matches_after]; simp

end Attn
