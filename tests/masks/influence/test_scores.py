import copy

import pytest
import torch

from tests.masks.influence.test_ekfac import dense_ekfac, dense_solve
from tests.oracles import flat, plain_losses, relative_error
from tests.tiny import make_model
from unspan.masks.influence.fitting import fit_factors
from unspan.masks.influence.gradients import mean_gradient
from unspan.masks.influence.scores import solve_direction, token_scores
from unspan.models.layers import find_layers, group_by_input


def direction_of(model, forget, retain, which="mlp", change=dict, dtype="float32"):
    layers = find_layers(model, which)
    ours, theirs = (mean_gradient(model, layers, side, dtype) for side in (forget, retain))
    fits = fit_factors(model, group_by_input(model, layers), retain, 0, dtype)
    return solve_direction(
        ((group, change(fit)) for group, fit in fits),
        lambda layer: layer.to_matrix(ours) - layer.to_matrix(theirs),
        damping=0.1,
    )


def scores_of(model, direction, examples):
    model.set_attn_implementation("eager")
    return torch.tensor([s for row in token_scores(model, direction, examples) for s in row])


def plain_scores(model, direction, examples):
    """A backward pass for each token, in float64."""
    exact = copy.deepcopy(model).double().requires_grad_()
    parameters = [exact.get_parameter(name) for name in direction]
    v = flat(direction.values()).double()
    return torch.stack(
        [
            flat(torch.autograd.grad(loss, parameters, retain_graph=True)) @ v
            for example in examples
            for loss in plain_losses(exact, example)
        ]
    )


def plain_mean_gradient(model, names, examples):
    model.requires_grad_()
    loss = sum(plain_losses(model, example).sum() for example in examples) / len(examples)
    gradients = torch.autograd.grad(loss, [model.get_parameter(name) for name in names])
    return dict(zip(names, gradients, strict=True))


def assert_each_within_a_thousandth(actual, expected):
    # A score that is near 0 by cancellation has no relative accuracy in any method.
    floor = 1e-4 * float(expected.abs().median())
    torch.testing.assert_close(actual.double(), expected, rtol=1e-3, atol=floor)


def test_the_mean_gradient_is_over_examples_of_their_summed_loss(family, forget, micro_batch):
    micro_batch(70)
    model = make_model(family)
    gradient = mean_gradient(model, find_layers(model, "mlp"), forget)
    assert list(gradient) == [name for name, _ in model.named_parameters() if ".mlp." in name]
    torch.testing.assert_close(gradient, plain_mean_gradient(model, list(gradient), forget))


@pytest.mark.parametrize("which", ["mlp", "all"])
def test_scores_equal_a_backward_pass_per_token(family, which, forget, retain, micro_batch):
    model = make_model(family)
    direction = direction_of(model, forget, retain, which)
    expected = plain_scores(model, direction, forget)
    for tokens in (1, 10_000):
        micro_batch(tokens)
        assert_each_within_a_thousandth(scores_of(model, direction, forget), expected)


def test_scores_stay_exact_on_memorised_tokens(memorised, forget, retain):
    assert flat(plain_losses(memorised, example) for example in forget).median() < 0.01
    direction = direction_of(memorised, forget, retain)
    expected = plain_scores(memorised, direction, forget)
    assert_each_within_a_thousandth(scores_of(memorised, direction, forget), expected)


def test_scores_and_their_signs_equal_equation_4_with_a_dense_matrix(family, forget, retain):
    model = make_model(family)
    exact, direction = copy.deepcopy(model).double(), {}
    for layer in find_layers(exact, "mlp"):
        ours, theirs = (
            layer.to_matrix(plain_mean_gradient(exact, list(layer.parameters()), examples))
            for examples in (forget, retain)
        )
        solved = dense_solve(dense_ekfac(exact, layer, retain), ours - theirs, 0.1)
        direction |= layer.from_matrix(solved)
    expected = plain_scores(model, direction, forget)
    actual = scores_of(model, direction_of(model, forget, retain), forget)
    assert relative_error(actual, expected) < 1e-3
    assert torch.equal(actual.sign().double(), expected.sign())


def test_the_eigenvalues_shape_the_scores(forget, retain):
    def flatten(fit):
        return fit | {k: v.mean().expand_as(v) for k, v in fit.items() if "eigenvalues" in k}

    model = make_model()
    scores = scores_of(model, direction_of(model, forget, retain), forget)
    other = scores_of(model, direction_of(model, forget, retain, change=flatten), forget)
    assert relative_error(other, scores) > 0.1


@pytest.mark.parametrize(
    ("variable", "gigabytes", "parts"),
    [("UNSPAN_FACTORS_GB", "0.00001", 4), ("UNSPAN_MEMORY_GB", "0.001", 8)],
)
def test_any_budget_gives_the_same_direction(
    family, forget, retain, monkeypatch, capsys, variable, gigabytes, parts
):
    model = make_model(family)
    expected = direction_of(model, forget, retain, "all")
    monkeypatch.setenv(variable, gigabytes)
    actual = direction_of(model, forget, retain, "all")
    assert capsys.readouterr().out.count("To fit in memory") >= parts
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_bf16_passes_give_nearly_the_same_scores(family, forget, retain):
    model = make_model(family)
    expected = scores_of(model, direction_of(model, forget, retain), forget)
    direction = direction_of(model, forget, retain, dtype="bfloat16")
    rounded = torch.tensor(
        [s for r in token_scores(model, direction, forget, "bfloat16") for s in r]
    )
    assert 0 < relative_error(rounded, expected) < 0.2
