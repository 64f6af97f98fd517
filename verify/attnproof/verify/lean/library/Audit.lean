import Lean.Replay
import Lean.Util.Path
import Lean.Util.FoldConsts
/-!
Audits a compiled proof: `lean --run Audit.lean STATEMENT PROOF`, with the two modules' names.

It reads the proof's declarations as data, so nothing that the proof file defines runs here, and
puts each one through the kernel again. Then it prints the axioms under the theorem.
-/
open Lean

partial def axiomsUnder (env : Kernel.Environment) (name : Name) :
    StateM (NameSet × Array Name) Unit := do
  if (← get).1.contains name then return
  modify fun (seen, found) => (seen.insert name, found)
  match env.find? name with
  | some (.axiomInfo _) | none => modify fun (seen, found) => (seen, found.push name)
  | some info => for used in info.getUsedConstantsAsSet do axiomsUnder env used

def main (arguments : List String) : IO Unit := do
  let [statement, proof] := arguments.map String.toName | throw (.userError "give two modules")
  initSearchPath (← findSysroot)
  let (data, _) ← readModuleData (← findOLean proof)
  let before ← importModules (#[{ module := statement }] ++ data.imports) {}
  let claim := statement.getPrefix ++ `statement
  unless (before.getModuleIdxFor? claim).map (before.header.moduleNames[·]!) == some statement do
    throw (.userError s!"{claim} is not defined in {statement}")
  let own := data.constants.foldl (fun own info => own.insert info.name info) {}
  let after := (← before.replay own).toKernelEnv
  let name := statement.getPrefix ++ `verdict
  let some (.thmInfo found) := after.find? name | throw (.userError s!"there is no theorem {name}")
  unless found.type == .const claim [] do throw (.userError s!"{name} does not prove {claim}")
  let (_, _, axioms) := (axiomsUnder after name).run ({}, #[])
  for used in axioms do IO.println s!"axiom {used}"
  IO.println "audited"
