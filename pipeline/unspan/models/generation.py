"""Decoding.

`generate` would apply a checkpoint's own sampling settings, such as a repetition penalty, and would
carry finished rows along until the longest answer ends. So it only serves where a model
cannot pack.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count, takewhile
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import Cache, DynamicCache, GenerationConfig, PreTrainedModel

from unspan.core import processes
from unspan.core.processes import progress
from unspan.core.tokens import Tokens
from unspan.models.batches import to_device
from unspan.models.calls import attention_mask, cache_inputs, read_prefix
from unspan.models.devices import generation_rows, generation_tokens, steps_between_reads
from unspan.models.encoding import shared_length
from unspan.models.forward import draw_tokens
from unspan.models.packing import HALF_TOLERANCE, differ, packing_of
from unspan.models.shapes import vocabulary

# Given logits as (rows, vocabulary), those rows' numbers and the step, returns tokens as (rows,).
Pick = Callable[[Tensor, list[int], int], Tensor]

# A start that all prompts share, such as a system message, is read once from this many tokens up.
SHARED_FROM = 16

_APART = "_unspan_keeps_rows_apart"


def greedy(
    model: PreTrainedModel,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    stop_ids: Collection[int],
    known: Sequence[Sequence[int]] | None = None,
) -> list[list[int]]:
    """Each prompt's continuation, of at most its limit and without the token that stopped it.

    `known` holds each one's first tokens, where an earlier pass has shown them. Processes share the
    rest.
    """
    starts = zip(known or [()] * len(prompts), limits, strict=True)
    answers = [list(start[:limit]) for start, limit in starts]

    def work(rows: list[int]) -> list[list[int]]:
        asked = [[*prompts[row], *answers[row]] for row in rows]
        left = [limits[row] - len(answers[row]) for row in rows]
        rest: list[list[int]] = [[] for _ in rows]
        with progress("answers", len(rows)) as bar:
            for index, ids in decode(model, asked, left, stop_ids, lambda x, *_: x.argmax(-1)):
                rest[index] = ids
                bar.update()
        return rest

    going = [
        row
        for row, ids in enumerate(answers)
        if len(ids) < limits[row] and not any(token in stop_ids for token in ids)
    ]
    for row, ids in zip(going, processes.parallel_map(work, going), strict=True):
        answers[row] += ids
    return [list(takewhile(lambda token: token not in stop_ids, ids)) for ids in answers]


def sample(
    model: PreTrainedModel,
    prompts: Sequence[Sequence[int]],
    draws: Sequence[NDArray[np.float64]],
    stop_ids: Collection[int],
    temperature: float = 1.0,
) -> list[list[int]]:
    """Like `greedy`. Each row's `draws` are a number in [0, 1) for each token that it may write."""

    def work(rows: list[int]) -> list[list[int]]:
        def pick(logits: Tensor, places: list[int], step: int) -> Tensor:
            uniform = np.array([draws[rows[place]][step] for place in places])
            return draw_tokens(logits / temperature, uniform)

        asked, limits = [prompts[row] for row in rows], [len(draws[row]) for row in rows]
        written: list[list[int]] = [[] for _ in rows]
        with progress("samples", len(rows)) as bar:
            for place, ids in decode(model, asked, limits, stop_ids, pick):
                written[place] = list(takewhile(lambda token: token not in stop_ids, ids))
                bar.update()
        return written

    return processes.parallel_map(work, list(range(len(prompts))))


def confirmed(prompt: Sequence[int], text: Tokens, hits: Sequence[bool]) -> Sequence[int]:
    """The start of the greedy answer to `prompt`, given which of a text's targets came first."""
    if len(prompt) < text.prompt_length or tuple(prompt) != text.ids[: len(prompt)]:
        return ()
    right = sum(1 for _ in takewhile(bool, hits[len(prompt) - text.prompt_length :]))
    return text.ids[len(prompt) :][:right]


@torch.no_grad()
def decode(
    model: PreTrainedModel,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    stop_ids: Collection[int],
    pick: Pick,
) -> Iterator[tuple[int, list[int]]]:
    """Each row's number and tokens, as it ends."""
    packing, unpadded = packing_of(model), dict[int, list[int]]()
    padded: list[int] = []
    for row, prompt in enumerate(prompts):
        fits = packing.covers(len(prompt) + limits[row])
        (padded if fits else unpadded.setdefault(len(prompt), [])).append(row)
    yield from _decode_padded(model, padded, prompts, limits, stop_ids, pick)
    for alike in unpadded.values():
        together = len(alike) == 1 or _keeps_rows_apart(model)
        for rows in _batches(alike, prompts, limits) if together else ([row] for row in alike):
            ids = to_device([prompts[row] for row in rows], model.device)
            written = _generate(model, ids, rows, limits, stop_ids, pick)
            yield from ((row, _through_stop(own[: limits[row]], stop_ids)) for row, own in written)


