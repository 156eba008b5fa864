"""An epoch of NPO with retain NLL, against `transformers.Trainer` with a live reference model."""

import copy
import tempfile
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel, Trainer, TrainingArguments

from benchmarks.workload import (
    IGNORED,
    Clock,
    Workload,
    next_token_logits,
    padded,
    relative_error,
    row_losses,
)
from unspan.core.tokens import Encoded, uniform_mask
from unspan.objectives.run import Run
from unspan.objectives.unlearn import unlearn
from unspan.training.job import partner
from unspan.training.schedule import plan_steps

DATA = {"forget_authors": 20}  # ten steps


def ours(clock: Clock) -> list[float]:
    work = Workload(**DATA)
    model = work.model()
    before = _sample(model)
    with clock.running():
        unlearn(
            model, work.forget, uniform_mask(work.forget, 1), work.retain, _settings(work), seed=0
        )
    return (_sample(model) - before).tolist()


def baseline(clock: Clock) -> list[float]:
    """With the same pairs in the same order."""
    work = Workload(**DATA)
    model, run = work.model(), _settings(work)
    before, beta = _sample(model), float(run.as_block()["beta"])
    forget = [work.forget[i] for step in plan_steps(len(work.forget), run, 0) for i in step.indices]
    pairs = [(text, work.retain[partner(text.key, 0, len(work.retain), 0)]) for text in forget]

    def collate(rows: Sequence[tuple[Encoded, Encoded]]) -> dict[str, Any]:
        forgotten, kept = zip(*rows, strict=True)
        return {"forget": padded(forgotten), "retain": padded(kept)}

    class Npo(Trainer):
        def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
            with torch.no_grad():
                old = row_losses(*next_token_logits(reference, inputs["forget"]))
            rise = row_losses(*next_token_logits(model, inputs["forget"])) - old
            logits, labels = next_token_logits(model, inputs["retain"])
            kept = row_losses(logits, labels).sum() / (labels != IGNORED).sum()
            npo = -2 / beta * torch.nn.functional.logsigmoid(beta * rise).mean()
            return npo + run.retain_weight * kept

    with tempfile.TemporaryDirectory() as scratch, clock.running():
        reference = copy.deepcopy(model)
        model.get_input_embeddings().requires_grad_(False)
        arguments = TrainingArguments(
            scratch,
            num_train_epochs=1,
            per_device_train_batch_size=run.batch_size,
            learning_rate=run.lr,
            lr_scheduler_type="constant",
            weight_decay=run.weight_decay,
            optim="adamw_torch_fused",
            train_sampling_strategy="sequential",
            remove_unused_columns=False,
            save_strategy="no",
            use_cpu=model.device.type == "cpu",
        )
        Npo(model, arguments, collate, pairs).train()
    return (_sample(model) - before).tolist()


def disagreement(ours: list[float], theirs: list[float]) -> dict[str, float]:
    return {"change_of_weights": relative_error(ours, theirs)}


def _settings(work: Workload) -> Run:
    changes = {"epochs": 1, "schedule": "constant", "warmup_epochs": 0.0}
    return work.params.runs["npo"].model_copy(update=changes)


def _sample(model: PreTrainedModel) -> Tensor:
    return torch.cat([weight.detach().flatten()[::1009] for weight in model.parameters()])
