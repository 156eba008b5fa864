"""Objectives: the loss that makes a model forget the masked tokens. base.py has the interface."""

# Importing a file registers its objectives.
from unspan.objectives import altpo, ascent, ceu, erase, idk, level, npo, pdu, rmu, satimp, undial

__all__ = [
    "altpo",
    "ascent",
    "ceu",
    "erase",
    "idk",
    "level",
    "npo",
    "pdu",
    "rmu",
    "satimp",
    "undial",
]
