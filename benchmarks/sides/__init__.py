"""For each comparison: `ours` and `baseline`, which do the work on a clock, and `disagreement`."""
