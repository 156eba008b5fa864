"""The `evaluation` block."""

from pydantic import PositiveInt

from unspan.core.settings import Dtype, Settings


class EvaluationSettings(Settings):
    forget_rows: PositiveInt | None = None
    other_rows: PositiveInt | None = None
    max_new_tokens: PositiveInt = 200
    dtype: Dtype = "float32"
