"""Verdicts as Lean theorems: stating them, finding their proofs, and having Lean check them."""
