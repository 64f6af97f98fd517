"""A claim at one size, as data: inputs, goal terms and their replay. No user code runs here."""
