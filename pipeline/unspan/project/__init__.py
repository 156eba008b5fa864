"""What a stage knows about the project around it: params and paths."""
