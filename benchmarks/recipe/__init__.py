"""What the recipe removes and keeps, judged by plain transformers. docs/results.md has the figures."""
