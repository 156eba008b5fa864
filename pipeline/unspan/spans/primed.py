"""What both samplers start from: a model, and the few-shot prompt in its tokens."""

from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.models.encoding import Encoder
from unspan.spans import prompt
from unspan.spans.settings import SpanSettings


class Primed:
    def __init__(self, model: PreTrainedModel, encoder: Encoder, settings: SpanSettings) -> None:
        self.model = model
        self.encoder = encoder
        self.k = settings.k
        self.settings = settings.sampler
        self.shots = encoder.start_ids + encoder.raw_ids([prompt.SHOTS])[0]
        self.require_room(0)

    def require_room(self, length: int) -> None:
        """For `length` tokens after the shots."""
        if len(self.shots) + length > self.encoder.max_length:
            raise UnspanError(
                f"The span sampler's prompt takes {len(self.shots) + length} tokens, and the model "
                f"reads at most {self.encoder.max_length}. Use a model with a longer context."
            )
