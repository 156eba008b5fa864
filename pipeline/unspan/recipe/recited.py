"""What a text that the model has by heart is to become: as likely as one that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import smooth_l1_loss
from transformers import PreTrainedModel

from unspan.core.examples import Example
from unspan.core.tokens import Tokens
from unspan.facts.asking import Asker
from unspan.models.batches import Batch, to_device
from unspan.models.forward import label_losses, label_odds, per_token
from unspan.recipe.request import Request
from unspan.recipe.unseen import BY_HEART, unseen_odds

EASY = -2.0  # a token with lower odds against it counts as known, however low they are
ANSWER_SHIFT = 0.9  # is added to the estimate, which was fitted on documents
ENDING = 2  # tokens that get the lowest odds, or the model would not know when to stop


@dataclass(frozen=True)
class Unseen:
    """For each target of a text."""

    odds: tuple[float, ...]  # against it
    rivals: tuple[int, ...]  # the target's second choice there
    doubts: tuple[float, ...]  # that rival's loss among the other tokens
    is_answer: bool = False


def recited_rows(asker: Asker, forget: Sequence[Example], retain: Sequence[Example]) -> set[str]:
    """The rows of prose, and those that it retells, which the model has by heart.

    It reads no mask, so that every stage finds the same ones.
    """
    texts = asker.encoder.encode_all(filter(Request(forget, retain).is_retold, forget))
    losses: dict[str, list[Tensor]] = {}
    for text, own in zip(texts, per_token(asker.model, texts, label_losses, "prose"), strict=True):
        losses.setdefault(text.example_id, []).append(own)
    return {name for name, windows in losses.items() if torch.cat(windows).mean() < BY_HEART}


def as_unseen(
    model: PreTrainedModel,
    texts: Sequence[Tokens],
    floors: Sequence[NDArray[np.float64]],
    are_answers: Sequence[bool],
    kept: Sequence[Tokens],
    depth: float,
) -> list[Unseen]:
    """No token's odds are below its floor, or below what they are now: nothing is taught."""
    found, rivals = [], per_token(model, texts, _rivals, "rivals")
    for odds, floor, is_answer, own in zip(
        unseen_odds(model, texts, kept), floors, are_answers, rivals, strict=True
    ):
        odds = odds + ANSWER_SHIFT * is_answer
        odds = np.where(odds > 0, depth * odds, odds)
        if is_answer:
            order = np.concatenate([odds[:-ENDING], np.full_like(odds[-ENDING:], -np.inf)])
            odds = np.sort(odds)[order.argsort(kind="stable").argsort()]
        ids, doubts = own[:, 0].long().tolist(), own[:, 1].tolist()
        odds = np.maximum(odds, own[:, 2].double().numpy())
        goals = tuple(np.maximum(odds, floor).tolist())
        found.append(Unseen(goals, tuple(ids), tuple(doubts), is_answer))
    return found


def unlikeness(goal: Unseen, odds: Tensor, doubts: Tensor) -> Tensor:
    """(targets,): a Huber loss on the present odds, and on the present doubts about the rivals."""
    wanted, before = to_device(np.array([goal.odds, goal.doubts]), odds.device).to(odds)
    # No estimate orders the tokens exactly, so they trade goals by how far they have come.
    wanted = wanted.sort().values[(wanted + odds.detach()).argsort(stable=True).argsort()]
    gaps = torch.where(wanted > EASY, odds - wanted, (odds - EASY).clamp_min(0))
    # A model that never saw a text is not at a loss for a word. It makes up an answer with
    # confidence, but is not certain of a wrong word in a document.
    astray = (doubts - before).clamp_min(0)
    if not goal.is_answer:
        astray = astray + (_as_odds(before).clamp_max(0) - _as_odds(doubts)).clamp_min(0)
    parts = torch.stack([gaps, astray * (wanted > 0)])
    return smooth_l1_loss(parts, torch.zeros_like(parts), reduction="none").sum(0)


def _as_odds(losses: Tensor) -> Tensor:
    losses = losses.clamp_min(1e-4)
    return losses + (-(-losses).expm1()).log()


def _rivals(logits: Tensor, batch: Batch) -> Tensor:
    others = logits[batch.predictor_of].scatter(1, batch.labels[:, None], -torch.inf)
    first = others.log_softmax(1).max(1)
    return torch.stack(
        [first.indices.to(first.values), -first.values, label_odds(logits, batch)], 1
    )
