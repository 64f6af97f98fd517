"""Certified bounds on dense trained models, at the speed of matrix products."""
