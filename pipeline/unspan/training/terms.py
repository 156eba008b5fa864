"""Losses that hold a model to a text: for fine-tuning, and as the retain term of a run."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.tokens import Tokens
from unspan.models.batches import pack
from unspan.models.forward import site_logits, token_losses
from unspan.training.loop import autocast
from unspan.training.settings import TrainingSettings


def nll_term(
    model: PreTrainedModel, examples: Sequence[Tokens], settings: TrainingSettings
) -> Iterator[Tensor]:
    """The mean loss over the examples' target tokens, in one part for each micro-batch."""
    count = sum(len(example.targets) for example in examples)
    for batch in pack(examples, model.device):
        with autocast(model, settings):
            losses = token_losses(model, batch)
        yield losses.sum() / count


def kl_term(
    model: PreTrainedModel,
    reference: PreTrainedModel,
    examples: Sequence[Tokens],
    settings: TrainingSettings,
) -> Iterator[Tensor]:
    """The mean of KL(reference ‖ model) over target positions, in parts like `nll_term`."""
    count = sum(len(example.targets) for example in examples)
    for batch in pack(examples, model.device):
        with autocast(model, settings):
            with torch.no_grad():
                before = site_logits(reference, batch).log_softmax(-1)
            now = site_logits(model, batch).log_softmax(-1)
        yield (before.exp() * (before - now)).sum(-1)[batch.site_of].sum() / count
