"""The paper's scorer: mean gradients, EK-FAC factors, and the derivative along their direction."""
