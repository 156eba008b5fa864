"""How far a run's next-token distributions are from the target's."""

import math
from collections.abc import Sequence
from functools import partial

from torch import Tensor

from unspan.core.tokens import Tokens
from unspan.models.asking import Asker
from unspan.models.forward import likeliest, per_token
from unspan.verdict.records import Distribution, Probe

CHOICES = 16  # tokens that stand for a distribution, beside one bucket for the rest


def distributions(
    asker: Asker, probes: Sequence[Probe], answers: Sequence[Sequence[int]]
) -> list[Distribution]:
    """Along each answer, which must have a token."""
    prompts = [asker.room(probe)[0] for probe in probes]
    texts = [Tokens((*a, *b), len(a)) for a, b in zip(prompts, answers, strict=True)]
    rows = (
        per_token(asker.model, texts, partial(likeliest, count=CHOICES), "distributions")
        if texts
        else []
    )
    return [
        Distribution(list(ids), row[:, 1].long().tolist(), _rounded(row[:, 0]))
        for ids, row in zip(answers, rows, strict=True)
    ]


def drift(target: Distribution, run: Distribution) -> float:
    """The mean KL(target ‖ run) of a token, over the choices that both list and the rest as one.

    Merging choices can only lower a KL. The target's first choice always counts by itself: where
    the run does not list it, it is no likelier than the run's last.
    """
    total = 0.0
    sides = zip(
        target.choices, target.log_probabilities, run.choices, run.log_probabilities, strict=True
    )
    for our_ids, ours, their_ids, theirs in sides:
        listed = {our_ids[0]: min(theirs)} | dict(zip(their_ids, theirs, strict=True))
        pairs = [(p, listed[i]) for i, p in zip(our_ids, ours, strict=True) if i in listed]
        p_rest, q_rest = (max(1 - sum(map(math.exp, s)), 1e-4) for s in zip(*pairs, strict=True))
        total += sum(math.exp(p) * (p - q) for p, q in pairs) + p_rest * math.log(p_rest / q_rest)
    return max(total / len(target.ids), 0.0)


def _rounded(values: Tensor) -> list[list[float]]:
    found: list[list[float]] = values.double().clamp_min(-99).round(decimals=5).tolist()
    return found
