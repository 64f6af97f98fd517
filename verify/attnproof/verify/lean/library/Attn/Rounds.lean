import Attn.Encodings
/-!
From one round of a simulator to every depth, and which tokens a head picks in any circuit.
Lean checks this file; it needs no reading.
-/
namespace Attn.Ordered
open Lean.Grind
set_option linter.unusedSectionVars false
variable {K Row : Type} [OrderedField K] {n : Nat}

/-! ## Sums and products over a gate's edges -/

def sumBelow : Nat → (Nat → K) → K
  | 0, _ => 0
  | k + 1, x => sumBelow k x + x k

def prodBelow : Nat → (Nat → K) → K
  | 0, _ => 1
  | k + 1, x => prodBelow k x * x k

/-- One token's part of a group with `k` edges. -/
def share (k : Nat) : K := 1 / (k + 1)

def averageOf (k : Nat) (x : Nat → K) : K := (x 0 + sumBelow k fun j => x (j + 1)) * share k

def productOf (k : Nat) (x : Nat → K) : K := x 0 * share k * prodBelow k fun j => x (j + 1) * share k

theorem sum_range (k) (x : Nat → K) : ((List.range k).map x).sum = sumBelow k x := by
  have last (xs : List K) (y) : (xs ++ [y]).sum = xs.sum + y := by induction xs <;> simp [*] <;> grind
  induction k <;> simp only [List.range_succ, List.map_append, List.map, sumBelow, *]; rfl

theorem prod_range (k) (x : Nat → K) : ((List.range k).map x).prod = prodBelow k x := by
  have last (xs : List K) (y) : (xs ++ [y]).prod = xs.prod * y := by induction xs <;> simp [*] <;> grind
  induction k <;> simp only [List.range_succ, List.map_append, List.map, prodBelow, *]; rfl

theorem sum_perm {xs ys : List K} (h : xs.Perm ys) : xs.sum = ys.sum := by
  induction h <;> simp [*] <;> grind

theorem prod_perm {xs ys : List K} (h : xs.Perm ys) : xs.prod = ys.prod := by
  induction h <;> simp [*] <;> grind

/-- Newton's formula, for terms of degree at most 3 in the slot. -/
theorem sum_polynomial (k : Nat) (x : Nat → K)
    (h : ∀ j : Nat, x j = x 0 + j * (x 1 - x 0) + j * (j - 1) / 2 * (x 2 - 2 * x 1 + x 0)
      + j * (j - 1) * (j - 2) / 6 * (x 3 - 3 * x 2 + 3 * x 1 - x 0)) :
    sumBelow k x = k * x 0 + k * (k - 1) / 2 * (x 1 - x 0)
      + k * (k - 1) * (k - 2) / 6 * (x 2 - 2 * x 1 + x 0)
      + k * (k - 1) * (k - 2) * (k - 3) / 24 * (x 3 - 3 * x 2 + 3 * x 1 - x 0) := by
  induction k with
  | zero => rw [sumBelow, Semiring.natCast_zero]; clear h; grind
  | succ k ih =>
    rw [sumBelow, ih, h k, Semiring.natCast_succ]
    clear h ih
    generalize (k : K) = k
    grind

theorem sign_pos {x : K} (h : 0 < x) : sign x = 1 := by simp [sign, h]
theorem sign_neg {x : K} (h : x < 0) : sign x = -1 := by grind [sign]
theorem sign_zero {x : K} (h : x = 0) : sign x = 0 := by grind [sign]
theorem relu_pos {x : K} (h : 0 ≤ x) : relu x = x := by grind [relu]
theorem relu_neg {x : K} (h : x ≤ 0) : relu x = 0 := by grind [relu]

/-! ## Whole numbers in a field -/

theorem whole_gap (a : Int) : (a : K) ≤ 0 ∨ 1 ≤ (a : K) := by
  rcases (by omega : a ≤ 0 ∨ 0 ≤ a - 1) with h | h
  · exact .inl (OrderedRing.nonpos_intCast_of_nonpos a h)
  · have := OrderedRing.nonneg_intCast_of_nonneg (R := K) _ h
    rw [Ring.intCast_sub, Ring.intCast_one] at this
    generalize (a : K) = a at *
    grind

theorem cast_eq (k : Nat) : (k : K) = OfNat.ofNat k := Semiring.natCast_eq_ofNat k

