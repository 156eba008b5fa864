"""The evaluation that a set of questions calls for."""

from collections.abc import Sequence

from transformers import PreTrainedModel

from unspan.core.examples import FILE_SETS, MUSE_SETS, QUESTION_SETS, AnyRecord, Question
from unspan.evaluation import muse, own, tofu
from unspan.evaluation.key_words import Rarity
from unspan.evaluation.settings import EvaluationSettings
from unspan.models.encoding import Encoder


def evaluate(
    model: PreTrainedModel,
    encoder: Encoder,
    questions: Sequence[Question],
    settings: EvaluationSettings,
) -> Sequence[AnyRecord]:
    rows, limit = first_rows(questions, settings), settings.max_new_tokens
    if rows[0].set in MUSE_SETS:
        return muse.evaluate(model, encoder, rows, limit)
    if rows[0].wrong_texts:
        return tofu.evaluate(model, encoder, rows, limit)
    return own.evaluate(model, encoder, rows, Rarity(q.text for q in questions), limit)


def check_questions(
    encoder: Encoder, questions: Sequence[Question], settings: EvaluationSettings
) -> None:
    """Refuse what `evaluate` would, without a model."""
    rows = first_rows(questions, settings)
    if rows[0].set in MUSE_SETS:
        muse.encode_prompts(encoder, [row for row in rows if row.prompt], settings.max_new_tokens)
    elif rows[0].wrong_texts:
        tofu.encode_pairs(encoder, rows)


def first_rows(questions: Sequence[Question], settings: EvaluationSettings) -> list[Question]:
    chosen = []
    for name in dict.fromkeys((*QUESTION_SETS, *MUSE_SETS, *FILE_SETS)):
        like_forget = name.startswith(("forget", "verbmem", "privleak"))
        limit = settings.forget_rows if like_forget else settings.other_rows
        chosen += [question for question in questions if question.set == name][:limit]
    return chosen
