"""The mask of the tokens that overlap the spans in a user's file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from unspan.core.tokens import Labels, TokenValues
from unspan.data.span_files import SpanFileSettings, read_span_file
from unspan.masks.base import Mask

if TYPE_CHECKING:
    from unspan.masks.inputs import MaskInputs


class SpanFile(SpanFileSettings, Mask):
    """An entry of `span_files`. It has a block of its own, so that DVC can watch the file."""

    runs_model: ClassVar[bool] = False

    def spans(self, inputs: MaskInputs) -> Labels:
        path, key = Path(self.file), f"{inputs.name}."
        return read_span_file(path, inputs.forget_examples, self.encoding, key)

    def weights(self, inputs: MaskInputs) -> list[TokenValues]:
        return inputs.forget.covering(self.spans(inputs))
