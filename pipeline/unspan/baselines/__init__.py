"""Masks that need no scores: other papers' selectors, and the controls."""
