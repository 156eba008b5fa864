"""The parts of unspan's own recipe. rounds.py puts them together, and docs/method.md explains it."""
