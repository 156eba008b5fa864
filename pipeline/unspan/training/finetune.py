"""Teaching a model the examples."""

from collections.abc import Sequence

from transformers import PreTrainedModel

from unspan.core.tokens import Tokens
from unspan.storage.history import History
from unspan.storage.snapshots import Snapshots
from unspan.training.loop import train
from unspan.training.settings import TrainingSettings
from unspan.training.terms import Term, nll_term


def finetune(
    model: PreTrainedModel,
    examples: Sequence[Tokens],
    settings: TrainingSettings,
    seed: int,
    snapshots: Snapshots | None = None,
) -> History:
    def terms(_: int, indices: list[int]) -> list[Term]:
        return [nll_term("training", [examples[index] for index in indices])]

    return train(model, len(examples), terms, settings, seed, snapshots)
