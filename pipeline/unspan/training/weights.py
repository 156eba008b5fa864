"""Which weights are trained: the model's own, or low-rank additions that are merged at the end."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.core.seeds import generator
from unspan.models.adapters import import_peft
from unspan.models.layers import find_layers, text_model
from unspan.training.settings import LoraSettings, TrainingSettings


@contextmanager
def trainable(model: PreTrainedModel, settings: TrainingSettings, seed: int) -> Iterator[None]:
    """Inside, the weights to train are those that require a gradient."""
    model.requires_grad_(False)
    for part in (text_model(model), model.get_output_embeddings()):
        part.requires_grad_(True)
    if settings.freeze_embeddings:
        model.get_input_embeddings().requires_grad_(False)
        model.get_output_embeddings().requires_grad_(False)
    with _lora(model, settings.lora, seed) if settings.lora else nullcontext():
        if settings.weights:
            _freeze_all_but(model, settings.weights)
        yield


def _freeze_all_but(model: PreTrainedModel, pattern: str) -> None:
    trained = {name: w for name, w in model.named_parameters() if w.requires_grad}
    for name, weight in trained.items():
        weight.requires_grad_(bool(re.search(pattern, name)))
    if not any(weight.requires_grad for weight in trained.values()):
        raise UnspanError(
            f"`weights` is {pattern!r}, which matches no weight that can be trained. Their names "
            f"look like {list(trained)[len(trained) // 2]}."
        )


@contextmanager
def _lora(model: PreTrainedModel, settings: LoraSettings, seed: int) -> Iterator[None]:
    """On every linear layer of the blocks. peft alters the model in place."""
    peft = import_peft("`lora`")
    names = [layer.name for layer in find_layers(model, "all")]
    config = peft.LoraConfig(r=settings.rank, lora_alpha=settings.alpha, target_modules=names)
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # which peft sets for GPT-2 by itself
        torch.default_generator.manual_seed(int(generator("lora", seed).integers(2**63)))
        adapted = peft.get_peft_model(model, config).eval()
    try:
        yield
    except BaseException:
        adapted.unload()
        raise
    adapted.merge_and_unload()
