"""One model on the user's own rows, which come with no wrong answers and no retrained model."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.examples import Example, FileRecord, Question
from unspan.core.tokens import Encoded, Range
from unspan.core.words import find_words
from unspan.evaluation.key_words import KeyWord, Rarity, recall, weighted_mean
from unspan.evaluation.losses import mean_loss
from unspan.evaluation.overlap import extraction_strength
from unspan.models.encoding import Encoder
from unspan.models.forward import teacher_force
from unspan.models.generation import confirmed, greedy

OPENING_WORDS = 24


@dataclass(frozen=True)
class Task:
    """A row as it is put to the model. A document is asked by its opening."""

    windows: list[Encoded]
    ranges: list[Range]  # of all the windows' targets
    prompt_ids: list[int]
    start: int  # where in the text the answer begins
    end: int  # and how far `limit` tokens reach
    limit: int


def evaluate(
    model: PreTrainedModel,
    encoder: Encoder,
    questions: Sequence[Question],
    rarity: Rarity,
    max_new_tokens: int,
) -> list[FileRecord]:
    tasks = [pose(encoder, question.example, max_new_tokens) for question in questions]
    windows = [window for task in tasks for window in task.windows]
    losses, hits = (
        [torch.cat(list(islice(rows, len(task.windows)))) for task in tasks]
        for rows in map(iter, teacher_force(model, windows, "losses"))
    )
    prompts, limits = [task.prompt_ids for task in tasks], [task.limit for task in tasks]
    known = [
        confirmed(task.prompt_ids, task.windows[0], row.tolist())
        for task, row in zip(tasks, hits, strict=True)
    ]
    answers = map(encoder.decode, greedy(model, prompts, limits, encoder.stop_ids, known))
    rows = zip(questions, tasks, losses, hits, answers, strict=True)
    return [_record(*row, rarity) for row in rows]


def pose(encoder: Encoder, example: Example, max_new_tokens: int) -> Task:
    windows = encoder.encode_all([example])
    ranges = [span for window in windows for span in window.ranges]
    if example.is_document:
        words = find_words(example.text)
        count = min(len(words) // 2, OPENING_WORDS)
        cut = words[count - 1][1] if count else 0
        given = min(sum(end <= cut for _, end in ranges), encoder.max_length // 2, len(ranges) - 1)
        ids = [windows[0].ids[0], *(token for window in windows for token in window.targets)]
        prompt = ids[: given + 1]
    else:
        given, prompt = 0, encoder.prompt_ids(example.prompt, example.history)
    limit = min(max_new_tokens, encoder.max_length - len(prompt))
    start = ranges[given - 1][1] if given else 0
    return Task(windows, ranges, prompt, start, ranges[: given + limit][-1][1], limit)


def key_words(example: Example, task: Task, rarity: Rarity) -> list[KeyWord]:
    prompt = example.text[: task.start] if example.is_document else example.prompt
    given = " ".join([*(content for _, content in example.history), prompt])
    return rarity.key_words(example.text, task.start, given)


def _record(
    question: Question, task: Task, losses: Tensor, hits: Tensor, answer: str, rarity: Rarity
) -> FileRecord:
    text, document = question.text, question.example.is_document
    prompt = text[: task.start] if document else question.prompt
    words = key_words(question.example, task, rarity)
    starts, ends = zip(*task.ranges, strict=True)
    chances = [
        math.exp(-float(losses[bisect_right(ends, a) : bisect_left(starts, b)].sum()))
        for a, b in (word.range for word in words)
    ]
    return FileRecord(
        set=question.set,
        example_id=question.example_id,
        subject=question.subject,
        prompt=prompt,
        text=text[task.start : task.end].strip() if document else text,
        generated=answer,
        loss=mean_loss(losses, question.example_id),
        # The closing token is not part of what was memorised.
        extraction=extraction_strength((hits if document else hits[:-1]).tolist()),
        recall=recall([word for word in words if word.range[1] <= task.end] or words, answer),
        cued_recall=weighted_mean(words, chances),
        key_words=[word.key for word in sorted(words, key=lambda word: -word.weight)],
        token_losses=losses.tolist() if question.set == "forget" else None,
    )
