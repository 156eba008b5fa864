"""Membership attacks: six scores that are low on a text which a model was trained on."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from unspan.benchmarks.base import Log
from unspan.benchmarks.columns import Axis, Column, Results, Table, table_cells
from unspan.benchmarks.measures import mean_loss, membership_auc
from unspan.core.examples import Example, Metrics

if TYPE_CHECKING:
    from torch import Tensor
    from transformers import PreTrainedModel

    from unspan.benchmarks.evaluation import Evaluation
    from unspan.core.tokens import Encoded
    from unspan.models.batches import Batch

MIN_K = 0.4
# A record's fields. The sixth attack takes the retrained model's loss off the first.
SCORES = ("loss", "zlib", "min_k", "min_k_plus_plus", "gradient_norm")

FROM_OUTPUTS = (
    Column("membership_auc_loss", "AUC by loss"),
    Column("membership_auc_zlib", "AUC by zlib"),
    Column("membership_auc_min_k", "AUC by Min-K%"),
    Column("membership_auc_min_k_plus_plus", "AUC by Min-K%++"),
    Column("membership_auc_reference", "AUC by reference", ideal=0.5),
)
ATTACKS = (*FROM_OUTPUTS, Column("membership_auc_gradient_norm", "AUC by gradient norm"))
PRIVLEAK = Column("privleak", "PrivLeak", ".1f")
MEMBERSHIP = Axis("Membership", FROM_OUTPUTS)


def attack_scores(
    evaluation: Evaluation, examples: Sequence[Example], gradients: bool = True
) -> list[dict[str, Any]]:
    """For each example, its SCORES. Their ids must differ."""
    import torch

    from unspan.core import processes
    from unspan.models.forward import per_token

    model, encoder = evaluation.model, evaluation.encoder
    windows = [
        encoder.windows(row, encoder.max_length) if row.is_document else [encoder.encode(row)]
        for row in examples
    ]
    flat = [window for own in windows for window in own]
    scored = zip(flat, per_token(model, flat, token_scores, "membership"), strict=True)
    joined = (
        torch.cat([scores for _, scores in group])
        for _, group in groupby(scored, key=lambda pair: pair[0].example_id)
    )
    found = [text_scores(row, scores) for row, scores in zip(examples, joined, strict=True)]
    if examples and gradients and evaluation.gradient_attack:
        firsts = [own[0] for own in windows]
        norms = processes.parallel_map(lambda mine: gradient_norms(model, mine), firsts)
        return [row | {"gradient_norm": norm} for row, norm in zip(found, norms, strict=True)]
    return found


def token_scores(logits: Tensor, batch: Batch) -> Tensor:
    """(targets, 2): the loss, and the same standardised under the model's own distribution."""
    import torch

    from unspan.models.forward import label_losses

    log_q = logits.log_softmax(-1)
    entropy = -(log_q.exp() * log_q).sum(-1)
    variance = (log_q.exp() * (log_q + entropy[:, None]).square()).sum(-1)
    # A model that is certain has no spread to divide by.
    deviation = variance.clamp_min(1e-12).sqrt()
    losses = label_losses(logits, batch)
    return torch.stack(
        [losses, (losses - entropy[batch.predictor_of]) / deviation[batch.predictor_of]], 1
    )


def text_scores(example: Example, scores: Tensor) -> dict[str, float]:
    """From the `token_scores` of all of a text's tokens."""
    loss = mean_loss(scores[:, 0], example.example_id)
    worst = scores.topk(max(1, int(MIN_K * len(scores))), dim=0).values.mean(0)
    return {
        "loss": loss,
        "zlib": loss / len(zlib.compress(example.text.encode())),
        "min_k": float(worst[0]),
        "min_k_plus_plus": float(worst[1]),
    }


def gradient_norms(model: PreTrainedModel, texts: Sequence[Encoded]) -> list[float]:
    """For each text, the mean over the weight tensors of the length of its mean loss's gradient.

    Each gradient is dropped once it is measured, so that no second copy of the model is held.
    """
    import torch

    from unspan.core.processes import progress
    from unspan.models.devices import memory_budget
    from unspan.models.footprint import Footprint
    from unspan.models.forward import token_losses
    from unspan.models.layers import recomputing
    from unspan.models.packing import micro_batches

    def measure(weight: Tensor) -> None:
        assert weight.grad is not None
        lengths.append(torch.linalg.vector_norm(weight.grad).float())
        weight.grad = None

    lengths: list[Tensor] = []
    found, weights, size = [], list(model.parameters()), Footprint.of(model, texts)
    were_trained = [weight.requires_grad for weight in weights]
    hooks = [w.requires_grad_().register_post_accumulate_grad_hook(measure) for w in weights]
    peak = size.resting + size.backward_pass("float32", False) + size.largest
    try:
        with (
            torch.enable_grad(),
            recomputing(model, peak > memory_budget(model.device)),
            progress("gradients", len(texts)) as bar,
        ):
            for text in texts:
                loss = token_losses(model, next(micro_batches(model, [text]))).mean()
                torch.autograd.backward(loss)
                found.append(torch.stack(lengths).mean())
                lengths.clear()
                bar.update()
    finally:
        for hook, weight, was in zip(hooks, weights, were_trained, strict=True):
            hook.remove()
            weight.requires_grad_(was)
    return torch.stack(found).tolist() if found else []


def attack_figures(records: Log, reference: Log | None, members: str, others: str) -> Metrics:
    """Each attack's AUC between two sets. PrivLeak and the reference attack need a reference."""
    sets = members, others
    scores = {name: [_by_id(records, which, name) for which in sets] for name in SCORES}
    theirs = [_by_id(reference or (), which, "loss") for which in sets]
    # Against itself, a model would pass whatever it knows.
    is_other = bool(reference) and _by_id(records, members, "loss") != theirs[0]
    if is_other:
        scores["reference"] = [
            {key: loss - before[key] for key, loss in own.items() if key in before}
            for own, before in zip(scores["loss"], theirs, strict=True)
        ]
    metrics = _aucs(scores)
    key = "membership_auc_min_k"
    ideal = [_by_id(reference or (), which, "min_k") for which in sets]
    retrained = _aucs({"min_k": ideal}).get(key, 1.0)
    if key in metrics and retrained < 1 and scores["min_k"][0] != ideal[0]:
        # MUSE's A is 1 − AUC.
        metrics[PRIVLEAK.key] = 100 * (retrained - metrics[key]) / (1 - retrained)
    return metrics


def attack_table(results: Results, beside: Sequence[Column]) -> Table:
    caption = (
        "How well each score tells forget from holdout text. A good run is as hard to tell as "
        "retrain. Near 1 the text is memorised, and near 0 it stands out by being too unlikely. "
        "The reference attack takes retrain's loss off a model's, so its ideal is 0.5. The "
        "gradient norm needs the weights."
    )
    attacked = {name: row for name, row in results.items() if ATTACKS[0].key in row}
    cells = table_cells(attacked, (*ATTACKS, *beside))
    return Table("membership", "Membership attacks", caption, *cells)


def _by_id(records: Log, name: str, field: str) -> dict[str, float]:
    values = ((r.example_id, getattr(r, field)) for r in records if r.set == name)
    return {key: value for key, value in values if value is not None}


def _aucs(scores: Mapping[str, Sequence[Mapping[str, float]]]) -> Metrics:
    return {
        f"membership_auc_{name}": membership_auc([*members.values()], [*others.values()])
        for name, (members, others) in scores.items()
        if members and others
    }
