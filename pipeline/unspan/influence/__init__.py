"""Token scores: mean gradients, EK-FAC factors and the derivative along their direction."""
