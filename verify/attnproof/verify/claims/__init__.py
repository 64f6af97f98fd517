"""One file for each kind of claim, and the specifications that they take."""
