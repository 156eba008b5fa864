"""Greedy decoding.

`generate` would apply a checkpoint's own sampling settings, such as a repetition penalty, and would
carry finished rows along until the longest answer ends.
"""

from collections.abc import Collection, Sequence

import torch
from transformers import DynamicCache, PreTrainedModel

from unspan.core.progress import progress
from unspan.models.forward import cache_inputs
from unspan.models.speed import generation_rows


@torch.no_grad()
def greedy(
    model: PreTrainedModel,
    prompts: Sequence[Sequence[int]],
    limits: Sequence[int],
    stop_ids: Collection[int],
) -> list[list[int]]:
    """Each prompt's continuation, of at most its limit and without the token that stopped it."""
    order = sorted(range(len(prompts)), key=lambda row: len(prompts[row]))
    answers: list[list[int]] = [[] for _ in prompts]
    size = generation_rows()
    with progress("answers", len(prompts)) as bar:
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            ids, attended = _left_padded([prompts[row] for row in rows], model.device)
            cache = DynamicCache(config=model.config)
            while rows:
                output = model(
                    input_ids=ids,
                    attention_mask=attended,
                    position_ids=(attended.cumsum(1) - 1).clamp_min(0)[:, -ids.shape[1] :],
                    logits_to_keep=1,
                    **cache_inputs(model, cache),
                )
                ids = output.logits.argmax(-1)
                going = []
                for slot, (row, token) in enumerate(zip(rows, ids[:, 0].tolist(), strict=True)):
                    if token not in stop_ids:
                        answers[row].append(token)
                        if len(answers[row]) < limits[row]:
                            going.append(slot)
                if len(going) < len(rows):
                    bar.update(len(rows) - len(going))
                    kept = torch.tensor(going, dtype=torch.long, device=model.device)
                    cache.batch_select_indices(kept)
                    rows, ids, attended = [rows[slot] for slot in going], ids[kept], attended[kept]
                attended = torch.nn.functional.pad(attended, (0, 1), value=1)
    return answers


def _left_padded(
    prompts: Sequence[Sequence[int]], device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    width = max(map(len, prompts))
    ids = [[0] * (width - len(prompt)) + list(prompt) for prompt in prompts]
    attended = [[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts]
    return torch.tensor(ids, device=device), torch.tensor(attended, device=device)
