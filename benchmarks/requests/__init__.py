"""Erasure requests in a row, each by the four commands that a user runs."""
