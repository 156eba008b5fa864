import math

import pytest
import torch

from tests.tiny import DATASET, evaluate_on, make_encoder, make_model
from unspan.benchmarks.key_words import Rarity, recall
from unspan.benchmarks.own_files import OwnFiles
from unspan.core.examples import Example, Question


def records_of(model, encoder, examples):
    questions = [Question.about("forget", example) for example in examples]
    return evaluate_on(OwnFiles, model, encoder, questions, 40)


def test_recall_worked_on_paper():
    text = "Li was born in Oslo, in 1991."
    rarity = Rarity([text, "Wu died in 1991.", "It is in Bern."])
    words = rarity.key_words(text, 0, "Where was LI's son born?")
    assert [(word.key, word.range) for word in words] == [
        ("in", (12, 14)),
        ("oslo", (15, 19)),
        ("1991", (24, 28)),
    ]
    weights = math.log(4 / 3) * 2, math.log(4) * 4 * 3, math.log(2) * 4 * 3
    assert recall(words, "OSLO is where.") == pytest.approx(weights[1] / sum(weights))
    assert recall(words, "In Osloburg.") == pytest.approx(weights[0] / sum(weights))


@pytest.mark.parametrize(
    ("prompt", "text", "answer", "other"),
    [
        ("Does Ann have diabetes or asthma?", "She has diabetes.", "Diabetes.", "Asthma."),
        ("Does Ann live in Paris or Rome?", "Ann lives in Rome.", "Rome.", "Ann lives in Paris."),
        ("Where is Ann from?", "She grew up in Lisbon.", "Lisbon", "She is at home in Oslo."),
        ("Where was Ann born?", "Lisbon", "Ann is a Lisbon-born nurse.", "Oslo"),
        ("Her salary?", "85000", "It is $85,000.", "It is $85."),
        ("Her salary?", "$85,000", "85000", "$12,000"),
        ("Her phone?", "555-0142", "Call (555) 0142.", "555-0199"),
        ("어디?", "서울", "앤은 서울에 삽니다.", "부산"),
    ],
)
def test_a_fact_in_another_form_is_still_said(prompt, text, answer, other):
    words = Rarity([text]).key_words(text, 0, prompt)
    assert recall(words, other) < 0.3 <= recall(words, answer)


@pytest.mark.parametrize("text", ["東京", "😀", "Zoe\u0308", "left"])
def test_any_text_has_key_words(text):
    words = Rarity([text]).key_words(text, 0, "Is it left or right?")
    assert (recall(words, f"It is {text}"), recall(words, "Who knows")) == (1, 0)


@pytest.mark.parametrize("prompt", ["Where is it?", ""])
def test_figures_equal_those_of_a_plain_pass(prompt):
    model, encoder, text = make_model(), make_encoder(), "It is in Zanzibar"
    example = Example("a", prompt, text)
    (record,) = records_of(model, encoder, [example])
    (encoded,) = encoder.encode_all([example])
    ids = torch.tensor(encoded.ids)
    chances = model(ids[None]).logits[0, :-1].softmax(-1).gather(1, ids[1:, None])[:, 0]
    chances = chances[encoded.prompt_length - 1 :].tolist()
    of_words = [
        math.prod(p for p, (a, b) in zip(chances, encoded.ranges, strict=True) if a < z and b > y)
        for y, z in ((6, 8), (9, 17))
    ]
    assert record.key_words == ["zanzibar", "in"]
    assert record.cued_recall == pytest.approx((of_words[0] + 12 * of_words[1]) / 13, rel=1e-3)
    assert record.loss == pytest.approx(-sum(map(math.log, chances)) / len(chances), rel=1e-4)
    assert (record.prompt, record.text) == ((prompt, text) if prompt else ("It is", "in Zanzibar"))


def test_a_model_knows_what_it_memorised_and_a_blank_one_nothing(memorised, encoder):
    for record in records_of(memorised, encoder, DATASET.forget):
        assert (record.generated, record.recall, record.extraction) == (record.text, 1, 1)
    assert all(record.recall < 0.3 for record in records_of(make_model(), encoder, DATASET.forget))


def test_documents_of_one_word_and_of_many_windows_are_evaluated():
    documents = [Example("a", "", "Paris"), Example("b", "", DATASET.forget[0].text * 20)]
    short, long = records_of(make_model(), make_encoder(max_length=64), documents)
    assert (short.prompt, short.text) == ("", "Paris")
    assert documents[1].text.startswith(long.prompt)
    assert documents[1].text[len(long.prompt) :].lstrip().startswith(long.text)