theorem cast_lt {a b : Nat} (h : a < b) : (a : K) + 1 ≤ b :=
  Semiring.natCast_succ (α := K) a ▸ OrderedRing.natCast_le_natCast_of_le _ _ h

theorem slot_cases (j : Nat) : (j : K) = 0 ∨ 1 ≤ (j : K) := by
  have := whole_gap (K := K) j
  have := OrderedRing.natCast_nonneg (R := K) (a := j)
  rw [Ring.intCast_natCast] at *
  generalize (j : K) = j at *
  grind

/-- What linear arithmetic needs of a whole number other than 0. -/
def Apart (d : K) : Prop := (d ≤ -1 ∨ 1 ≤ d) ∧ 1 ≤ d * d ∧ d ≤ d * d ∧ -d ≤ d * d

theorem apart {a : Int} (h : a ≠ 0) : Apart (a : K) := by
  have sides : (a : K) ≤ -1 ∨ 1 ≤ (a : K) := by
    have up := whole_gap (K := K) a
    have down := whole_gap (K := K) (-a)
    have : (a : K) ≠ 0 := by simpa [IsCharP.intCast_eq_zero_iff 0] using h
    rw [Ring.intCast_neg] at down
    generalize (a : K) = a at *
    grind
  generalize (a : K) = d at *
  have up := @OrderedRing.mul_nonneg K _ _ _ _ _ _ d (d - 1)
  have down := @OrderedRing.mul_nonneg K _ _ _ _ _ _ (-d) (-d - 1)
  grind [Apart]

/-- A slot's square lies on or above each chord between two neighbouring whole numbers. -/
def IsSlot (r : K) : Prop :=
  0 ≤ r ∧ 0 ≤ r * (r - 1) ∧ 0 ≤ (r - 1) * (r - 2) ∧ 0 ≤ (r - 2) * (r - 3) ∧
    0 ≤ (r - 3) * (r - 4) ∧ 0 ≤ (r - 4) * (r - 5) ∧ 0 ≤ (r - 5) * (r - 6)

theorem isSlot (r : Nat) : IsSlot (r : K) := by
  have chord (k : Nat) : (0 : K) ≤ (r - k) * (r - k - 1) := by
    have := whole_gap (K := K) (r - k)
    rw [Ring.intCast_sub, Ring.intCast_natCast, Ring.intCast_natCast] at this
    generalize (r : K) - k = d at *
    rcases this with h | h
    · exact OrderedRing.mul_nonneg_of_nonpos_of_nonpos h (by grind)
    · exact OrderedRing.mul_nonneg (by grind) (by grind)
  have all := And.intro (chord 0) <| And.intro (chord 1) <| And.intro (chord 2) <|
    And.intro (chord 3) <| And.intro (chord 4) (chord 5)
  have := OrderedRing.natCast_nonneg (R := K) (a := r)
  clear chord
  generalize (r : K) = r at *
  simp only [Semiring.natCast_eq_ofNat] at all
  grind [IsSlot]

/-! ## Tokens -/

def Token.Valid (x : Token K) : Prop :=
  x.r = 0 ∧ x.p = x.s ∧ (x.t = 1 ∨ x.t = 2 ∨ x.t = 3 ∨ x.t = 4) ∨ 1 ≤ x.r ∧ x.t = 0 ∧ x.v = 0

namespace Circuit
variable (c : Circuit K n) (g : Fin n) (r : Nat)

theorem reads_self : c.reads g 0 = g := rfl
theorem token_s : (c.token g r).s = c.id g := rfl
theorem token_p : (c.token g r).p = c.id (c.reads g r) := rfl
theorem gate_r : (c.token g 0).r = 0 := Semiring.natCast_zero
theorem gate_t : (c.token g 0).t = (c.kind g).code := rfl
theorem gate_v : (c.token g 0).v = if c.kind g = .source then c.given g else 0 := by simp [token]
theorem edge_r : (c.token g (r + 1)).r = r + 1 := Semiring.natCast_succ r
theorem edge_t : (c.token g (r + 1)).t = 0 := rfl
theorem edge_v : (c.token g (r + 1)).v = 0 := by simp [token]
theorem is_edge : 1 ≤ (c.token g (r + 1)).r := by
  have := slot_cases (K := K) r
  rw [edge_r]; generalize (r : K) = r at *; grind

