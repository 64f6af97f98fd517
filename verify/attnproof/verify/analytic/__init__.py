"""Decides conditions with exp, log, roots, erf, sin and cos, over boxes and half-lines."""
