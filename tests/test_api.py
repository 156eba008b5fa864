from dataclasses import asdict
from statistics import fmean

import pytest
import torch

from tests.data.forms import lines
from tests.oracles import flat
from tests.tiny import DATASET, make_model, make_tokenizer
from unspan import api

FORGET, RETAIN = ([asdict(row) for row in rows] for rows in (DATASET.forget, DATASET.retain))
PLAIN = {"template": "Question: {q}\nAnswer: {a}"}


def test_spans_are_found_unlearned_and_evaluated_in_memory(memorised, tmp_path):
    lines(tmp_path / "retain.jsonl", RETAIN)
    inputs = memorised, make_tokenizer(), FORGET, tmp_path / "retain.jsonl"
    weights, before = flat(memorised.parameters()), api.evaluate(*inputs, **PLAIN)
    spans = api.find_spans(*inputs, **PLAIN, scorer="influence", tau=0.5)
    assert torch.equal(flat(memorised.parameters()), weights)
    assert [row.text for row in spans] == [row["text"] for row in FORGET]
    assert any("[[" in str(row) for row in spans)
    assert len(api.unlearn(*inputs, spans, **PLAIN, objective="token_npo", lr=3e-3)) == 24
    after = api.evaluate(*inputs, **PLAIN)
    rise = {
        name: fmean(
            b["loss"] - a["loss"] for a, b in zip(before, after, strict=True) if a["set"] == name
        )
        for name in ("forget", "retain")
    }
    assert rise["forget"] > 0.3
    assert rise["forget"] > 3 * rise["retain"]


def test_the_recipe_is_the_default(memorised):
    inputs = memorised, make_tokenizer(), FORGET[:2], RETAIN
    for row in api.find_spans(*inputs, **PLAIN):
        assert row.ranges and not str(row).endswith(".]]")
    assert "faults" in api.unlearn(*inputs, **PLAIN, rounds=1)[-1]
    with pytest.raises(api.UnspanError, match="tau is a setting of a scorer's spans"):
        api.find_spans(*inputs, tau=0.5)


def test_level_runs_in_memory_and_stops_by_itself(memorised):
    inputs = memorised, make_tokenizer(), FORGET, RETAIN
    spans = api.find_spans(*inputs, **PLAIN, scorer="unspan")
    assert all(0 < sum(b - a for a, b in row.ranges) < len(row.text) for row in spans)
    steps = api.unlearn(*inputs, spans, **PLAIN, objective="level", lr=3e-3, epochs=200)
    assert steps[-1]["forget"] < 1 < steps[0]["forget"]
    assert len(steps) < 200


def test_a_bf16_model_in_training_mode_is_left_as_it_was():
    model = make_model(attention="eager").bfloat16().train()
    model.lm_head.requires_grad_(False)
    for function in (api.find_spans, api.evaluate):
        assert function(model, make_tokenizer(), FORGET[:1], ["A text to keep."])
    assert (model.dtype, model.training) == (torch.bfloat16, True)
    assert model.config._attn_implementation == "eager"
    assert [n for n, p in model.named_parameters() if not p.requires_grad] == ["lm_head.weight"]


def test_a_graded_mask_counts_until_its_ranges_are_edited(monkeypatch):
    masks, inputs = [], (make_model(), make_tokenizer(), FORGET[:2], RETAIN)
    monkeypatch.setattr("unspan.objectives.unlearn.unlearn", lambda *given: masks.extend(given[2]))
    spans = api.find_spans(*inputs, scorer="unspan")
    spans[1].ranges = [(0, 3)]
    api.unlearn(*inputs, spans)
    assert masks[0] == spans[0].mask
    assert len(set(masks[0].values)) > 2
    assert set(masks[1].values) == {0, 1}


def test_retain_names_the_rows_or_after_them_the_term():
    inputs, settings = (make_tokenizer(), FORGET[:2]), {"objective": "npo", "epochs": 1}
    assert api.unlearn(make_model(), *inputs, retain=RETAIN, **settings)[0]["retain"] > 1
    first = api.unlearn(make_model(), *inputs, RETAIN, retain="kl", epochs=1)[0]
    assert first["retain"] == pytest.approx(0, abs=1e-5)
    with pytest.raises(api.UnspanError, match="Pass the rows to keep"):
        api.unlearn(make_model(), *inputs)


def test_edited_spans_that_overlap_print_as_one():
    spans = api.Spans("Ada Byron King wrote", [(4, 14), (0, 9), (5, 7), (15, 20)])
    assert str(spans) == "[[Ada Byron King]] [[wrote]]"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"epocs": 2}, "unknown key epocs. Did you mean epochs?"),
        ({"lr": 1e-3}, "^lr would have no effect"),
        ({"objective": "x"}, "^objective is 'x'"),
        ({"seeds": [0, 1]}, "Pass `seed` instead"),
        ({"spans": [api.Spans("Other", [])]}, "spans are of other texts"),
        ({"spans": [api.Spans("Text", [(2, 9)])]}, "is no span of 'Text'"),
    ],
)
def test_a_mistake_is_explained(arguments, words):
    with pytest.raises(api.UnspanError, match=words):
        api.unlearn(make_model(), make_tokenizer(), ["Text"], RETAIN, **arguments)
