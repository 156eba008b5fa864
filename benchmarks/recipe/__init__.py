"""What the recipe removes and keeps, judged by plain transformers."""
