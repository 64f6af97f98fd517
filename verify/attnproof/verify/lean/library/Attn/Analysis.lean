import Lean.Elab.Command
import Attn.Cases
/-!
`analysis name atoms "goal" "premises" "cases"` states and proves one use of `by_analysis`.
The texts are in prefix notation, which is far quicker to read than Lean's own terms.
The kernel checks the result like any theorem, so this file needs no reading.
-/
namespace Attn
open Lean

/-- Each formula of the text, as data and as a proposition about `count` bound variables. -/
def readFormulas (count : Nat) (text : String) : List (Expr × (Nat → Expr)) :=
  (text.splitOn " ").foldr (init := []) fun word stack =>
    let data := mkConst (.str ``Formula word)
    match word, stack with
    | "", _ => stack
    | "yes", _ => (data, fun _ => mkConst ``True) :: stack
    | "no", _ => (data, fun _ => mkConst ``False) :: stack
    | "not", (a, p) :: rest => (.app data a, fun d => mkNot (p d)) :: rest
    | "and", (a, p) :: (b, q) :: rest => (mkApp2 data a b, fun d => mkAnd (p d) (q d)) :: rest
    | "or", (a, p) :: (b, q) :: rest => (mkApp2 data a b, fun d => mkOr (p d) (q d)) :: rest
    | "iff", (a, p) :: (b, q) :: rest => (mkApp2 data a b, fun d => mkIff (p d) (q d)) :: rest
    | "imp", (a, p) :: (b, q) :: rest =>
      (mkApp2 data a b, fun d => .forallE `h (p d) (q (d + 1)) .default) :: rest
    | _, _ =>
      let k := word.toNat!
      (.app (mkConst ``Formula.atom) (mkRawNatLit k), fun d => .bvar (d + count - 1 - k)) :: stack

def readCases (text : String) : List Expr :=
  (text.splitOn " ").foldr (init := []) fun word stack =>
    match word, stack with
    | "fails", k :: rest => .app (mkConst ``Cases.fails) k :: rest
    | "split", k :: a :: b :: rest => mkApp3 (mkConst ``Cases.split) k a b :: rest
    | _, _ => mkRawNatLit word.toNat! :: stack

def listOf (type : Expr) (items : List Expr) : Expr :=
  items.foldr (mkApp3 (mkConst ``List.cons [0]) type) (.app (mkConst ``List.nil [0]) type)

elab "analysis" name:ident count:num goal:str premises:str cases:str : command => do
  let count := count.getNat
  let [(goal, conclusion)] := readFormulas count goal.getString | throwError "give one goal"
  let [cases] := readCases cases.getString | throwError "give one tree of cases"
  let premises := readFormulas count premises.getString
  let chain := premises.zipIdx.foldr (fun ((_, p), d) rest => .forallE `h (p d) rest .default)
    (conclusion premises.length)
  let proof := mkApp5 (mkConst ``by_analysis)
    (listOf (.sort 0) ((List.range count).reverse.map .bvar)) goal
    (listOf (mkConst ``Formula) (premises.map (·.1))) cases
    (mkApp2 (mkConst ``Eq.refl [1]) (mkConst ``Bool) (mkConst ``true))
  let name := (← getCurrNamespace) ++ name.getId
  Elab.Command.liftCoreM <| addDecl <| .thmDecl {
    name, levelParams := []
    type := count.repeat (Expr.forallE `p (.sort 0) · .implicit) chain
    value := count.repeat (Expr.lam `p (.sort 0) · .implicit) proof }

end Attn
