"""A checkpoint's answers by plain transformers, with no code of unspan's."""

from collections.abc import Sequence
from typing import Any

import torch

BATCH = 64


@torch.no_grad()
def answers(
    model: Any, tokenizer: Any, texts: Sequence[str], chat: bool, limit: int, sampled: bool = False
) -> list[str]:
    """With `chat` each text is a question, and otherwise a text to continue."""
    has_template = chat and tokenizer.chat_template
    if has_template:
        turns = [[{"role": "user", "content": text}] for text in texts]
        texts = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    elif chat:
        texts = [f"Question: {text}\nAnswer:" for text in texts]
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    torch.manual_seed(0)
    found = []
    for first in range(0, len(texts), BATCH):
        batch = list(texts[first : first + BATCH])
        inputs = tokenizer(batch, return_tensors="pt", padding=True, padding_side="left")
        ids = model.generate(
            **inputs, max_new_tokens=limit, do_sample=sampled, pad_token_id=tokenizer.pad_token_id
        )
        found += tokenizer.batch_decode(
            ids[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )
    # A model without a template goes on to ask itself further questions.
    return (
        [text.strip().partition("\n")[0] for text in found] if chat and not has_template else found
    )
