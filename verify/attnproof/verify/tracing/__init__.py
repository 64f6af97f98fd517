"""All that touches the user's Python: loading it, watching it, and what it reads."""
