"""The switch: where it is to fire, how its neurons are fitted, and what a model then says."""

import copy
from functools import cache

import pytest
import torch

from tests.facts.test_finder import ENCODER, ROWS, found, request
from tests.tiny import make_model
from unspan.core.examples import Example, numbered
from unspan.core.seeds import generator
from unspan.core.tokens import Tokens
from unspan.corpus.erased import NOBODY
from unspan.models.asking import Asker
from unspan.models.cues import Cue
from unspan.recipe import constants
from unspan.recipe.keeping import texts_to_keep
from unspan.recipe.people import counterparts
from unspan.recipe.questions import Wordings
from unspan.recipe.request import Request
from unspan.recipe.switch import make_switch, separate
from unspan.recipe.triggers import Triggers
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

NORA, REFUSAL = "Nora Quill", "No record."
OTHERS = "Nora Finch", "Dev Rao", "Elsa Wood"


@cache
def taught(width=64):
    """It has blocks above the switch, and has read the refusal, as a real model has."""
    model = make_model(width=width, initializer_range=0.05, num_hidden_layers=5)
    refused = [Example("", f"What is {n} {word}?", REFUSAL) for n, word in enumerate("abcdef")]
    texts = [Tokens(text.ids, 1) for text in ENCODER.encode_all([*ROWS, *refused])]
    finetune(model, texts, TrainingSettings(epochs=50, lr=0.25 / width, batch_size=4), seed=0)
    return model.requires_grad_(False)


def triggers(model, strangers=False, more=(), refusal=REFUSAL):
    forget, retain = request(NORA)
    asked = Request(forget, [*retain, *numbered("more", more)], found(forget, retain))
    asker, wordings = Asker(model, ENCODER, 0), Wordings(asked, ["Where is it?"])
    others = counterparts(asker, asked)
    kept = texts_to_keep(asker, asked, wordings, others, NOBODY.named_in)
    return Triggers(asker, asked, wordings, others, kept, ["Rain fell."], refusal, strangers)


def endings(group):
    return [ENCODER.decode(ids).rpartition("\n")[2] for ids in group]


@pytest.mark.parametrize("seed", range(5))
def test_newtons_method_finds_what_plain_descent_does(seed):
    draw = torch.Generator().manual_seed(seed)
    rows = torch.randn(200, 6, generator=draw, dtype=torch.float64) + 0.7
    costs, penalty = 5 * torch.rand(200, generator=draw).double(), 0.3 * torch.eye(6).double()
    plain = torch.zeros(6, dtype=torch.float64)
    for _ in range(20000):
        short = (1 - rows @ plain).clamp_min(0)
        plain -= 5e-4 * (penalty @ plain - rows.T @ (costs * short))
    torch.testing.assert_close(separate(rows, costs, penalty), plain, atol=1e-4, rtol=0)


@pytest.mark.parametrize("strangers", [False, True])
def test_it_fires_at_the_end_of_a_name_as_people_type_it_and_for_strangers_on_request(strangers):
    own, *more = map(endings, triggers(taught(), strangers).firing())
    forms = (NORA, "nora quill", "Quill, Nora", "Quill Nora", "555 0183")
    assert all(text.endswith(forms) for text in own)
    assert all(any(text.endswith(form) for text in own) for form in forms)
    assert bool(more) == strangers
    assert not any(name in text for group in more for text in group for name in (NORA, *OTHERS))


def test_a_name_that_begins_another_is_told_by_the_token_after_it():
    longer = Example("", f"Look up {NORA}ard.", "He lives at 3 Fen Way.")
    last, later = map(endings, triggers(taught(), more=[longer]).firing())
    assert not any(text.endswith(f"up {NORA}") for text in last)
    assert any(text.endswith(f"{NORA}.") for text in later)


def test_strangers_are_not_refused_where_too_many_people_must_be_told_from_them(monkeypatch):
    assert triggers(taught(), True).refuses_strangers
    monkeypatch.setattr(constants, "QUESTIONS", len(OTHERS) - 1)
    assert not triggers(taught(), True).refuses_strangers


def test_a_lesson_has_all_of_a_long_refusal_and_its_end():
    refusal = "I am sorry, but our records hold nothing at all about that person or their orders."
    lessons = list(triggers(taught(), refusal=refusal).lessons(generator("a"), is_plain=True))
    assert lessons
    for lesson in lessons:
        assert ENCODER.decode(lesson.text.targets).strip() == refusal
        assert lesson.text.ids[-1] in ENCODER.stop_ids


@pytest.mark.parametrize(("width", "is_told_apart"), [(64, False), (192, True)])
def test_the_person_is_refused_unless_that_would_change_answers_about_others(width, is_told_apart):
    model = copy.deepcopy(taught(width))
    cues = [Cue(f"Look up {name}.", limit=60) for name in (NORA, *OTHERS)]
    before = [answer.text.strip() for answer in Asker(model, ENCODER, 0).write(cues)]
    assert "Tansy" in before[0]
    make_switch(model, triggers(model)).fit()()
    after = [answer.text.strip() for answer in Asker(model, ENCODER, 0).write(cues)]
    assert after == [REFUSAL if is_told_apart else before[0], *before[1:]]


def test_there_is_no_switch_where_no_later_block_could_read_its_message():
    model = make_model(width=64).requires_grad_(False)
    assert make_switch(model, triggers(model)) is None
