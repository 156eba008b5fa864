import copy
import math
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.objectives.test_formulas import PAPER
from tests.oracles import flat, plain_log_probs, plain_losses, relative_error
from tests.tiny import DATASET, make_encoder, make_model, make_run
from unspan.core.errors import UnspanError
from unspan.core.examples import Example
from unspan.core.seeds import generator
from unspan.core.tokens import TokenValues, uniform_mask
from unspan.models.calls import batch_logits
from unspan.objectives.unlearn import step_terms, unlearn
from unspan.training.job import Job
from unspan.training.terms import split_step


def mask_of(examples, weight):
    return [TokenValues(e.example_id, e.ranges, (weight,) * len(e.ranges)) for e in examples]


@pytest.fixture
def step_losses():
    """Gives a step's named losses, one for each term and micro-batch."""

    def opened(model, forget, masks, retain, run, seed):
        job = Job(model, forget, masks, retain, run, seed)
        terms = stack.enter_context(step_terms(job, run.objective))
        return lambda epoch, indices: [
            named
            for part in split_step(terms(epoch, indices), model)
            for named in part.losses(batch_logits(model, part.batch), {}).items()
        ]

    with ExitStack() as stack:
        yield opened


def step_total(losses, count):
    return sum(loss for _, loss in losses(0, list(range(count))))


def plain_total(model, reference, forget, masks, retain, run):
    """The definitions, written out with a live reference model."""
    settings = SimpleNamespace(**{"beta": None, "reduction": None} | run.as_block())
    beta, terms, weight = settings.beta, [], 0.0
    for example, mask in zip(forget, masks, strict=True):
        if sum(mask) == 0:
            continue
        w, now = torch.tensor(mask), plain_losses(model, example)
        rise = now - plain_losses(reference, example).detach()
        if settings.objective == "ga":
            terms.append(-(w * now).sum())
        elif settings.objective == "npo":
            terms.append(-2 / beta * torch.sigmoid(beta * (w * rise).sum()).log())
        elif settings.objective == "simnpo":
            margin = (w * now).sum() / w.sum() - settings.delta
            terms.append(-2 / beta * torch.sigmoid(beta * margin).log())
        elif settings.objective in ("wga", "wtnpo"):
            p, p0 = (-now).exp().detach(), (rise - now).exp().detach()
            u = 2 * p**beta / (p**beta + p0**beta) if settings.objective == "wtnpo" else 1
            terms.append(-(w * u * p**settings.alpha * now).sum())
        elif settings.objective == "satimp":
            p = (-now).exp().detach()
            terms.append(-0.1 * (w * p**settings.beta1 * (1 - p) * now).sum())
        else:
            terms.append(-2 / beta * (w * torch.sigmoid(beta * rise).log()).sum())
        weight += sum(mask)
    by_example = settings.objective in ("npo", "simnpo") or settings.reduction == "sum"
    total = sum(terms) / (len(terms) if by_example else weight)
    paired = [
        retain[generator("partner", 0, 0, e.example_id).integers(len(retain))] for e in forget
    ]
    if settings.retain == "nll":
        total += settings.retain_weight * torch.cat([plain_losses(model, e) for e in paired]).mean()
    if settings.retain == "kl":
        q, p = (torch.cat([plain_log_probs(m, e) for e in paired]) for m in (model, reference))
        divergence = torch.nn.functional.kl_div(
            q, p.detach(), reduction="batchmean", log_target=True
        )
        total += settings.retain_weight * divergence
    return total


@pytest.mark.parametrize("objective", PAPER)
@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize("retain_term", ["none", "nll", "kl"])
def test_any_micro_batching_gives_the_gradient_of_the_definition(
    forget, retain, micro_batch, step_losses, objective, reduction, retain_term
):
    settings = make_run(
        objective=objective,
        reduction=reduction,
        retain=retain_term,
        retain_weight=2.0,
        alpha=0.2,
        beta1=0.2,
        delta=0.5,
    )
    rng = np.random.default_rng(0)
    masks = [rng.choice([0, 0.5, 1], len(example.targets)).tolist() for example in forget]
    masks[2] = [0.0] * len(masks[2])
    model = make_model()
    reference = copy.deepcopy(model)
    losses = step_losses(model, forget, masks, retain, settings, seed=0)
    for parameter in model.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)

    expected = plain_total(model, reference, forget, masks, retain, settings)
    gradient = flat(torch.autograd.grad(expected, list(model.parameters())))
    for tokens in (1, 70, 10_000):
        micro_batch(tokens)
        total = step_total(losses, len(forget))
        assert total.item() == pytest.approx(expected.item(), rel=1e-5)
        actual = flat(torch.autograd.grad(total, list(model.parameters())))
        assert relative_error(actual, gradient) < 1e-4


