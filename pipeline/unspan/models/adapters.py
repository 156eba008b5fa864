"""PEFT adapters, merged into their base model."""

import warnings
from importlib import import_module
from typing import Any

from transformers import PreTrainedModel

from unspan.core.errors import UnspanError, first_line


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
