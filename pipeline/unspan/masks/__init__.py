"""Masks: a weight for each forget token, which says how much to unlearn it.

base.py has the two interfaces. A `Mask` gives the weights directly. A `Scorer` gives scores, from
which votes.py makes the weights, by way of the spans that samplers.py draws.
"""

# Importing a file registers its masks or scorers.
from unspan.masks import controls, facts, fragility, seul, su
from unspan.masks.influence import scorer

__all__ = ["controls", "facts", "fragility", "scorer", "seul", "su"]
