import pytest
import torch

from tests.oracles import flat, plain_losses
from tests.tiny import make_model
from unspan.training.loop import finetune
from unspan.training.optimizer import Sophia
from unspan.training.settings import TrainingSettings

# Gradients, and the weights after each, from (1, 1, 1) with η = 0.1, ρ = 0.04 and decay 0.1.
STEPS = [
    ((0.001, 0.1, -1), (0.89, 0.97144531, 0.99185547)),
    ((0.002, -0.05, -0.5), (0.7811, 0.95693757, 0.98396247)),
    ((-0.001, 0.2, 0.25), (0.673289, 0.93924203, 0.97537438)),
]


def test_three_steps_equal_souls():
    weights = torch.nn.Parameter(torch.ones(3, dtype=torch.float64))
    optimizer = Sophia([{"params": [weights], "weight_decay": 0.1}], lr=0.1, rho=0.04)
    for gradient, expected in STEPS:
        weights.grad = torch.tensor(gradient, dtype=torch.float64)
        optimizer.step()
        assert weights.tolist() == pytest.approx(expected, abs=1e-8)


def test_the_training_loop_takes_that_step_and_spares_vectors_the_decay(forget):
    model, plain = make_model("gpt2").double(), make_model("gpt2").double()
    settings = TrainingSettings(
        optimizer="sophia", epochs=1, lr=0.1, rho=1.0, weight_decay=0.1, max_grad_norm=None
    )
    finetune(model, forget, settings, seed=0)
    torch.cat([plain_losses(plain, example) for example in forget]).mean().backward()
    expected = [
        p * (0.99 if p.ndim > 1 else 1)
        - 0.1 * (0.19 * p.grad / (256 * p.grad**2 + 1e-15)).clamp(-1, 1)
        for p in plain.parameters()
    ]
    torch.testing.assert_close(flat(model.parameters()), flat(expected), atol=1e-3, rtol=0)
