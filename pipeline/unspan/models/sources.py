"""Existing models: a Hub id pinned to a commit, or a folder."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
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
from unspan.models.settings import ModelSettings
from unspan.models.speed import device

# Packed batches need a model that obeys an attention mask and position ids in every layer.
# These families are tested for that; another could give wrong results in silence.
FAMILIES = ("llama", "qwen2", "gpt_neox", "gpt2")

logging.disable_progress_bar()


@dataclass(frozen=True)
class Source:
    path: str  # a Hub id or a folder
    revision: str | None = None
    sha256: str | None = None  # makes a pointer differ, and DVC rerun, when the weights do


def pin(name: str, settings: ModelSettings) -> Source:
    if folder := settings.local:
        for needed in ("config.json", "*.safetensors"):
            if not any(folder.glob(needed)):
                raise UnspanError(
                    f"models.{name}.folder is {folder}, which holds no {needed}. "
                    "Name a folder that `save_pretrained` wrote."
                )
        return Source(str(folder), sha256=_hash_weights(folder))
    hub = str(settings.hub)
    if Path(hub).is_dir() or hub.startswith(("/", ".", "~")):
        raise UnspanError(
            f"models.{name}.hub is the folder {hub}. Put it under models.{name}.folder, "
            "where DVC notices when its files change."
        )
    with _opening(f"the model {hub!r} (models.{name}.hub)"):
        config = hf_hub_download(hub, "config.json", revision=settings.revision)
    # The Hub's cache names a snapshot's folder after its commit.
    return Source(hub, revision=Path(config).parent.name)


def load_config(source: Source) -> PreTrainedConfig:
    with _opening(f"the model {source.path!r}"):
        config: PreTrainedConfig = AutoConfig.from_pretrained(
            source.path, revision=source.revision, trust_remote_code=False
        )
    if config.model_type not in FAMILIES:
        raise UnspanError(
            f"{source.path} is a {config.model_type!r} model. "
            f"Choose one of these families: {', '.join(FAMILIES)}."
        )
    return config


def max_length(config: PreTrainedConfig) -> int:
    """The longest sequence in which every token attends to all before it."""
    window = getattr(config, "sliding_window", None)
    return int(min(config.max_position_embeddings, window or config.max_position_embeddings))


def load_tokenizer(source: Source) -> PreTrainedTokenizerBase:
    with _opening(f"the tokenizer of {source.path!r}"):
        tokenizer: PreTrainedTokenizerBase = AutoTokenizer.from_pretrained(
            source.path, revision=source.revision, trust_remote_code=False
        )
    # Without its files, transformers builds an empty tokenizer and does not complain.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder):
        raise UnspanError(
            f"{source.path} holds no tokenizer. Name one under models.NAME.tokenizer."
        )
    return tokenizer


def load_weights(source: Source, dtype: Dtype = "float32", eager: bool = False) -> PreTrainedModel:
    """On the chosen device, with dropout off: it would make results depend on batching."""
    with _opening(f"the weights of {source.path!r}"):
        result: Any = AutoModelForCausalLM.from_pretrained(
            source.path,
            revision=source.revision,
            dtype=getattr(torch, dtype),
            attn_implementation="eager" if eager else "sdpa",
            use_safetensors=True,
            trust_remote_code=False,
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
    loaded: PreTrainedModel = model.to(device()).eval()
    return loaded


@contextmanager
def _opening(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise UnspanError(
            f"Cannot open {what}: {first_line(error)}. Check the name, the revision and the "
            "connection; a gated or private model needs `hf auth login`."
        ) from error


def _hash_weights(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
