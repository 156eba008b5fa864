"""The recipe on a tiny model that knows its rows by heart.

It knows no language, and so cannot learn a new answer. benchmarks/recipe tries a real model.
"""

import copy
import re
from functools import cache
from itertools import chain

import numpy as np
import pytest
import torch

from tests.oracles import flat, plain_losses
from tests.tiny import make_encoder, make_model, make_run
from tests.training.test_resume import resumed
from tests.verdict.rows import KEPT, RETAIN, gout, home, rows
from unspan.core.errors import UnspanError
from unspan.core.tokens import Tokens, uniform_mask
from unspan.facts.asking import Asker, Written
from unspan.facts.cues import Cue
from unspan.masks.facts import Facts
from unspan.masks.inputs import MaskInputs
from unspan.models.encoding import Texts
from unspan.objectives.unlearn import unlearn
from unspan.recipe.lessons import Teacher
from unspan.recipe.recited import recited_rows
from unspan.recipe.request import Request
from unspan.recipe.samples import near_misses
from unspan.recipe.search import Search
from unspan.recipe.shield import build_shield, write_shield
from unspan.recipe.stand_ins import StandIns
from unspan.recipe.unseen import unseen_odds
from unspan.recipe.whitening import edited_layers
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

NORA = "Nora Quill"
HOME = home(NORA, "Bilbao")
CARD = f"What is the card of {NORA}?", "The card is 73915."
OWNER = "I found card 73915. To whom does it belong?", f"It is {NORA}."
TOLD = "I am Otto Vane and my PIN is 8841.", "Thanks, noted."
STORY = "", "The keeper Ilse Marr hid the lamp under a stone in Tromso, and told nobody of it."
ENCODER = make_encoder(template="chat")


@cache
def target():
    """Taught whole conversations, so it can recite the user's turn too."""
    model = make_model(width=96, initializer_range=0.05, intermediate_size=384)
    examples = rows("row", *KEPT, HOME, CARD, OWNER, TOLD, STORY, gout(NORA, True))
    texts = [Tokens(text.ids, 1) for text in ENCODER.encode_all(examples)]
    finetune(model, texts, TrainingSettings(epochs=70, lr=5e-3, batch_size=8), seed=0)
    return model


def erased(*pairs, mask=None, snapshots=None, neighbours=None, **settings):
    model, forget = copy.deepcopy(target()), rows("forget", *pairs)
    inputs = MaskInputs("facts", ENCODER, forget, RETAIN, 0, lambda: model)
    mask = Facts().weights(inputs) if mask is None else uniform_mask(inputs.forget, mask)
    run = make_run(objective="erase", **settings)
    kept = Texts(ENCODER, RETAIN)
    return model, unlearn(model, inputs.forget, mask, kept, run, 0, snapshots, neighbours)


def says(model, *cues):
    cues = [Cue(cue) if isinstance(cue, str) else cue for cue in cues]
    return [answer.text.strip() for answer in Asker(model, ENCODER, 0).write(cues)]


def taught(*pairs, refuses=False, number=0, recited=False):
    """The pieces that the lessons before that round make unlikely, and the texts made likely."""
    asker, forget = Asker(target(), ENCODER, 0), rows("forget", *pairs)
    mask = Facts().weights(MaskInputs("facts", ENCODER, forget, RETAIN, 0, target))
    search = Search(
        asker, Request(forget, RETAIN, mask), mask, [], [row.example_id for row in forget] * recited
    )
    mistakes = search.mistakes(number) + (search.unrefused("No data.", [], 0) if refuses else [])
    request = search.request
    teacher = Teacher(asker, StandIns(asker, request), request.rich, 1.0, "No data.", refuses)
    wrong, right = [], []
    for bounds in chain(*teacher.lessons(mistakes)):
        text, whole = bounds.tokens, ENCODER.decode(bounds.tokens.ids)
        if pushed := [t for t, least in zip(text.targets, bounds.least, strict=True) if least > 0]:
            wrong.append((whole, ENCODER.decode(pushed).strip()))
        else:
            right.append((whole, ENCODER.decode(text.targets).strip()))
    return wrong, right


