"""A step's loss is a sum of terms, each over some texts. One pass serves all the terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.tokens import Encoded, Tokens
from unspan.models.batches import Batch
from unspan.models.packing import micro_batches


@dataclass(frozen=True)
class Prediction:
    """What the model makes of those of a term's texts that are in one micro-batch."""

    texts: list[int]  # their places in the term
    losses: Sequence[Tensor]  # for each text, (targets,)
    log_probs: Tensor  # (predictors, vocabulary)
    predictor_of: Tensor  # (targets,): the row of `log_probs` that predicts each of their targets
    labels: Tensor  # (targets,)
    hidden: Mapping[int, Tensor]  # for each of the term's layers, (predictors, hidden)


@dataclass(frozen=True)
class Term:
    """`loss` divides by the whole step's count, so its sum does not depend on micro-batches."""

    name: str
    texts: Sequence[Tokens]
    loss: Callable[[Prediction], Tensor]
    layers: Sequence[int] = ()  # the blocks whose hidden states `loss` reads
    together: int = 1  # this many texts in a row always reach `loss` in one call


# Given an epoch and a step's example indices, the terms of that step's loss.
StepTerms = Callable[[int, list[int]], list[Term]]
# Given a name, texts to keep and a weight.
RetainTerm = Callable[[str, Sequence[Encoded], float], Term]


@dataclass(frozen=True)
class Part:
    """One micro-batch of a step."""

    batch: Batch
    owners: list[tuple[Term, int]]  # for each member, its term and its place there

    @property
    def layers(self) -> set[int]:
        return {layer for term, _ in self.owners for layer in term.layers}

    def losses(self, logits: Tensor, hidden: Mapping[int, Tensor]) -> dict[str, Tensor]:
        """By the terms' names. Terms of one name add up."""
        batch, log_probs = self.batch, logits.log_softmax(-1)
        losses = (-log_probs[batch.predictor_of, batch.labels]).split(batch.target_counts)
        predictors = batch.predictor_of.split(batch.target_counts)
        labels = batch.labels.split(batch.target_counts)
        rows = zip(self.owners, losses, predictors, labels, strict=True)
        found: dict[str, Tensor] = {}
        for _, group in groupby(rows, key=lambda row: id(row[0][0])):
            owners, theirs, at, ids = zip(*group, strict=True)
            term, places = owners[0][0], [place for _, place in owners]
            seen = Prediction(places, theirs, log_probs, torch.cat(at), torch.cat(ids), hidden)
            found[term.name] = found.get(term.name, 0) + term.loss(seen)
        return found


def split_step(terms: Sequence[Term], model: PreTrainedModel) -> list[Part]:
    """This process's share of each term's texts, in micro-batches."""
    owners = [
        (term, first + offset)
        for term in terms
        for first in processes.share(range(0, len(term.texts), term.together))
        for offset in range(term.together)
    ]
    texts = [term.texts[place] for term, place in owners]
    attached = {index for index, (term, place) in enumerate(owners) if place % term.together}
    batches = micro_batches(model, texts, attached=attached)
    return [Part(batch, owners[batch.members]) for batch in batches]


def nll_term(name: str, texts: Sequence[Tokens], weight: float = 1.0) -> Term:
    """The mean loss over the texts' target tokens."""
    count = sum(len(text.targets) for text in texts)
    return Term(name, texts, lambda seen: weight * torch.cat(list(seen.losses)).sum() / count)
