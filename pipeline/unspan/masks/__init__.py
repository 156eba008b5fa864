"""From spans to a weight for each token."""
