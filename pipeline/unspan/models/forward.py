"""Teacher-forced passes through a model."""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.func import functional_call
from transformers import Cache, DynamicCache, PreTrainedModel

from unspan.core import processes
from unspan.core.errors import UnspanError, first_line
from unspan.core.processes import progress
from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.models.batches import Batch, pack, to_device

LONG_TEXT = 512

_SEQUENCES = (Tokens((3, 4, 5, 6, 7), 1), Tokens((3, 4, 8, 9), 1), Tokens((10, 11, 12), 1))


def batch_logits(
    model: PreTrainedModel,
    batch: Batch,
    parameters: dict[str, Tensor] | None = None,
    prefix: Cache | None = None,
) -> Tensor:
    """(predictors, vocabulary), in fp32 or wider. The output head runs on those nodes only.

    `parameters` stand in for the model's own. Every sequence continues `prefix`, if one is given.
    """
    inputs = model_inputs(model, batch, prefix)
    output = functional_call(model, parameters, (), inputs) if parameters else model(**inputs)
    return at_least_fp32(output.logits[0])


def model_inputs(
    model: PreTrainedModel, batch: Batch, prefix: Cache | None = None
) -> dict[str, object]:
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


@contextmanager
def using_attention(model: PreTrainedModel, implementation: str) -> Iterator[None]:
    before = model.config._attn_implementation
    model.set_attn_implementation(implementation)
    try:
        yield
    finally:
        model.set_attn_implementation(before)


def label_losses(logits: Tensor, batch: Batch) -> Tensor:
    """(targets,): −ln p of each target token, from `batch_logits`."""
    return -logits.log_softmax(-1)[batch.predictor_of, batch.labels]


def odds_against(scores: Tensor, labels: Tensor) -> Tensor:
    """(rows,): ln((1 − p) / p), from logits or log-probabilities. It is exact as p nears 1."""
    others = scores.scatter(1, labels[:, None], -torch.inf).logsumexp(1)
    return others - scores.gather(1, labels[:, None])[:, 0]


def likeliest(logits: Tensor, batch: Batch, count: int) -> Tensor:
    """(targets, 2, count): the largest log-probabilities at each target, and their tokens' ids."""
    values, ids = logits.log_softmax(-1).topk(min(count, logits.shape[-1]))
    return torch.stack([values, ids.to(values.dtype)], 1)[batch.predictor_of]


def token_losses(model: PreTrainedModel, batch: Batch, prefix: Cache | None = None) -> Tensor:
    return label_losses(batch_logits(model, batch, prefix=prefix), batch)


def draw_tokens(logits: Tensor, uniform: NDArray[np.float64]) -> Tensor:
    """(rows,): a draw from each row of (rows, vocabulary), decided by a number in [0, 1)."""
    cumulative = logits.double().softmax(-1).cumsum(-1)
    drawn = torch.searchsorted(cumulative, to_device(uniform, logits.device)[:, None])
    return drawn[:, 0].clamp_max(logits.shape[-1] - 1)


@torch.no_grad()
def per_token(
    model: PreTrainedModel,
    sequences: Sequence[Tokens],
    measure: Callable[[Tensor, Batch], Tensor],
    label: str,
    parameters: dict[str, Tensor] | None = None,
) -> list[Tensor]:
    """For each sequence, its rows of `measure`, which turns `batch_logits` into (targets, …).

    The rows are on the CPU. Processes share the sequences.
    """

    def work(mine: list[Tokens]) -> list[NDArray[Any]]:
        parts = []
        with progress(label, len(mine)) as bar:
            for batch in pack(mine, model.device):
                parts.append(measure(batch_logits(model, batch, parameters), batch))
                bar.update(len(batch))
        return by_sequence(parts, mine)

    return list(map(torch.from_numpy, processes.parallel_map(work, sequences))) if sequences else []


def by_sequence(parts: list[Tensor], sequences: Sequence[Tokens]) -> list[NDArray[Any]]:
    """From each micro-batch's (targets, …) to each sequence's, in one read from the device."""
    ends = np.cumsum([len(sequence.targets) for sequence in sequences])
    return np.split(torch.cat(parts).cpu().numpy(), ends[:-1])


def teacher_force(
    model: PreTrainedModel, sequences: Sequence[Tokens], label: str
) -> tuple[list[Tensor], list[Tensor]]:
    """For each sequence, its target tokens' losses and whether each is the model's first choice."""

    def measure(logits: Tensor, batch: Batch) -> Tensor:
        hits = logits.argmax(-1)[batch.predictor_of] == batch.labels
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


@torch.no_grad()
def require_packing(model: PreTrainedModel, name: str) -> None:
    """A model's own code must give the same results in a packed batch as alone."""
    alone = []
    for sequence in _SEQUENCES:
        ids = torch.tensor(sequence.ids, device=model.device)
        logits = model(ids[None]).logits[0, :-1]
        alone.append(torch.nn.functional.cross_entropy(logits, ids[1:], reduction="none"))
    try:
        packed = [token_losses(model, batch) for batch in pack(_SEQUENCES, model.device)]
        torch.testing.assert_close(torch.cat(packed), torch.cat(alone), rtol=1e-3, atol=1e-3)
    except (AssertionError, TypeError, ValueError, RuntimeError, IndexError) as error:
        raise UnspanError(
            f"The code of {name} does not obey a 4D attention mask, position ids and "
            f"logits_to_keep ({first_line(error)}), so results would be wrong. Use another model."
        ) from error


def require_finite(tensor: Tensor, what: str) -> Tensor:
    if not tensor.isfinite().all():
        raise UnspanError(
            f"The {what} is not finite. Check that the target model's weights are whole; "
            "if they were trained here, lower finetune.lr."
        )
    return tensor
