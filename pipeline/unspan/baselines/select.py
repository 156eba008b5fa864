"""The mask that an entry of `baselines` describes."""

from collections.abc import Callable, Sequence

from transformers import PreTrainedModel

from unspan.baselines import seul, shares, su
from unspan.baselines.settings import BaselineSettings
from unspan.core.examples import Example
from unspan.core.tokens import TokenValues, filled
from unspan.models.encoding import Encoder


def baseline_mask(
    settings: BaselineSettings,
    target: Callable[[], PreTrainedModel],
    encoder: Encoder,
    forget: Sequence[Example],
    retain: Sequence[Example],
    seed: int,
) -> list[TokenValues]:
    """`target` loads the model, which most methods do without."""
    tokens = encoder.encode_all(forget)
    match settings.method:
        case "all":
            return filled(tokens, 1)
        case "random":
            return shares.random_mask(tokens, settings.share, seed)
        case "entropy":
            return shares.entropy_mask(target(), tokens, settings.share)
        case "seul":
            return seul.seul_mask(target(), tokens, settings.gap)
        case "su_ngram":
            return su.ngram_mask(tokens, encoder.encode_all(retain), settings)
        case "su_lm":
            return su.model_mask(encoder, forget, retain, settings, seed)
