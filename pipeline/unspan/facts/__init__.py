"""What a row states and about whom, and how to ask a model for it."""
