"""What a benchmark's `evaluate` works with: one model, and the questions to put to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from transformers import PreTrainedModel

from unspan.core.examples import Example, Question
from unspan.models.encoding import Encoder
from unspan.models.forward import label_losses, per_token
from unspan.models.generation import greedy


@dataclass(frozen=True)
class Evaluation:
    model: PreTrainedModel
    encoder: Encoder
    questions: Sequence[Question]  # those that the `evaluation` block chose
    all_questions: Sequence[Question]
    max_new_tokens: int
    gradient_attack: bool = False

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
