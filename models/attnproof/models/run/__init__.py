"""The driver, which runs a plan in any domain, whole or a token at a time."""
