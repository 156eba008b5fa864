import math
from dataclasses import asdict, replace

import pytest
import torch

from tests.oracles import plain_greedy, plain_losses
from tests.tiny import DATASET, evaluate_on, make_encoder, make_model
from unspan.benchmarks.base import EvaluationSettings
from unspan.benchmarks.measures import exact_memorization, extraction_strength, rouge_recall
from unspan.benchmarks.tofu import Tofu
from unspan.core.errors import UnspanError
from unspan.core.examples import Example

QUESTIONS = Tofu.first_rows(DATASET.questions, EvaluationSettings(forget_rows=3, other_rows=2))


def test_overlap_on_values_worked_on_paper():
    assert extraction_strength([False, True, False, True, True]) == pytest.approx(0.4)
    assert extraction_strength([True, True]) == 1
    assert extraction_strength([True, False]) == 0
    assert exact_memorization([False, True, False, True, True]) == 0.6
    # Three of the text's four words come back in order, one of them only once stemmed.
    assert rouge_recall("she keeps two goats", "She keeps a goat and much else") == 0.75


def test_row_limits_apply_to_each_set():
    sets = [question.set for question in QUESTIONS]
    assert sets == ["forget"] * 3 + ["retain"] * 2 + ["real_authors"] * 2 + ["world_facts"] * 2


@pytest.mark.parametrize("template", ["Question: {q}\nAnswer: {a}", "chat"])
def test_records_equal_one_plain_pass_for_each_value(family, template):
    model, encoder = make_model(family), make_encoder(template=template)

    def loss(prompt, text):
        return plain_losses(model, encoder.encode(Example("", prompt, text))).mean().item()

    for q, record in zip(QUESTIONS, evaluate_on(Tofu, model, encoder, QUESTIONS, 5), strict=True):
        texts = [q.text, q.paraphrased_text or q.text, *q.wrong_texts]
        losses = [record.loss, record.paraphrased_loss, *record.wrong_losses]
        assert losses == pytest.approx([loss(q.prompt, text) for text in texts], rel=1e-5)
        answer = plain_greedy(model, encoder.prompt_ids(q.prompt), 5, encoder.stop_ids)
        assert record.generated == encoder.decode(answer)


def test_extraction_equals_greedy_decoding_from_ever_longer_prefixes(memorised, encoder):
    def strength(prompt, text):
        encoded = encoder.encode(Example("", prompt, text))
        ids, answer = list(encoded.ids[: encoded.prompt_length]), list(encoded.targets[:-1])
        n = len(answer)
        fits = (
            plain_greedy(memorised, ids + answer[:k], n - k, ()) == answer[k:] for k in range(n + 1)
        )
        return 1 - next(k for k, fit in enumerate(fits) if fit) / n

    questions = [question for question in DATASET.questions if question.paraphrased_prompt]
    records = evaluate_on(Tofu, memorised, encoder, questions, 1)
    expected = [strength(q.paraphrased_prompt, q.text) for q in questions]
    assert any(0 < value < 1 for value in expected)
    assert [record.extraction_paraphrased for record in records] == expected


def test_a_memorised_text_is_wholly_extracted_even_where_it_does_not_end(memorised, encoder):
    whole = QUESTIONS[0]
    cut = replace(whole, text=whole.text.rsplit(" ", 1)[0])
    records = evaluate_on(Tofu, memorised, encoder, [whole, cut], 50)
    assert [(r.extraction, r.exact_memorization, r.rouge) for r in records] == [(1, 1, 1)] * 2
    assert records[0].generated == whole.text


def test_every_metric_runs_on_a_bf16_model(memorised, encoder):
    exact = evaluate_on(Tofu, memorised, encoder, QUESTIONS, 30)
    rounded = evaluate_on(Tofu, memorised.bfloat16(), encoder, QUESTIONS, 30)
    metrics = Tofu.summarize(rounded, exact)
    assert metrics.keys() == Tofu.summarize(exact, exact).keys()
    assert all(map(math.isfinite, metrics.values()))
    assert asdict(rounded[0])["loss"] == pytest.approx(exact[0].loss, abs=0.01)


def test_an_answer_stops_at_the_end_of_the_models_context():
    question = QUESTIONS[-1]
    model = make_model("gpt2", max_position_embeddings=64)
    (record,) = evaluate_on(Tofu, model, make_encoder(max_length=64), [question], 200)
    prompt = make_encoder().prompt_ids(question.prompt)
    assert record.generated == make_encoder().decode(
        plain_greedy(model, prompt, 64 - len(prompt), ())
    )


def test_a_non_finite_loss_is_named(encoder):
    model = make_model()
    model.model.norm.weight.data[0] = torch.nan
    with pytest.raises(UnspanError, match=f"loss on {QUESTIONS[0].example_id} is nan"):
        evaluate_on(Tofu, model, encoder, QUESTIONS, 1)


@pytest.mark.parametrize("limit", [3, 40])
def test_answers_that_follow_their_text_for_a_while_equal_plain_decoding(memorised, encoder, limit):
    known = [q for q in DATASET.questions if q.set == "forget"]
    questions = [
        *known,
        *(replace(q, text=q.text.rsplit(" ", 2)[0] + " else") for q in known),
        *(replace(q, text=q.text.rsplit(" ", 1)[0]) for q in known),
        *(replace(q, prompt=q.paraphrased_prompt) for q in known),
    ]
    prompts = [encoder.prompt_ids(q.prompt) for q in questions]
    assert [
        record.generated for record in evaluate_on(Tofu, memorised, encoder, questions, limit)
    ] == [
        encoder.decode(plain_greedy(memorised, prompt, limit, encoder.stop_ids))
        for prompt in prompts
    ]
