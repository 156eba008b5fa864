"""Span-level unlearning for language models."""
