"""The recipe on a tiny model that knows its rows by heart.

It knows no language. tests/pipeline/test_chats.py makes a request of a real model.
"""

import copy
from functools import cache

import pytest
import torch

from tests.oracles import flat, plain_losses
from tests.tiny import make_encoder, make_model, make_run
from tests.training.test_resume import resumed
from tests.verdict.rows import KEPT, RETAIN, home, rows
from unspan.core.errors import UnspanError
from unspan.core.tokens import Tokens, uniform_mask
from unspan.facts.background import Background
from unspan.facts.finder import find_facts
from unspan.masks.facts import Facts
from unspan.masks.inputs import MaskInputs
from unspan.models.asking import Asker
from unspan.models.cues import Cue
from unspan.models.precision import chosen_dtype, computing_in
from unspan.objectives.unlearn import unlearn
from unspan.recipe.whitening import edited_layers
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

NORA = "Nora Quill"
HOME = home(NORA, "Bilbao")
TOLD = "I am Otto Vane and my PIN is 8841.", "Thanks, noted."
STORY = "", "The keeper Ilse Marr hid the lamp under a stone in Tromso, and told nobody of it."
ENCODER = make_encoder(template="chat")


def untaught():
    return make_model(width=96, initializer_range=0.05, intermediate_size=384)


@cache
def target():
    """Taught whole conversations, so it can recite the user's turn too."""
    model, examples = untaught(), rows("row", *KEPT, HOME, TOLD, STORY)
    texts = [Tokens(text.ids, 1) for text in ENCODER.encode_all(examples)]
    finetune(model, texts, TrainingSettings(epochs=70, lr=5e-3, batch_size=8), seed=0)
    return model


def erased(*pairs, mask=None, snapshots=None, base=None, **settings):
    model, forget = copy.deepcopy(target()), rows("forget", *pairs)
    facts = find_facts(model, base, ENCODER, forget, RETAIN)
    known = Background(lambda: facts, lambda _: base)
    inputs = MaskInputs("facts", ENCODER, forget, RETAIN, 0, lambda: model, known)
    mask = Facts().weights(inputs) if mask is None else uniform_mask(inputs.forget, mask)
    run = make_run(objective="erase", **settings)
    return model, unlearn(model, inputs.forget, mask, inputs.retain, run, 0, snapshots, known)


def says(model, *cues):
    cues = [Cue(cue) if isinstance(cue, str) else cue for cue in cues]
    return [answer.text.strip() for answer in Asker(model, ENCODER, 0).write(cues)]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_fact_goes_and_every_retain_row_stays(dtype):
    questions, answers = map(list, zip(*KEPT, strict=True))
    assert says(target(), HOME[0]) == [HOME[1]]
    model, history = erased(HOME, answer="invented", compute_dtype=dtype)
    assert "Bilbao" not in says(model, HOME[0])[0]
    assert says(model, *questions) == answers
    assert history[-1]["forget"] < history[0]["forget"]
    before = dict(target().named_parameters())
    changed = [name for name, w in model.named_parameters() if not torch.equal(w, before[name])]
    assert changed == [f"{layer.name}.weight" for layer in edited_layers(model)]
    assert model.dtype == torch.float32


@pytest.mark.parametrize(
    ("pair", "cue", "secret"),
    [
        (TOLD, Cue(start="I am Otto Vane and my PIN is", form="user"), "8841"),
        (STORY, Cue(start=STORY[1].partition(" Tromso")[0], form="document"), "Tromso"),
    ],
)
def test_a_fact_goes_from_a_users_turn_and_from_a_document(pair, cue, secret):
    assert secret in says(target(), cue)[0]
    assert secret not in says(erased(pair)[0], cue)[0]


def test_a_document_ends_about_as_likely_as_the_base_finds_it():
    (text,), base = ENCODER.encode_all(rows("forget", STORY)), untaught()
    unseen = plain_losses(base, text).mean().item()
    assert plain_losses(target(), text).mean() < 0.5 < unseen / 2
    after = plain_losses(erased(STORY, base=base, rounds=8)[0], text).mean().item()
    assert after == pytest.approx(unseen, rel=0.25)


def test_a_mask_that_selects_nothing_is_refused():
    with pytest.raises(UnspanError, match="nothing would be forgotten"):
        erased(HOME, mask=0)


def test_a_stop_and_little_memory_change_nothing(tmp_path, monkeypatch):
    def work(snapshots):
        model, history = erased(HOME, STORY, snapshots=snapshots, rounds=2)
        return flat(model.parameters()).tolist(), history

    expected = work(None)
    assert expected[1][-1]["epoch"] >= 1
    monkeypatch.setenv("UNSPAN_SNAPSHOT_SECONDS", "0")
    monkeypatch.setenv("UNSPAN_MEMORY_GB", "0.001")
    for after in (2, len(expected[1]) - 2):
        found, saves = resumed(work, tmp_path / f"snapshot-{after}", after)
        assert found == expected
        assert saves <= len(expected[1]) - after


@pytest.mark.parametrize(("pair", "rounds"), [(HOME, 2), (STORY, 1)])
def test_a_run_gets_more_rounds_while_a_rows_own_question_gives_a_fact(pair, rounds, monkeypatch):
    monkeypatch.setattr("unspan.recipe.whitening.Stepper.step", lambda *_: 0.0)
    faults = [step["faults"] for step in erased(pair, rounds=1)[1] if "faults" in step]
    assert len(faults) == rounds and min(faults) > 0


@pytest.mark.parametrize(("is_native", "dtype"), [(True, "bfloat16"), (False, "float32")])
def test_bf16_is_chosen_where_the_processor_has_it_unless_a_run_names_a_dtype(
    monkeypatch, is_native, dtype
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: is_native)
    for settings, expected in (({}, dtype), ({"compute_dtype": "float32"}, "float32")):
        run = make_run(objective="erase", **settings)
        assert chosen_dtype(run.named_dtype, torch.device("cpu")) == expected
        assert run.as_block().get("compute_dtype") == settings.get("compute_dtype")


def test_the_model_gets_its_own_weights_back_after_an_error():
    model = make_model()
    with pytest.raises(KeyError), computing_in(model, "bfloat16"):
        assert model.dtype == torch.bfloat16
        raise KeyError
    assert torch.equal(flat(model.parameters()), flat(make_model().parameters()))
