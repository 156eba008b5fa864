"""What a file in pipeline/plugins imports. docs/extending.md has examples.

Importing this loads no torch.
"""

from unspan.benchmarks.base import Benchmark
from unspan.benchmarks.columns import Axis, Column, Table
from unspan.benchmarks.fictional import People
from unspan.core.errors import UnspanError
from unspan.core.examples import Dataset, Example, Question
from unspan.core.seeds import generator
from unspan.masks.base import Mask, Scorer
from unspan.objectives.base import Objective, TokenObjective

__all__ = [
    "Axis",
    "Benchmark",
    "Column",
    "Dataset",
    "Example",
    "Mask",
    "Objective",
    "People",
    "Question",
    "Scorer",
    "Table",
    "TokenObjective",
    "UnspanError",
    "generator",
]
