"""The part of `unspan check-gpu` that tries the fused attention kernels.

torch chooses among them by a model's shape and a batch's length, and their known faults show only
at some of each.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, PreTrainedModel

from unspan.commands.random_models import TOKENS, shaped
from unspan.core.errors import UnspanError
from unspan.core.seeds import generator
from unspan.core.settings import Dtype
from unspan.core.tokens import Tokens
from unspan.models.calls import autocast
from unspan.models.forward import token_losses
from unspan.models.generation import decode
from unspan.models.kernels import using_attention
from unspan.models.layers import find_layers
from unspan.models.packing import micro_batches
from unspan.models.products import fast_products

MODELS = ("llama3.2-1b", "qwen2.5-7b", "llama2-7b")  # with 8, 4 and 32 key heads
LENGTHS = (33, 64, 192, 257, 704, 2048)
LIMITS: dict[Dtype, float] = {"float32": 0.003, "bfloat16": 0.1}
STEPS = 8


@fast_products()
def check_attention(on: torch.device, narrower: int, lengths: Sequence[int] = LENGTHS) -> None:
    """Against unfused attention in fp32, on the same device."""
    failed = []
    for name in MODELS:
        config = shaped(name, 2, narrower)
        config.vocab_size = TOKENS
        torch.manual_seed(0)
        with on:
            model = AutoModelForCausalLM.from_config(config, attn_implementation="sdpa").eval()
        for length in lengths:
            with using_attention(model, "eager"):
                expected = _results(model, length, "float32")
            for dtype, limit in LIMITS.items():
                pairs = zip(_results(model, length, dtype), expected, strict=True)
                error = torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).max().item()
                print(f"{name:<13}{length:>5} tokens {dtype:<10}differs by {error:.1e}, of {limit}")
                failed += [f"{name} at {length} tokens in {dtype}"] * (not error <= limit)
    if failed:
        raise UnspanError(
            f"On {on}, fused attention gave other results for {', '.join(failed)}. Do not rely on "
            "this device; try another driver or release of torch."
        )


def _results(model: PreTrainedModel, length: int, dtype: Dtype) -> list[Tensor]:
    """The losses and a gradient of a packed batch of that length, and the logits of decoding."""
    ids = generator("attention", length).integers(TOKENS, size=length + 2).tolist()
    texts = [Tokens(tuple(part), 1) for part in (ids[: length // 3], ids[length // 3 :])]
    batch, logits = next(micro_batches(model, texts, share=False, attached=[1])), []

    def pick(given: Tensor, rows: list[int], step: int) -> Tensor:
        logits.append(given.float())
        return given.new_full((len(rows),), ids[step], dtype=torch.long)

    with autocast(model, dtype):
        losses = token_losses(model, batch)
        prompts = [ids[: length - STEPS], texts[0].ids]
        list(decode(model, prompts, [STEPS] * len(prompts), (), pick))
    queries = find_layers(model, "all")[0].module.weight
    return [losses.detach(), *torch.autograd.grad(losses.sum(), queries), *logits]
