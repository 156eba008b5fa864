"""Running the stages on a scratch project, to compare and time them."""
