"""A step's loss is a sum of terms, each over some texts. One pass serves all the terms."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from unspan.core import processes
from unspan.core.tokens import Tokens
from unspan.models.batches import Batch, pack


@dataclass(frozen=True)
class Prediction:
    """What the model makes of those of a term's texts that are in one micro-batch."""

    texts: list[int]  # their places in the term
    losses: Sequence[Tensor]  # for each text, (targets,)
    log_probs: Tensor  # (sites, vocabulary)
    site_of: Tensor  # (targets,): the row of `log_probs` that predicts each of their targets
    labels: Tensor  # (targets,)


@dataclass(frozen=True)
class Term:
    """`loss` divides by the whole step's count, so its sum does not depend on micro-batches."""

    name: str
    texts: Sequence[Tokens]
    loss: Callable[[Prediction], Tensor]


@dataclass(frozen=True)
class Part:
    """One micro-batch of a step."""

    batch: Batch
    owners: list[tuple[Term, int]]  # for each member, its term and its place there

    def losses(self, logits: Tensor) -> Iterator[tuple[str, Tensor]]:
        batch, log_probs = self.batch, logits.log_softmax(-1)
        losses = (-log_probs[batch.site_of, batch.labels]).split(batch.target_counts)
        sites = batch.site_of.split(batch.target_counts)
        labels = batch.labels.split(batch.target_counts)
        rows = zip(self.owners, losses, sites, labels, strict=True)
        for name, group in groupby(rows, key=lambda row: row[0][0].name):
            owners, theirs, at, ids = zip(*group, strict=True)
            term, places = owners[0][0], [place for _, place in owners]
            seen = Prediction(places, theirs, log_probs, torch.cat(at), torch.cat(ids))
            yield name, term.loss(seen)


def split_step(terms: Sequence[Term], device: torch.device) -> list[Part]:
    """This process's share of each term's texts, in micro-batches."""
    owners = [(term, place) for term in terms for place in processes.share(range(len(term.texts)))]
    texts = [term.texts[place] for term, place in owners]
    return [Part(batch, owners[batch.members]) for batch in pack(texts, device)]


def nll_term(name: str, texts: Sequence[Tokens], weight: float = 1.0) -> Term:
    """The mean loss over the texts' target tokens."""
    count = sum(len(text.targets) for text in texts)
    return Term(name, texts, lambda seen: weight * torch.cat(list(seen.losses)).sum() / count)
