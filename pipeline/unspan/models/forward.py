"""Teacher-forced passes through a model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import Cache, PreTrainedModel

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.processes import progress
from unspan.core.tokens import Tokens
from unspan.models.batches import Batch, to_device
from unspan.models.calls import batch_logits
from unspan.models.packing import micro_batches


def label_losses(logits: Tensor, batch: Batch) -> Tensor:
    """(targets,): −ln p of each target token, from `batch_logits`."""
    return -logits.log_softmax(-1)[batch.predictor_of, batch.labels]


def odds_against(scores: Tensor, labels: Tensor) -> Tensor:
    """(rows,): ln((1 − p) / p), from logits or log-probabilities. It is exact as p nears 1."""
    others = scores.scatter(1, labels[:, None], -torch.inf).logsumexp(1)
    return others - scores.gather(1, labels[:, None])[:, 0]


def label_odds(logits: Tensor, batch: Batch) -> Tensor:
    """(targets,): the odds against each target token, from `batch_logits`."""
    return odds_against(logits[batch.predictor_of], batch.labels)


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
            for batch in micro_batches(model, mine):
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


def require_finite(tensor: Tensor, what: str) -> Tensor:
    if not tensor.isfinite().all():
        raise UnspanError(
            f"The {what} is not finite. Check that the target model's weights are whole; "
            "if they were trained here, lower finetune.lr."
        )
    return tensor
