"""The one training loop. Fine-tuning and unlearning differ only in the terms that they hand it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.history import History
from unspan.core.processes import progress
from unspan.core.tokens import Tokens
from unspan.models.calls import at_least_fp32, at_predictors, autocast, model_inputs
from unspan.models.devices import memory_budget, steps_between_reads
from unspan.models.footprint import Footprint
from unspan.models.layers import hidden_states
from unspan.models.packing import micro_batches
from unspan.training.layout import Layout, choose_layout
from unspan.training.loss_log import LossLog, require_finite
from unspan.training.optimizer import Updater
from unspan.training.replicas import Replica, replicated
from unspan.training.schedule import Step, cut_short, plan_steps
from unspan.training.settings import TrainingSettings
from unspan.training.snapshots import Snapshots
from unspan.training.terms import Part, StepTerms, Term, nll_term, split_step
from unspan.training.weights import trainable


@dataclass(frozen=True)
class Hooks:
    """What a run adds to the loop."""

    # The memory that the terms hold beyond the model's own passes.
    term_bytes: Callable[[Footprint], float] = lambda _: 0
    # Given the losses of an epoch's steps, whether training has gone far enough.
    is_done: Callable[[History], bool | None] | None = None
    # Given the losses so far, what multiplies each named term in the next step's gradient.
    factors: Callable[[History], Mapping[str, float]] | None = None
    after_epoch: Callable[[int], None] | None = None


def finetune(
    model: PreTrainedModel,
    examples: Sequence[Tokens],
    settings: TrainingSettings,
    seed: int,
    snapshots: Snapshots | None = None,
) -> History:
    """Teach the model the examples, in place."""

    def terms(_: int, indices: list[int]) -> list[Term]:
        return [nll_term("training", [examples[index] for index in indices])]

    return train(model, len(examples), terms, settings, seed, snapshots, Hooks())


def train(
    model: PreTrainedModel,
    count: int,
    terms: StepTerms,
    settings: TrainingSettings,
    seed: int,
    snapshots: Snapshots | None,
    hooks: Hooks,
) -> History:
    """Train in place on `count` examples, and return each step's losses."""
    master_weights(model)
    steps = plan_steps(count, settings, seed)
    texts = ([x for term in terms(s.epoch, s.indices) for x in term.texts] for s in steps)
    largest = max(texts, key=lambda step: sum(len(text.ids) for text in step))
    size, on = Footprint.of(model, largest), model.device
    budget = memory_budget(on) - hooks.term_bytes(size)
    layout = choose_layout(size, settings, processes.count(), budget, on.type == "cpu")
    if layout.shard and hooks.after_epoch:
        raise UnspanError(
            "The weights must be sharded to fit, so the model cannot be evaluated while it trains. "
            "Empty report.each_epoch, or train with `lora`."
        )
    if layout != Layout():
        print(f"To fit in memory: {layout}.", flush=True)
    with trainable(model, settings, seed), replicated(model, layout) as replica:
        history = _run(replica, layout, steps, terms, settings, snapshots or Snapshots(), hooks)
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
    hooks: Hooks,
) -> History:
    last_of_epoch = {step.epoch: step.number for step in steps}
    updater, on = Updater(replica, settings, layout.offload), replica.model.device
    tensors, fields = snapshots.load()
    updater.restore(tensors)
    log = LossLog(fields.get("history", []), on)
    with progress("training", len(steps), "step", done=len(log.history)) as bar:
        for step in _steps_left(steps, log, hooks):
            present = [term for term in terms(step.epoch, step.indices) if term.texts]
            factors = hooks.factors(log.read()) if hooks.factors else {}
            losses = _backward(replica, present, settings, factors)
            norm = replica.gradient_norm() if present else torch.zeros((), device=on)
            log.add(step, losses, norm)
            updater.step(step.lr, norm, skip=log.broken)
            if len(log.unread) == steps_between_reads(on):
                latest = log.read()[-1]
                bar.set_postfix({name: latest[name] for name in losses}, refresh=False)
            bar.update()
            if hooks.after_epoch and step.number == last_of_epoch[step.epoch]:
                log.read()  # which stops at a loss that is not finite
                hooks.after_epoch(step.epoch)
            if snapshots.due():
                snapshots.save(updater.state(), history=log.read())
    return log.read()


def _steps_left(steps: list[Step], log: LossLog, hooks: Hooks) -> Iterator[Step]:
    """The end follows from the log alone, so a stage that was stopped finds the same one."""
    done, number, is_done = len(log.history), 0, hooks.is_done
    while number < len(steps):
        epoch = steps[max(number - 1, 0)].epoch
        ended = epoch < steps[number].epoch
        if is_done and ended and is_done([row for row in log.read() if row["epoch"] == epoch]):
            steps, is_done = cut_short(steps, epoch), None
        if number >= done:
            yield steps[number]
        number += 1


def _backward(
    replica: Replica, terms: list[Term], settings: TrainingSettings, factors: Mapping[str, float]
) -> dict[str, Tensor]:
    """Leave the gradient of the terms' sum in the weights, and return each term's value."""
    model = replica.model
    sums = {term.name: torch.zeros((), device=model.device, dtype=model.dtype) for term in terms}
    parts: list[Part | None] = list(split_step(terms, model))
    # Every process takes part in every pass, with nothing to add if its texts have run out.
    parts += [None] * (max(processes.gather(len(parts))) - len(parts))
    for number, part in enumerate(parts, 1):
        batch = part.batch if part else next(micro_batches(model, [Tokens((0, 0), 1)]))
        layers = part.layers if part else set()
        with replica.passing(last=number == len(parts)):
            with (
                hidden_states(model, layers, batch) as hidden,
                autocast(model, settings.compute_dtype),
            ):
                logits = replica.runner(**model_inputs(model, batch)).logits
                logits = at_least_fp32(at_predictors(logits, batch))
            losses = part.losses(logits, hidden) if part else {}
            # Processes wait for a gradient of every weight, also of those after the last one read.
            reaching_all = [0 * logits.sum()] if layers or not part else []
            weighed = (factors.get(name, 1.0) * loss for name, loss in losses.items())
            total = torch.stack([*weighed, *reaching_all]).sum()
            del logits, hidden, reaching_all
            (total * processes.count()).backward()
        for name, loss in losses.items():
            sums[name] += loss.detach()
    processes.all_reduce(sums.values())
    return sums
