"""The `unspan` command."""
