"""Whether a run removed the facts in a user's own rows, and nothing else. See docs/verdict.md."""
