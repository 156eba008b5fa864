"""How often the verdict is right, on checkpoints whose truth is known. See docs/verdict.md."""
