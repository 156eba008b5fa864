"""One run: a forget objective on the masked tokens, plus a retain term (Eq. 1 and 2)."""

import copy
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.core.seeds import generator
from unspan.core.tokens import Encoded, TokenValues, filled
from unspan.models.batches import pack
from unspan.models.forward import teacher_force, token_losses
from unspan.storage.history import History
from unspan.storage.snapshots import Snapshots
from unspan.training.loop import StepLosses, autocast, master_weights, train
from unspan.training.terms import kl_term, nll_term
from unspan.unlearning.objectives import OBJECTIVES, divisor
from unspan.unlearning.settings import RunSettings


def unlearn(
    model: PreTrainedModel,
    forget: Sequence[Encoded],
    mask: Sequence[TokenValues],
    retain: Sequence[Encoded],
    settings: RunSettings,
    seed: int,
    snapshots: Snapshots | None = None,
) -> History:
    _check_mask(forget, mask, settings.selector)
    weights = {row.example_id: row.values for row in mask}
    masks = [weights[e.example_id][e.first : e.first + len(e.ranges)] for e in forget]
    losses = step_losses(model, forget, masks, retain, settings, seed)
    return train(model, len(forget), losses, settings, seed, snapshots)


def step_losses(
    model: PreTrainedModel,
    forget: Sequence[Encoded],
    masks: Sequence[Sequence[float]],
    retain: Sequence[Encoded],
    settings: RunSettings,
    seed: int,
) -> StepLosses:
    """The run's losses, measured against the model as it is at this call."""
    master_weights(model)
    # The forget term needs only these numbers of the old model. KL needs whole distributions,
    # which are too large to keep, and so a frozen copy.
    with autocast(model, settings):
        before, _ = teacher_force(model, forget, "reference losses")
    frozen = copy.deepcopy(model).requires_grad_(False) if settings.retain == "kl" else None
    weights = [torch.tensor(mask, device=model.device) for mask in masks]
    term = OBJECTIVES[settings.objective].term

    def forget_parts(indices: list[int]) -> Iterator[Tensor]:
        chosen = [index for index in indices if any(masks[index])]
        count = divisor([masks[index] for index in chosen], settings)
        for batch in pack([forget[index] for index in chosen], model.device):
            with autocast(model, settings):
                now = token_losses(model, batch).split(batch.target_counts)
            shares = [
                term(losses, before[index], weights[index], settings)
                for index, losses in zip(chosen[batch.members], now, strict=True)
            ]
            yield torch.stack(shares).sum() / count

    def retain_parts(epoch: int, indices: list[int]) -> Iterator[Tensor]:
        paired = [retain[partner(forget[i].key, epoch, len(retain), seed)] for i in indices]
        if frozen is not None:
            return kl_term(model, frozen, paired, settings)
        return nll_term(model, paired, settings)

    def losses(epoch: int, indices: list[int]) -> Iterator[tuple[str, Tensor]]:
        for part in forget_parts(indices):
            yield "forget", part
        if settings.retain != "none":
            for part in retain_parts(epoch, indices):
                yield "retain", settings.retain_weight * part

    return losses


def partner(key: str, epoch: int, retain_count: int, seed: int) -> int:
    """The retain example that goes with a forget example in one epoch."""
    return int(generator("partner", seed, epoch, key).integers(retain_count))


def _check_mask(forget: Sequence[Encoded], mask: Sequence[TokenValues], selector: str) -> None:
    expected = [(row.example_id, row.ranges) for row in filled(forget, 0)]
    if expected != [(row.example_id, row.ranges) for row in mask]:
        raise UnspanError(
            f"The mask {selector!r} does not fit the forget set's tokens: it was made from other "
            "texts or under another tokenizer. Delete it and rebuild it with `dvc repro`."
        )
    if not any(any(row.values) for row in mask):
        raise UnspanError(
            f"The mask {selector!r} selects no token, so nothing would be forgotten. "
            "Loosen its threshold, such as span.tau, or give the run another selector."
        )
