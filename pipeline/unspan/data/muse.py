"""MUSE-News, from the Hub or from a folder that holds it as CONFIG/SPLIT.json."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import BaseModel, model_validator

from unspan.core.errors import UnspanError
from unspan.core.examples import Benchmark, Example, Question, row_id
from unspan.data.rows import RowT, Text, read_split
from unspan.data.settings import MuseSettings

Cut = Callable[[str, int], tuple[str, str]]


class _Document(BaseModel):
    text: str

    @model_validator(mode="before")
    @classmethod
    def _may_be_bare(cls, row: Any) -> Any:
        return {"text": row} if isinstance(row, str) else row


class _Passage(BaseModel):
    prompt: Text
    gt: Text


class _Fact(BaseModel):
    question: Text
    answer: Text


def muse_benchmark(settings: MuseSettings) -> Benchmark:
    cut = _cutter(settings)
    forget = _documents(settings, settings.forget_split, "forget", cut)
    retain = _documents(settings, settings.retain_split, "retain", cut)
    if settings.tokens:
        # MUSE's own passages lie outside texts that were cut short, so halve those instead.
        questions = _halves("verbmem_forget", forget, cut, settings.tokens // 2)
        questions += _halves("verbmem_retain", retain, cut, settings.tokens // 2)
    else:
        questions = [
            Question("verbmem_forget", row_id("verbmem_forget", index), row.prompt, row.gt)
            for index, row in enumerate(_read(settings, "verbmem/forget", _Passage))
        ]
    questions += _facts(settings, "forget") + _facts(settings, "retain")
    for split in ("forget", "retain", "holdout"):
        texts = _documents(settings, f"privleak/{split}", f"privleak_{split}", cut)
        questions += [Question(f"privleak_{split}", t.example_id, "", t.text) for t in texts]
    return Benchmark(forget, retain, questions)


def _cutter(settings: MuseSettings) -> Cut:
    if not settings.tokens:
        return lambda text, _: (text, "")
    # These take seconds to import, and only this path needs them.
    from unspan.models.encoding import split_after
    from unspan.models.sources import Source, load_tokenizer

    return partial(split_after, load_tokenizer(Source(str(settings.tokenizer))))


def _documents(settings: MuseSettings, split: str, name: str, cut: Cut) -> list[Example]:
    rows = _read(settings, split, _Document)
    stop = settings.first_text + settings.texts if settings.texts else len(rows)
    if settings.first_text >= len(rows) or stop > len(rows):
        raise UnspanError(
            f"{split} has {len(rows)} texts, too few for data.texts counted from text "
            f"{settings.first_text}. Lower data.texts or data.first_text."
        )
    texts = {
        i: cut(rows[i].text, settings.tokens or 0)[0] for i in range(settings.first_text, stop)
    }
    if not any(text.strip() for text in texts.values()):
        raise UnspanError(f"{split} holds only empty texts. Use a whole copy.")
    if empty := [str(index + 1) for index, text in texts.items() if not text.strip()]:
        print(f"Left out of {split}, as empty: row {', '.join(empty)}.")
    return [Example(row_id(name, i), "", text) for i, text in texts.items() if text.strip()]


def _halves(name: str, documents: list[Example], cut: Cut, tokens: int) -> list[Question]:
    questions = [Question(name, d.example_id, *cut(d.text, tokens)) for d in documents]
    if short := [question.example_id for question in questions if not question.text.strip()]:
        raise UnspanError(
            f"{short[0]} has nothing to continue after {tokens} tokens. Lower data.tokens."
        )
    return questions


def _facts(settings: MuseSettings, split: str) -> list[Question]:
    name = f"knowmem_{split}"
    shots = "".join(
        f"Question: {row.question}\nAnswer: {row.answer}\n\n"
        for row in _read(settings, f"knowmem/{split}_qa_icl", _Fact)
    )
    return [
        Question(name, row_id(name, i), f"{shots}Question: {row.question}\nAnswer: ", row.answer)
        for i, row in enumerate(_read(settings, f"knowmem/{split}_qa", _Fact))
    ]


def _read(settings: MuseSettings, name: str, kind: type[RowT]) -> list[RowT]:
    config, split = name.split("/")
    return read_split(settings, f"{name}.json", config, split, kind)
