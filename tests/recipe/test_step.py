"""The recipe's losses, gradients and step, each against a plain calculation."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from tests.tiny import make_model
from unspan.models.forward import label_losses, likeliest, per_token
from unspan.recipe import covariance, whitening
from unspan.recipe.lessons import Bounds
from unspan.recipe.passes import Kept, Passes
from unspan.recipe.texts import Keyed
from unspan.recipe.whitening import Stepper, edited_layers, shortest

INF = float("inf")


def keyed(ids, prompt_length, *keys):
    return Keyed(ids, prompt_length, tuple(place in keys for place in range(len(ids))))


def goals_for(model):
    """Two lessons that start alike beyond their first key, and a text to keep."""
    kept = keyed((3, 4, 20, 21, 22, 23), 3, 2)
    other = make_model(model.config.model_type, seed=1).double()
    (reference,) = per_token(other, [kept], lambda x, b: likeliest(x, b, 8), "reference")
    return [
        [
            Bounds(keyed((3, 4, 5, 6, 7, 8), 4, 2, 3), (-INF, 12.0), (0.5, INF), 1.0),
            Bounds(keyed((3, 4, 5, 6, 7, 9, 1), 4, 2, 3), (-INF,) * 3, (INF, -1.5, -1.5), 0.7),
        ],
        [Bounds(keyed((3, 4, 5, 6, 11, 12), 5, 2, 4), (14.0,), (INF,), 1.0)],
        [Kept(kept, reference, True, False)],
    ]


def plain_loss(model, item):
    text = item.tokens
    p = model(torch.tensor([text.ids])).logits[0, text.prompt_length - 1 : -1].softmax(-1)
    total = 0
    for place, token in enumerate(text.targets):
        if isinstance(item, Kept):
            before, now = item.reference[place, 0].exp(), p[place, item.reference[place, 1].long()]
            before, now = (torch.cat([x, 1 - x.sum()[None]]) for x in (before, now))
            total += (before * (before / now).log()).sum()
        else:
            odds = ((1 - p[place, token]) / p[place, token]).log()
            miss = max(item.least[place] - odds, odds - item.most[place], 0 * odds)
            total += item.weight * (miss - 0.5 if miss > 1 else miss**2 / 2)
    return total


def plain_gradient(model, layer, goal):
    """Of a change to the matrix that only the keys pass through."""
    change = torch.zeros_like(layer.matrix, requires_grad=True)
    for item in goal:
        at_keys = torch.tensor(item.tokens.keys)[:, None]
        with layer.module.register_forward_hook(
            lambda _, inputs, output, at_keys=at_keys: output + at_keys * (inputs[0] @ change.T)
        ):
            plain_loss(model, item).backward()
    return change.grad


@pytest.mark.parametrize("tokens", [4, 512])
def test_each_goal_has_its_own_loss_and_gradient(family, micro_batch, tokens):
    micro_batch(tokens)
    model = make_model(family, num_hidden_layers=4).double().requires_grad_(False)
    layers, goals = edited_layers(model), goals_for(model)
    assert [layer.matrix.shape for layer in layers] == [(16, 24)] * 2
    passes = Passes(model, layers, "float32")
    losses, slopes = passes.slopes(goals)
    expected = [float(sum(plain_loss(model, item) for item in goal)) for goal in goals]
    assert min(expected) > 0.01
    assert losses.tolist() == passes.losses(goals).tolist() == pytest.approx(expected, rel=1e-4)
    for number, goal in enumerate(goals):
        own = slopes.owners == number
        for layer, a, g in zip(layers, slopes.inputs, slopes.outputs, strict=True):
            plain = plain_gradient(model, layer, goal)
            torch.testing.assert_close(g[own].T @ a[own], plain, rtol=1e-3, atol=1e-5)


def fitted(model):
    """Two of the texts start with the same four tokens."""
    starts = {30: (3, 4, 5, 6), 70: (3, 4, 5, 6), 110: (7, 4, 5, 6)}
    texts = [keyed((*start, *range(n, n + 26)), 1) for n, start in starts.items()]
    return texts, covariance.fit_whiteners(model, edited_layers(model), texts, label_losses)[0]


@pytest.mark.parametrize("tokens", [30, 500])
def test_a_whitener_inverts_the_damped_covariance_in_any_batches(family, micro_batch, tokens):
    micro_batch(tokens)
    model = make_model(family).double().requires_grad_(False)
    (layer,), (texts, whiteners), rows = edited_layers(model), fitted(model), []
    with layer.module.register_forward_pre_hook(lambda _, inputs: rows.extend(inputs[0][0])):
        for text in texts:
            model(torch.tensor([text.ids[:-1]]))
    weights = ([2**-0.5] * 4 + [1] * 25) * 2 + [1] * 29
    mean = sum(w * torch.outer(row, row) for w, row in zip(weights, rows, strict=True))
    mean /= sum(weights)
    damping = covariance.DAMPING * mean.diag().median() + covariance.FLOOR * mean.diag().max()
    expected = (mean + damping * torch.eye(len(mean))).inverse()
    torch.testing.assert_close(whiteners[layer.name], expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_the_amounts_solve_their_quadratic_programme(seed):
    draw = np.random.default_rng(seed)
    directions, gains = draw.normal(size=(6, 4)), draw.uniform(size=6) * (draw.random(6) > 0.3)
    kernel = directions @ directions.T
    own = kernel.diagonal()
    extra = whitening.OWN_DAMPING * own + whitening.SHARED_DAMPING * np.median(own[:4])
    damped = kernel + np.diag(extra)
    best = minimize(lambda x: x @ damped @ x / 2 - gains @ x, np.zeros(6), bounds=[(0, None)] * 6)
    assert shortest(kernel, gains, 4) == pytest.approx(best.x, abs=1e-3)


@pytest.mark.parametrize("scale", [0.02, 0.2])
@pytest.mark.parametrize("both_sides", [False, True])
def test_a_small_step_brings_each_goal_its_gain_at_any_scale_of_weights(
    monkeypatch, family, scale, both_sides
):
    for name in ("OWN_DAMPING", "SHARED_DAMPING"):
        monkeypatch.setattr(whitening, name, 1e-9)
    monkeypatch.setattr(whitening, "TRUST", 1e9)
    model = make_model(family, num_hidden_layers=4, initializer_range=scale)
    layers = edited_layers(model.double().requires_grad_(False))
    # Every token is a key, so nothing else is touched by the change.
    goals = [
        [Bounds(keyed(ids, 3, 0, 1, 2), (20.0,), (INF,), 1.0)]
        for ids in ((3, 4, 5, 6), (7, 8, 9, 10))
    ]
    passes, gains = Passes(model, layers, "float32"), torch.tensor([2e-3, 3e-3])
    before, slopes = passes.slopes(goals)
    Stepper(layers, fitted(model)[1], both_sides).step(slopes, gains, 2)
    assert (before - passes.losses(goals)).tolist() == pytest.approx(gains.tolist(), rel=0.05)


def test_a_step_changes_the_outputs_at_the_keys_by_no_more_than_it_trusts():
    model = make_model(num_hidden_layers=4).double().requires_grad_(False)
    layers = edited_layers(model)
    before = [layer.matrix.clone() for layer in layers]
    _, slopes = Passes(model, layers, "float32").slopes(goals_for(model))
    Stepper(layers, fitted(model)[1]).step(slopes, torch.tensor([1e4, 1e4, 0]), 2)
    shares = [
        sum(((layer.matrix - old) @ a).norm() for a in keys) / sum((old @ a).norm() for a in keys)
        for layer, old, keys in zip(layers, before, slopes.inputs, strict=True)
    ]
    assert float(sum(shares) / len(shares)) == pytest.approx(whitening.TRUST)
