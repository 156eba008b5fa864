"""Whose facts the forget rows state, which values, and where. It has no rule of a language."""
