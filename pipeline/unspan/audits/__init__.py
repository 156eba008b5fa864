"""Attempts to bring forgotten facts back."""
