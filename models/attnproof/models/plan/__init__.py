"""A transformer as a list of steps on whole sequences."""
