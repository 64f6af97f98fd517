// Like brackets.cr, but only up to length 100.
depth = # "(" - # ")"
dips = # (depth < 0)
balanced = (dips == 0) && (depth == 0) && (# true <= 100)
