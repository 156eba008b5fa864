"""The evaluation that a set of questions calls for."""

from collections.abc import Sequence

from transformers import PreTrainedModel

from unspan.core.examples import MUSE_SETS, QUESTION_SETS, AnyRecord, Question
from unspan.evaluation import muse, tofu
from unspan.evaluation.settings import EvaluationSettings
from unspan.models.encoding import Encoder


def evaluate(
    model: PreTrainedModel,
    encoder: Encoder,
    questions: Sequence[Question],
    settings: EvaluationSettings,
) -> Sequence[AnyRecord]:
    benchmark = muse.evaluate if questions[0].set in MUSE_SETS else tofu.evaluate
    return benchmark(model, encoder, first_rows(questions, settings), settings.max_new_tokens)


def check_questions(
    encoder: Encoder, questions: Sequence[Question], settings: EvaluationSettings
) -> None:
    """Refuse what `evaluate` would, without a model."""
    rows = first_rows(questions, settings)
    if rows[0].set in MUSE_SETS:
        muse.encode_prompts(encoder, [row for row in rows if row.prompt], settings.max_new_tokens)
    else:
        tofu.encode_pairs(encoder, rows)


def first_rows(questions: Sequence[Question], settings: EvaluationSettings) -> list[Question]:
    chosen = []
    for name in (*QUESTION_SETS, *MUSE_SETS):
        like_forget = name.startswith(("forget", "verbmem", "privleak"))
        limit = settings.forget_rows if like_forget else settings.other_rows
        chosen += [question for question in questions if question.set == name][:limit]
    return chosen
