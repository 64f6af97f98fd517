"""Hints that go with a verdict, in floating point. No verdict rests on them."""
