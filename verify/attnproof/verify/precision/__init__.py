"""What rounding does to a model. It is measured, and decides nothing."""
