"""The one training loop. Fine-tuning and unlearning differ only in the terms that they hand it."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.progress import progress
from unspan.core.tokens import Tokens
from unspan.models.batches import pack
from unspan.models.footprint import Footprint
from unspan.models.forward import autocast, model_inputs, widened
from unspan.models.speed import memory_budget, steps_between_reads
from unspan.storage.history import History
from unspan.storage.snapshots import Snapshots
from unspan.training.journal import Journal, require_finite
from unspan.training.layout import Layout, choose_layout
from unspan.training.replicas import Replica, replicated
from unspan.training.schedule import Step, cut_short, plan_steps
from unspan.training.settings import TrainingSettings
from unspan.training.terms import Part, Term, split_step
from unspan.training.updates import Updater
from unspan.training.weights import trainable

# Given an epoch and a step's example indices, the terms of that step's loss.
StepTerms = Callable[[int, list[int]], list[Term]]
# Given the losses of an epoch's steps, whether training has gone far enough.
Arrived = Callable[[History], bool]


def train(
    model: PreTrainedModel,
    count: int,
    terms: StepTerms,
    settings: TrainingSettings,
    seed: int,
    snapshots: Snapshots | None = None,
    term_bytes: Callable[[Footprint], float] = lambda _: 0,
    arrived: Arrived | None = None,
) -> History:
    """Train in place on `count` examples, and return each step's losses.

    `term_bytes` is the memory that the terms hold beyond the model's own passes. With `arrived`,
    `epochs` is only the most that it trains for.
    """
    master_weights(model)
    steps = plan_steps(count, settings, seed)
    texts = ([x for term in terms(s.epoch, s.indices) for x in term.texts] for s in steps)
    largest = max(texts, key=lambda step: sum(len(text.ids) for text in step))
    size, on = Footprint.of(model, largest), model.device
    budget = memory_budget(on) - term_bytes(size)
    layout = choose_layout(size, settings, processes.count(), budget, on.type == "cpu")
    if layout != Layout():
        print(f"To fit in memory: {layout}.", flush=True)
    with trainable(model, settings, seed), replicated(model, layout) as replica:
        history = _run(replica, layout, steps, terms, settings, snapshots or Snapshots(), arrived)
    norm = torch.nn.utils.get_total_norm(list(model.parameters()))
    require_finite("size of the weights", norm.item(), steps[len(history) - 1])
    return history


def master_weights(model: PreTrainedModel) -> None:
    """bf16 weights would round small updates away, and dropout would tie results to batching."""
    model.to(torch.promote_types(model.dtype, torch.float32)).eval()


def _run(
    replica: Replica,
    layout: Layout,
    steps: list[Step],
    terms: StepTerms,
    settings: TrainingSettings,
    snapshots: Snapshots,
    arrived: Arrived | None,
) -> History:
    updater, on = Updater(replica, settings, layout.offload), replica.model.device
    tensors, fields = snapshots.load()
    updater.restore(tensors)
    journal = Journal(fields.get("history", []), on)
    with progress("training", len(steps), "step", done=len(journal.history)) as bar:
        for step in _steps_left(steps, journal, arrived):
            present = [term for term in terms(step.epoch, step.indices) if term.texts]
            losses = _backward(replica, present, settings)
            norm = replica.gradient_norm() if present else torch.zeros((), device=on)
            journal.add(step, losses, norm)
            updater.step(step.lr, norm, skip=journal.broken)
            if len(journal.unread) == steps_between_reads(on):
                latest = journal.read()[-1]
                bar.set_postfix({name: latest[name] for name in losses}, refresh=False)
            bar.update()
            if snapshots.due():
                snapshots.save(updater.state(), history=journal.read())
    return journal.read()


def _steps_left(steps: list[Step], journal: Journal, arrived: Arrived | None) -> Iterator[Step]:
    """The end follows from the journal alone, so a stage that was stopped finds the same one."""
    done, number = len(journal.history), 0
    while number < len(steps):
        epoch = steps[max(number - 1, 0)].epoch
        ended = epoch < steps[number].epoch
        if arrived and ended and arrived([row for row in journal.read() if row["epoch"] == epoch]):
            steps, arrived = cut_short(steps, epoch), None
        if number >= done:
            yield steps[number]
        number += 1


def _backward(replica: Replica, terms: list[Term], settings: TrainingSettings) -> dict[str, Tensor]:
    """Leave the gradient of the terms' sum in the weights, and return each term's value."""
    model = replica.model
    sums = {term.name: torch.zeros((), device=model.device, dtype=model.dtype) for term in terms}
    parts: list[Part | None] = list(split_step(terms, model.device))
    # Every process takes part in every pass, with nothing to add if its texts have run out.
    parts += [None] * (max(processes.gather(len(parts))) - len(parts))
    for number, part in enumerate(parts, 1):
        batch = part.batch if part else next(pack([Tokens((0, 0), 1)], model.device))
        with replica.passing(last=number == len(parts)):
            with autocast(model, settings.compute_dtype):
                logits = widened(replica.runner(**model_inputs(model, batch)).logits[0])
            losses = dict(part.losses(logits)) if part else {}
            total = torch.stack(list(losses.values())).sum() if part else 0 * logits.sum()
            del logits
            (total * processes.count()).backward()
        for name, loss in losses.items():
            sums[name] += loss.detach()
    processes.add_up(sums.values())
    return sums
