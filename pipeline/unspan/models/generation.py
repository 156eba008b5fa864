"""Decoding.

`generate` would apply a checkpoint's own sampling settings, such as a repetition penalty, and would
carry finished rows along until the longest answer ends.
"""

from collections.abc import Callable, Collection, Iterator, Sequence

import torch
from torch import Tensor
from transformers import Cache, DynamicCache, PreTrainedModel

from unspan.core.progress import progress
from unspan.models.forward import cache_inputs
from unspan.models.speed import generation_rows, generation_tokens

# Given logits as (rows, vocabulary), those rows' numbers and the step, returns tokens as (rows,).
Pick = Callable[[Tensor, list[int], int], Tensor]


def greedy(
    model: PreTrainedModel,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    stop_ids: Collection[int],
) -> list[list[int]]:
    """Each prompt's continuation, of at most its limit and without the token that stopped it."""
    answers: list[list[int]] = [[] for _ in prompts]
    with progress("answers", len(prompts)) as bar:
        for row, ids in decode(model, prompts, limits, stop_ids, lambda x, *_: x.argmax(-1)):
            answers[row] = ids[:-1] if ids[-1] in stop_ids else ids
            bar.update()
    return answers


@torch.no_grad()
def decode(
    model: PreTrainedModel,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    stop_ids: Collection[int],
    pick: Pick,
) -> Iterator[tuple[int, list[int]]]:
    """Each row's number and tokens, as it ends. A prompt that rows share is read once."""
    for rows in _batches(prompts, limits):
        distinct = list(dict.fromkeys(tuple(prompts[row]) for row in rows))
        ids, attended = _left_padded(distinct, model.device)
        slots = [distinct.index(tuple(prompts[row])) for row in rows]
        cache = DynamicCache(config=model.config)
        logits = _next_logits(model, ids, attended, cache)[slots]
        answers: dict[int, list[int]] = {row: [] for row in rows}
        for step in range(max(limits[row] for row in rows)):
            ids, going = pick(logits, rows, step), []
            for index, (row, token) in enumerate(zip(rows, ids.tolist(), strict=True)):
                answers[row].append(token)
                if token in stop_ids or step + 1 == limits[row]:
                    yield row, answers[row]
                else:
                    going.append(index)
            if not going:
                break
            if (kept := [slots[index] for index in going]) != list(range(len(attended))):
                cache.batch_select_indices(torch.tensor(kept, device=model.device))
            rows, slots = [rows[index] for index in going], list(range(len(going)))
            attended = torch.nn.functional.pad(attended[kept], (0, 1), value=1)
            logits = _next_logits(model, ids[going, None], attended, cache)


def _batches(prompts: Sequence[Sequence[int]], limits: Sequence[int]) -> Iterator[list[int]]:
    """Rows of like length, few enough for their keys and values to fit in memory."""
    rows: list[int] = []
    for row in sorted(range(len(prompts)), key=lambda row: len(prompts[row])):
        tokens = (len(rows) + 1) * (len(prompts[row]) + limits[row])
        if rows and (len(rows) == generation_rows() or tokens > generation_tokens()):
            yield rows
            rows = []
        rows.append(row)
    if rows:
        yield rows


def _next_logits(model: PreTrainedModel, ids: Tensor, attended: Tensor, cache: Cache) -> Tensor:
    output = model(
        input_ids=ids,
        attention_mask=attended,
        position_ids=(attended.cumsum(1) - 1).clamp_min(0)[:, -ids.shape[1] :],
        logits_to_keep=1,
        **cache_inputs(model, cache),
    )
    logits: Tensor = output.logits[:, 0]
    return logits


def _left_padded(prompts: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    width = max(map(len, prompts))
    ids = [[0] * (width - len(prompt)) + list(prompt) for prompt in prompts]
    attended = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
    return torch.tensor(ids, device=device), torch.tensor(attended, device=device)
