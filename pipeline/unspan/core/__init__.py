"""What all the rest shares: examples, tokens, errors, settings, seeds and artifact files."""
