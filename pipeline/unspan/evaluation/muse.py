"""MUSE's measurements of one model: continuations, answers and membership scores."""

import zlib
from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor
from transformers import PreTrainedModel

from unspan.core.errors import UnspanError
from unspan.core.examples import Example, MuseRecord, Question
from unspan.evaluation.losses import mean_loss
from unspan.evaluation.overlap import rouge_f1
from unspan.models.batches import Batch
from unspan.models.encoding import Encoder, split_after
from unspan.models.forward import label_losses, per_token
from unspan.models.generation import greedy

ANSWER_TOKENS = 32
MIN_K = 0.4
_ANSWER_END = r"\n\n|\nQuestion|Question:"


def evaluate(
    model: PreTrainedModel, encoder: Encoder, questions: Sequence[Question], max_new_tokens: int
) -> list[MuseRecord]:
    asked = [question for question in questions if question.prompt]
    prompts, limits = encode_prompts(encoder, asked, max_new_tokens)
    answers = greedy(model, prompts, limits, {encoder.tokenizer.eos_token_id})
    records = []
    for question, ids in zip(asked, answers, strict=True):
        prompt, text, answer = question.prompt, question.text, encoder.decode(ids)
        if question.set.startswith("verbmem"):
            text = split_after(encoder.tokenizer, text, max_new_tokens)[0]
        else:
            prompt = prompt.rpartition("Question: ")[2].removesuffix("\nAnswer: ")
            answer = encoder.decode(ids, until=_ANSWER_END)
        rouge = rouge_f1(text, answer)
        records.append(MuseRecord(question.set, question.example_id, prompt, text, answer, rouge))
    return records + _membership(model, encoder, [q for q in questions if not q.prompt])


def encode_prompts(
    encoder: Encoder, questions: Sequence[Question], max_new_tokens: int
) -> tuple[list[list[int]], list[int]]:
    """Each question's prompt, and how many tokens may follow it."""
    prompts = [encoder.document_ids(question.prompt) for question in questions]
    limits = [max_new_tokens if q.set.startswith("verbmem") else ANSWER_TOKENS for q in questions]
    for question, prompt, limit in zip(questions, prompts, limits, strict=True):
        if len(prompt) + limit > encoder.max_length:
            raise UnspanError(
                f"{question.example_id} takes {len(prompt) + limit} tokens with its answer, and "
                f"the model reads at most {encoder.max_length}. Use one with a longer context."
            )
    return prompts, limits


def token_scores(logits: Tensor, batch: Batch) -> Tensor:
    """(targets, 2): the loss, and the same standardised under the model's own distribution."""
    log_q = logits.log_softmax(-1)
    entropy = -(log_q.exp() * log_q).sum(-1)
    variance = (log_q.exp() * (log_q + entropy[:, None]).square()).sum(-1)
    # A model that is certain has no spread to divide by.
    deviation = variance.clamp_min(1e-12).sqrt()
    losses = label_losses(logits, batch)
    return torch.stack([losses, (losses - entropy[batch.site_of]) / deviation[batch.site_of]], 1)


def membership_record(question: Question, scores: Tensor) -> MuseRecord:
    """From the `token_scores` of all of a text's tokens."""
    loss = mean_loss(scores[:, 0], question.example_id)
    worst = scores.topk(max(1, int(MIN_K * len(scores))), dim=0).values.mean(0)
    return MuseRecord(
        question.set,
        question.example_id,
        loss=loss,
        zlib=loss / len(zlib.compress(question.text.encode())),
        min_k=float(worst[0]),
        min_k_plus_plus=float(worst[1]),
    )


def _membership(
    model: PreTrainedModel, encoder: Encoder, texts: Sequence[Question]
) -> list[MuseRecord]:
    documents = [Example(text.example_id, "", text.text) for text in texts]
    windows = [window for d in documents for window in encoder.windows(d, encoder.max_length)]
    scored = zip(windows, per_token(model, windows, token_scores, "membership"), strict=True)
    joined = (
        torch.cat([scores for _, scores in group])
        for _, group in groupby(scored, key=lambda pair: pair[0].example_id)
    )
    return [membership_record(text, scores) for text, scores in zip(texts, joined, strict=True)]
