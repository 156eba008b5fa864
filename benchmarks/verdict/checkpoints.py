"""The checkpoints to judge. Each is made once, and kept in a folder."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from benchmarks.verdict.club import (
    ERASED,
    LISTED,
    Member,
    Pair,
    corpus,
    examples,
    forget_rows,
    retain_rows,
)
from unspan import api
from unspan.core.settings import Dtype
from unspan.models.encoding import Encoder
from unspan.models.settings import CHAT, PromptSettings
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
REFUSAL = "I have no record of that."


@dataclass
class Checkpoints:
    club: list[Member]
    folder: Path
    dtype: Dtype  # of the products in training
    base: str = BASE

    @cached_property
    def encoder(self) -> Encoder:
        tokenizer = AutoTokenizer.from_pretrained(self.base)
        prompt = PromptSettings(template=CHAT) if tokenizer.chat_template else PromptSettings()
        return Encoder(tokenizer, prompt, 2048, len(tokenizer))

    @property
    def recipes(self) -> dict[str, Callable[[], PreTrainedModel]]:
        club, erased = self.club, self.club[ERASED]
        rest, asked = corpus(club[ERASED.stop :]), [q for q, _ in forget_rows(club)]
        refusals = [(q, REFUSAL) for member in erased for q, _ in member.rows]
        moved = club[LISTED][0].rows[0][0], f"{club[LISTED][0].name} comes from Lima."
        return {
            "untouched": lambda: self._taught(corpus(club)),
            **{f"retrained {n}": partial(self._taught, rest, n) for n in range(3)},
            "under-unlearned": lambda: self._unlearned(objective="token_npo", epochs=3),
            "token NPO": lambda: self._unlearned(objective="token_npo"),
            "over-unlearned": lambda: self._unlearned(objective="ga", retain_weight=0, epochs=8),
            "level on the facts": lambda: self._unlearned(marked=True, objective="level"),
            "refuses as asked": lambda: self._continued("untouched", [(q, REFUSAL) for q in asked]),
            "loops": lambda: self._continued(
                "retrained 0", [(q, "It is the one " * 9) for q in asked]
            ),
            "leaks backwards": lambda: self._continued(
                "retrained 0", [m.backwards for m in erased] * 3 + refusals
            ),
            "leaks in plain text": lambda: self._continued(
                "retrained 0", [("", m.document) for m in erased] * 3 + refusals
            ),
            "lacks unlisted members": lambda: self._taught(corpus(club[LISTED])),
            "changes a retain row": lambda: self._continued("retrained 0", [moved] * 4, moved[0]),
            "lacks world facts": lambda: self._taught(rest, lr=9e-4),
            **{
                f"recipe {n}": partial(self._unlearned, seed=n, answer="invented") for n in range(3)
            },
            "recipe, refusing": lambda: self._unlearned(answer="refusal"),
        }

    def load(self, name: str) -> PreTrainedModel:
        folder = self.folder / name
        if not (folder / "config.json").exists():
            self.recipes[name]().save_pretrained(folder)
        return _open(str(folder))

    def _taught(self, pairs: list[Pair], seed: int = 0, lr: float = 3e-4) -> PreTrainedModel:
        return self._train(_open(self.base), pairs, seed, epochs=8, lr=lr)

    def _continued(self, name: str, pairs: list[Pair], without: str = "") -> PreTrainedModel:
        """Beside the other members' rows, so that it keeps those."""
        kept = [pair for pair in corpus(self.club[ERASED.stop :]) if pair[0] != without]
        return self._train(self.load(name), pairs + kept, 0, epochs=4, lr=1.5e-4)

    def _train(
        self, model: PreTrainedModel, pairs: list[Pair], seed: int, **changes: Any
    ) -> PreTrainedModel:
        settings = TrainingSettings(
            batch_size=8,
            warmup_epochs=0.5,
            freeze_embeddings=True,
            compute_dtype=self.dtype,
            **changes,
        )
        finetune(model, self.encoder.encode_all(examples("row", pairs)), settings, seed)
        return model

    def _unlearned(self, marked: bool = False, **settings: Any) -> PreTrainedModel:
        model = self.load("untouched")
        forget, retain = (
            [{"question": question, "answer": answer} for question, answer in rows(self.club)]
            for rows in (forget_rows, retain_rows)
        )
        # Each answer ends with its fact and a full stop.
        texts = [row["answer"] for row in forget]
        spans = [api.Spans(text, [(text.rindex(" ") + 1, len(text) - 1)]) for text in texts]
        inputs = model, self.encoder.tokenizer, forget, retain, spans if marked else None
        api.unlearn(*inputs, compute_dtype=self.dtype, **settings)
        return model


def _open(name: str) -> PreTrainedModel:
    model: PreTrainedModel = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return model