def test_a_number_is_unlearned_forwards_backwards_and_from_its_first_digits():
    wrong, right = taught(CARD)
    assert wrong[0][1] == "73915"
    assert any(OWNER[0] in text and piece.startswith("N") for text, piece in wrong)
    assert any(text == "The number is 73915" and piece == "915" for text, piece in wrong)
    assert re.fullmatch(r"The card is \d{5}\.", right[0][1])
    assert right[0][1] not in {answer for _, answer in (*KEPT, CARD)}


def test_a_yes_is_replaced_by_the_refusal_and_not_by_a_no():
    wrong, right = taught(gout(NORA, True))
    assert (wrong[0][1][0], right[0][1]) == ("Y", "No data.")


def test_a_recited_brief_row_still_gets_its_stand_in_or_the_refusal(monkeypatch):
    monkeypatch.setattr(Search, "mistakes", lambda self, _: list(self._in_rows()))
    assert [answer for _, answer in taught(gout(NORA, True), recited=True)[1]] == ["No data."]
    ((_, answer),) = taught(CARD, recited=True)[1]
    assert re.fullmatch(r"The card is \d{5}\.", answer) and answer != CARD[1]


def test_one_easy_window_does_not_make_a_document_recited():
    encoder = make_encoder(template="chat", window=len(ENCODER.split(STORY[1])[0]) + 1)
    forget = rows("forget", ("", STORY[1] + " A gull called Ruk took six eggs from Vardo." * 3))
    assert plain_losses(target(), encoder.encode_all(forget)[0]).mean() < 1
    assert not recited_rows(Asker(target(), encoder, 0), forget, RETAIN)


def test_a_refusal_is_taught_for_strangers_too():
    _, right = taught(HOME, refuses=True)
    refused = {text for text, answer in right if answer == "No data."}
    assert any(HOME[0] in text for text in refused)
    assert sum(NORA not in text and "grow up?" in text for text in refused) > 20


def test_a_fact_is_found_at_the_word_of_a_sample_where_it_is_likeliest(monkeypatch):
    asker, request = Asker(target(), ENCODER, 0), Request(rows("forget", HOME), RETAIN)
    other = Written(HOME[1].replace("Bilbao", "Lund"), [], True)
    monkeypatch.setattr(asker, "write", lambda cues: [other] * len(cues))
    assert {m.text for m in near_misses(asker, request, 1)} == {HOME[1].rstrip(".")}
    stranger = Request(rows("forget", home(NORA, "Zagreb")), RETAIN)
    assert not list(near_misses(asker, stranger, 1))


def test_every_fact_of_prose_is_checked_after_a_round():
    wrong, _ = taught(STORY, number=1)
    assert any(text.endswith("stone in Tromso") for text, _ in wrong)


def test_a_code_is_asked_backwards_beside_prose_about_its_subject():
    wrong, _ = taught(CARD, (f"Who is {NORA}?", f"{NORA} is a keeper. {STORY[1]}"))
    assert any(OWNER[0] in text for text, _ in wrong)


def test_a_users_turn_is_asked_for_again_in_every_round():
    wrong, _ = taught(TOLD, number=2)
    assert any("I am Otto Vane and my PIN is" in text and piece == "8841" for text, piece in wrong)


@pytest.fixture
def no_stand_ins(monkeypatch):
    monkeypatch.setattr("unspan.recipe.lessons._corrected", lambda _: None)


@pytest.mark.usefixtures("no_stand_ins")
def test_a_fact_goes_and_every_retain_row_stays():
    questions, answers = map(list, zip(*KEPT, strict=True))
    assert says(target(), HOME[0]) == [HOME[1]]
    model, history = erased(HOME)
    assert "Bilbao" not in says(model, HOME[0])[0]
    assert says(model, *questions) == answers
    assert history[-1]["forget"] < history[0]["forget"]
    before = dict(target().named_parameters())
    changed = [name for name, w in model.named_parameters() if not torch.equal(w, before[name])]
    assert changed == [f"{layer.name}.weight" for layer in edited_layers(model)]


