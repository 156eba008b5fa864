"""The objectives that read more than a token's loss, each against its definition."""

import copy
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from torch.nn.functional import logsigmoid, one_hot

from tests.oracles import flat, plain_log_probs, plain_losses, relative_error
from tests.tiny import DATASET, make_model, make_run, make_tokenizer
from unspan import api
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.seeds import generator
from unspan.core.tokens import uniform_mask
from unspan.models.encoding import Texts
from unspan.objectives.unlearn import step_terms, unlearn
from unspan.training import loop
from unspan.training.job import Job
from unspan.training.replicas import Replica

PEERS = ("idk_dpo", "idk_nll", "altpo", "undial", "ceu", "satimp", "pdu", "rmu")
REFUSAL = "No idea."


def logits_and_state(model, text):
    output = model(torch.tensor([text.ids]), output_hidden_states=True)
    places = slice(text.prompt_length - 1, -1)
    return output.logits[0, places], output.hidden_states[1][0, places]


def token_terms(name, model, before, text):
    (z, h), (z0, _) = logits_and_state(model, text), logits_and_state(before, text)
    true = one_hot(torch.tensor(text.targets), z.shape[1])
    if name == "pdu":
        return (z.max(1).values - z.mean(1)) ** 2
    if name == "rmu":
        u = torch.tensor(generator("rmu", 0).random(h.shape[1])).float()
        return ((h - 3 * u / u.norm()) ** 2).mean(1)
    teacher = z0 - 4 * true if name == "undial" else z.masked_fill(true.bool(), -torch.inf)
    return -(teacher.detach().softmax(1) * z.log_softmax(1)).sum(1)


def definition(name, model, before, forget, masks):
    rows = [(t, torch.tensor(w)) for t, w in zip(forget, masks, strict=True) if any(w)]
    if name == "ceu":
        rows = [(text, torch.cat([torch.zeros(1), w[1:]])) for text, w in rows]
    if not name.startswith("idk"):
        total = sum(w @ token_terms(name, model, before, text) for text, w in rows)
        return total / sum(w.sum() for _, w in rows)
    by_id = {row.example_id: replace(row, text=REFUSAL) for row in forget.examples}
    refusals = [forget.encoder.encode(by_id[text.example_id]) for text, _ in rows]
    if name == "idk_nll":
        return torch.cat([plain_losses(model, text) for text in refusals]).mean()

    def rise(text):
        return plain_losses(model, text) - plain_losses(before, text).detach()

    margins = [w @ rise(t) - rise(r).sum() for (t, w), r in zip(rows, refusals, strict=True)]
    return -20 * logsigmoid(0.1 * torch.stack(margins)).mean()


def moved_step(model, job, factors=None):
    """The first step's losses and gradient, once the weights have left the reference."""
    with step_terms(job, job.settings.objective) as terms:
        for weight in model.parameters():
            weight.data += 0.05 * torch.randn_like(weight)
        present = [term for term in terms(0, list(range(len(job.forget)))) if term.texts]
        losses = loop._backward(Replica(model), present, job.settings, factors or {})
    return losses, flat(weight.grad for weight in model.parameters())


def gradient_of(loss, model):
    return flat(torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True))


@pytest.mark.parametrize("tokens", [1, 10_000])
@pytest.mark.parametrize("name", ["idk_dpo", "idk_nll", "undial", "ceu", "pdu", "rmu"])
def test_a_forget_term_has_the_gradient_of_its_definition(forget, micro_batch, name, tokens):
    micro_batch(tokens)
    rng, model = np.random.default_rng(0), make_model()
    masks = [rng.choice([0, 0.5, 1], len(text.targets)).tolist() for text in forget]
    masks[2] = [0.0] * len(masks[2])
    run = make_run(objective=name, refusals=[REFUSAL], penalty=4.0, layer=0, norm=3.0)
    before, run = copy.deepcopy(model), run.model_copy(update={"retain": "none"})
    losses, gradient = moved_step(model, Job(model, forget, masks, [], run, 0))
    expected = definition(name, model, before, forget, masks)
    assert losses["forget"].item() == pytest.approx(expected.item(), rel=1e-4)
    assert relative_error(gradient, gradient_of(expected, model)) < 1e-4


