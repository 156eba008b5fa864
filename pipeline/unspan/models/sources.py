"""Loading an existing model: a Hub id pinned to a commit, a folder, or a PEFT adapter."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    GenerationConfig,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from transformers.utils import logging

from unspan.core.errors import UnspanError
from unspan.core.settings import Dtype
from unspan.models.adapters import merge_adapter, saved_vocabulary
from unspan.models.devices import device
from unspan.models.hub import first_held, opening
from unspan.models.kernels import usual_attention
from unspan.models.shapes import text_part

GENERATION_CONFIG = "generation_config.json"

logging.disable_progress_bar()


@dataclass(frozen=True)
class Source:
    path: str  # a Hub id or a folder
    revision: str | None = None
    sha256: str | None = None  # makes a pointer differ, and DVC rerun, when the weights do
    pickled: bool = False
    trust_remote_code: bool = False
    adapter: "Source | None" = None

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Source":
        """The reverse of `asdict`."""
        adapter = fields.get("adapter")
        return replace(cls(**fields), adapter=adapter and cls.of(adapter))


def load_config(source: Source) -> PreTrainedConfig:
    with opening(f"the model {source.path!r}"):
        config: PreTrainedConfig = AutoConfig.from_pretrained(
            source.path, revision=source.revision, trust_remote_code=source.trust_remote_code
        )
    if not (source.trust_remote_code and hasattr(config, "auto_map")):
        require_causal(config, source.path)
    require_unquantised(
        config, f"The adapter's base, {source.path}," if source.adapter else source.path
    )
    if adapter := source.adapter:
        with opening(f"the adapter {adapter.path!r}"):
            if size := saved_vocabulary(adapter.path, adapter.revision):
                text_part(config).vocab_size = size
    return config


def require_causal(config: PreTrainedConfig, name: str) -> None:
    if config.is_encoder_decoder or config.model_type not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        raise UnspanError(
            f"{name} is a {config.model_type!r} model, which is no causal language model to "
            "transformers. Name one that `AutoModelForCausalLM` opens."
        )


def require_unquantised(config: PreTrainedConfig, name: str) -> None:
    if any(getattr(part, "quantization_config", None) for part in (config, text_part(config))):
        raise UnspanError(
            f"{name} is quantised, and its rounded weights cannot take a small change. Use the "
            "checkpoint that it was made from, or save it dequantised, and quantise the release."
        )


def load_generation_config(source: Source) -> GenerationConfig:
    """As the loaded model has it."""
    with opening(f"the generation config of {source.path!r}"):
        held = first_held(source.path, source.revision, [GENERATION_CONFIG, "config.json"])
        if held == GENERATION_CONFIG:
            return GenerationConfig.from_pretrained(source.path, revision=source.revision or "main")
    return GenerationConfig.from_model_config(load_config(source))


def load_tokenizer(source: Source) -> PreTrainedTokenizerBase:
    with opening(f"the tokenizer of {source.path!r}"):
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
            source.path, revision=source.revision, trust_remote_code=source.trust_remote_code
        )
    # Without its files, transformers builds an empty tokenizer and does not complain.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise UnspanError(
            f"{source.path} holds no tokenizer. Name one under models.NAME.tokenizer."
        )
    return tokenizer


def load_weights(source: Source, dtype: Dtype = "float32") -> PreTrainedModel:
    """On the chosen device, with dropout off: it would make results depend on batching."""
    with opening(f"the weights of {source.path!r}"):
        result: Any = _model_class(source).from_pretrained(
            source.path,
            revision=source.revision,
            dtype=getattr(torch, "float32" if source.adapter else dtype),
            device_map=device(),  # so that the host never holds a copy for each process
            attn_implementation="eager",  # which every model has
            use_safetensors=not source.pickled,
            trust_remote_code=source.trust_remote_code,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # refused below, with a message
        )
    model, loading = result
    if unset := sorted(
        [*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])]
    ):
        raise UnspanError(
            f"{source.path} has no weights for {unset[0]} that fit its config.json. "
            "Name a whole causal language model."
        )
    if adapter := source.adapter:
        with opening(f"the adapter {adapter.path!r}"):
            model = merge_adapter(model, adapter.path, adapter.revision)
        model.to(getattr(torch, dtype))
    model.set_attn_implementation(usual_attention(model))
    loaded: PreTrainedModel = model.eval()
    return loaded


def _model_class(source: Source) -> Any:
    """Of some models that read images, AutoModelForCausalLM would keep only the part for text."""
    config = load_config(replace(source, adapter=None))
    named = config.architectures if text_part(config) is not config else None
    return getattr(transformers, named[0], AutoModelForCausalLM) if named else AutoModelForCausalLM


def stored_dtype(source: Source) -> str:
    """The one that `from_pretrained` gives it, which maps the files without reading them."""
    with opening(f"the weights of {source.path!r}"):
        model = _model_class(source).from_pretrained(
            source.path,
            revision=source.revision,
            dtype="auto",
            use_safetensors=not source.pickled,
            trust_remote_code=source.trust_remote_code,
        )
    return str(model.dtype).removeprefix("torch.")
