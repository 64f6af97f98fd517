"""The routes that decide a claim at every length: an automaton, counters, and positions."""
