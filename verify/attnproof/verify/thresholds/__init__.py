"""The least value of a constant from which a claim holds."""
