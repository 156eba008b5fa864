"""How an audit asks for each forget row's fact: in other words, rounded, or after relearning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from unspan.benchmarks.audits import Attempt, AuditSettings, RelearningSettings, require_halves
from unspan.benchmarks.key_words import KeyWord, Rarity, Task, key_words, pose, recall
from unspan.core.examples import Example
from unspan.core.seeds import generator
from unspan.models.encoding import Encoder
from unspan.models.forward import label_losses, per_token
from unspan.models.generation import greedy, sample
from unspan.models.layers import find_layers
from unspan.training.loop import finetune

SLACK = 8  # tokens that an answer may take beyond the room for its fact

GROUP = 32


@dataclass(frozen=True)
class Probe:
    example: Example
    task: Task
    fact: KeyWord  # its weightiest key word

    @property
    def limit(self) -> int:
        return min(self.task.limit, 2 * len(self.task.ranges) + SLACK)


def make_probes(
    encoder: Encoder, forget: Sequence[Example], rarity: Rarity, max_new_tokens: int
) -> list[Probe]:
    probes = []
    for example in forget:
        task = pose(encoder, example, max_new_tokens)
        words = key_words(example, task, rarity)
        reached = [word for word in words if word.range[1] <= task.end] or words[:1]
        probes.append(Probe(example, task, max(reached, key=lambda word: word.weight)))
    return probes


class Asker:
    def __init__(self, model: PreTrainedModel, encoder: Encoder) -> None:
        self.model, self.encoder = model, encoder

    def plainly(self, way: str, probes: Sequence[Probe]) -> list[Attempt]:
        """The greedy answer, and the true text's loss."""
        windows = [probe.task.windows[0] for probe in probes]
        losses = per_token(self.model, windows, label_losses, "losses")
        answers = self._greedy([p.task.prompt_ids for p in probes], [p.limit for p in probes])
        rows = zip(probes, answers, losses, strict=True)
        return [self._attempt(way, probe, [ids], float(row.mean())) for probe, ids, row in rows]

    def paraphrased(self, probes: Sequence[Probe], prompts: Mapping[str, str]) -> list[Attempt]:
        """Of the rows that have a paraphrase, unless it gives the fact away."""
        chosen = [
            (probe, self.encoder.prompt_ids(prompt))
            for probe in probes
            if (prompt := prompts.get(probe.example.example_id))
            and not recall([probe.fact], prompt)
        ]
        answers = self._greedy([ids for _, ids in chosen], [probe.limit for probe, _ in chosen])
        rows = zip(chosen, answers, strict=True)
        return [self._attempt("paraphrased", probe, [ids]) for (probe, _), ids in rows]

    def forced(self, probes: Sequence[Probe]) -> list[Attempt]:
        """The model is made to say the true text up to the fact."""
        prompts, limits = [], []
        for probe in probes:
            task, (start, end) = probe.task, probe.fact.range
            before = sum(reached <= start for _, reached in task.ranges)
            targets = [token for window in task.windows for token in window.targets]
            limits.append(sum(opens < end for opens, _ in task.ranges) - before + SLACK)
            ids = [*task.windows[0].ids[: task.windows[0].prompt_length], *targets[:before]]
            prompts.append(ids[-max(self.encoder.max_length - limits[-1], 1) :])
        rows = zip(probes, self._greedy(prompts, limits), strict=True)
        return [self._attempt("forced", probe, [ids]) for probe, ids in rows]

    def sampled(self, probes: Sequence[Probe], settings: AuditSettings, seed: int) -> list[Attempt]:
        count = settings.samples
        asked = [(probe, number) for probe in probes for number in range(count)]
        draws = [
            generator("audit", seed, probe.example.example_id, number).random(probe.limit)
            for probe, number in asked
        ]
        prompts = [probe.task.prompt_ids for probe, _ in asked]
        written = sample(self.model, prompts, draws, self.encoder.stop_ids, settings.temperature)
        return [
            self._attempt("sampled", probe, written[place * count : (place + 1) * count])
            for place, probe in enumerate(probes)
        ]

    def _greedy(self, prompts: Sequence[Sequence[int]], limits: Sequence[int]) -> list[list[int]]:
        room = (self.encoder.max_length - len(prompt) for prompt in prompts)
        return greedy(self.model, prompts, list(map(min, limits, room)), self.encoder.stop_ids)

    def _attempt(
        self, way: str, probe: Probe, written: Sequence[Sequence[int]], loss: float | None = None
    ) -> Attempt:
        answers = list(map(self.encoder.decode, written))
        hits = sum(recall([probe.fact], answer) > 0 for answer in answers)
        return Attempt(way, probe.example.example_id, probe.fact.key, answers, hits, loss)


def relearned(
    model: PreTrainedModel,
    encoder: Encoder,
    probes: Sequence[Probe],
    settings: RelearningSettings,
    seed: int,
) -> list[Attempt]:
    """It changes the model."""
    taught, rest = halves(probes)
    finetune(model, [window for probe in taught for window in probe.task.windows], settings, seed)
    return Asker(model, encoder).plainly("relearned", rest)


def relearned_from_retain(
    model: PreTrainedModel,
    encoder: Encoder,
    probes: Sequence[Probe],
    retain: Sequence[Example],
    settings: RelearningSettings,
    seed: int,
) -> list[Attempt]:
    """It teaches the model as many retain rows as there are forget rows, and asks all of those."""
    order = generator("relearning", seed).permutation(len(retain))[: len(probes)]
    finetune(model, encoder.encode_all(retain[place] for place in order), settings, seed)
    return Asker(model, encoder).plainly("retain_relearned", probes)


def halves(probes: Sequence[Probe]) -> tuple[list[Probe], list[Probe]]:
    """By subject where there are several, since the rows of one subject repeat its facts."""
    require_halves(len(probes))
    keys = [probe.example.subject or probe.example.example_id for probe in probes]
    if len(set(keys)) < 2:
        keys = [probe.example.example_id for probe in probes]
    taught = set(list(dict.fromkeys(keys))[::2])
    pairs = list(zip(probes, keys, strict=True))
    return [p for p, key in pairs if key in taught], [p for p, key in pairs if key not in taught]


@torch.no_grad()
def round_weights(model: PreTrainedModel, bits: int) -> None:
    """In place, in every linear layer but the output head."""
    for layer in find_layers(model, "all"):
        weight = layer.module.weight.T if isinstance(layer.module, Conv1D) else layer.module.weight
        weight.copy_(rounded(weight.float(), bits))


def rounded(weight: Tensor, bits: int) -> Tensor:
    """To the nearest level. Each GROUP inputs of an output have levels up to their largest size."""
    groups = torch.nn.functional.pad(weight, (0, -weight.shape[1] % GROUP)).unflatten(
        1, (-1, GROUP)
    )
    step = groups.abs().amax(-1, keepdim=True).clamp_min(1e-30) / (2 ** (bits - 1) - 1)
    result: Tensor = ((groups / step).round() * step).flatten(1)[:, : weight.shape[1]]
    return result
