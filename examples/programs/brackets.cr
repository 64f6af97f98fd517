// Balanced brackets: no prefix closes more than it opens, and the totals agree.
depth = # "(" - # ")"
dips = # (depth < 0)
balanced = (dips == 0) && (depth == 0)
