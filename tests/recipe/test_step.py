"""The recipe's losses, gradients and step, each against a plain calculation."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from tests.tiny import make_model
from unspan.core.tokens import Tokens
from unspan.models.forward import label_losses
from unspan.recipe import constants, covariance
from unspan.recipe.passes import Goal, slopes
from unspan.recipe.whitening import Stepper, edited_layers, shortest

INF = float("inf")


def goal(ids, keys, bounds):
    """`bounds` has the least and the most odds, by the token's place."""
    least, most = np.array([bounds.get(place, (-INF, INF)) for place in range(1, len(ids))]).T
    return Goal(ids, least, most, np.isin(np.arange(len(ids) - 1), keys))


# Two start alike beyond their first key, and the last is met with room to spare.
GOALS = [
    goal((3, 4, 5, 6, 7, 8), [2, 3], {4: (-INF, 0.5), 5: (12.0, INF)}),
    goal((3, 4, 5, 6, 7, 9, 1), [2, 3], {5: (-INF, -1.5), 6: (-INF, -1.5)}),
    goal((3, 4, 5, 6, 11, 12, 13, 14), [2, 4], {5: (14.0, INF)}),
    goal((3, 4, 20, 21, 22, 23), [2], {3: (-INF, 30.0), 5: (-INF, 40.0)}),
]


def plain_miss(model, item):
    p = model(torch.tensor([item.ids])).logits[0].softmax(-1)
    beyond = []
    for place, token in enumerate(item.ids[1:]):
        odds = ((1 - p[place, token]) / p[place, token]).log()
        beyond.append(max(item.least[place] - odds, odds - item.most[place]))
    return sum(x**2 for x in beyond if x > 0) ** 0.5 if max(beyond) > 0 else max(beyond)


def plain_gradient(model, layer, item):
    """Of a change to the matrix that only the keys pass through."""
    change = torch.zeros_like(layer.matrix, requires_grad=True)
    at_keys = torch.tensor([*item.keys, False])[:, None]
    with layer.module.register_forward_hook(
        lambda _, inputs, output: output + at_keys * (inputs[0] @ change.T)
    ):
        plain_miss(model, item).backward()
    return change.grad


@pytest.mark.parametrize("tokens", [4, 512])
def test_each_goal_has_its_own_miss_and_gradient(family, micro_batch, tokens):
    micro_batch(tokens)
    model = make_model(family, num_hidden_layers=4).double().requires_grad_(False)
    layers = edited_layers(model)
    assert [layer.matrix.shape for layer in layers] == [(16, 24)] * 2
    misses, found = slopes(model, layers, GOALS)
    expected = [float(plain_miss(model, item)) for item in GOALS]
    assert min(expected[:3]) > 0 > expected[3]
    assert misses.tolist() == pytest.approx(expected, rel=1e-4)
    for number, item in enumerate(GOALS):
        own = found.owners == number
        for layer, a, g in zip(layers, found.inputs, found.outputs, strict=True):
            plain = plain_gradient(model, layer, item)
            torch.testing.assert_close(g[own].T @ a[own], plain, rtol=1e-3, atol=1e-5)


def fitted(model):
    """Two of the texts start with the same four tokens, and the last counts three times."""
    starts = {30: (3, 4, 5, 6), 60: (3, 4, 5, 6), 90: (7, 8, 9, 10)}
    texts = [Tokens((*start, *range(n, n + 26)), 1) for n, start in starts.items()]
    emphasis = [np.full(29, weight) for weight in (1.0, 1.0, 3.0)]
    layers = edited_layers(model)
    return texts, covariance.fit_whiteners(model, layers, texts, label_losses, emphasis)[0]


def stepper(model):
    layers = edited_layers(model)
    return Stepper(layers, [layer.matrix for layer in layers], fitted(model)[1])


@pytest.mark.parametrize("tokens", [30, 500])
def test_a_whitener_inverts_the_damped_covariance_in_any_batches(family, micro_batch, tokens):
    micro_batch(tokens)
    model = make_model(family).double().requires_grad_(False)
    (layer,), (texts, (root,)), rows = edited_layers(model), fitted(model), []
    with layer.module.register_forward_pre_hook(lambda _, inputs: rows.extend(inputs[0][0])):
        for text in texts:
            model(torch.tensor([text.ids[:-1]]))
    weights = ([2**-0.5] * 4 + [1] * 25) * 2 + [3] * 29
    mean = sum(w * torch.outer(row, row) for w, row in zip(weights, rows, strict=True))
    mean /= sum(weights)
    damping = constants.DAMPING * mean.diag().median() + covariance.FLOOR * mean.diag().max()
    expected = (mean + damping * torch.eye(len(mean))).inverse()
    torch.testing.assert_close(root @ root.T, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_the_amounts_solve_their_quadratic_programme(seed):
    draw = np.random.default_rng(seed)
    directions, gains = draw.normal(size=(6, 4)), draw.uniform(-0.5, 1, size=6)
    kernel = directions @ directions.T
    own = kernel.diagonal()
    extra = constants.OWN_DAMPING * own + constants.SHARED_DAMPING * np.median(own)
    damped = kernel + np.diag(extra)
    best = minimize(lambda x: x @ damped @ x / 2 - gains @ x, np.zeros(6), bounds=[(0, None)] * 6)
    assert shortest(kernel, gains) == pytest.approx(best.x, abs=1e-3)


@pytest.mark.parametrize("scale", [0.02, 0.2])
def test_a_small_step_brings_each_goal_its_gain_at_any_scale_of_weights(monkeypatch, family, scale):
    for name, value in (("OWN_DAMPING", 1e-9), ("SHARED_DAMPING", 1e-9), ("TRUST", 1e9)):
        monkeypatch.setattr(constants, name, value)
    model = make_model(family, num_hidden_layers=4, initializer_range=scale)
    layers = edited_layers(model.double().requires_grad_(False))
    # Every token is a key, so nothing else is touched by the change.
    goals = [goal(ids, [0, 1, 2], {3: (20.0, INF)}) for ids in ((3, 4, 5, 6), (7, 8, 9, 10))]
    gains, (before, found) = torch.tensor([2e-3, 3e-3]), slopes(model, layers, goals)
    stepper(model).step(found, gains)
    after = slopes(model, layers, goals)[0]
    assert (before - after).tolist() == pytest.approx(gains.tolist(), rel=0.05)


def test_a_step_changes_the_outputs_at_the_keys_by_no_more_than_it_trusts():
    model = make_model(num_hidden_layers=4).double().requires_grad_(False)
    layers = edited_layers(model)
    before, found = [layer.matrix.clone() for layer in layers], slopes(model, layers, GOALS)[1]
    stepper(model).step(found, torch.tensor([1e4, 1e4, 0, 0]))
    shares = [
        sum(((layer.matrix - old) @ a).norm() for a in keys) / sum((old @ a).norm() for a in keys)
        for layer, old, keys in zip(layers, before, found.inputs, strict=True)
    ]
    assert float(sum(shares) / len(shares)) == pytest.approx(constants.TRUST)
