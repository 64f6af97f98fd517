import Attn.Circuit
/-! Circuits with the same expanded polynomials agree. Lean checks this file; it needs no reading. -/
namespace Attn
open Lean Lean.Grind Lean.Grind.CommRing
attribute [local instance] Semiring.natCast Ring.intCast

/-- A polynomial with whole coefficients, over a denominator. -/
abbrev Form := Poly × Nat

def Form.zero : Form := (.num 0, 1)

noncomputable def Form.add (a b : Form) : Form :=
  if a.2 = b.2 then (a.1.combine_k b.1, a.2) else
  let g := Nat.gcd a.2 b.2
  ((a.1.mulConst_k (b.2 / g : Nat)).combine_k (b.1.mulConst_k (a.2 / g : Nat)), a.2 * (b.2 / g))

noncomputable def times (p q : Poly) : Poly :=
  p.rec (fun k => q.mulConst_k k) fun k m _ rest => (q.mulMon_k k m).combine_k rest

noncomputable def nth (forms : List Form) : Nat → Form :=
  forms.rec (fun _ => .zero) fun a _ rest i => i.rec a fun j _ => rest j

noncomputable def Gate.form (p : Nat) (earlier : List Form) : Gate → Form
  | input i => (.ofVar i, 1)
  | const n d => if d % p = 0 then .zero else (.num n, d)
  | add a b => (nth earlier a).add (nth earlier b)
  | mul a b => (times (nth earlier a).1 (nth earlier b).1, (nth earlier a).2 * (nth earlier b).2)

noncomputable def Circuit.forms (p : Nat) (c : Circuit) : List Form :=
  c.outputs.map (nth (c.blocks.flatten.foldl (fun vs g => g.form p vs :: vs) []))

def vanishes (p : Nat) : Poly → Bool
  | .num k => k % p = 0
  | .add k _ rest => k % p = 0 && vanishes p rest

noncomputable def sameForms (p : Nat) : List Form → List Form → Bool
  | [], [] => true
  | a :: as, b :: bs =>
    vanishes p ((a.1.mulConst_k b.2).combine_k (b.1.mulConst_k (-a.2))) && sameForms p as bs
  | _, _ => false

variable {K : Type} [Field K]

noncomputable def Form.value (x : Context K) (a : Form) : K := a.1.denote x / (a.2 : K)

theorem nth_eq (forms : List Form) (i) : nth forms i = forms.getD i .zero := by
  induction forms generalizing i with
  | nil => rfl
  | cons a rest ih => cases i with
    | zero => rfl
    | succ j => exact ih j

theorem denote_times (x : Context K) (p q) : (times p q).denote x = p.denote x * q.denote x := by
  induction p with
  | num k => simp [times, Poly.denote_mulConst, Poly.denote]
  | add k m p ih =>
    show ((q.mulMon_k k m).combine_k (times p q)).denote x = _
    simp only [Poly.combine_k_eq_combine, Poly.denote_combine, ih, Poly.mulMon_k_eq_mulMon,
      Poly.denote_mulMon, Poly.denote, Ring.zsmul_eq_intCast_mul]
    grind

theorem Form.add_value (x : Context K) {a b : Form} (ha : (a.2 : K) ≠ 0) (hb : (b.2 : K) ≠ 0) :
    ((a.add b).2 : K) ≠ 0 ∧ (a.add b).value x = a.value x + b.value x := by
  obtain ⟨p, d⟩ := a
  obtain ⟨q, e⟩ := b
  unfold add
  split <;> simp only [value, Poly.combine_k_eq_combine, Poly.mulConst_k_eq_mulConst,
    Poly.denote_combine, Poly.denote_mulConst, Ring.intCast_natCast] at *
  · subst d; generalize (e : K) = e at *; grind
  · have hd := Nat.div_mul_cancel (Nat.gcd_dvd_left d e)
    have he := Nat.div_mul_cancel (Nat.gcd_dvd_right d e)
    generalize d.gcd e = g at *; generalize d / g = u at *; generalize e / g = v at *
    subst hd he
    simp only [Semiring.natCast_mul] at *
    generalize (u : K) = u at *; generalize (v : K) = v at *; generalize (g : K) = g at *
    have : u ≠ 0 ∧ v ≠ 0 ∧ g ≠ 0 := by grind
    grind

theorem nth_value (x : Context K) {vs : List Form} (h : ∀ a ∈ vs, (a.2 : K) ≠ 0) (i) :
    ((nth vs i).2 : K) ≠ 0 ∧ (vs.map (·.value x)).getD i 0 = (nth vs i).value x := by
  simp only [nth_eq, List.getD_eq_getElem?_getD, List.getElem?_map]
  cases e : vs[i]? with
  | none => simp [Form.zero, Form.value, Poly.denote]; grind
  | some a => exact ⟨h a (List.mem_of_getElem? e), rfl⟩

theorem mul_swap (a b c d : K) : a * b * (c * d) = a * c * (b * d) := by grind

def context (xs : List K) : Nat → Context K
  | 0 => .leaf (xs.getD 0 0)
  | n + 1 => .branch (n + 1) (context xs n) (.leaf (xs.getD (n + 1) 0))

theorem context_get (xs : List K) (n i) : (context xs n).get i = xs.getD (min i n) 0 := by
  induction n with
  | zero => simp [context, RArray.get]
  | succ n ih =>
    show Bool.rec (motive := fun _ => K) ((context xs n).get i) (xs.getD (n + 1) 0)
      (Nat.ble (n + 1) i) = _
    cases e : Nat.ble (n + 1) i
    · have : ¬ n + 1 ≤ i := by rw [← Nat.ble_eq]; simp [e]
      rw [show min i (n + 1) = min i n by omega]; exact ih
    · rw [Nat.min_eq_right (Nat.le_of_ble_eq_true e)]

