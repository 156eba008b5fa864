"""The parts of the recipe. erasing.py puts them together, and docs/recipe.md explains it."""
