"""Erasure requests in a row."""