variable (p : Nat) [IsCharP K p]

theorem Gate.form_value (xs : List K) {vs : List Form} (h : ∀ a ∈ vs, (a.2 : K) ≠ 0) (g : Gate) :
    ((g.form p vs).2 : K) ≠ 0 ∧ (g.form p vs).value (context xs xs.length) =
      g.value xs (vs.map (·.value (context xs xs.length))) := by
  have input (i) : (context xs xs.length).get i = xs.getD i 0 := by rw [context_get]; grind
  generalize context xs xs.length = x at *
  have one : ((1 : Nat) : K) ≠ 0 := by rw [Semiring.natCast_one]; exact Field.zero_ne_one.symm
  cases g with
  | input i =>
    refine ⟨one, ?_⟩
    simp only [form, value, Form.value, Poly.denote_ofVar, Var.denote, input, Semiring.natCast_one,
      Field.div_eq_mul_inv, Field.inv_one, Semiring.mul_one]
  | const n d =>
    have zero := IsCharP.natCast_eq_zero_iff (α := K) p d
    by_cases e : d % p = 0 <;> simp only [form, e, ↓reduceIte, value, Form.value, Form.zero]
    · exact ⟨one, by simp [zero.2 e, Poly.denote, Field.div_eq_mul_inv, Field.inv_zero,
        Ring.intCast_zero, Semiring.zero_mul, Semiring.mul_zero]⟩
    · exact ⟨mt zero.1 e, rfl⟩
  | add a b =>
    simp only [form, value, (nth_value x h _).2]
    exact Form.add_value x (nth_value x h a).1 (nth_value x h b).1
  | mul a b =>
    simp only [form, value, (nth_value x h _).2]
    simp only [Form.value, denote_times, Semiring.natCast_mul, Field.div_eq_mul_inv, Field.inv_mul]
    exact ⟨fun e => (Field.of_mul_eq_zero e).elim (nth_value x h a).1 (nth_value x h b).1,
      mul_swap ..⟩

theorem Circuit.forms_value (xs : List K) (c : Circuit) :
    (∀ a ∈ c.forms p, (a.2 : K) ≠ 0) ∧
      c.run xs = (c.forms p).map (·.value (context xs xs.length)) := by
  have fold (gs : List Gate) (vs : List Form) (h : ∀ a ∈ vs, (a.2 : K) ≠ 0) :
      (∀ a ∈ gs.foldl (fun vs g => g.form p vs :: vs) vs, (a.2 : K) ≠ 0) ∧
      gs.foldl (fun vs g => g.value xs vs :: vs) (vs.map (·.value (context xs xs.length))) =
        (gs.foldl (fun vs g => g.form p vs :: vs) vs).map (·.value (context xs xs.length)) := by
    induction gs generalizing vs with
    | nil => exact ⟨h, rfl⟩
    | cons g gs ih =>
      have step := g.form_value p xs h
      simpa only [List.foldl, List.map, step.2] using
        ih (g.form p vs :: vs) (List.forall_mem_cons.2 ⟨step.1, h⟩)
  obtain ⟨h, e⟩ := fold c.blocks.flatten [] (by simp)
  simp only [List.map_nil] at e
  simp only [forms, run, e, List.forall_mem_map, List.map_map]
  exact ⟨fun i _ => (nth_value (context xs 0) h i).1,
    List.map_congr_left fun i _ => (nth_value _ h i).2⟩

theorem denote_of_vanishes (x : Context K) {q : Poly} (h : vanishes p q) : q.denote x = 0 := by
  induction q with
  | num k => exact (IsCharP.intCast_eq_zero_iff p k).2 (of_decide_eq_true h)
  | add k m q ih =>
    simp only [vanishes, Bool.and_eq_true, decide_eq_true_eq] at h
    simp only [Poly.denote, Ring.zsmul_eq_intCast_mul, ih h.2, Semiring.zero_mul, Semiring.add_zero,
      (IsCharP.intCast_eq_zero_iff (α := K) p k).2 h.1]

omit [IsCharP K p] in
theorem div_eq_div {a b c d : K} (hc : c ≠ 0) (hd : d ≠ 0) (h : d * a + -c * b = 0) :
    a / c = b / d := by grind

theorem Circuit.agree (a b : Circuit) (h : sameForms p (a.forms p) (b.forms p)) (xs : List K) :
    a.run xs = b.run xs := by
  obtain ⟨ha, ea⟩ := a.forms_value p xs
  obtain ⟨hb, eb⟩ := b.forms_value p xs
  rw [ea, eb]; clear ea eb
  generalize a.forms p = fs at *; generalize b.forms p = gs at *
  induction fs generalizing gs with
  | nil => cases gs <;> simp_all [sameForms]
  | cons f fs ih =>
    cases gs with
    | nil => simp [sameForms] at h
    | cons g gs =>
      simp only [sameForms, Bool.and_eq_true, List.forall_mem_cons] at h ha hb
      have e := denote_of_vanishes p (context xs xs.length) h.1
      simp only [Poly.combine_k_eq_combine, Poly.mulConst_k_eq_mulConst, Poly.denote_combine,
        Poly.denote_mulConst, Ring.intCast_neg, Ring.intCast_natCast] at e
      rw [List.map, List.map, ih ha.2 gs hb.2 h.2, Form.value, Form.value, div_eq_div ha.1 hb.1 e]

end Attn
