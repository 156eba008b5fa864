"""The distributions of the model before unlearning, without a second model.

They are too large to keep, but the output head's inputs are not, and the head turns those back
into them.
"""

import copy
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.core.processes import progress
from unspan.core.settings import Dtype
from unspan.core.tensors import DiskTensors
from unspan.core.tokens import Encoded
from unspan.models.calls import at_least_fp32, at_predictors, autocast, batch_logits
from unspan.models.footprint import Footprint
from unspan.models.packing import micro_batches
from unspan.models.shapes import text_part
from unspan.training.terms import Prediction, Term


def reference_bytes(size: Footprint) -> float:
    """The head's copy, and the distributions of a micro-batch."""
    return size.logits * (size.hidden / 4 + 2 * size.targets)


class Reference:
    def __init__(self, model: PreTrainedModel, dtype: Dtype, store: DiskTensors) -> None:
        self.model, self.dtype, self.store, self.device = model, dtype, store, model.device
        self.head = copy.deepcopy(model.get_output_embeddings()).requires_grad_(False)
        if dtype == "bfloat16":  # as autocast would round it
            self.head.bfloat16()

    @torch.no_grad()
    def read(self, texts: Sequence[Encoded]) -> None:
        seen: list[Tensor] = []
        hook = self.model.get_output_embeddings().register_forward_hook(
            lambda _, inputs, output: seen.extend([inputs[0], output])
        )
        with hook, autocast(self.model, self.dtype), progress("reference", len(texts)) as bar:
            for batch in micro_batches(self.model, texts):
                logits = batch_logits(self.model, batch)
                written, read = (at_predictors(seen.pop(), batch) for _ in range(2))
                if not torch.allclose(logits, self._logits(written), atol=1e-6, equal_nan=True):
                    raise UnspanError(
                        "This model's code changes the logits after its output head in a way that "
                        "`retain: kl` cannot follow. Use `retain: nll`, and no `objective: undial`."
                    )
                states = read[batch.predictor_of].cpu().split(batch.target_counts)
                for text, state in zip(texts[batch.members], states, strict=True):
                    self.store.put(text.key, state)
                bar.update(len(batch))

    @torch.no_grad()
    def log_probs(self, texts: Iterable[Encoded]) -> Tensor:
        """(targets, vocabulary), of texts that were read."""
        states = torch.cat([self.store.get(text.key, self.device) for text in texts])
        with autocast(self.model, self.dtype):
            return self._logits(self.head(states)).log_softmax(-1)

    def _logits(self, written: Tensor) -> Tensor:
        """Granite and Cohere scale what the head writes, and Gemma caps it."""
        config = text_part(self.model.config)
        if divisor := getattr(config, "logits_scaling", None):
            written = written / divisor
        for key in ("logit_scale", "lm_head_multiplier"):
            written = written * factor if (factor := getattr(config, key, None)) else written
        for key in ("final_logit_softcapping", "logits_soft_cap"):
            written = (
                (written / cap).tanh() * cap if (cap := getattr(config, key, None)) else written
            )
        return at_least_fp32(written)

    def kl_term(self, name: str, texts: Sequence[Encoded], weight: float) -> Term:
        """The mean of KL(reference ‖ model) over the texts' target positions."""
        count = sum(len(text.targets) for text in texts)

        def loss(seen: Prediction) -> Tensor:
            before = self.log_probs(texts[place] for place in seen.texts)
            return (
                weight * (before.exp() * (before - seen.log_probs[seen.predictor_of])).sum() / count
            )

        return Term(name, texts, loss)
