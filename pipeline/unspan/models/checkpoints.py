"""Model artifacts: a folder with a tokenizer, a config, and weights or a pointer to them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

from unspan.core.errors import UnspanError
from unspan.core.files import header, read_header, replacing, require
from unspan.core.history import History, write_history
from unspan.core.settings import Dtype
from unspan.models.encoding import Encoder
from unspan.models.folders import ADAPTER_CONFIG
from unspan.models.pinning import held, is_unchanged
from unspan.models.settings import ModelSettings, PromptSettings
from unspan.models.shapes import vocabulary
from unspan.models.sources import (
    GENERATION_CONFIG,
    Source,
    load_config,
    load_generation_config,
    load_tokenizer,
    load_weights,
)

RECORD = "unspan.json"
_TOKENIZER = "tokenizer_config.json"


def source_encoder(source: Source, settings: ModelSettings, prompt: PromptSettings) -> Encoder:
    tokenizer = source
    if settings.tokenizer:
        tokenizer = replace(source, path=settings.tokenizer, revision=None)
    elif source.adapter and held(source.adapter, [_TOKENIZER, ADAPTER_CONFIG]) == _TOKENIZER:
        tokenizer = source.adapter
    return open_encoder(source, tokenizer, prompt)


def load_encoder(folder: Path, prompt: PromptSettings) -> Encoder:
    return open_encoder(_itself(folder), _itself(folder), prompt)


def load_model(folder: Path, dtype: Dtype = "float32") -> PreTrainedModel:
    fields = _header(folder)
    source = Source.of(fields["source"]) if fields.get("pointer") else _itself(folder)
    return load_weights(source, dtype)


def load_base(folder: Path, dtype: Dtype = "float32") -> PreTrainedModel | None:
    """The model that it was fine-tuned from, if that is known and has the same tokens."""
    fields = _header(folder)
    source = Source.of(fields.get("base", fields["source"]))
    if "base" not in fields and "finetuned" not in fields:
        if not source.adapter:
            return None
        source = replace(source, adapter=None)
    is_alike = vocabulary(load_config(source)) == vocabulary(load_config(_itself(folder)))
    return load_weights(source, dtype) if is_alike else None


def load_if_kept(source: Source, dtype: Dtype) -> PreTrainedModel | None:
    """For a model that its owner may have deleted, since it knows what was erased."""
    try:
        return load_weights(source, dtype) if is_unchanged(source) else None
    except UnspanError:  # it has left the Hub
        return None


def read_record(folder: Path) -> dict[str, Any]:
    """What a model came from, and what was done to it."""
    return {k: value for k, value in _header(folder).items() if k not in ("format", "pointer")}


def save_pointer(
    folder: Path, source: Source, tokenizer: PreTrainedTokenizerBase, record: dict[str, Any]
) -> None:
    with replacing(folder) as scratch:
        load_config(source).save_pretrained(scratch)
        load_generation_config(source).to_json_file(scratch / GENERATION_CONFIG)
        tokenizer.save_pretrained(scratch)
        (scratch / RECORD).write_text(header(**record, pointer=True))


def save_checkpoint(
    folder: Path,
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    dtype: Dtype,
    record: dict[str, Any],
    history: History,
) -> None:
    with replacing(folder) as scratch:
        save_pretrained(scratch, model, tokenizer, dtype)
        (scratch / RECORD).write_text(header(**record))
        write_history(scratch, history)


def save_pretrained(
    folder: Path, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, dtype: str
) -> None:
    # transformers refuses to save some generation settings that it loads and uses.
    generation, model.generation_config = model.generation_config, GenerationConfig()
    model.to(getattr(torch, dtype)).save_pretrained(folder)
    model.generation_config = generation
    generation.to_json_file(folder / GENERATION_CONFIG)
    tokenizer.save_pretrained(folder)


def open_encoder(model: Source, tokenizer: Source, prompt: PromptSettings) -> Encoder:
    config = load_config(model)
    return Encoder.of(load_tokenizer(tokenizer), prompt, config, load_generation_config(model))


def _itself(folder: Path) -> Source:
    """The `model` stage passes on models.NAME.trust_remote_code through the record."""
    trusted = _header(folder).get("source", {}).get("trust_remote_code", False)
    return Source(str(folder), trust_remote_code=trusted)


def _header(folder: Path) -> dict[str, Any]:
    return read_header(require(folder / RECORD).read_text(), folder)
