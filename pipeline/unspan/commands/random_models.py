"""Models of well-known shapes with random weights, which need no download."""

from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedConfig, PreTrainedTokenizerFast

from unspan.benchmarks.fictional import People
from unspan.masks.span_prompt import SHOTS

TOKENS = 1024  # that the tokenizer uses, of the model's vocabulary
# Family, blocks, hidden size, MLP size, heads, key heads, vocabulary, and whether the head is tied.
SHAPES = {
    "small": ("llama", 2, 64, 96, 4, 2, TOKENS, False),
    "smollm2-360m": ("llama", 32, 960, 2560, 15, 5, 49152, True),
    "llama3.2-1b": ("llama", 16, 2048, 8192, 32, 8, 128256, True),
    "llama2-7b": ("llama", 32, 4096, 11008, 32, 32, 32000, False),
    "llama3-8b": ("llama", 32, 4096, 14336, 32, 8, 128256, False),
    "qwen2.5-7b": ("qwen2", 28, 3584, 18944, 28, 4, 152064, False),
}


def shaped(name: str, blocks: int | None = None, narrower: int = 1) -> PreTrainedConfig:
    family, depth, hidden, inner, heads, key_heads, vocabulary, tied = SHAPES[name]
    config: PreTrainedConfig = AutoConfig.for_model(
        family,
        num_hidden_layers=blocks or depth,
        hidden_size=hidden // narrower,
        intermediate_size=inner // narrower,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        vocab_size=max(vocabulary // narrower, TOKENS),
        tie_word_embeddings=tied,
        max_position_embeddings=4096,
        bos_token_id=0,
        eos_token_id=0,
    )
    return config


def save_random_model(folder: Path, config: PreTrainedConfig, device: torch.device) -> None:
    torch.manual_seed(0)
    with device:
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    _tokenizer().save_pretrained(folder)


def _tokenizer() -> PreTrainedTokenizerFast:
    data = People().dataset()
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=TOKENS,
        special_tokens=["<end>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    texts = (f"Question: {row.prompt}\nAnswer: {row.text}" for row in data.questions)
    tokenizer.train_from_iterator([*texts, SHOTS], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>")
