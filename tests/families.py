"""A tiny model of each kind that transformers opens, and whether it can read packed batches."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests.tiny import MAX_LENGTH, VOCABULARY

WINDOW = 24  # tokens, which the tests' texts go past
HEAD = 16

_SLIDING = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16, "num_experts": 4}
_LOCAL_EXPERTS = {"num_experts_per_tok": 2, "num_local_experts": 4}
_LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "factor": MAX_LENGTH / WINDOW,
    "original_max_position_embeddings": WINDOW,
    "short_factor": [1.0] * 8,
    "long_factor": [6.0] * 8,
}
_LINEAR = {f"linear_{key}": 8 for key in ("key_head_dim", "value_head_dim")} | {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    "layer_types": ["linear_attention", "full_attention"],
    "shared_expert_intermediate_size": 256,
}
PACKING = {
    "mistral": {"sliding_window": WINDOW},
    "qwen3": {},
    "phi": {},
    "phi3": {},
    "olmo2": {},
    "smollm3": {},
    "gemma3_text": _SLIDING,
    "gemma3": _SLIDING,
    "gemma2": _SLIDING | {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 15.0},
    "gpt_oss": _SLIDING | _LOCAL_EXPERTS | {"rope_parameters": {"rope_type": "default"}},
    "mixtral": _LOCAL_EXPERTS,
    "qwen3_moe": _EXPERTS,
    "llama longrope": {"rope_parameters": _LONG_ROPE},
    "granite": {"logits_scaling": 1.5},
}
PLAIN = {
    "lfm2": {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8},
    "qwen3_next": _EXPERTS | _LINEAR,
    "mamba": {"state_size": 4},
    "falcon": {"alibi": True},
    "gpt_neo": {"window_size": WINDOW},
}
KINDS = PACKING | PLAIN


def make_kind(kind, spread=0.2, width=32, blocks=2):
    """With the attention that transformers would use to give the model's own results."""
    settings = {
        "vocab_size": VOCABULARY,
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_hidden_layers": blocks,
        "num_attention_heads": width // HEAD,
        "num_key_value_heads": width // HEAD if kind in ("falcon", "gpt_neo") else 1,
        "head_dim": HEAD,
        "max_position_embeddings": MAX_LENGTH,
        "initializer_range": spread,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": 1,
    } | KINDS[kind]
    if "layer_types" in settings:
        settings["layer_types"] = settings["layer_types"] * (blocks // 2)
    if kind == "gpt_neo":
        settings["attention_types"] = [[["global", "local"], blocks // 2]]
    if kind == "falcon":
        del settings["head_dim"]
    if kind == "gemma3":
        sizes = {"hidden_size": 64, "intermediate_size": 256, "image_size": 8, "patch_size": 4}
        vision = sizes | {"num_hidden_layers": 3, "num_attention_heads": 2}
        settings = {"text_config": settings, "vision_config": vision, "mm_tokens_per_image": 4}
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind.split()[0], **settings)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
