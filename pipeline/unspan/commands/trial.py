"""Tries a model on a few tokens, in each way that the runs will use it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError, first_line
from unspan.core.tensors import disk_tensors
from unspan.core.tokens import Encoded
from unspan.masks.influence.ekfac import signals
from unspan.masks.influence.scores import token_scores
from unspan.models.generation import greedy
from unspan.models.kernels import unfused
from unspan.models.layers import find_layers
from unspan.models.packing import UNSUPPORTED, micro_batches, packing_of
from unspan.models.shapes import max_length
from unspan.objectives.erase import Erase
from unspan.project.params import Params
from unspan.recipe.whitening import edited_layers
from unspan.training.reference import Reference

TOKENS = 8


def try_model(model: PreTrainedModel, params: Params, sample: Encoded) -> str:
    """Says how it will be batched, or raises the reason why it cannot be used."""
    packing, ids = packing_of(model), sample.ids[:TOKENS]
    texts = [Encoded(ids, 1, sample.example_id, ((0, 0),) * (len(ids) - 1))]
    batch = next(micro_batches(model, texts, share=False))
    with _trying("write an answer", "Use another model"):
        greedy(model, [ids[:-1]], [2], ())
    if any(isinstance(run.objective, Erase) for run in params.runs.values()):
        with _trying("give the gradients that the recipe needs", "Use another objective"):
            signals(model, edited_layers(model), batch, texts, params.seed)
    if params.influence_scorers:
        layers = find_layers(model, params.influence.layers)
        with _trying("give the paper's token scores", "Use another mask"), unfused(model):
            signals(model, layers, batch, texts, params.seed)
            first = layers[0].parameters()
            token_scores(model, {name: torch.ones_like(w) for name, w in first.items()}, texts)
    if any(run.retain == "kl" and not run.objective.trains_itself for run in params.runs.values()):
        with disk_tensors() as store:
            Reference(model, "float32", store).read(texts)
    if not packing.works:
        return "The model cannot read packed batches, so it gets plain ones, which are slower."
    longer = f" A text of over {packing.reach} tokens gets a plain one, which is slower."
    return "The model reads packed batches." + longer * (packing.reach < max_length(model.config))


@contextmanager
def _trying(what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except UNSUPPORTED as error:
        raise UnspanError(
            f"The model's code cannot {what} ({first_line(error)[:200]}). {remedy}."
        ) from error
