"""Computing in bf16 where the processor is faster in it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from transformers import PreTrainedModel

from unspan.core.settings import Dtype
from unspan.models.packing import packing_of


def chosen_dtype(named: Dtype | None, on: torch.device) -> Dtype:
    """The choice goes by the processor and never by a timing, so that a rerun gives the same bytes.

    A processor without instructions for bf16 is many times as slow in it.
    """
    if named:
        return named
    if on.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if is_native else "float32"


@contextmanager
def computing_in(model: PreTrainedModel, dtype: Dtype) -> Iterator[None]:
    """For passes that train no weight. The model gets rounded copies, and then its own back.

    That is faster than autocast, which rounds every weight anew in each pass.
    """
    packing_of(model)  # which rounding would blur
    with ExitStack() as undo:
        if dtype == "bfloat16":
            for weight in model.parameters():
                undo.callback(setattr, weight, "data", weight.data)
                weight.data = weight.data.bfloat16()
        yield
