"""From token scores to sampled spans."""
