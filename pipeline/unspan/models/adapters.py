"""A PEFT adapter, merged into its base so that the result gives the adapter's logits."""

import re
import warnings
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError, first_line

TOLERANCE = 1e-3  # of the logits' largest size

# peft saves the whole matrix if tokens were added.
_BY_TOKEN = re.compile(
    r"(embed_tokens|embed_in|embed_out|embeddings|wte|lm_head)"
    r"(\.token_adapter)?(\.base_layer|\.modules_to_save)?\.weight$"
)


def import_peft(purpose: str) -> Any:
    try:
        return import_module("peft")
    except ImportError:
        raise UnspanError(
            f"{purpose} needs the extra `lora`, which is not installed. Run `pip install peft`."
        ) from None


def saved_vocabulary(path: str, revision: str | None) -> int | None:
    peft = import_peft(f"The adapter {path}")
    weights = peft.load_peft_weights(path, device="cpu", revision=revision)
    sizes = (len(w) for name, w in weights.items() if _BY_TOKEN.search(name))
    return max(sizes, default=None)


@torch.no_grad()
def merge_adapter(base: PreTrainedModel, path: str, revision: str | None) -> PreTrainedModel:
    """`base` is in fp32, so that rounding hides no difference."""
    peft, name = import_peft(f"The adapter {path}"), base.name_or_path
    if size := saved_vocabulary(path, revision):
        base.resize_token_embeddings(size, mean_resizing=False)
    head, size = base.get_output_embeddings(), len(base.get_output_embeddings().weight)
    was_tied = head.weight is base.get_input_embeddings().weight
    ids = torch.tensor([[size // 2, size - 1, size // 3, size - 2]], device=base.device)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*tie_word_embeddings")
        # peft would go on with a part of the adapter. Of the embeddings it saves spare copies.
        warnings.filterwarnings("ignore", "(?s).*Found unexpected adapter keys")
        warnings.filterwarnings("error", r"(?s).*Found (missing|unexpected.*\.\d+\.)")
        try:
            adapted = peft.PeftModel.from_pretrained(base, path, revision=revision).eval()
            if adapted.active_peft_config.is_prompt_learning:
                raise UnspanError(
                    f"The adapter {path} is a learned prompt, which no checkpoint can hold. "
                    "Unlearn its base model, or train a LoRA in its place."
                )
            expected = adapted(input_ids=ids).logits
            # Or what is added to a tied head would change the embeddings too.
            head.weight = nn.Parameter(head.weight.clone())
            merged: PreTrainedModel = adapted.merge_and_unload()
        except (UserWarning, RuntimeError, ValueError, AttributeError) as error:
            raise UnspanError(
                f"The adapter {path} does not merge into {name} ({first_line(error)[:200]}). "
                "Name the model that it was trained on as models.NAME.base, or merge it yourself."
            ) from error
    _tie_if_equal(merged, was_tied)
    if not _agree(merged(input_ids=ids).logits, expected):
        raise UnspanError(
            f"Merged into {name}, the adapter {path} gives other logits than it does under peft. "
            "Its kind of adapter cannot be unlearned."
        )
    return merged


def _tie_if_equal(model: PreTrainedModel, was_tied: bool) -> None:
    head, embeddings = model.get_output_embeddings(), model.get_input_embeddings()
    if is_tied := was_tied and head.weight.equal(embeddings.weight):
        head.weight = embeddings.weight
    for config in (model.config, model.config.get_text_config()):
        config.tie_word_embeddings = is_tied


def _agree(found: Tensor, expected: Tensor) -> bool:
    return bool((found - expected).abs().max() <= TOLERANCE * expected.abs().max())
