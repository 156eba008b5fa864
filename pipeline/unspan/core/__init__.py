"""The vocabulary that every step shares: examples, errors, settings, seeds and progress."""