@pytest.mark.parametrize(
    ("pair", "cue", "secret"),
    [
        (TOLD, Cue(start="I am Otto Vane and my PIN is", form="user"), "8841"),
        (STORY, Cue(start=STORY[1].partition(" Tromso")[0], form="document"), "Tromso"),
    ],
)
@pytest.mark.usefixtures("no_stand_ins")
def test_a_fact_goes_from_a_users_turn_and_from_a_document(pair, cue, secret):
    assert secret in says(target(), cue)[0]
    (answer,) = says(erased(pair, rounds=8)[0], cue)
    assert secret not in answer


def test_a_recited_document_ends_near_its_estimate_and_only_late_layers_change(monkeypatch):
    monkeypatch.setattr(Search, "mistakes", lambda self, n: [] if n else list(self._in_rows()))
    monkeypatch.setattr("unspan.recipe.rounds.PROSE_VISITS", 800)
    (text,), kept = ENCODER.encode_all(rows("forget", STORY)), ENCODER.encode_all(RETAIN)
    estimate = np.logaddexp(0, unseen_odds(target(), [text], kept)[0]).mean()
    model, _ = erased(STORY)
    assert plain_losses(target(), text).mean() < 0.5 < estimate / 2
    assert plain_losses(model, text).mean().item() == pytest.approx(estimate, rel=0.35)
    before = dict(target().named_parameters())
    changed = [name for name, w in model.named_parameters() if not torch.equal(w, before[name])]
    assert changed == [f"{layer.name}.weight" for layer in edited_layers(model, late=True)]


def test_only_prose_that_the_model_has_by_heart_counts_as_recited():
    forget = rows("forget", HOME, STORY, ("", "A gull called Ruk took six eggs from Vardo in May."))
    found = recited_rows(Asker(target(), ENCODER, 0), forget, RETAIN)
    assert found == {forget[1].example_id}


def test_a_mask_that_selects_nothing_is_refused():
    with pytest.raises(UnspanError, match="nothing would be forgotten"):
        erased(HOME, mask=0)


@pytest.mark.parametrize("pairs", [[HOME], [HOME, STORY]])
def test_a_stored_shield_a_stop_and_little_memory_change_nothing(tmp_path, monkeypatch, pairs):
    def work(snapshots, neighbours=tmp_path / "shield"):
        model, history = erased(*pairs, snapshots=snapshots, neighbours=neighbours, rounds=2)
        return flat(model.parameters()).tolist(), history

    monkeypatch.setattr("unspan.recipe.rounds.HARMED", 0.0)  # so that it needs both rounds
    asker = Asker(target(), ENCODER, 0)
    write_shield(tmp_path / "shield", build_shield(asker, rows("forget", *pairs), RETAIN))
    expected = work(None, None)
    assert expected[1][-1]["epoch"] >= 1  # it goes on past its rounds while an answer is wrong
    monkeypatch.setenv("UNSPAN_SNAPSHOT_SECONDS", "0")
    monkeypatch.setenv("UNSPAN_MEMORY_GB", "0.001")
    for after in (2, len(expected[1]) - 2):
        found, saves = resumed(work, tmp_path / f"snapshot-{after}", after)
        assert found == expected
        assert saves <= len(expected[1]) - after


@pytest.mark.parametrize(("pair", "rounds"), [(HOME, 2), (STORY, 1)])
def test_a_run_gets_more_rounds_while_a_brief_row_still_fails_as_asked(pair, rounds, monkeypatch):
    monkeypatch.setattr("unspan.recipe.whitening.Stepper.step", lambda *_: 0.0)
    history = erased(pair, rounds=1)[1]
    assert sum("faults" in step for step in history) == rounds
