/-! What a claim may say of a word. A statement for all lengths uses this file, so read it. -/
namespace Attn

def count [DecidableEq α] (w : List α) (letter : α) : Rat := w.count letter

inductive Regex (α : Type)
  | empty
  | oneOf (letters : List α)
  | seq (r s : Regex α)
  | alt (r s : Regex α)
  | star (r : Regex α)
  deriving DecidableEq

/-- The whole word matches. -/
inductive Matches : Regex α → List α → Prop
  | empty : Matches .empty []
  | oneOf : c ∈ letters → Matches (.oneOf letters) [c]
  | seq : Matches r u → Matches s v → Matches (.seq r s) (u ++ v)
  | left : Matches r u → Matches (.alt r s) u
  | right : Matches s u → Matches (.alt r s) u
  | stop : Matches (.star r) []
  | again : Matches r u → Matches (.star r) v → Matches (.star r) (u ++ v)

end Attn