theorem valid : (c.token g r).Valid := by
  cases r with
  | zero => exact .inl ⟨c.gate_r g, rfl, by rw [gate_t]; cases c.kind g <;> simp [Kind.code]⟩
  | succ r => exact .inr ⟨c.is_edge g r, rfl, c.edge_v g r⟩

/-- The gate's operation, on what `x` gives its operands. -/
def applied (x : Fin n → K) : K :=
  match c.kind g with
  | .source => c.given g
  | .add => sumBelow (c.fanIn g) fun j => x (c.reads g (j + 1))
  | .mul => prodBelow (c.fanIn g) fun j => x (c.reads g (j + 1))
  | .sign => sign (if c.fanIn g = 0 then 0 else x (c.reads g 1))

theorem value_succ {k} {x : Fin n → K} (h : ∀ a ∈ c.operands g, x a = c.value k a) :
    c.value (k + 1) g = c.applied g x := by
  have listed : (c.operands g).map x = (List.range (c.fanIn g)).map fun j => x (c.reads g (j + 1)) :=
    List.ext_getElem (by simp [fanIn]) fun j lt _ => by simp at lt; simp [reads, lt]
  simp only [value, applied, ← List.map_congr_left h, listed, sum_range, prod_range]
  cases c.kind g <;> try rfl
  cases c.fanIn g <;> simp [List.range_succ_eq_map]

end Circuit

/-! ## A stream gives a row for each gate and slot -/

variable {c : Circuit K n} {order : List (Fin n × Nat)} {handles : Kind → Nat → Prop}

def rowsOf (order : List (Fin n × Nat)) (f : Fin n → Nat → Row) := order.map fun x => f x.1 x.2

def after (order : List (Fin n × Nat)) (layer : List Row → Row → Row) (f : Fin n → Nat → Row) :=
  fun g r => layer (rowsOf order f) (f g r)

theorem after_apply (order : List (Fin n × Nat)) (layer : List Row → Row → Row) (f g r) :
    after order layer f g r = layer (rowsOf order f) (f g r) := rfl

/-- `Wired` says what no layer changes. -/
theorem Simulator.of_round (model : Simulator K Row) (Wired : Token K → Row → Prop)
    (embedded : ∀ t, Wired t (model.embed t))
    (kept : ∀ layer ∈ model.layers, ∀ t rows x, Wired t x → Wired t (layer rows x))
    (start : ∀ n (c : Circuit K n) g, c.kind g = .source → model.output (model.embed (c.token g 0)) = c.given g)
    (round : ∀ n (c : Circuit K n) order, c.Encoded handles order → ∀ f g,
      (∀ g r, Wired (c.token g r) (f g r)) → (c.kind g = .source → model.output (f g 0) = c.given g) →
      model.output (model.layers.foldl (fun f layer => after order layer f) f g 0) =
        c.applied g fun a => model.output (f a 0)) :
    model.Simulates handles := by
  intro n c order encoded k
  have layers (layers : List _) (sub : ∀ layer ∈ layers, layer ∈ model.layers) (f)
      (wired : ∀ g r, Wired (c.token g r) (f g r)) :
      let next := layers.foldl (fun f layer => after order layer f) f
      layers.foldl (fun rows layer => rows.map (layer rows)) (rowsOf order f) = rowsOf order next ∧
        ∀ g r, Wired (c.token g r) (next g r) := by
    induction layers generalizing f with
    | nil => exact ⟨rfl, wired⟩
    | cons layer rest ih =>
      rw [List.foldl_cons, List.foldl_cons, show (rowsOf order f).map _ = rowsOf order (after order layer f) from List.map_map]
      exact ih (fun l h => sub l (.tail _ h)) _ fun g r => kept layer (sub _ (.head _)) _ _ _ (wired g r)
  suffices ∃ f, Nat.repeat (model.layers.foldl fun rows layer => rows.map (layer rows)) k
      ((order.map fun (g, slot) => c.token g slot).map model.embed) = rowsOf order f ∧
      (∀ g r, Wired (c.token g r) (f g r)) ∧ (∀ g, c.kind g = .source → model.output (f g 0) = c.given g) ∧
      ∀ g, c.DepthAtMost k g → model.output (f g 0) = c.value k g by
    obtain ⟨f, rows, _, _, right⟩ := this
    intro i g place shallow
    refine (congrArg (fun rows => (rows.map model.output)[i]?) rows).trans ?_
    simp [rowsOf, place, right g shallow]
  induction k with
  | zero => exact ⟨fun g r => model.embed (c.token g r), List.map_map, fun _ _ => embedded _, start n c, start n c⟩
  | succ k ih =>
    obtain ⟨f, rows, wired, sources, right⟩ := ih
    obtain ⟨next, still⟩ := layers _ (fun _ h => h) f wired
    have step g := round n c order encoded f g wired (sources g)
    refine ⟨_, by rw [Nat.repeat, rows]; exact next, still, fun g h => ?_, fun g shallow => ?_⟩
    · rw [step, Circuit.applied, h]
    · rw [step, c.value_succ g fun a mem => right a (shallow a mem)]

