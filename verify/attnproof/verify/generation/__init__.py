"""Generation for any number of steps, by induction on the step."""
