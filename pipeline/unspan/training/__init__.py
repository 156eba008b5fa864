"""The one training loop, and the terms and inputs that objectives build for it."""
