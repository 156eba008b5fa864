"""What both sides of a comparison work on, and how each is timed."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.memory import peak_memory
from unspan.core.tokens import Tokens
from unspan.models.checkpoints import open_encoder
from unspan.models.encoding import Texts
from unspan.models.sources import Source, load_weights
from unspan.project.edits import Draft
from unspan.project.presets import preset_text

IGNORED = -100  # transformers' label for a token that is no target


class Workload:
    """The model and rows of `quick`, before fine-tuning."""

    def __init__(self, **data: Any) -> None:
        self.params = Draft(preset_text("quick")).validated()
        self.rows = self.params.data.model_copy(update=data).dataset()
        self.source = Source(str(self.params.models["target"].hub))
        self.encoder = open_encoder(self.source, self.source, self.params.prompt)
        self.forget = Texts(self.encoder, self.rows.forget)
        self.retain = Texts(self.encoder, self.rows.retain)

    def model(self, eager: bool = False) -> PreTrainedModel:
        model = load_weights(self.source)
        model.set_attn_implementation("eager" if eager else "sdpa")
        with torch.no_grad():  # so that neither side pays for the first pass of a process
            model(torch.zeros((1, 8), dtype=torch.long, device=model.device))
        return model


class Clock:
    def __init__(self) -> None:
        self.reading: dict[str, float] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        started = _now()
        yield
        self.reading["seconds"] = _now() - started
        self.reading |= {f"peak_{where}_gb": n / 1e9 for where, n in peak_memory().items()}


def padded(texts: Sequence[Tokens], width: int = 0) -> dict[str, Tensor]:
    """A batch as transformers takes it, padded on the right to its longest row."""
    width = width or max(len(text.ids) for text in texts)
    ids = torch.zeros((len(texts), width), dtype=torch.long)
    attended, labels = torch.zeros_like(ids), torch.full_like(ids, IGNORED)
    for row, text in enumerate(texts):
        ids[row, : len(text.ids)] = torch.tensor(text.ids)
        attended[row, : len(text.ids)] = 1
        labels[row, text.prompt_length : len(text.ids)] = torch.tensor(text.targets)
    return {"input_ids": ids, "attention_mask": attended, "labels": labels}


def next_token_logits(model: Any, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """(rows, tokens, vocabulary), and the label of each position."""
    ids, attended, labels = (
        batch[key].to(model.device) for key in ("input_ids", "attention_mask", "labels")
    )
    logits = model(input_ids=ids[:, :-1], attention_mask=attended[:, 1:], use_cache=False).logits
    return logits, labels[:, 1:]


def row_losses(logits: Tensor, labels: Tensor) -> Tensor:
    """(rows,): each one's summed loss."""
    losses = torch.nn.functional.cross_entropy(
        logits.flatten(0, 1), labels.flatten(), reduction="none"
    )
    return losses.view_as(labels).sum(1)


def relative_error(ours: Any, theirs: Any) -> float:
    error = np.linalg.norm(np.subtract(ours, theirs))
    return float(error and error / np.linalg.norm(theirs))


def share_differing(ours: Sequence[str], theirs: Sequence[str]) -> float:
    return sum(a != b for a, b in zip(ours, theirs, strict=True)) / len(ours)


def _now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()
