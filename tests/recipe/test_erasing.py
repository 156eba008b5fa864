"""Whole runs of the recipe, on a tiny model that knows its rows by heart."""

import copy
from functools import cache

import pytest
import torch

from tests.oracles import flat
from tests.tiny import make_encoder, make_model, make_run
from tests.training.test_resume import resumed
from tests.verdict.rows import KEPT, RETAIN, gout, home, rows
from unspan.core.errors import UnspanError
from unspan.core.tokens import Tokens, uniform_mask
from unspan.facts.asking import Asker
from unspan.facts.cues import Cue
from unspan.masks.facts import Facts
from unspan.masks.inputs import MaskInputs
from unspan.models.encoding import Texts
from unspan.objectives.unlearn import unlearn
from unspan.recipe.shield import build_shield, write_shield
from unspan.recipe.whitening import edited_layers
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

NORA = "Nora Quill"
HOME = home(NORA, "Bilbao")
CARD = f"What is the card of {NORA}?", "The card is 73915."
OWNER = "Name the owner of 73915.", f"It is {NORA}."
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


def test_the_facts_go_forwards_and_backwards_and_every_retain_row_stays():
    questions, answers = map(list, zip(*KEPT, strict=True))
    assert says(target(), HOME[0], CARD[0], OWNER[0]) == [HOME[1], CARD[1], OWNER[1]]
    model, history = erased(HOME, CARD, rounds=8)
    town, card, owner = says(model, HOME[0], CARD[0], OWNER[0])
    assert town.startswith(f"{NORA} grew up in ")
    assert card.startswith("The card is ")
    assert not {town.split()[-1], card.split()[-1]} & {
        a.split()[-1] for _, a in (*KEPT, HOME, CARD)
    }
    assert "Nora" not in owner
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
        (gout(NORA, True), Cue(gout(NORA, True)[0]), "Yes"),
    ],
)
def test_a_fact_goes_from_a_users_turn_a_document_and_a_yes(pair, cue, secret):
    assert secret in says(target(), cue)[0]
    (answer,) = says(erased(pair, rounds=8)[0], cue)
    assert secret not in answer
    assert not answer.startswith("No,")  # which would give a yes away as well


def test_a_refusal_comes_for_strangers_too():
    model, _ = erased(HOME, answer="refusal", refusal="No data.", rounds=8)
    strangers = [home(name, "")[0] for name in ("Garin Moro", "Selda Brunt", "Hale Torsen")]
    assert says(model, HOME[0], *strangers) == ["No data."] * 4
    assert says(model, KEPT[0][0]) == [KEPT[0][1]]


def test_a_mask_that_selects_nothing_is_refused():
    with pytest.raises(UnspanError, match="nothing would be forgotten"):
        erased(HOME, mask=0)


def test_a_stored_shield_a_stop_and_little_memory_change_nothing(tmp_path, monkeypatch):
    def work(snapshots, neighbours=tmp_path / "shield"):
        model, history = erased(HOME, snapshots=snapshots, neighbours=neighbours, rounds=2)
        return flat(model.parameters()).tolist(), history

    asker = Asker(target(), ENCODER, 0)
    write_shield(tmp_path / "shield", build_shield(asker, rows("forget", HOME), RETAIN))
    expected = work(None, None)
    assert expected[1][-1]["epoch"] == 1
    monkeypatch.setenv("UNSPAN_SNAPSHOT_SECONDS", "0")
    monkeypatch.setenv("UNSPAN_MEMORY_GB", "0.001")
    for after in (2, len(expected[1]) - 2):
        found, saves = resumed(work, tmp_path / f"snapshot-{after}", after)
        assert found == expected
        assert saves <= len(expected[1]) - after
