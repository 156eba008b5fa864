"""Objectives: the loss that makes a model forget the masked tokens. base.py has the interface."""

# Importing a file registers its objectives.
from unspan.objectives import ascent, erase, level, npo

__all__ = ["ascent", "erase", "level", "npo"]
