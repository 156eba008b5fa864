"""Gradients, factors and scores, against kronfluence. Both keep their factors on disk."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.workload import (
    IGNORED,
    Clock,
    Workload,
    next_token_logits,
    padded,
    relative_error,
    row_losses,
)
from unspan.core.tokens import Encoded
from unspan.masks.influence import files
from unspan.masks.influence.ekfac import sample_labels
from unspan.masks.influence.fitting import fit_factors
from unspan.masks.influence.gradients import mean_gradient
from unspan.masks.influence.scores import solve_direction, token_scores
from unspan.models.layers import Layer, find_layers, group_by_input

ROWS = 16  # in one of kronfluence's batches


def ours(clock: Clock) -> list[float]:
    work = Workload()
    model = work.model()
    with tempfile.TemporaryDirectory() as scratch, clock.running():
        folder, layers = Path(scratch), find_layers(model, "mlp")
        groups = group_by_input(model, layers)
        for name, texts in (("forget", work.forget), ("retain", work.retain)):
            files.write_gradient(folder / name, layers, mean_gradient(model, layers, texts))
        for group, fit in fit_factors(model, groups, work.retain, seed=0):
            files.write_fit(folder, group, fit)

        def difference(layer: Layer) -> Tensor:
            forget, retain = (files.read_gradient(folder / n, layer) for n in ("forget", "retain"))
            return forget - retain

        direction = solve_direction(files.read_fits(folder, groups), difference, damping=0.1)
        model.set_attn_implementation("eager")
        return [sum(row) for row in token_scores(model, direction, work.forget)]


def baseline(clock: Clock) -> list[float]:
    """Its per-token scores are another quantity, but have the same sum over a text."""
    from kronfluence import Analyzer, FactorArguments, ScoreArguments, prepare_model
    from kronfluence.utils.dataset import DataLoaderKwargs

    work = Workload()
    model = work.model()
    task = _task([layer.name for layer in find_layers(model, "mlp")])
    # One query, whose measurement has the gradient ḡ_f − ḡ_r.
    query = [(text, 1 / len(work.forget)) for text in work.forget]
    query += [(text, -1 / len(work.retain)) for text in work.retain]
    width = max(len(text.ids) for text in work.forget)  # per-token scores need one width

    def collate(rows: Sequence[tuple[Encoded, float]]) -> dict[str, Any]:
        texts, weights = zip(*rows, strict=True)
        batch = padded(texts, 0 if any(weights) else width)
        return batch | {"texts": list(texts), "weights": torch.tensor(weights)}

    with tempfile.TemporaryDirectory() as scratch, clock.running():
        on_cpu = model.device.type == "cpu"
        analyzer = Analyzer("bench", prepare_model(model, task), task, on_cpu, output_dir=scratch)
        analyzer.set_dataloader_kwargs(DataLoaderKwargs(collate_fn=collate))
        analyzer.fit_all_factors(
            "factors",
            query[len(work.forget) :],
            per_device_batch_size=ROWS,
            factor_args=FactorArguments(
                eigendecomposition_dtype=torch.float32, use_iterative_lambda_aggregation=True
            ),
        )
        analyzer.compute_pairwise_scores(
            "scores",
            "factors",
            query_dataset=query,
            train_dataset=[(text, 0.0) for text in work.forget],
            per_device_query_batch_size=ROWS,
            per_device_train_batch_size=ROWS,
            score_args=ScoreArguments(
                damping_factor=None, aggregate_query_gradients=True, compute_per_token_scores=True
            ),
        )
        return list(analyzer.load_pairwise_scores("scores")["all_modules"][0].sum(1).tolist())


def disagreement(ours: list[float], theirs: list[float]) -> dict[str, float]:
    return {"scores": relative_error(ours, theirs)}


def _task(layers: list[str]) -> Any:
    from kronfluence import Task

    class Answers(Task):  # type: ignore[misc]
        def compute_train_loss(self, batch: Any, model: Any, sample: bool = False) -> Tensor:
            logits, labels = next_token_logits(model, batch)
            if sample:  # the same draws as ours, so that the results can be compared
                targets = labels != IGNORED
                drawn = sample_labels(logits.detach()[targets], batch["texts"], seed=0)
                labels = labels.masked_scatter(targets, drawn)
            return row_losses(logits, labels).sum()

        def compute_measurement(self, batch: Any, model: Any) -> Tensor:
            total: Tensor = row_losses(*next_token_logits(model, batch)) @ batch["weights"]
            return total

        def get_influence_tracked_modules(self) -> list[str]:
            return layers

        def get_attention_mask(self, batch: Any) -> Tensor:
            attended: Tensor = batch["attention_mask"][:, 1:].contiguous()
            return attended

    return Answers()
