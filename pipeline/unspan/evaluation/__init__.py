"""Per-example measurements of one model."""
