"""Teacher-forced passes through a model."""

import copy
import inspect
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import functional_call
from transformers import Cache, DynamicCache, PreTrainedModel

from unspan.core.progress import progress
from unspan.core.tokens import Tokens
from unspan.models.batches import Batch, pack


def site_logits(
    model: PreTrainedModel,
    batch: Batch,
    parameters: dict[str, Tensor] | None = None,
    prefix: Cache | None = None,
) -> Tensor:
    """(sites, vocabulary), in fp32 or wider. The output head runs on those nodes only.

    `parameters` stand in for the model's own. Every sequence continues `prefix`, if one is given.
    """
    past = 0 if prefix is None else prefix.get_seq_length()
    visible = torch.nn.functional.pad(batch.visible, (past, 0), value=True)
    mask = torch.zeros_like(visible, dtype=model.dtype)
    mask.masked_fill_(~visible, torch.finfo(model.dtype).min)
    inputs = {
        "input_ids": batch.input_ids[None],
        "position_ids": batch.positions[None] + past,
        "attention_mask": mask[None, None],
        "logits_to_keep": batch.sites,
        **cache_inputs(model, copy.deepcopy(prefix)),  # the pass appends to its cache
    }
    output = functional_call(model, parameters, (), inputs) if parameters else model(**inputs)
    logits: Tensor = output.logits[0]
    return logits.to(torch.promote_types(logits.dtype, torch.float32))


def label_losses(logits: Tensor, batch: Batch) -> Tensor:
    """(targets,): −ln p of each target token, from `site_logits`."""
    return -logits.log_softmax(-1)[batch.site_of, batch.labels]


def token_losses(model: PreTrainedModel, batch: Batch, prefix: Cache | None = None) -> Tensor:
    return label_losses(site_logits(model, batch, prefix=prefix), batch)


def draw_tokens(logits: Tensor, uniform: NDArray[np.float64]) -> Tensor:
    """(rows,): a draw from each row of (rows, vocabulary), decided by a number in [0, 1)."""
    cumulative = logits.double().softmax(-1).cumsum(-1)
    drawn = torch.searchsorted(cumulative, torch.tensor(uniform, device=logits.device)[:, None])
    return drawn[:, 0].clamp_max(logits.shape[-1] - 1)


@torch.no_grad()
def per_token(
    model: PreTrainedModel,
    sequences: Sequence[Tokens],
    measure: Callable[[Tensor, Batch], Tensor],
    label: str,
) -> list[Tensor]:
    """For each sequence, its rows of `measure`, which turns `site_logits` into (targets, …)."""
    values: list[Tensor] = []
    with progress(label, len(sequences)) as bar:
        for batch in pack(sequences, model.device):
            values += measure(site_logits(model, batch), batch).split(batch.target_counts)
            bar.update(len(batch))
    return values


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
