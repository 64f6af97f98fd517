"""How many inputs a model gets wrong: exactly, or between certified bounds."""

from attnproof.verify.counts.measuring import accuracy
from attnproof.verify.counts.results import Accuracy, Count

__all__ = ["Accuracy", "Count", "accuracy"]
