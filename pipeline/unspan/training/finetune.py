"""Teaching a model the examples."""

from collections.abc import Iterator, Sequence

from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.tokens import Tokens
from unspan.storage.history import History
from unspan.storage.snapshots import Snapshots
from unspan.training.loop import train
from unspan.training.settings import TrainingSettings
from unspan.training.terms import nll_term


def finetune(
    model: PreTrainedModel,
    examples: Sequence[Tokens],
    settings: TrainingSettings,
    seed: int,
    snapshots: Snapshots | None = None,
) -> History:
    def losses(_: int, indices: list[int]) -> Iterator[tuple[str, Tensor]]:
        for part in nll_term(model, [examples[index] for index in indices], settings):
            yield "training", part

    return train(model, len(examples), losses, settings, seed, snapshots)
