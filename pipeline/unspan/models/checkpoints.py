"""Model artifacts: a folder with a tokenizer, a config, and weights or a pointer to them."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from unspan.core.settings import Dtype
from unspan.models.encoding import Encoder
from unspan.models.settings import ModelSettings, PromptSettings
from unspan.models.sources import Source, load_config, load_tokenizer, load_weights, max_length
from unspan.storage.files import header, read_header, replacing, require
from unspan.storage.history import History, write_history

RECORD = "unspan.json"


def source_encoder(source: Source, settings: ModelSettings, prompt: PromptSettings) -> Encoder:
    tokenizer = Source(settings.tokenizer) if settings.tokenizer else source
    return open_encoder(source, tokenizer, prompt)


def load_encoder(folder: Path, prompt: PromptSettings) -> Encoder:
    _record(folder)
    return open_encoder(Source(str(folder)), Source(str(folder)), prompt)


def load_model(folder: Path, dtype: Dtype = "float32", eager: bool = False) -> PreTrainedModel:
    pointer = _record(folder).get("points_at")
    return load_weights(Source(**pointer) if pointer else Source(str(folder)), dtype, eager)


def save_pointer(folder: Path, source: Source, tokenizer: PreTrainedTokenizerBase) -> None:
    with replacing(folder) as scratch:
        load_config(source).save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
        (scratch / RECORD).write_text(header(points_at=asdict(source)))


def save_checkpoint(
    folder: Path,
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    dtype: Dtype,
    origin: Source,
    history: History,
) -> None:
    with replacing(folder) as scratch:
        model.to(getattr(torch, dtype)).save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
        (scratch / RECORD).write_text(header(trained_from=asdict(origin)))
        write_history(scratch, history)


def open_encoder(model: Source, tokenizer: Source, prompt: PromptSettings) -> Encoder:
    config = load_config(model)
    return Encoder(load_tokenizer(tokenizer), prompt, max_length(config), config.vocab_size)


def _record(folder: Path) -> dict[str, Any]:
    return read_header(require(folder / RECORD).read_text(), folder)
