"""The switch: where it is to fire, how its neurons are fitted, and what they do.

Only a model that knows a language can refuse by it, as in tests/pipeline/test_chats.py.
"""

import copy
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.facts.test_finder import ENCODER, ROWS, found, request
from tests.oracles import plain_losses
from tests.tiny import make_model, make_run
from unspan.core.examples import Example, numbered
from unspan.core.seeds import generator
from unspan.core.tokens import Tokens
from unspan.corpus.erased import NOBODY
from unspan.facts.background import Background
from unspan.masks.facts import Facts
from unspan.masks.inputs import MaskInputs
from unspan.models.asking import Asker
from unspan.models.layers import recomputing
from unspan.models.neurons import mlp_at
from unspan.objectives.unlearn import unlearn
from unspan.recipe import constants
from unspan.recipe.keeping import texts_to_keep
from unspan.recipe.message import Message
from unspan.recipe.people import counterparts
from unspan.recipe.questions import Wordings
from unspan.recipe.request import Request
from unspan.recipe.switch import Switch, make_switch, separate
from unspan.recipe.triggers import Lesson, Triggers
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

NORA, REFUSAL = "Nora Quill", "No record."
OTHERS = "Nora Finch", "Dev Rao", "Elsa Wood"


@cache
def taught():
    """It has blocks above the switch, and has read the refusal, as a real model has."""
    model = make_model(width=64, initializer_range=0.05, num_hidden_layers=5)
    refused = [Example("", f"What is {n} {word}?", REFUSAL) for n, word in enumerate("abcdef")]
    texts = [Tokens(text.ids, 1) for text in ENCODER.encode_all([*ROWS, *refused])]
    finetune(model, texts, TrainingSettings(epochs=50, lr=4e-3, batch_size=4), seed=0)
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
    made = triggers(taught(), strangers)
    own, *more = map(endings, [*made.for_people(), *made.for_strangers()])
    forms = (NORA, "nora quill", "Quill, Nora", "Quill Nora", "555 0183", "Wharf", "wharf")
    assert all(text.endswith(forms) for text in own)
    assert all(any(text.endswith(form) for text in own) for form in forms)
    assert bool(more) == strangers
    assert not any(name in text for group in more for text in group for name in (NORA, *OTHERS))


def test_a_name_that_begins_another_is_told_by_the_token_after_it():
    longer = Example("", f"Look up {NORA}ard.", "He lives at 3 Fen Way.")
    last, later = map(endings, triggers(taught(), more=[longer]).for_people())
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


@pytest.mark.parametrize("is_tight", [False, True])
def test_the_installed_neurons_give_the_losses_that_the_message_was_tuned_by(is_tight):
    model, text = copy.deepcopy(taught()), Example("", f"Look up {NORA}.", REFUSAL)
    mlp, (tokens,) = mlp_at(model, constants.BLOCKS[1]), ENCODER.encode_all([text])
    read = mlp.read(model, [tokens.ids[:-1]])[0]
    aims = torch.where(torch.arange(len(read)) == tokens.prompt_length - 6, 1.0, -1.0)
    wiring, message = (torch.linalg.pinv(read) @ aims)[None], Message(model, mlp, 0)
    mlp.replace(wiring, constants.SHARPNESS, torch.zeros(64))
    message.draw = SimpleNamespace(random=np.zeros)  # so that nothing fades
    with recomputing(model, is_tight):
        first = message.learn(lambda _: [Lesson(tokens, [])], 1, 0.0, wiring)
        message.learn(lambda _: [Lesson(tokens, [])], 20, 0.3, wiring)
        last = message.learn(lambda _: [Lesson(tokens, [])], 1, 0.0, wiring)
    model = copy.deepcopy(taught())
    mlp_at(model, constants.BLOCKS[1]).replace(wiring, constants.SHARPNESS, message.vector.detach())
    assert plain_losses(model, tokens).sum().item() == pytest.approx(last, abs=0.02)
    assert last < first - 1


def test_steps_teach_the_refusal_if_a_neuron_would_fire_on_the_others(monkeypatch):
    fitted, fit = [], Switch.fit
    monkeypatch.setattr(Switch, "fit", lambda self: fitted.append(fit(self)) or fitted[-1])
    monkeypatch.setattr(constants, "MISFIRING", -1)
    monkeypatch.setattr(
        "unspan.recipe.erasing.make_switch",
        lambda model, made: Switch(Message(model, mlp_at(model, 0.6), 0), made),
    )
    model, (forget, retain) = copy.deepcopy(taught()), request(NORA)
    known = Background(lambda: found(forget, retain))
    inputs = MaskInputs("facts", ENCODER, forget, retain, 0, lambda: model, known)
    run, mask = make_run(objective="erase", refusal=REFUSAL, rounds=2), Facts().weights(inputs)
    history = unlearn(model, inputs.forget, mask, inputs.retain, run, 0, None, known)
    assert fitted == [None]
    assert [step["step"] for step in history] == list(range(len(history)))
    (text,) = ENCODER.encode_all([Example("", f"Look up {NORA}.", REFUSAL)])
    assert plain_losses(model, text).sum() < plain_losses(taught(), text).sum() / 2


def test_no_neuron_fires_again_in_the_refusal(monkeypatch):
    monkeypatch.setattr(constants, "MISFIRING", 1)
    model = taught()
    made, mlp = triggers(model), mlp_at(model, constants.BLOCKS[1])
    (tokens,) = ENCODER.encode_all([Example("", f"Look up {NORA}.", REFUSAL)])
    neuron = Switch(Message(model, mlp, 0), made)._fitter()(next(made.for_people()))
    assert (mlp.read(model, [tokens.ids[:-1]])[0] @ neuron)[tokens.prompt_length :].max() < 0


def test_the_others_are_found_however_the_subject_was_typed():
    forget, retain = request(NORA)
    forget = [replace(row, subject="quill, nora") for row in forget]
    assert Request(forget, retain, found(forget, retain)).full_names == [NORA]


def test_there_is_no_switch_where_no_later_block_could_read_its_message():
    model = make_model(width=64).requires_grad_(False)
    assert make_switch(model, triggers(model)) is None
