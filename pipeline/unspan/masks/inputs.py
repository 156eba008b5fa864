"""What a mask or a scorer works with. Each part is loaded only if it is asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.examples import Example
from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.facts.background import Background
from unspan.models.encoding import Encoder, Texts
from unspan.models.forward import label_losses, per_token

# The paper's v by parameter name, and the dtype of the passes that it was found with.
Direction = tuple[Mapping[str, Tensor], Dtype]


@dataclass(frozen=True)
class MaskInputs:
    name: str  # of the entry in params.yaml, such as baselines.seul
    encoder: Encoder
    forget_examples: Sequence[Example]
    retain_examples: Sequence[Example]
    seed: int
    load_model: Callable[[], PreTrainedModel]
    background: Background = field(default_factory=Background)
    find_direction: Callable[[PreTrainedModel], Direction] | None = None  # for `influence` only

    @cached_property
    def model(self) -> PreTrainedModel:
        """The target, in fp32."""
        return self.load_model()

    @cached_property
    def forget(self) -> Texts:
        return Texts(self.encoder, self.forget_examples)

    @cached_property
    def retain(self) -> Texts:
        return Texts(self.encoder, self.retain_examples)

    def losses(self, texts: Sequence[Tokens]) -> list[list[float]]:
        """For each text, the target's loss on each of its target tokens."""
        return [row.tolist() for row in per_token(self.model, texts, label_losses, "losses")]
