"""Rules of English that the verdict and the corpus search read text by. The recipe uses none."""
