"""The results table and the page."""
