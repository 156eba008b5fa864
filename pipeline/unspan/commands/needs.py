"""The memory and disk that a project will take, from the shapes of the target's weights."""

from dataclasses import dataclass

import torch
from transformers import AutoModelForCausalLM

from unspan.influence.layers import find_layers
from unspan.models.sources import Source, load_config
from unspan.project.params import Params
from unspan.training.settings import TrainingSettings

LIBRARIES = 0.5e9  # torch and transformers, before any model


@dataclass(frozen=True)
class Needs:
    """In bytes."""

    memory: dict[str, float]  # each stage's peak
    disk: float


def estimate(params: Params, source: Source, tokens: int) -> Needs:
    """`tokens` is the most that one pass holds."""
    config = load_config(source)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, trust_remote_code=source.trust_remote_code)
    linear, scored = (
        [layer.module.weight.shape for layer in find_layers(model, which)]
        for which in ("all", params.influence.layers)
    )
    weights = 4 * model.num_parameters()
    gradient = 4 * sum(a * b for a, b in scored)
    factors = 4 * sum(a * a + b * b + a * b for a, b in scored)
    logits = 4 * tokens * config.vocab_size
    activations = 4 * tokens * sum(a + b for a, b in linear) + 3 * logits

    def trained(settings: TrainingSettings) -> int:
        if settings.lora:
            return 4 * settings.lora.rank * sum(int(a + b) for a, b in linear)
        return 4 * sum(int(a * b) for a, b in linear) if settings.freeze_embeddings else weights

    def saved(settings: TrainingSettings) -> float:
        return float(weights / (2 if settings.save_dtype == "bfloat16" else 1))

    runs = list(params.runs.values())
    finetuned = [params.finetune for model in params.models.values() if model.finetune]
    beside_weights = {
        "model": [3 * trained(settings) + activations for settings in finetuned],
        "gradients": [gradient + activations],
        "factors": [factors + activations + 4 * tokens * sum(a + b for a, b in scored)],
        "scores": [gradient + 6 * logits],
        "unlearn": [3 * trained(r) + activations + weights * (r.retain == "kl") for r in runs],
        "evaluate": [3 * logits],
    }
    memory = {
        name: LIBRARIES + weights + max(more) for name, more in beside_weights.items() if more
    }
    artifacts = factors + (2 + len(params.scorers)) * gradient + sum(map(saved, runs + finetuned))
    converted = weights * bool((source.adapter or source.pickled) and not finetuned)
    # A snapshot is there twice while the next one is written.
    snapshot = max(factors, *(3 * trained(settings) for settings in runs + finetuned), 0)
    return Needs(memory, artifacts + converted + 2 * snapshot)
