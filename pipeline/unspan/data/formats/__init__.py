"""Rows from files as people save them. What the rows mean is decided elsewhere."""
