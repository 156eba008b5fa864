"""The `unspan` scorer: a fact is what breaks first under noise, and is new in its text."""
