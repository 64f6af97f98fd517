import Attn.Simulator
/-!
The hypotheses of `Simulates` can be met, and can be decided for a given circuit.
Lean checks this file; it needs no reading.
-/
namespace Attn.Ordered.Circuit
set_option linter.unusedSectionVars false
variable {K : Type} [OrderedField K] {n : Nat} (c : Circuit K n) {handles : Kind → Nat → Prop}

/-- Every circuit of handled gates has an encoding. -/
theorem has_encoding (handled : ∀ g, handles (c.kind g) (c.fanIn g))
    (distinct : ∀ g h, c.id g = c.id h → g = h) : ∃ order, c.Encoded handles order := by
  refine ⟨(List.finRange n).flatMap fun g => (List.range (c.fanIn g + 1)).map (g, ·),
    handled, distinct, fun g slot => ?_, List.pairwise_flatMap.2 ⟨fun g _ => ?_, ?_⟩⟩
  · simp only [List.mem_flatMap, List.mem_map, List.mem_range, List.mem_finRange]; grind
  · exact List.pairwise_map.2 (List.nodup_range.imp (by simp))
  · exact (List.nodup_finRange n).imp (by grind)

/-- Every gate has a depth, if operands come before the gates that read them. -/
theorem has_depth (sorted : ∀ g, ∀ a ∈ c.operands g, a < g) (g : Fin n) : c.DepthAtMost n g := by
  suffices ∀ k (g : Fin n), g.val < k → c.DepthAtMost k g from this n g g.isLt
  intro k
  induction k with
  | zero => nofun
  | succ k ih => exact fun g _ a mem => ih a (by have := sorted g a mem; omega)

instance decideDepth : ∀ k g, Decidable (c.DepthAtMost k g)
  | 0, g => inferInstanceAs (Decidable (c.kind g = .source))
  | k + 1, g => @List.decidableBAll _ _ (decideDepth k) (c.operands g)

instance [∀ kind k, Decidable (handles kind k)] (order) : Decidable (c.Encoded handles order) :=
  decidable_of_iff ((∀ g, handles (c.kind g) (c.fanIn g)) ∧ (∀ g h, c.id g = c.id h → g = h) ∧
      (∀ x ∈ order, x.2 ≤ c.fanIn x.1) ∧ (∀ g, ∀ slot ≤ c.fanIn g, (g, slot) ∈ order) ∧ order.Nodup)
    ⟨fun ⟨handled, ids, only, all, once⟩ => ⟨handled, ids, fun g slot => ⟨only _, all g slot⟩, once⟩,
      fun h => ⟨h.handled, h.distinctIds, fun x => (h.everyToken x.1 x.2).1,
        fun g slot => (h.everyToken g slot).2, h.once⟩⟩

end Attn.Ordered.Circuit
