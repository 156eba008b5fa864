"""Checkpoints, their tokens, and passes through them."""
