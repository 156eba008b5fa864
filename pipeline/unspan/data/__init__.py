"""Benchmarks, read or generated as examples and evaluation questions."""
