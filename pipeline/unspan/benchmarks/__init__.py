"""Benchmarks: where the rows come from, and how a model is measured on them.

base.py has the interface. Audits, labelled spans and lm-eval add measures to any benchmark.
"""

# Importing a file registers its benchmark.
from unspan.benchmarks import fictional, lume, muse, own_files, tofu, wmdp

__all__ = ["fictional", "lume", "muse", "own_files", "tofu", "wmdp"]
