"""Finds out whether a model gives its own results in a packed batch."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError, first_line
from unspan.core.seeds import generator
from unspan.core.tokens import Tokens
from unspan.models.batches import PACKED, PLAIN, Batch, Packing, pack, to_device
from unspan.models.calls import at_least_fp32, batch_logits, plain_inputs, read_prefix
from unspan.models.shapes import max_length, reach, vocabulary

# The most that logits may differ by, beside their spread. Rounding alone stays far below it.
TOLERANCE, HALF_TOLERANCE = 1e-4, 0.03
PLAIN_SLACK = 10  # multiplies that where a miss means a refusal, and not only slower batches
WIDEST_GAP = 1024  # tokens that the probe puts between a text's start and its rest
SHARED = 4  # tokens that the probe's texts start with

# What a model's code raises when it is given arguments that it was not written for.
UNSUPPORTED = (AttributeError, IndexError, KeyError, RuntimeError, TypeError, ValueError)
_FOUND = "_unspan_packing"


def micro_batches(
    model: PreTrainedModel,
    sequences: Sequence[Tokens],
    share: bool = True,
    attached: Collection[int] = (),
    size: float = 1.0,
) -> Iterator[Batch]:
    """`pack`, in the way that suits the model."""
    return pack(sequences, model.device, share, attached, packing_of(model), size)


def packing_of(model: PreTrainedModel) -> Packing:
    """The first call runs the model, so it must come before any hook is set."""
    if model.device.type == "meta":  # without weights there is nothing to compare
        return Packing(reach=reach(model.config))
    if not hasattr(model, _FOUND):
        with torch.no_grad(), torch.autocast(model.device.type, enabled=False):
            setattr(model, _FOUND, _probe(model))
    found: Packing = getattr(model, _FOUND)
    return found


def _probe(model: PreTrainedModel) -> Packing:
    limit, size = reach(model.config), vocabulary(model.config)
    tolerance = TOLERANCE if model.dtype.itemsize > 2 else HALF_TOLERANCE
    ids = generator("packing").integers(size // 8, size // 2, WIDEST_GAP).tolist()
    starts = ids[:8], ids[:SHARED] + ids[8:15], ids[15:21]
    texts = [Tokens(tuple(own[: max_length(model.config)]), 1) for own in starts]
    name = model.name_or_path or "The model"
    try:
        alone = [_alone(model, text) for text in texts]
        padded = _logits(model, next(_together(model, texts, PLAIN)))
    except UNSUPPORTED as error:
        raise UnspanError(
            f"{name} does not turn token ids alone into logits ({first_line(error)}). "
            "Name a causal language model."
        ) from error
    if differ(padded, alone, PLAIN_SLACK * tolerance):
        raise UnspanError(
            f"In {name}, a token's logits depend on later tokens or on the other texts of a "
            "batch. Name a causal language model."
        )
    # Some models count a window in places of the row, and not by positions.
    gap = [Tokens(tuple(ids[::-1][:limit]), limit - 1)] if limit <= WIDEST_GAP else []
    with suppress(*UNSUPPORTED):
        packed = _logits(model, next(_together(model, [texts[0], *gap, *texts[1:]], PACKED)))
        packed = [packed[0], *packed[-2:]]
        rests = [Tokens(text.ids[SHARED:], 1) for text in texts[:2]]
        batch, prefix = next(_together(model, rests, PACKED)), read_prefix(model, ids[:SHARED])
        continued = batch_logits(model, batch, prefix=prefix)[batch.predictor_of]
        expected = [*alone, *(logits[SHARED:] for logits in alone[:2])]
        if not differ([*packed, continued], expected, tolerance):
            return Packing(reach=limit)
    return replace(PLAIN, reach=limit)


def _together(model: PreTrainedModel, texts: Sequence[Tokens], packing: Packing) -> Iterator[Batch]:
    return pack(texts, model.device, attached=range(len(texts)), packing=packing)


def _alone(model: PreTrainedModel, text: Tokens) -> Tensor:
    output = model(**plain_inputs(to_device([text.ids], model.device)))
    return at_least_fp32(output.logits[0, :-1])


def _logits(model: PreTrainedModel, batch: Batch) -> list[Tensor]:
    return list(batch_logits(model, batch)[batch.predictor_of].split(batch.target_counts))


def differ(found: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float) -> bool:
    """A model may rule tokens out with a huge logit. Broken weights are reported elsewhere."""
    ours, theirs = (
        torch.cat([*rows]).log_softmax(-1).clamp_min(-100) for rows in (found, expected)
    )
    return bool((ours - theirs).square().mean().sqrt() > tolerance * theirs.std())
