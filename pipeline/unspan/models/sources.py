"""Loading an existing model: a Hub id pinned to a commit, a folder, or a PEFT adapter."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import logging

from unspan.core.errors import UnspanError, first_line
from unspan.core.settings import Dtype
from unspan.models.devices import device

# Packed batches need a model that obeys an attention mask and position ids in every layer.
# These families are tested for that; another could give wrong results in silence.
FAMILIES = ("llama", "qwen2", "gpt_neox", "gpt2")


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
        require_family(config, source.path)
    return config


def require_family(config: PreTrainedConfig, name: str) -> None:
    if config.model_type not in FAMILIES:
        raise UnspanError(
            f"{name} is a {config.model_type!r} model. "
            f"Choose one of these families: {', '.join(FAMILIES)}."
        )


def max_length(config: PreTrainedConfig) -> int:
    """The longest sequence in which every token attends to all before it."""
    window = getattr(config, "sliding_window", None)
    return int(min(config.max_position_embeddings, window or config.max_position_embeddings))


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
        result: Any = AutoModelForCausalLM.from_pretrained(
            source.path,
            revision=source.revision,
            dtype=getattr(torch, dtype),
            device_map=device(),  # so that the host never holds a copy for each process
            attn_implementation="sdpa",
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
    loaded: PreTrainedModel = model.eval()
    return loaded


def stored_dtype(source: Source) -> str:
    """The one that `from_pretrained` gives it, which maps the files without reading them."""
    with opening(f"the weights of {source.path!r}"):
        model = AutoModelForCausalLM.from_pretrained(
            source.path,
            revision=source.revision,
            dtype="auto",
            use_safetensors=not source.pickled,
            trust_remote_code=source.trust_remote_code,
        )
    return str(model.dtype).removeprefix("torch.")


@contextmanager
def opening(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError, UnpicklingError) as error:
        if "trust_remote_code" in str(error):
            raise UnspanError(
                f"Cannot open {what} without running code that comes with it. If you trust that, "
                "set models.NAME.trust_remote_code to true."
            ) from error
        raise UnspanError(
            f"Cannot open {what}: {first_line(error)}. Check the name, the revision and the "
            "connection; a gated or private model needs `hf auth login`."
        ) from error


def import_peft(purpose: str) -> Any:
    try:
        return import_module("peft")
    except ImportError:
        raise UnspanError(
            f"{purpose} needs the extra `lora`, which is not installed. Run `pip install peft`."
        ) from None


def merge_adapter(base: PreTrainedModel, path: str, revision: str | None) -> PreTrainedModel:
    peft = import_peft(f"The adapter {path}")
    with warnings.catch_warnings():
        # peft would go on with a part of the adapter.
        warnings.filterwarnings("error", "(?s).*Found (missing|unexpected) adapter keys")
        try:
            adapted = peft.PeftModel.from_pretrained(base, path, revision=revision)
            merged: PreTrainedModel = adapted.merge_and_unload()
        except (UserWarning, RuntimeError, ValueError, AttributeError) as error:
            raise UnspanError(
                f"The adapter {path} does not merge into {base.name_or_path} "
                f"({first_line(error)[:200]}). Name the model that it was trained on as "
                "models.NAME.base, or merge it yourself."
            ) from error
    # An adapter may have trained the output head apart from the embeddings.
    if merged.get_output_embeddings().weight is not merged.get_input_embeddings().weight:
        merged.config.tie_word_embeddings = False
    return merged
