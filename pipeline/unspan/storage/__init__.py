"""Artifacts on disk: versioned, and either whole or absent."""
