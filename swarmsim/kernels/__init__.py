"""Neighbour search and bit sets: the only code that knows XLA's ways."""
