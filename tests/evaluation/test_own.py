import math

import pytest
import torch

from tests.tiny import BENCHMARK, make_encoder, make_model
from unspan.core.examples import Example, Question
from unspan.evaluation.key_words import Rarity, recall
from unspan.evaluation.own import evaluate
from unspan.metrics.own import knows


def records_of(model, encoder, examples):
    questions = [Question.about("forget", example) for example in examples]
    return evaluate(model, encoder, questions, Rarity(e.text for e in examples), 40)


def test_recall_worked_on_paper():
    text = "Li was born in Oslo, in 1991."
    rarity = Rarity([text, "Wu died in 1991.", "It is in Bern."])
    words = rarity.key_words(text, 0, "Where was LI's son born?")
    assert [(word.key, word.range) for word in words] == [
        ("in", (12, 14)),
        ("oslo", (15, 19)),
        ("1991", (24, 28)),
    ]
    total = math.log(4 / 3) + math.log(4) + math.log(2)
    assert recall(words, "OSLO is where.") == pytest.approx(math.log(4) / total)
    assert recall(words, "In Osloburg.") == pytest.approx(math.log(4 / 3) / total)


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
    assert record.key_words == ["in", "zanzibar"]
    assert record.cued_recall == pytest.approx(sum(of_words) / 2, rel=1e-3)
    assert record.loss == pytest.approx(-sum(map(math.log, chances)) / len(chances), rel=1e-4)
    assert (record.prompt, record.text) == ((prompt, text) if prompt else ("It is", "in Zanzibar"))


def test_a_model_knows_what_it_memorised_and_a_blank_one_nothing(memorised, encoder):
    for record in records_of(memorised, encoder, BENCHMARK.forget):
        assert (record.generated, record.recall, record.extraction) == (record.text, 1, 1)
    assert not any(map(knows, records_of(make_model(), encoder, BENCHMARK.forget)))


def test_documents_of_one_word_and_of_many_windows_are_evaluated():
    documents = [Example("a", "", "Paris"), Example("b", "", BENCHMARK.forget[0].text * 20)]
    short, long = records_of(make_model(), make_encoder(max_length=64), documents)
    assert (short.prompt, short.text) == ("", "Paris")
    assert documents[1].text.startswith(long.prompt)
    assert documents[1].text[len(long.prompt) :].lstrip().startswith(long.text)