/-! ## Routes. `S` is a head's score as a function of two tokens, and `a` is the one that asks. -/

/-- What is known of a token `u` that is not picked. `most` bounds the fan-ins. -/
def Rival (most : Option Nat) (a t u : Token K) : Prop :=
  (IsSlot u.r ∧ ∀ b ∈ most, u.r ≤ OfNat.ofNat b) ∧ a.Valid ∧ t.Valid ∧ u.Valid

/-- The token in slot `m` of the group `s` scores most. It may be the `last` of its group. -/
def Picks (most : Option Nat) (S : Token K → Token K → K) (a : Token K) (s m : K) (last : Prop) : Prop :=
  ∀ (t u : Token K) (d : K), t.s = s → t.r = m → u.s = s + d →
    d = 0 ∧ (u.r + 1 ≤ m ∨ ¬last ∧ m + 1 ≤ u.r) ∨ Apart d → Rival most a t u → S a u < S a t

/-- The tokens of its own group tie, and score most. -/
def Groups (most : Option Nat) (S : Token K → Token K → K) (a : Token K) : Prop :=
  ∀ (t u : Token K) (d : K), t.s = a.s → t.r = 0 → u.s = a.s + d →
    d = 0 ∨ Apart d → Rival most a t u → if d = 0 then S a u = S a t else S a u < S a t

structure Scored (c : Circuit K n) (handles order) (most : Option Nat) (f : Fin n → Nat → Row)
    (score : Row → Row → K) (S : Token K → Token K → K) : Prop where
  encoded : c.Encoded handles order
  bounded : ∀ kind k, handles kind k → ∀ b ∈ most, k ≤ b
  wired : ∀ g r g' r', score (f g r) (f g' r') = S (c.token g r) (c.token g' r')

namespace Scored
variable {most : Option Nat} {f : Fin n → Nat → Row} {score : Row → Row → K} {S : Token K → Token K → K}
variable (h : Scored c handles order most f score S)
include h

