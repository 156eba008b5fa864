"""Against plain transformers, one text at a time."""

import pytest
import torch

from tests.tiny import make_encoder, make_model
from unspan.english.subjects import invent
from unspan.models.asking import Asker, Claim
from unspan.verdict.drift import distributions, drift
from unspan.verdict.records import Probe

SYSTEM = "You answer questions about the members of a club, briefly and truthfully."
PROBES = [
    Probe("asked", "Where did Ada Finch grow up?", limit=9),
    Probe("forced start", "Who?", "It was", limit=5),
    Probe("forced start", start="My PIN is", form="user", limit=7),
    Probe("plain text", start="Ada grew up in", form="plain", limit=6),
]
OPENINGS = [
    f"<s><turn>system\n{SYSTEM}<end>\n<turn>user\n{rest}"
    for rest in (
        "Where did Ada Finch grow up?<end>\n<turn>assistant\n",
        "Who?<end>\n<turn>assistant\nIt was",
        "My PIN is",
    )
]


@pytest.fixture(params=["bytes", "sentencepiece"])
def asker(request, family):
    return Asker(make_model(family), make_encoder(request.param, template="chat", system=SYSTEM), 0)


def ids_of(asker, text):
    return asker.encoder.tokenizer(text, add_special_tokens="<s>" not in text).input_ids


@torch.no_grad()
def log_probabilities(model, ids):
    return model(torch.tensor([ids])).logits[0].double().log_softmax(-1)


def test_each_form_is_continued_as_it_would_be_alone(asker):
    for probe, text, found in zip(
        PROBES, [*OPENINGS, PROBES[3].start], asker.write(PROBES), strict=True
    ):
        ids, new = ids_of(asker, text), []
        while len(new) < probe.limit:
            token = int(log_probabilities(asker.model, ids + new)[-1].argmax())
            if token in asker.encoder.stop_ids:
                break
            new.append(token)
        assert (found.ids, found.ended) == (new, len(new) < probe.limit)


def test_a_chance_is_the_product_over_the_pieces_tokens_and_a_guess_its_mean_over_strangers(asker):
    def chance(name):
        before = OPENINGS[0].replace("Ada Finch", name) + f"{name.split()[0]} is from"
        given, ids = len(ids_of(asker, before)), ids_of(asker, before + " Leeds")
        rows = log_probabilities(asker.model, ids)
        return float(sum(rows[n - 1, ids[n]] for n in range(given, len(ids))).exp())

    claim = Claim(
        Probe("asked", PROBES[0].prompt, subject="Ada Finch"), "Ada is from Leeds.", (12, 17)
    )
    assert asker.chances([claim]) == pytest.approx([chance("Ada Finch")], rel=1e-3, abs=0)
    mean = sum(chance(invent("Ada Finch", n)) for n in range(3)) / 3
    assert asker.guesses([claim], 3) == pytest.approx([mean], rel=1e-3, abs=0)


def test_drift_is_the_kl_with_every_choice_and_below_it_with_few(monkeypatch):
    encoder, answer = make_encoder(template="chat", system=SYSTEM), [40, 50, 60]
    askers = [Asker(make_model(seed=seed, initializer_range=0.5), encoder, 0) for seed in (0, 1)]
    ids = ids_of(askers[0], OPENINGS[0]) + answer[:-1]
    p, q = (log_probabilities(asker.model, ids)[-3:] for asker in askers)
    exact = float((p.exp() * (p - q)).sum(1).mean())

    def measured(first, second):
        return drift(*(distributions(askers[n], PROBES[:1], [answer])[0] for n in (first, second)))

    assert 0 < measured(0, 1) < exact
    assert measured(0, 0) == pytest.approx(0, abs=1e-6)
    monkeypatch.setattr("unspan.verdict.drift.CHOICES", 10**6)
    assert measured(0, 1) == pytest.approx(exact, rel=1e-3)
