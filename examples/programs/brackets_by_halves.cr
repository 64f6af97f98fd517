// The same language, told by how much of each prefix is closing brackets.
length = # true
closed = # ")"
safe = (2 * closed) <= length
balanced = (# safe == length) && (# "(" == closed)
