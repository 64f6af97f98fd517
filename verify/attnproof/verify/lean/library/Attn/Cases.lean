/-! Replays a case analysis, which a solver found, on propositions. It needs no reading. -/
namespace Attn

inductive Formula
  | atom (k : Nat) | yes | no
  | not (a : Formula) | and (a b : Formula) | or (a b : Formula) | imp (a b : Formula)
  | iff (a b : Formula)

def Formula.holds (atoms : List Prop) : Formula → Prop
  | atom k => atoms.getD k True
  | yes => True
  | no => False
  | not a => ¬a.holds atoms
  | and a b => a.holds atoms ∧ b.holds atoms
  | or a b => a.holds atoms ∨ b.holds atoms
  | imp a b => a.holds atoms → b.holds atoms
  | iff a b => a.holds atoms ↔ b.holds atoms

/-! The kernel runs recursors many times faster than definitions by cases. -/

noncomputable def hasBit (bits k : Nat) : Bool := Nat.beq (Nat.mod (Nat.shiftRight bits k) 2) 1

theorem hasBit_eq (bits k : Nat) : hasBit bits k = bits.testBit k := by
  show Nat.beq (bits >>> k % 2) 1 = _
  rw [Bool.eq_iff_iff, Nat.beq_eq, Nat.testBit_eq_decide_div_mod_eq, Nat.shiftRight_eq_div_pow]
  simp

/-- Whether it must have the value, if the atoms in the bits of `on` hold and those of `off` fail. -/
noncomputable def Formula.forced (on off : Nat) (a : Formula) : Bool → Bool :=
  a.rec (fun k v => v.rec (hasBit off k) (hasBit on k)) (fun v => v) (fun v => v.rec true false)
    (fun _ a v => v.rec (a true) (a false))
    (fun _ _ a b v => v.rec ((a false).rec (b false) true) ((a true).rec false (b true)))
    (fun _ _ a b v => v.rec ((a false).rec false (b false)) ((a true).rec (b true) true))
    (fun _ _ a b v => v.rec ((a true).rec false (b false)) ((a false).rec (b true) true))
    (fun _ _ a b v => (a true).rec ((a false).rec false (v.rec (b true) (b false))) (b v))

inductive Cases | fails (premise : Nat) | split (atom : Nat) (holds fails : Cases)

noncomputable def premise (premises : List Formula) : Nat → Formula :=
  premises.rec (fun _ => .yes) fun a _ rest k => k.rec a fun j _ => rest j

noncomputable def Cases.closes (premises : List Formula) (cases : Cases) : Nat → Nat → Bool :=
  cases.rec (fun k on off => (premise premises k).forced on off false) fun k _ _ a b on off =>
    (a (Nat.lor on (Nat.pow 2 k)) off).rec false (b on (Nat.lor off (Nat.pow 2 k)))

def AllHold (atoms : List Prop) : List Formula → Prop
  | [] => True
  | a :: rest => a.holds atoms ∧ AllHold atoms rest

variable {atoms : List Prop}

theorem bool_rec (v a b : Bool) : (v.rec a b : Bool) = if v then b else a := by cases v <;> rfl

theorem Formula.forced_sound {on off : Nat} (yes : ∀ k, on.testBit k → atoms.getD k True)
    (no : ∀ k, off.testBit k → ¬atoms.getD k True) (a : Formula) :
    (a.forced on off true → a.holds atoms) ∧ (a.forced on off false → ¬a.holds atoms) := by
  induction a with
  | atom k => exact ⟨fun h => yes k (hasBit_eq .. ▸ h), fun h => no k (hasBit_eq .. ▸ h)⟩
  | _ => clear yes no; simp only [forced, holds, bool_rec] at * <;> grind

theorem AllHold.each {premises} (all : AllHold atoms premises) (k : Nat) :
    (premise premises k).holds atoms := by
  induction premises generalizing k with
  | nil => trivial
  | cons a rest ih => cases k with
    | zero => exact all.1
    | succ k => exact ih all.2 k

theorem Cases.sound {premises} (all : AllHold atoms premises) (cases : Cases) {on off : Nat}
    (yes : ∀ k, on.testBit k → atoms.getD k True) (no : ∀ k, off.testBit k → ¬atoms.getD k True)
    (closes : cases.closes premises on off) : False := by
  induction cases generalizing on off with
  | fails k => exact (Formula.forced_sound yes no _).2 closes (all.each k)
  | split k a b iha ihb =>
    replace closes : a.closes premises (on ||| 2 ^ k) off ∧ b.closes premises on (off ||| 2 ^ k) := by
      have both : ((a.closes premises (on ||| 2 ^ k) off).rec false
        (b.closes premises on (off ||| 2 ^ k)) : Bool) = true := closes
      simpa [bool_rec] using both
    by_cases h : atoms.getD k True
    · refine iha (fun j => ?_) no closes.1
      rw [Nat.testBit_or, Nat.testBit_two_pow]; grind
    · refine ihb yes (fun j => ?_) closes.2
      rw [Nat.testBit_or, Nat.testBit_two_pow]; grind

def Implies (atoms : List Prop) (goal : Formula) : List Formula → Prop
  | [] => goal.holds atoms
  | a :: rest => a.holds atoms → Implies atoms goal rest

theorem by_analysis (atoms : List Prop) (goal : Formula) (premises : List Formula) (cases : Cases)
    (closes : cases.closes (goal.not :: premises) 0 0) : Implies atoms goal premises := by
  have follows (all : AllHold atoms premises) : goal.holds atoms :=
    Classical.byContradiction fun h =>
      Cases.sound (premises := goal.not :: premises) ⟨h, all⟩ cases (by simp) (by simp) closes
  clear closes
  induction premises with
  | nil => exact follows trivial
  | cons a rest ih => exact fun h => ih fun all => follows ⟨h, all⟩

end Attn
