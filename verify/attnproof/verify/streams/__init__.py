"""A claim about words of any length, as definitions of values along one tape."""
