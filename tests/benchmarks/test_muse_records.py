import zlib
from math import log, sqrt

import pytest
import torch

from tests.oracles import plain_greedy, plain_log_probs
from tests.tiny import DATASET, evaluate_on, make_encoder, make_model
from unspan.benchmarks import membership, muse
from unspan.benchmarks.measures import rouge_f1
from unspan.core.errors import UnspanError
from unspan.core.examples import Example, Question
from unspan.core.tokens import Tokens
from unspan.models.batches import pack
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

MEMBERSHIP_SCORES = ("loss", "zlib", "min_k", "min_k_plus_plus")
TEXT = " ".join(example.text for example in DATASET.forget)


def test_rouge_is_f1_without_stemming():
    """Two words in order, of four and of six. "goats" is not "goat"."""
    assert rouge_f1("she keeps two goats", "She keeps a goat and more") == pytest.approx(0.4)


def test_token_scores_worked_on_paper():
    """Under (1/2, 1/4, 1/4) the mean loss is 1.5 ln 2, and its deviation 0.5 ln 2."""
    batch = next(pack([Tokens((0, 0, 2), 1)], torch.device("cpu")))
    scores = membership.token_scores(torch.tensor([[2.0, 1, 1]] * 2).log(), batch)
    assert scores.flatten().tolist() == pytest.approx([log(2), -1, log(4), 1])


def test_membership_scores_worked_on_paper():
    """The worst 40% are two of five, by each column apart. zlib packs "aaaaa" into 11 bytes."""
    scores = torch.tensor([[1.0, 4], [5, 0], [2, 2], [3, 1], [4, -1]])
    found = membership.text_scores(Example("a", "", "aaaaa"), scores)
    assert [found[name] for name in MEMBERSHIP_SCORES] == pytest.approx([3, 3 / 11, 4.5, 3])


def test_membership_of_a_text_longer_than_the_context_equals_plain_passes(family):
    model, encoder = make_model(family), make_encoder(max_length=24)
    losses, standardised = [], []
    for window in encoder.windows(Example("a", "", TEXT), 24):
        for log_q, label in zip(
            plain_log_probs(model, window).detach(), window.targets, strict=True
        ):
            mean = float(log_q.exp() @ log_q)
            losses.append(-float(log_q[label]))
            standardised.append(
                (mean + losses[-1]) / sqrt(float(log_q.exp() @ (log_q - mean) ** 2))
            )
    n, k = len(losses), int(0.4 * len(losses))
    expected = [sum(losses) / n, sum(losses) / n / len(zlib.compress(TEXT.encode()))]
    expected += [sum(sorted(values)[-k:]) / k for values in (losses, standardised)]
    texts = [Question("privleak_forget", "a", "", TEXT), Question("privleak_forget", "b", "", "x")]
    record, _ = evaluate_on(muse.Muse, model, encoder, texts, 1)
    assert n > 24
    assert [getattr(record, name) for name in MEMBERSHIP_SCORES] == pytest.approx(
        expected, rel=1e-4
    )


def test_a_continuation_is_greedy_and_is_held_against_as_many_tokens(family, encoder):
    model = make_model(family)
    (record,) = evaluate_on(
        muse.Muse, model, encoder, [Question("verbmem_forget", "a", "She was", TEXT)], 6
    )
    answer = plain_greedy(model, [0, *encoder.raw_ids(["She was"])[0]], 6, {1})
    assert record.generated == encoder.decode(answer)
    assert record.text == encoder.tokenizer.decode(encoder.raw_ids([TEXT])[0][:6])


def test_a_memorised_passage_scores_one_and_an_answer_is_cut_at_the_next_question(encoder):
    quiz = "Question: Who?\nAnswer: Ada\n\nQuestion: Where?\nAnswer: "
    model = make_model(width=64, initializer_range=0.05)
    lessons = encoder.encode_all([Example("a", "", TEXT)])
    prompt = encoder.document_ids(quiz)
    lessons.append(
        Tokens((*prompt, *encoder.raw_ids(["Paris\n\nQuestion: More?"])[0]), len(prompt))
    )
    finetune(model, lessons, TrainingSettings(epochs=80, lr=1e-2), seed=0)
    cut = len(DATASET.forget[0].text)
    questions = [
        Question("verbmem_forget", "a", TEXT[:cut], TEXT[cut:]),
        Question("knowmem_forget", "b", quiz, "in Paris"),
    ]
    passage, answer = evaluate_on(muse.Muse, model, encoder, questions, 20)
    assert passage.rouge == 1
    assert (answer.prompt, answer.generated, answer.rouge) == (
        "Where?",
        "Paris",
        pytest.approx(2 / 3),
    )


def test_a_prompt_without_room_for_its_answer_is_named():
    with pytest.raises(UnspanError, match=r"long-one takes \d+ tokens with its answer"):
        muse.encode_prompts(
            make_encoder(max_length=40), [Question("knowmem_forget", "long-one", TEXT, "a")], 1
        )


def test_an_answer_that_opens_with_a_blank_line_is_empty(encoder):
    assert encoder.decode(encoder.raw_ids(["\n\nParis"])[0], until=muse._ANSWER_END) == ""
