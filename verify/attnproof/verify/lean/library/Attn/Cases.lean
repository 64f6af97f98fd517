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

/-- Whether it must have the value, if the atoms in the bits of `on` hold and those of `off` fail. -/
def Formula.forced (on off : Nat) : Formula → Bool → Bool
  | atom k, v => bif v then on.testBit k else off.testBit k
  | yes, v => v
  | no, v => !v
  | not a, v => a.forced on off (!v)
  | and a b, v => bif v then a.forced on off true && b.forced on off true
    else a.forced on off false || b.forced on off false
  | or a b, v => bif v then a.forced on off true || b.forced on off true
    else a.forced on off false && b.forced on off false
  | imp a b, v => bif v then a.forced on off false || b.forced on off true
    else a.forced on off true && b.forced on off false
  | iff a b, v => a.forced on off true && b.forced on off v ||
    a.forced on off false && b.forced on off (!v)

inductive Cases | fails (premise : Nat) | split (atom : Nat) (holds fails : Cases)

def Cases.closes (premises : List Formula) : Cases → Nat → Nat → Bool
  | fails k, on, off => (premises.getD k .yes).forced on off false
  | split k a b, on, off =>
    a.closes premises (on ||| 2 ^ k) off && b.closes premises on (off ||| 2 ^ k)

def AllHold (atoms : List Prop) : List Formula → Prop
  | [] => True
  | a :: rest => a.holds atoms ∧ AllHold atoms rest

variable {atoms : List Prop}

theorem Formula.forced_sound {on off : Nat} (yes : ∀ k, on.testBit k → atoms.getD k True)
    (no : ∀ k, off.testBit k → ¬atoms.getD k True) (a : Formula) :
    (a.forced on off true → a.holds atoms) ∧ (a.forced on off false → ¬a.holds atoms) := by
  induction a with
  | atom k => exact ⟨yes k, no k⟩
  | _ => clear yes no; simp [forced, holds] <;> grind

theorem AllHold.each {premises} (all : AllHold atoms premises) (k : Nat) :
    (premises.getD k .yes).holds atoms := by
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
    rw [Cases.closes, Bool.and_eq_true] at closes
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
