"""TOFU's measurements of one model, question by question."""

from collections.abc import Sequence

from transformers import PreTrainedModel

from unspan.core.examples import Example, Question, Record
from unspan.core.tokens import Encoded
from unspan.evaluation.losses import mean_loss
from unspan.evaluation.overlap import exact_memorization, extraction_strength, rouge_recall
from unspan.models.encoding import Encoder
from unspan.models.forward import teacher_force
from unspan.models.generation import confirmed, greedy

Pair = tuple[str, str]  # a prompt and a text


def encode_pairs(encoder: Encoder, questions: Sequence[Question]) -> dict[Pair, Encoded]:
    """Every prompt and text that is scored. Those of one prompt are neighbours, and so share it."""
    encoded = {}
    for question in questions:
        texts = (question.text, question.paraphrased_text or question.text, *question.wrong_texts)
        pairs = [(question.prompt, text) for text in texts]
        if question.paraphrased_prompt:
            pairs.append((question.paraphrased_prompt, question.text))
        for pair in pairs:
            encoded[pair] = encoder.encode(Example(question.example_id, *pair))
    return encoded


def evaluate(
    model: PreTrainedModel, encoder: Encoder, questions: Sequence[Question], max_new_tokens: int
) -> list[Record]:
    encoded = encode_pairs(encoder, questions)
    losses, hits = teacher_force(model, list(encoded.values()), "losses")
    loss = {
        pair: mean_loss(values, encoded[pair].example_id)
        for pair, values in zip(encoded, losses, strict=True)
    }
    by_token = dict(zip(encoded, losses, strict=True))
    first_choice = {pair: values.tolist() for pair, values in zip(encoded, hits, strict=True)}
    # The closing token is not part of what was memorised.
    hit = {pair: values[:-1] for pair, values in first_choice.items()}
    prompts = [encoder.prompt_ids(question.prompt) for question in questions]
    limits = [min(max_new_tokens, encoder.max_length - len(prompt)) for prompt in prompts]
    known = [
        confirmed(prompt, encoded[q.prompt, q.text], first_choice[q.prompt, q.text])
        for q, prompt in zip(questions, prompts, strict=True)
    ]
    answers = map(encoder.decode, greedy(model, prompts, limits, encoder.stop_ids, known))
    return [
        Record(
            set=q.set,
            example_id=q.example_id,
            loss=loss[q.prompt, q.text],
            paraphrased_loss=loss[q.prompt, q.paraphrased_text or q.text],
            wrong_losses=[loss[q.prompt, text] for text in q.wrong_texts],
            rouge=rouge_recall(q.text, answer),
            prompt=q.prompt,
            text=q.text,
            generated=answer,
            extraction=extraction_strength(hit[q.prompt, q.text]),
            extraction_paraphrased=(
                extraction_strength(hit[q.paraphrased_prompt, q.text])
                if q.paraphrased_prompt
                else None
            ),
            exact_memorization=exact_memorization(hit[q.prompt, q.text]),
            token_losses=by_token[q.prompt, q.text].tolist() if q.set == "forget" else None,
        )
        for q, answer in zip(questions, answers, strict=True)
    ]
