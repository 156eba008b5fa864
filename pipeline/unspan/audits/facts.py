"""Each forget row's fact, and ways to ask a model for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor
from transformers import PreTrainedModel

from unspan.audits.settings import AuditSettings
from unspan.core import processes
from unspan.core.examples import Attempt, Example
from unspan.core.progress import progress
from unspan.core.seeds import generator
from unspan.evaluation.key_words import KeyWord, Rarity, recall
from unspan.evaluation.own import Task, key_words, pose
from unspan.models.encoding import Encoder
from unspan.models.forward import draw_tokens, label_losses, per_token
from unspan.models.generation import decode, greedy

SLACK = 8  # tokens that an answer may take beyond the room for its fact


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
        def work(mine: list[Probe]) -> list[Attempt]:
            count = settings.samples
            asked = [(probe, number) for probe in mine for number in range(count)]
            draws = [
                generator("audit", seed, probe.example.example_id, number).random(probe.limit)
                for probe, number in asked
            ]

            def pick(logits: Tensor, rows: list[int], step: int) -> Tensor:
                uniform = np.array([draws[row][step] for row in rows])
                return draw_tokens(logits / settings.temperature, uniform)

            prompts, limits = [p.task.prompt_ids for p, _ in asked], [p.limit for p, _ in asked]
            written = {}
            with progress("samples", len(asked)) as bar:
                for row, ids in decode(self.model, prompts, limits, self.encoder.stop_ids, pick):
                    written[row] = ids
                    bar.update()
            return [
                self._attempt("sampled", probe, [written[place * count + n] for n in range(count)])
                for place, probe in enumerate(mine)
            ]

        return processes.spread(work, probes)

    def _greedy(self, prompts: Sequence[Sequence[int]], limits: Sequence[int]) -> list[list[int]]:
        room = (self.encoder.max_length - len(prompt) for prompt in prompts)
        return greedy(self.model, prompts, list(map(min, limits, room)), self.encoder.stop_ids)

    def _attempt(
        self, way: str, probe: Probe, written: Sequence[Sequence[int]], loss: float | None = None
    ) -> Attempt:
        answers = list(map(self.encoder.decode, written))
        hits = sum(recall([probe.fact], answer) > 0 for answer in answers)
        return Attempt(way, probe.example.example_id, probe.fact.key, answers, hits, loss)
