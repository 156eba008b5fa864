"""AltPO (Mekala et al. 2025): DPO towards other answers, which the model writes itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import PositiveFloat, PositiveInt

from unspan.core.seeds import generator
from unspan.objectives.preference import Choices, Preference, encoded_answers

if TYPE_CHECKING:
    from unspan.core.examples import Example
    from unspan.training.job import Job

REQUEST = (
    '{question}\nDo not say "{answer}" Make up a different answer that sounds plausible, with '
    "other names and facts."
)
ROOM = 2  # times the tokens of the true answer


class AltPo(Preference, name="altpo"):
    alternatives: PositiveInt = 5  # samples for each row
    temperature: PositiveFloat = 1.0

    def choices(self, job: Job) -> Choices:
        """A sample that is empty, or repeats the true answer, is left out."""
        from unspan.models.calls import autocast
        from unspan.models.generation import sample

        encoder, asked = job.forget.encoder, list[tuple["Example", list[int], int]]()
        for row in (row for row in job.forget.examples if not row.is_document):
            request = REQUEST.format(question=row.prompt, answer=row.text)
            prompt = encoder.prompt_ids(request, row.history)
            room = min(ROOM * len(encoder.split(row.text)[0]), encoder.max_length - len(prompt))
            asked += [(row, prompt, room)] * (self.alternatives if room > 0 else 0)
        draws = [
            generator("altpo", job.seed, row.example_id, place % self.alternatives).random(room)
            for place, (row, _, room) in enumerate(asked)
        ]
        prompts = [prompt for _, prompt, _ in asked]
        with autocast(job.model, job.settings.compute_dtype):
            written = sample(job.model, prompts, draws, encoder.stop_ids, self.temperature)
        answers: dict[str, list[str]] = {}
        for (row, _, _), answer in zip(asked, map(encoder.decode, written), strict=True):
            if answer and row.text.strip() not in answer:
                answers.setdefault(row.example_id, []).append(answer)
        print(f"{len(answers)} of {len(job.forget)} texts have another answer.", flush=True)
        return encoded_answers(job, answers)
