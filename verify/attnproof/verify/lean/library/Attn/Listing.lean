/-! Deciding a claim by listing the words of one length. It needs no reading. -/
namespace Attn

class Alphabet (α : Type) where
  letters : List α
  complete : ∀ c, c ∈ letters

def allWords [Alphabet α] : Nat → (List α → Bool) → Bool
  | 0, p => p []
  | n + 1, p => Alphabet.letters.all fun c => allWords n fun w => p (c :: w)

theorem allWords_iff [Alphabet α] {n} {p : List α → Bool} :
    allWords n p ↔ ∀ w, w.length = n → p w := by
  induction n generalizing p with
  | zero => simp [allWords]
  | succ n ih =>
    simp only [allWords, List.all_eq_true, ih]
    constructor
    · intro h w hw
      match w with
      | c :: w => exact h c (Alphabet.complete c) w (by simpa using hw)
    · exact fun h c _ w hw => h _ (by simp [hw])

instance [Alphabet α] (n) (p : List α → Prop) [DecidablePred p] :
    Decidable (∀ w : List α, w.length = n → p w) :=
  decidable_of_iff (allWords n (p ·)) (by simp [allWords_iff])

end Attn
