"""Forget objectives and retain terms."""
