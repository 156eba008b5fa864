"""From a person's name to the rows that a model must forget, and those that it must keep."""
