"""Measurements of speed and memory. docs/speed.md has their method and results."""

from unspan.core.memory import reuse_freed_memory

reuse_freed_memory()  # as in a stage, and for the baselines too
