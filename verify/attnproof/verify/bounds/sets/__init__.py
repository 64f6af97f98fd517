"""Proofs and counts over whole sets of words, for one layer of attention."""
