"""Teacher-forced passes through a model."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import functional_call
from transformers import Cache, DynamicCache, PreTrainedModel

from unspan.core import processes
from unspan.core.progress import progress
from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.models.batches import Batch, pack, send

LONG_TEXT = 512


def site_logits(
    model: PreTrainedModel,
    batch: Batch,
    parameters: dict[str, Tensor] | None = None,
    prefix: Cache | None = None,
) -> Tensor:
    """(sites, vocabulary), in fp32 or wider. The output head runs on those nodes only.

    `parameters` stand in for the model's own. Every sequence continues `prefix`, if one is given.
    """
    inputs = model_inputs(model, batch, prefix)
    output = functional_call(model, parameters, (), inputs) if parameters else model(**inputs)
    return widened(output.logits[0])


def model_inputs(
    model: PreTrainedModel, batch: Batch, prefix: Cache | None = None
) -> dict[str, object]:
    inputs = {
        "input_ids": batch.input_ids[None],
        "logits_to_keep": batch.sites,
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


def widened(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def autocast(model: PreTrainedModel, dtype: Dtype) -> torch.autocast:
    """Without its cache, which would hold a second copy of the weights."""
    enabled = dtype == "bfloat16"
    return torch.autocast(model.device.type, torch.bfloat16, enabled, cache_enabled=False)


def label_losses(logits: Tensor, batch: Batch) -> Tensor:
    """(targets,): −ln p of each target token, from `site_logits`."""
    return -logits.log_softmax(-1)[batch.site_of, batch.labels]


def odds_against(scores: Tensor, labels: Tensor) -> Tensor:
    """(rows,): ln((1 − p) / p), from logits or log-probabilities. It is exact as p nears 1."""
    others = scores.scatter(1, labels[:, None], -torch.inf).logsumexp(1)
    return others - scores.gather(1, labels[:, None])[:, 0]


def token_losses(model: PreTrainedModel, batch: Batch, prefix: Cache | None = None) -> Tensor:
    return label_losses(site_logits(model, batch, prefix=prefix), batch)


def draw_tokens(logits: Tensor, uniform: NDArray[np.float64]) -> Tensor:
    """(rows,): a draw from each row of (rows, vocabulary), decided by a number in [0, 1)."""
    cumulative = logits.double().softmax(-1).cumsum(-1)
    drawn = torch.searchsorted(cumulative, send(uniform, logits.device)[:, None])
    return drawn[:, 0].clamp_max(logits.shape[-1] - 1)


@torch.no_grad()
def per_token(
    model: PreTrainedModel,
    sequences: Sequence[Tokens],
    measure: Callable[[Tensor, Batch], Tensor],
    label: str,
    parameters: dict[str, Tensor] | None = None,
) -> list[Tensor]:
    """For each sequence, its rows of `measure`, which turns `site_logits` into (targets, …).

    The rows are on the CPU. Processes share the sequences.
    """

    def work(mine: list[Tokens]) -> list[NDArray[Any]]:
        parts = []
        with progress(label, len(mine)) as bar:
            for batch in pack(mine, model.device):
                parts.append(measure(site_logits(model, batch, parameters), batch))
                bar.update(len(batch))
        return by_sequence(parts, mine)

    return list(map(torch.from_numpy, processes.spread(work, sequences)))


def by_sequence(parts: list[Tensor], sequences: Sequence[Tokens]) -> list[NDArray[Any]]:
    """From each micro-batch's (targets, …) to each sequence's, in one read from the device."""
    ends = np.cumsum([len(sequence.targets) for sequence in sequences])
    return np.split(torch.cat(parts).cpu().numpy(), ends[:-1])


def teacher_force(
    model: PreTrainedModel, sequences: Sequence[Tokens], label: str
) -> tuple[list[Tensor], list[Tensor]]:
    """For each sequence, its target tokens' losses and whether each is the model's first choice."""

    def measure(logits: Tensor, batch: Batch) -> Tensor:
        hits = logits.argmax(-1)[batch.site_of] == batch.labels
        return torch.stack([label_losses(logits, batch), hits], 1)

    rows = per_token(model, sequences, measure, label)
    return [row[:, 0] for row in rows], [row[:, 1].bool() for row in rows]


@torch.no_grad()
def read_prefix(model: PreTrainedModel, ids: Sequence[int]) -> Cache:
    cache = DynamicCache(config=model.config)
    model(torch.tensor([ids], device=model.device), logits_to_keep=1, **cache_inputs(model, cache))
    return cache


def cache_inputs(model: PreTrainedModel, cache: Cache | None) -> dict[str, object]:
    # The argument's name differs between the supported releases of transformers.
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    return {name: cache, "use_cache": cache is not None}
