"""The losses that the model has on text which it never saw, found without any such text.

The model's own samples are too easy for it, and those at a high temperature too hard. The files
say which temperature is right. A forget text holds a known share of token pairs that the retain
texts lack. A sample with the same share of pairs that both files lack is as unfamiliar to this
model as the forget text would be to a retrained one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core import processes
from unspan.core.grams import Gram, grams, new_grams
from unspan.core.seeds import generator
from unspan.core.tokens import Tokens
from unspan.models.forward import draw_tokens, label_losses, per_token
from unspan.models.generation import decode
from unspan.models.shapes import vocabulary

SAMPLES = 64
SAMPLE_TOKENS = 128
RECITED = 4  # tokens in a row that only a forget text has
TEMPERATURES = (1.0, 3.0)
HALVINGS = 4
QUANTILES = (np.arange(200) + 0.5) / 200


@dataclass(frozen=True)
class Trial:
    samples: list[Tokens]
    counted: NDArray[np.bool_]  # for each of their targets: it was not recited
    share: float  # of new pairs, among those


def unseen_losses(
    model: PreTrainedModel, forget: Sequence[Tokens], retain: Sequence[Tokens], seed: int
) -> NDArray[np.float64]:
    """The QUANTILES of a token's loss."""
    openings = [Tokens(t.ids[: t.prompt_length + SAMPLE_TOKENS], t.prompt_length) for t in forget]
    goal = float(new_grams(openings, grams(retain, 2), 2).mean())
    known = grams([*forget, *retain], 2)
    private = grams(forget, RECITED) - grams(retain, RECITED)
    order = generator("unseen rows", seed).permutation(len(forget)).tolist()
    chosen = [openings[index] for index in islice(cycle(order), SAMPLES)]
    ends = {text.ids[-1] for text in forget if text.prompt_length > 1}

    (low, high), nearest = TEMPERATURES, {}
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        trial = judge(_sample(model, chosen, middle, ends, seed), known, private)
        nearest[trial.share < goal] = trial
        low, high = (middle, high) if trial.share < goal else (low, middle)
    trials = [trial for trial in nearest.values() if trial.counted.any()]
    if not trials:  # it recites at any temperature, so nothing is known of what else it would say
        return np.full(len(QUANTILES), np.log(vocabulary(model.config)))
    # Of two trials, the nearer counts for more: this interpolates between them.
    closeness = [1 / max(abs(trial.share - goal), 1e-9) for trial in trials]
    return np.average([_quantiles(model, trial) for trial in trials], 0, closeness)


def judge(samples: list[Tokens], known: set[Gram], private: set[Gram]) -> Trial:
    """A recited token tells nothing about unseen text. One that is copied from a prompt does."""
    recited = ~new_grams(samples, private, RECITED) & new_grams(samples, set(), RECITED)
    new = new_grams(samples, known, 2)[~recited]
    return Trial(samples, ~recited, float(new.sum() / max(len(new), 1)))


def _sample(
    model: PreTrainedModel, texts: Sequence[Tokens], temperature: float, ends: set[int], seed: int
) -> list[Tokens]:
    """What the model writes in place of each text's targets."""

    def work(mine: list[int]) -> list[Tokens]:
        prompts = [texts[index].ids[: texts[index].prompt_length] for index in mine]
        draws = np.array([generator("unseen", seed, i).random(SAMPLE_TOKENS) for i in mine])

        def pick(logits: Tensor, rows: list[int], step: int) -> Tensor:
            return draw_tokens(logits / temperature, draws[rows, step])

        written = dict(decode(model, prompts, [len(texts[i].targets) for i in mine], ends, pick))
        return [Tokens((*ids, *written[row]), len(ids)) for row, ids in enumerate(prompts)]

    return processes.parallel_map(work, range(len(texts)))


def _quantiles(model: PreTrainedModel, trial: Trial) -> NDArray[np.float64]:
    losses = np.concatenate(per_token(model, trial.samples, label_losses, "unseen losses"))
    return np.quantile(losses[trial.counted].astype(np.float64), QUANTILES)