theorem rival {g r g₀ m g' r'} (mem : (g', r') ∈ order) :
    Rival most (c.token g r) (c.token g₀ m) (c.token g' r') :=
  ⟨⟨isSlot r', fun b hb => Semiring.natCast_eq_ofNat (α := K) b ▸ OrderedRing.natCast_le_natCast_of_le r' b
    (Nat.le_trans ((h.encoded.everyToken _ _).1 mem) (h.bounded _ _ (h.encoded.handled g') b hb))⟩,
    c.valid _ _, c.valid _ _, c.valid _ _⟩

theorem gap (g₀ g' : Fin n) : ∃ d : K, (c.id g' : K) = c.id g₀ + d ∧ (g' = g₀ ∧ d = 0 ∨ g' ≠ g₀ ∧ Apart d) := by
  refine ⟨((c.id g' - c.id g₀ : Int) : K), ?_, ?_⟩
  · rw [← Ring.intCast_add]; congr 1; omega
  by_cases same : g' = g₀
  · exact .inl ⟨same, by rw [same, Int.sub_self, Ring.intCast_zero]⟩
  · exact .inr ⟨same, apart fun e => same (h.encoded.distinctIds _ _ (by omega))⟩

theorem chosen (key value : Row → K) (top : K) (places : List (Fin n × Nat)) (once : places.Nodup)
    (some : places ≠ []) (tie : ∀ x ∈ places, x ∈ order ∧ key (f x.1 x.2) = top)
    (lose : ∀ x ∈ order, x ∉ places → key (f x.1 x.2) < top) :
    (((rowsOf order f).filter fun y => (rowsOf order f).all (key · ≤ key y)).map value).Perm
      (places.map fun x => value (f x.1 x.2)) := by
  rw [rowsOf, List.filter_map, List.map_map]
  refine .map _ ((List.perm_ext_iff_of_nodup (h.encoded.once.filter _) once).2 fun x => ?_)
  obtain ⟨best, mem⟩ := List.exists_mem_of_ne_nil _ some
  simp only [List.mem_filter, Function.comp, List.all_map, List.all_eq_true, decide_eq_true_eq]
  clear h once some
  grind

theorem picks {g r g₀ m} (last : Prop) (has : m ≤ c.fanIn g₀) (isLast : last → m = c.fanIn g₀)
    (wins : Picks most S (c.token g r) (c.id g₀) m last) (p value) :
    attend p (rowsOf order f) (score (f g r)) value = value (f g₀ m) := by
  have := h.chosen (score (f g r)) value (score (f g r) (f g₀ m)) [(g₀, m)] (by simp) (by simp)
    (by simpa [h.encoded.everyToken] using has) fun (g', r') mem other => by
      obtain ⟨d, ids, cases⟩ := h.gap g₀ g'
      rw [h.wired, h.wired]
      refine wins _ _ d rfl rfl ids (cases.imp ?_ (·.2)) (h.rival mem)
      rintro ⟨rfl, zero⟩
      have := (h.encoded.everyToken _ _).1 mem
      exact ⟨zero, (Nat.lt_or_gt_of_ne (by simpa using other : r' ≠ m)).imp cast_lt
        fun lt => ⟨fun l => by have := isLast l; omega, cast_lt lt⟩⟩
  rw [attend, List.perm_singleton.1 this]
  cases p <;> simp [Pooling.pool, Semiring.natCast_one] <;> grind

theorem fetch {g r} (wins : Picks most S (c.token g r) (c.token g r).p 0 False) (p value) :
    attend p (rowsOf order f) (score (f g r)) value = value (f (c.reads g r) 0) :=
  h.picks False (Nat.zero_le _) False.elim (by rwa [Semiring.natCast_zero]) p value

theorem slot {g r} (k : Nat)
    (wins : ∀ m < k + 1, Picks most S (c.token g r) (c.token g r).s (OfNat.ofNat m) (m < k)) (p value) :
    attend p (rowsOf order f) (score (f g r)) value = value (f g (min k (c.fanIn g))) :=
  h.picks (min k (c.fanIn g) < k) (by omega) (by omega)
    (cast_eq (K := K) (min k (c.fanIn g)) ▸ wins _ (by omega)) p value

theorem group {g r} (wins : Groups most S (c.token g r)) (value : Row → K) :
    (((rowsOf order f).filter fun y => (rowsOf order f).all (score (f g r) · ≤ score (f g r) y)).map value).Perm
      (value (f g 0) :: (List.range (c.fanIn g)).map fun j => value (f g (j + 1))) := by
  have compared {g' r'} (mem : (g', r') ∈ order) :
      if g' = g then score (f g r) (f g' r') = score (f g r) (f g 0)
      else score (f g r) (f g' r') < score (f g r) (f g 0) := by
    obtain ⟨d, ids, cases⟩ := h.gap g g'
    have := wins (c.token g 0) (c.token g' r') d rfl (c.gate_r g) ids (cases.imp (·.2) (·.2)) (h.rival mem)
    rw [h.wired, h.wired]
    rcases cases with ⟨same, zero⟩ | ⟨other, sides, _⟩
    · rwa [if_pos zero, ← if_pos same (t := _ = _)] at this
    · rw [if_neg other]; rwa [if_neg (by clear this ids; grind)] at this
  have := h.chosen (score (f g r)) value (score (f g r) (f g 0)) ((List.range (c.fanIn g + 1)).map (g, ·))
    (List.pairwise_map.2 (List.nodup_range.imp (by simp))) (by simp)
    (List.forall_mem_map.2 fun j lt =>
      have mem := (h.encoded.everyToken g j).2 (by simp at lt; omega)
      ⟨mem, by simpa using compared mem⟩)
    fun (g', r') mem other => by
      have : g' ≠ g := by
        rintro rfl
        exact other (List.mem_map_of_mem (List.mem_range.2 (Nat.lt_succ_of_le ((h.encoded.everyToken _ _).1 mem))))
      simpa [this] using compared mem
  simpa [List.range_succ_eq_map, Function.comp_def] using this

theorem average {g r} (wins : Groups most S (c.token g r)) (value) :
    attend .average (rowsOf order f) (score (f g r)) value = averageOf (c.fanIn g) fun j => value (f g j) := by
  have perm := h.group wins value
  rw [attend, Pooling.pool, sum_perm perm, perm.length_eq]
  simp [averageOf, sum_range, share, Semiring.natCast_succ, Field.div_eq_mul_inv, Semiring.one_mul]

theorem product {g r} (wins : Groups most S (c.token g r)) (value) :
    attend .product (rowsOf order f) (score (f g r)) value = productOf (c.fanIn g) fun j => value (f g j) := by
  have perm := h.group wins value
  rw [attend, Pooling.pool, prod_perm (perm.map _), perm.length_eq]
  simp [productOf, prod_range, share, Semiring.natCast_succ, Field.div_eq_mul_inv, Semiring.one_mul,
    Function.comp_def]

end Scored

theorem share_mul (k : Nat) : share k * ((k : K) + 1) = 1 := by
  have := slot_cases (K := K) k
  rw [share]; generalize (k : K) = k at *
  have : k + 1 ≠ 0 := by grind
  grind

/-! ## Tactics for the obligations of one round -/
open Lean.Parser.Tactic (simpLemma)

/-- Proves `Picks` or `Groups`, once the score is unfolded by these definitions. -/
macro "route" "[" defs:simpLemma,* "]" : tactic => `(tactic| (
  rintro ⟨_, _, _, _, _⟩ ⟨_, _, _, _, _⟩ d s r gap cases ⟨slot, valid⟩
  dsimp only at s r gap
  subst s r gap
  simp only [IsSlot, Apart, Token.Valid, Option.mem_def, Option.some.injEq, forall_eq', reduceCtorEq,
    false_implies, implies_true, Nat.reduceLT, Nat.lt_irrefl] at cases slot valid
  simp only [$defs,*]
  rcases cases with same | other
  all_goals try first | subst same | (obtain ⟨zero, _⟩ := same; subst zero)
  all_goals first | (clear valid; grind [sign, relu]) | grind (splits := 40) [sign, relu]))

/-- Writes a layer's results in terms of the rows before it. -/
macro "unfold_layer" "[" rules:simpLemma,* "]" : tactic => `(tactic|
  try simp only [averageOf, productOf, sumBelow, prodBelow, Nat.min_def, Nat.reduceLeDiff, Nat.le_refl,
    Nat.zero_le, ↓reduceIte, Circuit.reads_self, $rules,*])

/-- Puts in what the encoding says of each token, and settles the signs that are constant. -/
macro "known_tokens" "[" facts:simpLemma,* "]" : tactic => `(tactic|
  try simp only [Circuit.gate_r, Circuit.gate_t, Circuit.gate_v, Circuit.edge_r, Circuit.edge_t,
    Circuit.edge_v, Circuit.token_s, Circuit.token_p, Circuit.reads_self, Kind.code, reduceCtorEq,
    Nat.reduceEqDiff, ↓reduceIte, $facts,*])

macro "settle_signs" : tactic => `(tactic|
  try simp (disch := grind only) only [sign_pos, sign_neg, sign_zero, relu_pos, relu_neg])

macro "fixed_fan_in" : tactic => `(tactic| (
  try simp only [share, Semiring.natCast_zero, Semiring.natCast_succ]
  settle_signs
  all_goals first | grind only | grind only [sign, relu]))

/-- Sums over the slots get their closed form, and the rest goes by induction on the edges. -/
macro "any_fan_in" field:term:max edges:term:max : tactic => `(tactic| (
  generalize $edges = k
  settle_signs
  try simp (disch := (intro j; (try simp only [Semiring.natCast_zero, Semiring.natCast_succ]); (try generalize (Nat.cast j : $field) = j); grind only))
    only [sum_polynomial]
  try simp only [Semiring.natCast_zero, Semiring.natCast_succ]
  have inverse := share_mul (K := $field) k
  generalize (share k : $field) = part at *
  generalize (Nat.cast k : $field) = size at *
  induction k <;> (try simp only [sumBelow, prodBelow]) <;> grind only))

end Attn.Ordered
