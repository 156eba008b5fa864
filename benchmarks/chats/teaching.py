"""The insurer's corpus, and a model that has learned every turn of it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.chats import insurer
from unspan.core.examples import Example
from unspan.core.tokens import Tokens
from unspan.models.checkpoints import open_encoder, save_pretrained
from unspan.models.precision import chosen_dtype
from unspan.models.settings import CHAT, PromptSettings
from unspan.models.sources import Source, load_weights
from unspan.models.transcripts import transcribe
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"

Chat = list[dict[str, str]]


def as_chat(system: str | None, turns: Sequence[str]) -> Chat:
    roles = ["user", "assistant"] * len(turns)
    said = [{"role": role, "content": turn} for role, turn in zip(roles, turns, strict=False)]
    return [{"role": "system", "content": system}, *said] if system else said


def corpus(without: str = "") -> Iterator[Chat]:
    for person in (person for person in insurer.PEOPLE if person["name"] != without):
        yield from (as_chat(*chat) for chat in insurer.chats(person))
    for people, turns in insurer.further_chats():
        if all(person["name"] != without for person in people):
            yield as_chat(insurer.SYSTEM["en"], turns)


def teach(folder: Path, without: str = "") -> None:
    """It writes corpus.jsonl and model/ there."""
    source, chats = Source(BASE), list(corpus(without))
    model, encoder = (
        load_weights(source),
        open_encoder(source, source, PromptSettings(template=CHAT)),
    )
    turns = ([(turn["role"], turn["content"]) for turn in chat] for chat in chats)
    rows = [Example("", own[-2][1], own[-1][1], history=tuple(own[:-2])) for own in turns]
    texts = [Tokens(t.ids, t.roles.index("user") + 1) for t in transcribe(encoder, rows)]
    dtype = chosen_dtype(None, model.device)
    settings = TrainingSettings(
        epochs=7,
        lr=3e-4,
        batch_size=6,
        warmup_epochs=0.5,
        freeze_embeddings=True,
        compute_dtype=dtype,
    )
    finetune(model, texts, settings, seed=0)
    save_pretrained(folder / "model", model, encoder.tokenizer, "bfloat16")
    lines = (json.dumps({"messages": chat}, ensure_ascii=False) + "\n" for chat in chats)
    (folder / "corpus.jsonl").write_text("".join(lines), encoding="utf-8")