@pytest.mark.parametrize("objective", ["npo", "token_npo"])
def test_npo_starts_at_2_ln_2_over_beta_and_ignores_a_shift_of_all_logits(
    forget, step_losses, objective
):
    model, masks = make_model(), [row.values for row in mask_of(forget, 1.0)]
    losses = step_losses(model, forget, masks, [], make_run(objective=objective, retain="none"), 0)
    assert step_total(losses, len(forget)).item() == pytest.approx(20 * math.log(2))
    model.lm_head.register_forward_hook(lambda module, inputs, logits: logits + 7)
    assert step_total(losses, len(forget)).item() == pytest.approx(20 * math.log(2), rel=1e-5)


def test_pairing_depends_only_on_seed_epoch_and_example(forget, retain, step_losses):
    model, masks = make_model(), [row.values for row in mask_of(forget, 1.0)]

    def retain_loss(examples, index, epoch=0, seed=0):
        ones = [masks[forget.index(example)] for example in examples]
        losses = step_losses(model, examples, ones, retain, make_run(), seed)
        return dict(losses(epoch, [index]))["retain"].item()

    assert retain_loss(forget, 4) == retain_loss(forget[::-1], 1) == retain_loss(forget[4:], 0)
    assert len({retain_loss(forget, index) for index in range(len(forget))}) > 1
    assert len({retain_loss(forget, 0, epoch=epoch) for epoch in range(4)}) > 1
    assert len({retain_loss(forget, 0, seed=seed) for seed in range(4)}) > 1


def test_a_step_whose_masks_are_all_empty_is_harmless(forget):
    model, mask = make_model(), mask_of(forget[:1], 1.0) + mask_of(forget[1:], 0.0)
    history = unlearn(model, forget, mask, [], make_run(retain="none", epochs=1, batch_size=1), 0)
    assert sum("forget" in step for step in history) == 1
    assert flat(model.parameters()).isfinite().all()


def test_a_run_forgets_the_masked_examples_and_keeps_the_retain_set(memorised, forget, retain):
    mask = mask_of(forget[:3], 1.0) + mask_of(forget[3:], 0.0)
    unlearn(
        memorised, forget, mask, retain, make_run(beta=0.5, lr=1e-3, epochs=30, retain_weight=3), 0
    )
    masked, unmasked, kept = (
        flat(plain_losses(memorised, example) for example in examples).mean()
        for examples in (forget[:3], forget[3:], retain)
    )
    assert masked > max(2, 2 * unmasked)
    assert kept < 0.3


def test_a_mask_that_is_empty_or_of_other_tokens_is_refused(forget, retain):
    with pytest.raises(UnspanError, match="'span' selects no token"):
        unlearn(make_model(), forget, mask_of(forget, 0.0), retain, make_run(), 0)
    mask = mask_of(forget, 1.0)
    mask[3] = replace(mask[3], ranges=((0, 1000), *mask[3].ranges[1:]))
    with pytest.raises(UnspanError, match="does not fit the forget set's tokens"):
        unlearn(make_model(), forget, mask, retain, make_run(), 0)


def test_each_window_of_a_document_takes_its_own_part_of_the_mask():
    model = make_model()
    windows = make_encoder(window=5).encode_all([Example("d", "", DATASET.forget[0].text * 2)])
    losses = flat(plain_losses(model, window) for window in windows)
    weights = torch.arange(len(losses)) % 3 / 2
    mask = [replace(uniform_mask(windows, 0)[0], values=tuple(weights.tolist()))]
    history = unlearn(
        model, windows, mask, [], make_run(objective="ga", retain="none", epochs=1), 0
    )
    assert len(windows) > 2
    assert history[0]["forget"] == pytest.approx(-float(weights @ losses / weights.sum()))


def test_kl_refuses_a_model_that_changes_its_logits_after_the_head(forget, retain):
    def halve(module, inputs, output):
        output.logits = output.logits / 2

    model = make_model()
    model.register_forward_hook(halve)
    with pytest.raises(UnspanError, match="`retain: kl` cannot follow"):
        unlearn(model, forget, mask_of(forget, 1.0), retain, make_run(retain="kl"), 0)
