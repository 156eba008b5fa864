"""One run: a forget objective on the masked tokens, plus a retain term (Eq. 1 and 2)."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.errors import UnspanError
from unspan.core.seeds import generator
from unspan.core.tokens import Encoded, TokenValues, filled, split_windows
from unspan.models.batches import send
from unspan.models.footprint import Footprint
from unspan.models.forward import autocast, label_losses, per_token
from unspan.storage.history import History, mean_gap
from unspan.storage.snapshots import Snapshots
from unspan.storage.spill import spilling
from unspan.training.loop import StepTerms, master_weights, train
from unspan.training.schedule import plan_steps
from unspan.training.terms import Prediction, Term, nll_term
from unspan.unlearning.level import level_term
from unspan.unlearning.objectives import OBJECTIVES, divisor
from unspan.unlearning.reference import Reference, reference_bytes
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
    with step_terms(model, forget, split_windows(forget, mask), retain, settings, seed) as terms:
        held = partial(term_bytes, settings)
        arrived = partial(_arrived, settings.tolerance) if settings.objective == "level" else None
        return train(model, len(forget), terms, settings, seed, snapshots, held, arrived)


def term_bytes(settings: RunSettings, size: Footprint) -> float:
    """The memory that a run's terms hold. Log-odds take two more copies of the logits."""
    odds = 2 * size.logits * size.targets if settings.objective == "level" else 0
    return reference_bytes(settings, size) + odds


def _arrived(tolerance: float, epoch: History) -> bool:
    return mean_gap(epoch) < tolerance


@contextmanager
def step_terms(
    model: PreTrainedModel,
    forget: Sequence[Encoded],
    masks: Sequence[Sequence[float]],
    retain: Sequence[Encoded],
    settings: RunSettings,
    seed: int,
) -> Iterator[StepTerms]:
    """The run's terms, measured against the model as it is at this call."""
    master_weights(model)
    if settings.objective == "level":
        forget_term = level_term(model, forget, masks, retain, settings, seed)
    else:
        forget_term = _forget_term(model, forget, masks, settings)

    def paired(epoch: int, indices: list[int]) -> list[Encoded]:
        return [retain[partner(forget[i].key, epoch, len(retain), seed)] for i in indices]

    def terms(epoch: int, indices: list[int]) -> list[Term]:
        if settings.retain == "none":
            return [forget_term(indices)]
        kept = retain_term("retain", paired(epoch, indices), settings.retain_weight)
        return [forget_term(indices), kept]

    with spilling() as spill:
        retain_term: Callable[[str, Sequence[Encoded], float], Term] = nll_term
        if settings.retain == "kl":
            steps = plan_steps(len(forget), settings, seed)
            mine = {t.key: t for s in steps for t in processes.share(paired(s.epoch, s.indices))}
            reference = Reference(model, settings.compute_dtype, spill)
            reference.read(list(mine.values()))
            retain_term = reference.kl_term
        yield terms


def _forget_term(
    model: PreTrainedModel,
    forget: Sequence[Encoded],
    masks: Sequence[Sequence[float]],
    settings: RunSettings,
) -> Callable[[list[int]], Term]:
    """It needs only each token's loss under the old model."""
    on, objective = model.device, OBJECTIVES[settings.objective].term
    with autocast(model, settings.compute_dtype):
        before = per_token(model, forget, label_losses, "reference losses")

    def term(indices: list[int]) -> Term:
        chosen = [index for index in indices if any(masks[index])]
        count = divisor([masks[index] for index in chosen], settings)

        def loss(seen: Prediction) -> Tensor:
            shares = [
                objective(now, send(before[i], on), send(masks[i], on).to(now.dtype), settings)
                for i, now in zip((chosen[place] for place in seen.texts), seen.losses, strict=True)
            ]
            return torch.stack(shares).sum() / count

        return Term("forget", [forget[index] for index in chosen], loss)

    return term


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
