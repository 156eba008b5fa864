"""What a config says of a model's sizes. Families name them differently, and some lack them."""

import sys

from transformers import PreTrainedConfig

ENDLESS = 2**20  # tokens, for a model that has no positions

_LENGTHS = ("max_position_embeddings", "max_seq_len", "max_target_positions", "context_length")
_WINDOWS = ("sliding_window", "attention_chunk_size", "window_size", "attention_window_size")


def text_part(config: PreTrainedConfig) -> PreTrainedConfig:
    """A model may read images too."""
    return config.get_text_config(decoder=True)


def vocabulary(config: PreTrainedConfig) -> int:
    return int(text_part(config).vocab_size)


def width(config: PreTrainedConfig) -> int:
    return int(text_part(config).hidden_size)


def max_length(config: PreTrainedConfig) -> int:
    return next(iter(_counts(config, _LENGTHS)), ENDLESS)


def reach(config: PreTrainedConfig) -> int:
    """The longest sequence that no window cuts, and whose length does not change its positions."""
    rope = getattr(text_part(config), "rope_parameters", None) or {}
    switches = [
        kind.get("original_max_position_embeddings") or max_length(config)
        for kind in (rope, *rope.values())  # there may be one for each kind of layer
        if isinstance(kind, dict) and kind.get("rope_type") == "longrope"
    ]
    return min([*_counts(config, _WINDOWS), *switches], default=sys.maxsize)


def _counts(config: PreTrainedConfig, keys: tuple[str, ...]) -> list[int]:
    values = (getattr(text_part(config), key, None) for key in keys)
    return [value for value in values if isinstance(value, int) and value > 0]
