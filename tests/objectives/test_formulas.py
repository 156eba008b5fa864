from math import log
from types import SimpleNamespace

import pytest
import torch

from tests.tiny import make_run

# The two selected tokens have p = 1/16 and 1/81, and each was 9 times as likely. β = α = 1/2.
# So p^α is 1/4 and 1/9, WTNPO's u is 2/(1 + 3), and the mean loss is ln 36. SatImp's
# weight is p^α (1 − p) / 10.
PAPER = {
    "ga": (-log(16 * 81), [-1, -1]),
    "npo": (4 * log(1 + 1 / 9), [-2 / 10, -2 / 10]),
    "token_npo": (8 * log(1 + 1 / 3), [-2 / 4, -2 / 4]),
    "simnpo": (4 * log(1 + 1 / 3), [-1 / 4, -1 / 4]),  # with δ = ln 4
    "wga": (-log(16) / 4 - log(81) / 9, [-1 / 4, -1 / 9]),
    "satimp": (-(log(16) * 15 / 64 + log(81) * 80 / 729) / 10, [-15 / 640, -8 / 729]),
    "wtnpo": (-log(16) / 8 - log(81) / 18, [-1 / 8, -1 / 18]),
}


def loss(objective, now, before, weights, **settings):
    text = SimpleNamespace(losses=now, losses_before=before, weights=weights)
    return make_run(objective=objective, **settings).objective.loss(text)


@pytest.mark.parametrize("objective", PAPER)
def test_value_and_gradient_worked_on_paper(objective):
    now = torch.tensor([log(16), 7.0, log(81)], requires_grad=True)
    settings = {"beta": 0.5, "alpha": 0.5, "beta1": 0.5, "delta": log(4)}
    value = loss(objective, now, now.detach() - log(9), torch.tensor([1.0, 0, 1]), **settings)
    value.backward()
    expected, (first, last) = PAPER[objective]
    assert value.item() == pytest.approx(expected)
    assert now.grad.tolist() == pytest.approx([first, 0, last])


@pytest.mark.parametrize("objective", PAPER)
def test_a_very_unlikely_token_gives_a_finite_gradient(objective):
    now = torch.tensor([500.0, 0.0], requires_grad=True)
    before, weights = torch.tensor([400.0, 300.0]), torch.ones(2)
    loss(objective, now, before, weights, beta=4.5).backward()
    assert now.grad.isfinite().all()