def _keeps_rows_apart(model: PreTrainedModel) -> bool:
    """RWKV's cache mixes them. The first call finds out."""
    if not hasattr(model, _APART):
        ids = to_device(np.arange(6).reshape(2, 3) + vocabulary(model.config) // 4, model.device)
        seen: list[Tensor] = []

        def pick(logits: Tensor, *_: object) -> Tensor:
            seen.append(logits[-1:].clone())
            return ids[0, :1].expand(len(logits))

        for rows in ([0, 1], [1]):
            _generate(model, ids[rows], rows, [3, 3], (), pick)
        setattr(model, _APART, not differ(seen[:3], seen[3:], HALF_TOLERANCE))
    return bool(getattr(model, _APART))


def _generate(
    model: PreTrainedModel,
    ids: Tensor,
    rows: list[int],
    limits: Sequence[int],
    stop_ids: Collection[int],
    pick: Pick,
) -> Iterator[tuple[int, list[int]]]:
    """With the model's own kind of cache. The prompts are of one length."""

    def picked(so_far: Tensor, logits: Tensor) -> Tensor:
        step = so_far.shape[1] - ids.shape[1]
        going = [place for place, row in enumerate(rows) if step < limits[row]]
        places = to_device(going, logits.device)
        logits[places, pick(logits[places], [rows[place] for place in going], step)] = torch.inf
        return logits

    settings = GenerationConfig(
        max_new_tokens=max(limits[row] for row in rows),
        eos_token_id=sorted(stop_ids) or None,
        pad_token_id=min(stop_ids, default=0),
    )
    own, model.generation_config = model.generation_config, settings
    try:
        written = cast(Any, model).generate(
            ids, attention_mask=torch.ones_like(ids), logits_processor=[picked]
        )
    finally:
        model.generation_config = own
    return zip(rows, written[:, ids.shape[1] :].tolist(), strict=True)


def _through_stop(tokens: list[int], stop_ids: Collection[int]) -> list[int]:
    stops = (place for place, token in enumerate(tokens) if token in stop_ids)
    return tokens[: next(stops, len(tokens)) + 1]


def _decode_padded(
    model: PreTrainedModel,
    chosen: list[int],
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    stop_ids: Collection[int],
    pick: Pick,
) -> Iterator[tuple[int, list[int]]]:
    """A prompt that rows share is read once."""
    on = model.device
    for rows in _batches(chosen, prompts, limits):
        distinct = list(dict.fromkeys(tuple(prompts[row]) for row in rows))
        cache, shared = _read_shared_start(model, distinct)
        ids, attended = _left_padded([prompt[shared:] for prompt in distinct], on)
        attended = torch.nn.functional.pad(attended, (shared, 0), value=True)
        slots = [distinct.index(tuple(prompts[row])) for row in rows]  # each row's in the cache
        logits = _next_logits(model, ids, attended, cache)[to_device(slots, on)]
        answers: dict[int, list[int]] = {row: [] for row in rows}
        unread: list[Tensor] = []
        for step in count():
            unread.append(ids := pick(logits, rows, step))
            if len(unread) == steps_between_reads(on) or any(limits[r] == step + 1 for r in rows):
                going = []
                for index, tokens in enumerate(torch.stack(unread, 1).tolist()):
                    row = rows[index]
                    answers[row] += _through_stop(tokens, stop_ids)
                    if answers[row][-1] in stop_ids or limits[row] == step + 1:
                        yield row, answers[row]
                    else:
                        going.append(index)
                if not going:
                    break
                rows, slots = [rows[i] for i in going], [slots[i] for i in going]
                ids, unread = ids[to_device(going, on)], []
            if slots != list(range(len(attended))):
                cache.batch_select_indices(kept := to_device(slots, on))
                attended, slots = attended[kept], list(range(len(rows)))
            attended = torch.nn.functional.pad(attended, (0, 1), value=True)
            logits = _next_logits(model, ids[:, None], attended, cache)


def _read_shared_start(
    model: PreTrainedModel, prompts: Sequence[tuple[int, ...]]
) -> tuple[Cache, int]:
    """A cache with a row for each prompt, and how many of their tokens it holds."""
    shared = min(shared_length(min(prompts), max(prompts)), min(map(len, prompts)) - 1)
    if len(prompts) == 1 or shared < SHARED_FROM:
        return DynamicCache(), 0
    cache = read_prefix(model, prompts[0][:shared])
    cache.batch_repeat_interleave(len(prompts))
    return cache, shared


def _batches(
    chosen: list[int], prompts: Sequence[Sequence[int]], limits: Sequence[int]
) -> Iterator[list[int]]:
    """Rows of like length, few enough for their keys and values to fit in memory."""
    rows: list[int] = []
    for row in sorted(chosen, key=lambda row: len(prompts[row])):
        tokens = (len(rows) + 1) * (len(prompts[row]) + limits[row])
        if rows and (len(rows) == generation_rows() or tokens > generation_tokens()):
            yield rows
            rows = []
        rows.append(row)
    if rows:
        yield rows


def _next_logits(model: PreTrainedModel, ids: Tensor, attended: Tensor, cache: Cache) -> Tensor:
    # Given a padding mask, transformers would read it back from the device at every step.
    visible = attended[:, None].expand(-1, ids.shape[1], -1).tril(attended.shape[1] - ids.shape[1])
    output = model(
        input_ids=ids,
        attention_mask=attention_mask(model, visible),
        position_ids=(attended.cumsum(1) - 1).clamp_min(0)[:, -ids.shape[1] :],
        # A slice would have torch copy a frozen head once for each row.
        logits_to_keep=torch.arange(ids.shape[1] - 1, ids.shape[1], device=ids.device),
        **cache_inputs(model, cache),
    )
    logits: Tensor = output.logits[:, 0]
    return logits


def _left_padded(prompts: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    width = max(map(len, prompts))
    ids = [[0] * (width - len(prompt)) + list(prompt) for prompt in prompts]
    attended = [[False] * (width - len(prompt)) + [True] * len(prompt) for prompt in prompts]
    return to_device(ids, device), to_device(attended, device)
