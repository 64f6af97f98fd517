"""Transformers that evaluate circuits: the claims about them, and their own methods."""
