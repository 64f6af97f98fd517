"""The plain executor: a second implementation, which never reads a plan."""
