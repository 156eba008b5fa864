"""The training loop, and fine-tuning with it."""
