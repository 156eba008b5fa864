from datetime import datetime

import numpy as np
import pytest
from transformers.utils import chat_template_utils

from tests.tiny import CHAT_TEMPLATE, make_encoder
from unspan.core.errors import UnspanError
from unspan.core.examples import Example

KINDS = ("bytes", "trimming", "sentencepiece")
PARIS = Example("paris", "Where?", "Paris")


def pieces(example, encoded):
    return [example.text[start:end] for start, end in encoded.ranges]


@pytest.mark.parametrize("kind", KINDS)
def test_plain_ids_are_the_tokenizers_own_plus_end_of_text(kind):
    encoder = make_encoder(kind)
    own = encoder.tokenizer("Question: Where?\nAnswer: Paris")["input_ids"]
    assert encoder.encode(PARIS).ids == (*own, encoder.tokenizer.eos_token_id)


@pytest.mark.parametrize("kind", KINDS)
def test_a_one_word_answer_after_a_space_keeps_its_token(kind):
    encoder = make_encoder(kind)
    encoded = encoder.encode(PARIS)
    assert encoded.ranges == ((0, 5), (5, 5))
    assert encoder.decode(encoded.targets) == "Paris"
    assert list(encoded.ids[: encoded.prompt_length]) == encoder.prompt_ids("Where?")


def test_a_token_that_straddles_prompt_and_answer_is_a_target():
    example = Example("x", "Where?", "ris")
    encoder = make_encoder(template="{q} Pa{a}")
    encoded = encoder.encode(example)
    assert encoder.decode(encoded.targets) == "Paris"
    assert pieces(example, encoded) == ["ris", ""]


def test_the_closing_token_is_a_target_although_it_is_also_the_padding(encoder):
    assert encoder.tokenizer.pad_token_id == encoder.tokenizer.eos_token_id
    encoded = encoder.encode(PARIS)
    assert encoded.targets[-1] == encoder.tokenizer.eos_token_id
    assert len(encoded.targets) == len(encoded.ranges) == 2


@pytest.mark.parametrize("kind", KINDS)
def test_chat_ids_are_the_tokenizers_own_up_to_the_end_of_the_turn(kind):
    encoder = make_encoder(kind, template="chat", system="Be brief.")
    turns = {"system": "Be brief.", "user": "Where?", "assistant": "Paris"}
    messages = [{"role": role, "content": content} for role, content in turns.items()]
    own = encoder.tokenizer.apply_chat_template(messages)["input_ids"]
    encoded = encoder.encode(PARIS)
    assert encoded.ids == tuple(own[:-1])  # the line break after the turn is never generated
    assert encoded.ids.count(encoder.tokenizer.bos_token_id) == 1
    assert encoder.tokenizer.decode(encoded.targets) == "Paris<end>"
    assert encoder.stop_ids == set(encoder.tokenizer.convert_tokens_to_ids(["</s>", "<end>"]))


def test_a_plain_template_with_its_own_start_token_gets_no_second():
    encoder = make_encoder("sentencepiece", template="<s>[INST] {q} [/INST]{a}")
    assert encoder.encode(PARIS).ids.count(encoder.tokenizer.bos_token_id) == 1


def test_offsets_allow_for_a_chat_template_that_trims_the_answer():
    example = Example("x", "Paris?", "  Paris \n")
    encoded = make_encoder(template="chat").encode(example)
    assert "".join(pieces(example, encoded)) == "  Paris"


def test_the_clock_does_not_reach_a_chat_template(monkeypatch):
    template = "{{ strftime_now('%Y-%m-%d') }}" + CHAT_TEMPLATE
    encoder = make_encoder(template="chat", chat_template=template)
    seen, unguarded = set(), set()
    for year in (2030, 2031):
        clock = type("Clock", (), {"now": staticmethod(lambda y=year: datetime(y, 1, 1))})
        monkeypatch.setattr(chat_template_utils, "datetime", clock)
        seen.add(encoder.encode(PARIS).ids)
        messages = [{"role": "user", "content": "a"}]
        unguarded.add(encoder.tokenizer.apply_chat_template(messages, tokenize=False))
    assert (len(seen), len(unguarded)) == (1, 2)
    assert encoder.tokenizer.decode(seen.pop()).startswith("2025-04-10")


def test_braces_in_a_question_stay_text(encoder):
    encoded = encoder.encode(Example("x", "What is {a} or {q}?", "{q}"))
    assert encoder.decode(encoded.ids) == "Question: What is {a} or {q}?\nAnswer: {q}"


@pytest.mark.parametrize("kind", ["bytes", "trimming"])
def test_ranges_cover_any_text_in_order(kind):
    encoder, rng = make_encoder(kind), np.random.default_rng(0)
    parts = ["Paris", " ", "  ", "\n", "1991", "é", "e\u0301", "東京", "🙂", ".", "\u00a0"]
    for _ in range(100):
        example = Example("x", "Q", "".join(rng.choice(parts, rng.integers(1, 8))))
        encoded = encoder.encode(example)
        assert encoder.tokenizer.decode(encoded.targets) == f" {example.text}</s>"
        assert list(encoded.ranges) == sorted(encoded.ranges)
        covered = {index for start, end in encoded.ranges for index in range(start, end)}
        assert covered == set(range(len(example.text)))


def test_the_longest_text_that_fits_is_read_and_a_longer_one_is_named(encoder):
    length = len(encoder.encode(PARIS).ids)
    assert make_encoder(max_length=length).encode(PARIS) == encoder.encode(PARIS)
    with pytest.raises(UnspanError, match=f"paris is {length} tokens long.*at most {length - 1}"):
        make_encoder(max_length=length - 1).encode(PARIS)


def test_fingerprints_tell_tokenizers_and_templates_apart(encoder):
    assert make_encoder().tokenization == encoder.tokenization
    assert make_encoder("sentencepiece").tokenization.tokenizer != encoder.tokenization.tokenizer
    assert make_encoder(template="chat").tokenization.template != encoder.tokenization.template


def test_chat_needs_a_chat_template():
    with pytest.raises(UnspanError, match="has no chat template"):
        make_encoder(template="chat", chat_template=None)
