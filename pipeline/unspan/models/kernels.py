"""Which of its implementations of attention and of experts a model runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from transformers import PreTrainedModel

from unspan.models.shapes import text_part


def usual_attention(model: PreTrainedModel) -> str:
    """Both obey a packed batch's mask. The fused one would leave out a cap on the scores."""
    is_capped = getattr(text_part(model.config), "attn_logit_softcapping", None)
    return "sdpa" if model._supports_sdpa and not is_capped else "eager"


@contextmanager
def using_attention(model: PreTrainedModel, implementation: str) -> Iterator[None]:
    before = model.config._attn_implementation
    model.set_attn_implementation(implementation)
    try:
        yield
    finally:
        model.set_attn_implementation(before)


@contextmanager
def unfused(model: PreTrainedModel) -> Iterator[None]:
    """For forward-mode differentiation, which the fused kernels lack."""
    before = model.config._experts_implementation
    model.set_experts_implementation("eager")
    try:
        with using_attention(model, "eager"):
            yield
    finally:
        model.set_experts_implementation(before)
