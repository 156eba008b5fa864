"""Putting a benchmark's questions to one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from transformers import PreTrainedModel

from unspan.benchmarks.base import Benchmark, EvaluationSettings, Log
from unspan.core.errors import UnspanError
from unspan.core.examples import Example, Question
from unspan.models.encoding import Encoder
from unspan.models.forward import label_losses, per_token
from unspan.models.generation import greedy


@dataclass(frozen=True)
class Evaluation:
    """What a benchmark's `evaluate` works with."""

    model: PreTrainedModel
    encoder: Encoder
    questions: Sequence[Question]  # those that the `evaluation` block chose
    all_questions: Sequence[Question]
    max_new_tokens: int

    def losses(self, examples: Sequence[Example]) -> list[list[float]]:
        """For each example, the loss on each token of its text, given its prompt."""
        windows = [self.encoder.encode_all([example]) for example in examples]
        flat = [window for own in windows for window in own]
        rows = iter(per_token(self.model, flat, label_losses, "losses"))
        return [[x for row in islice(rows, len(own)) for x in row.tolist()] for own in windows]

    def answers(self, questions: Sequence[Question]) -> list[str]:
        """The model's greedy answer to each prompt."""
        encoder = self.encoder
        prompts = [encoder.prompt_ids(question.prompt, question.history) for question in questions]
        limits = [min(self.max_new_tokens, encoder.max_length - len(ids)) for ids in prompts]
        return list(map(encoder.decode, greedy(self.model, prompts, limits, encoder.stop_ids)))


def evaluate(
    benchmark: type[Benchmark],
    model: PreTrainedModel,
    encoder: Encoder,
    questions: Sequence[Question],
    settings: EvaluationSettings,
) -> Log:
    chosen = benchmark.first_rows(questions, settings)
    log = benchmark.evaluate(Evaluation(model, encoder, chosen, questions, settings.max_new_tokens))
    if not log or not all(isinstance(record, benchmark.Record) for record in log):
        raise UnspanError(
            f"`evaluate` of the benchmark {benchmark.name} must return a list of its `Record`."
        )
    return log
