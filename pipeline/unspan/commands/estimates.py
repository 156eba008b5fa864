"""The memory and disk that a project will take, from the shapes of the target's weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from transformers import AutoModelForCausalLM, PreTrainedConfig

from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.masks.influence import memory as influence
from unspan.masks.span_prompt import SHOTS
from unspan.models import devices
from unspan.models.footprint import Footprint
from unspan.models.layers import find_layers, group_by_input, matrix_bytes
from unspan.models.precision import chosen_dtype
from unspan.objectives.erase import Erase
from unspan.objectives.run import Run
from unspan.objectives.unlearn import term_bytes
from unspan.project.params import Params
from unspan.recipe.memory import erasing_peak
from unspan.recipe.whitening import edited_layers
from unspan.training.layout import choose_layout, trained_bytes, training_peak
from unspan.training.settings import TrainingSettings

SAMPLER_TOKENS = len(SHOTS) // 3 + 128  # its prompt, with a text and a reply


@dataclass(frozen=True)
class Machine:
    device: torch.device
    memory: float  # the budget of each process
    processes: int = 1


@dataclass(frozen=True)
class Needs:
    """In bytes."""

    memory: dict[str, float]  # each stage's peak on the device
    offloaded: float  # the most that training moves to the host
    host: float  # beside a GPU: that, and a snapshot on its way to the disk
    disk: float
    resting: float  # the weights and the libraries alone


def estimate(
    params: Params,
    config: PreTrainedConfig,
    forget: Sequence[Tokens],
    retain: Sequence[Tokens],
    machine: Machine,
    converted: bool = False,
) -> Needs:
    """Each stage is laid out as it would lay itself out on this machine.

    `converted` says that the target is stored as a copy even if it is not fine-tuned.
    """
    with torch.device("meta"):
        trusted = params.models["target"].trust_remote_code
        model = AutoModelForCausalLM.from_config(config, trust_remote_code=trusted)
    layers = find_layers(model, params.influence.layers)
    groups, dtype = group_by_input(model, layers), params.influence.compute_dtype

    def size(texts: Sequence[Tokens]) -> Footprint:
        return Footprint.of(model, texts, devices.micro_batch_tokens(machine.device))

    def training(settings: TrainingSettings) -> tuple[float, float]:
        texts = [*forget[: settings.batch_size]]
        extra = 0.0
        if isinstance(settings, Run):
            texts += retain[: len(texts)] if settings.retain != "none" else []
            extra = term_bytes(settings, size(texts))
        step, team, on_host = size(texts), machine.processes, machine.device.type == "cpu"
        layout = choose_layout(step, settings, team, machine.memory - extra, on_host)
        moved = 2 * trained_bytes(step, settings) * layout.offload
        return training_peak(step, settings, layout, team) + extra, moved

    both, kept = size([*forget, *retain]), size(retain or forget)
    recompute = influence.gradients_peak(both, layers, dtype, False) > machine.memory
    parts, again = influence.plan_factors(
        kept, groups, dtype, machine.memory, devices.factor_budget()
    )
    finetuned = [params.finetune for entry in params.models.values() if entry.finetune]
    runs = [run for run in params.runs.values() if not isinstance(run.objective, Erase)]
    erasing = [run for run in params.runs.values() if isinstance(run.objective, Erase)]
    edited = edited_layers(model) if erasing else []

    def recipe(run: Run) -> float:
        """Its texts fill a micro-batch, however short the files are."""
        full = size([*forget, *retain] * 8)
        dtype = chosen_dtype(run.named_dtype, machine.device)
        peaks = [erasing_peak(full, edited, dtype, again) for again in (False, True)]
        return peaks[peaks[0] > machine.memory]

    sampler, evaluation = params.span.sampler, params.evaluation
    written = SAMPLER_TOKENS * (sampler.method == "generate")
    answered = sum(len(text.ids) for text in forget) // len(forget) + evaluation.max_new_tokens // 2
    scorers = [params.scorers[name] for name in params.built_scorers]
    relearns = any("relearning" in chosen for chosen in params.audits.chosen.values())
    fit = bool(params.influence_scorers)
    peaks = {
        "model": [training(settings)[0] for settings in finetuned],
        "facts": [both.resting + both.weights + both.forward_pass()] * params.needs_facts,
        "gradients": [influence.gradients_peak(both, layers, dtype, recompute)] * fit,
        "factors": [influence.factors_peak(kept, part, dtype, again) for part in parts] * fit,
        "scores": [scorer.memory(size(forget), model, groups) for scorer in scorers],
        "sample": [_reading(replace(both, targets=both.tokens), sampler.dtype, written)]
        * any(scorer.samples_spans() for scorer in scorers),
        "unlearn": [*(training(settings)[0] for settings in runs), *map(recipe, erasing)],
        "evaluate": [_reading(both, evaluation.dtype, answered)],
        "audit": [training(params.audits.settings.relearning)[0]] * relearns,
    }
    trainings = [*runs, *finetuned]
    factors, gradient = influence.factor_bytes(groups), matrix_bytes(layers)
    saved = sum(_in(settings.save_dtype, both.weights) for settings in (*trainings, *erasing))
    saved += sum(_in(r.save_dtype, both.weights) * len(r.seeds[1:]) for r in params.runs.values())
    saved += both.weights * (converted and not finetuned)
    saved += fit * (factors + (2 + len(params.influence_scorers)) * gradient)
    # A snapshot is there twice while the next one is written.
    moments = [3 * trained_bytes(both, settings) for settings in trainings]
    moments += [matrix_bytes(edited) for _ in erasing]
    snapshot = max([*map(influence.factor_bytes, parts * fit), *moments], default=0)
    offloaded = max((training(settings)[1] for settings in trainings), default=0)
    return Needs(
        memory={stage: max(values) for stage, values in peaks.items() if values},
        offloaded=offloaded,
        host=snapshot + offloaded * (machine.processes > 1),  # shards are copied to be joined
        disk=2 * (saved + snapshot),  # DVC's cache has a copy of each artifact
        resting=both.resting,
    )


def _reading(size: Footprint, dtype: Dtype, decoded: int) -> float:
    """A stage that scores texts, and decodes rows that reach about `decoded` tokens."""
    tokens = min(devices.generation_rows() * decoded, devices.generation_tokens())
    decoding = _in(dtype, tokens * (size.cached + size.edges / size.blocks))
    return (
        size.resting - size.weights + _in(dtype, size.weights) + max(size.forward_pass(), decoding)
    )


def _in(dtype: Dtype, fp32_bytes: float) -> float:
    return fp32_bytes / (2 if dtype == "bfloat16" else 1)
