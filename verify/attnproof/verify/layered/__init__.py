"""Proves a model against a RASP program one layer at a time."""