def test_rmus_retain_term_holds_the_states_and_a_factor_weighs_it(forget, retain):
    model, masks = make_model(), [[0.0] * len(text.targets) for text in forget]
    before = copy.deepcopy(model)
    job = Job(model, forget, masks, retain, make_run(objective="rmu", retain_weight=2.0), 0)
    losses, gradient = moved_step(model, job, {"retain": 3.0})
    paired = job.paired(0, range(len(forget)))
    now, then = (torch.cat([logits_and_state(m, t)[1] for t in paired]) for m in (model, before))
    expected = 2 * ((now - then.detach()) ** 2).mean()
    assert losses["retain"].item() == pytest.approx(expected.item(), rel=1e-4)
    assert relative_error(gradient, gradient_of(3 * expected, model)) < 1e-4


def test_ceu_unlearns_a_text_whose_first_token_is_all_that_is_masked(forget):
    masks = [[1.0] + [0.0] * (len(text.targets) - 1) for text in forget]
    job = Job(model := make_model(), forget, masks, [], make_run(objective="ceu"), 0)
    assert moved_step(model, job)[0]["forget"] > 0


def test_pdus_multiplier_worked_on_paper():
    """It waits an epoch, and then goes 1 + 1 = 2, 2 − 1 = 1, 0, 0 and 0.5."""
    losses = [(0, 9.0), (1, 1.5), (1, 0.5), (2, 0.0), (2, 0.0), (3, 1.25)]
    history = [{"epoch": epoch, "retain": loss} for epoch, loss in losses]
    pdu = make_run(objective="pdu", limit=1.0, dual_lr=2.0).objective
    assert [pdu.factors()(history[:n])["retain"] for n in range(7)] == [1, 1, 2, 1, 0, 0, 0.5]


def test_altpo_prefers_its_own_samples_but_never_the_true_answer(memorised, forget, monkeypatch):
    encoder = forget.encoder
    written = [encoder.split(text)[0] for row in forget.examples for text in (row.text, "", "Oslo")]
    monkeypatch.setattr("unspan.models.generation.sample", lambda *_: written)
    run = make_run(objective="altpo", alternatives=3)
    choices = run.objective.choices(Job(memorised, forget, [], [], run, 0))
    assert choices == [[encoder.encode(replace(row, text="Oslo"))] for row in forget.examples]


def test_a_document_gets_npo_under_altpo_and_no_refusal(encoder):
    documents = Texts(encoder, [Example("d", "", DATASET.forget[0].text)])
    inputs = documents, uniform_mask(documents, 1), []
    altpo, npo = (
        unlearn(make_model(), *inputs, make_run(objective=name, retain="none", lr=1e-2), 0)
        for name in ("altpo", "npo")
    )
    assert [s["forget"] for s in altpo] == pytest.approx([s["forget"] for s in npo], rel=1e-4)
    with pytest.raises(UnspanError, match="a refusal needs a question"):
        unlearn(make_model(), *inputs, make_run(objective="idk_nll", retain="none"), 0)


@pytest.mark.parametrize("name", PEERS)
def test_each_forgets_through_the_api_with_its_defaults(memorised, forget, name):
    rows = [[asdict(row) for row in own] for own in (DATASET.forget, DATASET.retain)]
    spans = [api.Spans(row.text, [(4, len(row.text))]) for row in DATASET.forget]
    inputs = memorised, make_tokenizer(), *rows, spans
    before = flat(plain_losses(memorised, text) for text in forget).mean()
    api.unlearn(*inputs, template="Question: {q}\nAnswer: {a}", objective=name, lr=3e-3)
    assert flat(plain_losses(memorised, text) for text in forget).mean() > 2 * before


@pytest.mark.parametrize("blocks", [1, 5])
def test_rmu_runs_at_any_depth_and_trains_only_the_named_weights(forget, retain, blocks):
    model, before = (make_model(num_hidden_layers=blocks) for _ in range(2))
    inputs = model, forget, uniform_mask(forget, 1), retain
    unlearn(*inputs, make_run(objective="rmu", weights=r"\.0\.mlp\.down", lr=1e-2), 0)
    old = before.state_dict()
    changed = [name for name, x in model.state_dict().items() if not torch.equal(x, old[name])]
    assert changed == ["model.layers.0.mlp.down_proj.weight"]
    assert not torch.equal(*(plain_log_probs(m, forget[0]) for m in (model, before)))
    with pytest.raises(UnspanError, match="matches no weight"):
        unlearn(*inputs, make_run(objective="rmu", weights="nothing"), 0)
