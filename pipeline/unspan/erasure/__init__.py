"""The end of a request: the release, its record, the purge, and what the next request inherits."""
