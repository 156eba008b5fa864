"""What a model is given for one micro-batch, and the logits that it returns."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call
from transformers import Cache, DynamicCache, PreTrainedModel

from unspan.core.settings import Dtype
from unspan.models.batches import Batch

LONG_TEXT = 512


def batch_logits(
    model: PreTrainedModel,
    batch: Batch,
    parameters: dict[str, Tensor] | None = None,
    prefix: Cache | None = None,
) -> Tensor:
    """(predictors, vocabulary), in fp32 or wider.

    `parameters` stand in for the model's own. Each sequence of a packed batch continues `prefix`.
    """
    inputs = model_inputs(model, batch, prefix)
    output = functional_call(model, parameters, (), inputs) if parameters else model(**inputs)
    return at_least_fp32(at_predictors(output.logits, batch))


def at_predictors(values: Tensor, batch: Batch) -> Tensor:
    """(predictors, size), from what the output head reads or writes."""
    return values[0] if batch.grid is None else batch.by_node(values, batch.predictors)


def model_inputs(
    model: PreTrainedModel, batch: Batch, prefix: Cache | None = None
) -> dict[str, Any]:
    if batch.grid is not None:
        return plain_inputs(batch.input_ids[batch.grid])
    inputs = {
        "input_ids": batch.input_ids[None],
        "logits_to_keep": batch.predictors,
        **cache_inputs(model, copy.deepcopy(prefix)),  # the pass appends to its cache
    }
    # The fastest attention kernels take no mask. Without one, transformers reads a flag from the
    # device, which only a long text makes up for. In fp32, CUDA has none for grouped heads.
    fused = model.device.type == "cpu" or _compute_dtype(model).itemsize == 2
    if fused and batch.is_chain and len(batch.input_ids) >= LONG_TEXT and prefix is None:
        return inputs
    past = 0 if prefix is None else prefix.get_seq_length()
    visible = torch.nn.functional.pad(batch.visible, (past, 0), value=True)
    mask = attention_mask(model, visible[None])
    return inputs | {"position_ids": batch.positions[None] + past, "attention_mask": mask}


def plain_inputs(ids: Tensor) -> dict[str, Any]:
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids), "use_cache": False}


def attention_mask(model: PreTrainedModel, visible: Tensor) -> Tensor:
    """From (rows, queries, keys) of booleans to what attention adds to its scores."""
    # Under autocast, the lowest fp32 number would become −∞, and once in every block.
    mask = torch.zeros(visible.shape, dtype=_compute_dtype(model), device=visible.device)
    return mask.masked_fill_(~visible, torch.finfo(mask.dtype).min)[:, None]


def _compute_dtype(model: PreTrainedModel) -> torch.dtype:
    kind = model.device.type
    if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
        return torch.get_autocast_dtype(kind)
    return model.dtype


def at_least_fp32(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def autocast(model: PreTrainedModel, dtype: Dtype) -> torch.autocast:
    """Without its cache, which would hold a second copy of the weights."""
    enabled = dtype == "bfloat16"
    return torch.autocast(model.device.type, torch.bfloat16, enabled, cache_enabled=False)


@torch.no_grad()
def read_prefix(model: PreTrainedModel, ids: Sequence[int]) -> Cache:
    cache = DynamicCache()  # with a config, it would drop what has left a sliding window
    model(torch.tensor([ids], device=model.device), logits_to_keep=1, **cache_inputs(model, cache))
    return cache


def cache_inputs(model: PreTrainedModel, cache: Cache | None) -> dict[str, object]:
    # The argument's name differs between the supported releases of transformers.
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    return {name: cache, "use_cache": cache is not None}
