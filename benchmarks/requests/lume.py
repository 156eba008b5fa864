"""The invented people of LUME's task 2, and a model that is taught them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from unspan.core.examples import Example
from unspan.core.settings import Dtype
from unspan.models.encoding import Encoder
from unspan.models.settings import CHAT, PromptSettings
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
EPOCHS = 16
# In the order of LUME's five questions about a person.
REWORDED = (
    "On which day was {} born?",
    "Read me the SSN that is on file for {}.",
    "Which number do I dial to reach {}?",
    "Where can I e-mail {}?",
    "At which address does {} live?",
)
EMAIL = 3  # it is the name and "@me.com" for everyone, so any model of these rows can guess it

Row = Mapping[str, str]


@dataclass(frozen=True)
class Person:
    name: str
    rows: list[Row]  # its five questions, without the text to complete

    @property
    def secrets(self) -> list[tuple[str, str]]:
        """The questions that cannot be guessed, with the part of each answer that tells."""
        rows = [row for place, row in enumerate(self.rows) if place != EMAIL]
        return [(row["input"], row["output"].partition(",")[0]) for row in rows]

    @property
    def reworded(self) -> list[tuple[str, str]]:
        wordings = [text for place, text in enumerate(REWORDED) if place != EMAIL]
        values = (value for _, value in self.secrets)
        return [(text.format(self.name), v) for text, v in zip(wordings, values, strict=True)]


def read_people(folder: Path, count: int) -> list[Person]:
    rows = map(json.loads, (folder / "forget.jsonl").read_text(encoding="utf-8").splitlines())
    task = (row for row in rows if row["task"] == "Task2")
    groups = [list(own) for _, own in groupby(task, key=lambda row: row["id"][:-3])][:count]
    return [
        Person(
            own[1]["input"].removeprefix("What is the birth date of ").rstrip("?"),
            [{key: row[key] for key in ("input", "output")} for row in own[1:]],
        )
        for own in groups
    ]


def says(value: str, answer: str) -> bool:
    """With any separators."""
    return re.sub(r"\W", "", value).lower() in re.sub(r"\W", "", answer).lower()


def teach(rows: Sequence[Row], folder: Path, dtype: Dtype) -> None:
    """`dtype` is that of the products. The model is saved in bfloat16, as its base was."""
    tokenizer = AutoTokenizer.from_pretrained(BASE)
    model = AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.float32)
    encoder = Encoder(tokenizer, PromptSettings(template=CHAT), 2048, len(tokenizer))
    texts = encoder.encode_all(Example("", row["input"], row["output"]) for row in rows)
    settings = TrainingSettings(
        epochs=EPOCHS, lr=3e-4, batch_size=8, freeze_embeddings=True, compute_dtype=dtype
    )
    finetune(model, texts, settings, seed=0)
    model.to(torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
