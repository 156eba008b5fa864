import copy
from dataclasses import replace

import pytest
import torch
from transformers.pytorch_utils import Conv1D

from tests.oracles import plain_log_probs, plain_losses, relative_error
from tests.tiny import make_model
from unspan.core.errors import UnspanError
from unspan.masks.influence import ekfac
from unspan.masks.influence.ekfac import Factors, eigenbasis, sample_labels, signals
from unspan.masks.influence.files import read_fits, write_fit
from unspan.masks.influence.fitting import fit_factors
from unspan.models.batches import pack
from unspan.models.layers import find_layers, group_by_input


def fit(model, examples, which="mlp", seed=0):
    groups = group_by_input(model, find_layers(model, which))
    return groups, by_layer(fit_factors(model, groups, examples, seed))


def by_layer(fits):
    return {layer.name: Factors.of(layer, fit) for group, fit in fits for layer in group}


def plain_signals(model, layer, example):
    """One example's inputs, output gradients and autograd's gradient of the layer's matrix."""
    labels = sample_labels(plain_log_probs(model, example).detach(), [example], seed=0).tolist()
    seen = []
    with layer.module.register_forward_hook(lambda _, args, output: seen.extend([args[0], output])):
        loss = plain_losses(model.requires_grad_(), example, labels).sum()
    g, *gradients = torch.autograd.grad(loss, [seen[1], *layer.module.parameters()])
    a = seen[0].detach()[0, :-1]  # the last token predicts nothing
    matrix = gradients[0].T if isinstance(layer.module, Conv1D) else gradients[0]
    if layer.module.bias is not None:
        a = torch.cat([a, torch.ones(len(a), 1)], dim=1)
        matrix = torch.cat([matrix, gradients[1][:, None]], dim=1)
    return a, g[0, :-1], matrix


def dense_ekfac(model, layer, examples):
    """The whole matrix, from the definition."""
    a, g, gradients = zip(*(plain_signals(model, layer, e) for e in examples), strict=True)
    output_basis, input_basis = (
        torch.linalg.eigh(torch.cat(rows).T @ torch.cat(rows)).eigenvectors.contiguous()
        for rows in (g, a)
    )
    basis = torch.kron(output_basis, input_basis)
    eigenvalues = torch.stack([(basis.T @ G.flatten()) ** 2 for G in gradients]).mean(0)
    return basis @ eigenvalues.diag() @ basis.T


def dense_solve(matrix, vector, damping):
    shift = damping * matrix.diagonal().mean() * torch.eye(len(matrix), dtype=matrix.dtype)
    return torch.linalg.solve(matrix + shift, vector.flatten().double()).reshape(vector.shape)


@pytest.mark.parametrize("damping", [0.1, 0.001])
def test_the_inverse_equals_a_dense_float64_solve_of_the_same_matrix(family, retain, damping):
    _, factors = fit(make_model(family), retain)
    for fitted in factors.values():
        bases = (fitted.output_basis, fitted.input_basis)
        basis = torch.kron(*(part.double().contiguous() for part in bases))
        matrix = basis @ fitted.eigenvalues.double().flatten().diag() @ basis.T
        vector = torch.randn_like(fitted.eigenvalues)
        expected = dense_solve(matrix, vector, damping)
        assert relative_error(fitted.solve(vector, damping), expected) < 1e-3


def test_the_stored_operator_is_the_ekfac_of_the_definition(
    family, retain, micro_batch, tmp_path, monkeypatch
):
    micro_batch(100)
    monkeypatch.setattr(ekfac, "BAND", 5)
    model = make_model(family)
    exact = copy.deepcopy(model).double()
    groups = group_by_input(model, find_layers(model, "all"))
    for group, fitted in fit_factors(model, groups, retain, 0):
        write_fit(tmp_path, group, fitted)
    twins = {layer.name: layer for layer in find_layers(exact, "all")}
    for name, fitted in by_layer(read_fits(tmp_path, groups)).items():
        vector = torch.randn_like(fitted.eigenvalues)
        expected = dense_solve(dense_ekfac(exact, twins.pop(name), retain), vector, 0.1)
        assert relative_error(fitted.solve(vector, 0.1), expected) < 2e-3, name
    assert not twins


def test_gradients_from_hooks_equal_autograds_only_with_the_prompt_positions(family, retain):
    model, example = make_model(family), retain[0]
    layer = find_layers(model, "mlp")[0]
    batch = signals(model, [layer], next(pack([example], model.device)), [example], 0)
    a, g = batch.inputs[layer.name], batch.gradients[layer.name]
    expected = plain_signals(model, layer, example)[2]
    assert relative_error(g.T @ a, expected) < 1e-4
    answer = slice(example.prompt_length - 1, None)
    assert relative_error(g[answer].T @ a[answer], expected) > 1e-2


def test_a_conv1d_equals_its_linear_twin(retain):
    model = make_model("gpt2")
    twin = copy.deepcopy(model)
    for layer in find_layers(twin, "mlp"):
        linear = torch.nn.Linear(*layer.module.weight.shape)
        linear.load_state_dict({"weight": layer.module.weight.T, "bias": layer.module.bias})
        twin.set_submodule(layer.name, linear)
    ours, theirs = fit(model, retain)[1], fit(twin, retain)[1]
    assert ours["transformer.h.0.mlp.c_fc"].eigenvalues.shape == (24, 17)
    for name, fitted in ours.items():
        vector = torch.randn_like(fitted.eigenvalues)
        assert relative_error(fitted.solve(vector, 0.1), theirs[name].solve(vector, 0.1)) < 1e-3


def test_layers_with_one_input_are_grouped_and_the_head_is_left_out():
    model = make_model()
    groups = group_by_input(model, find_layers(model, "all"))
    assert [[layer.name.rsplit(".", 1)[-1] for layer in group] for group in groups] == 2 * [
        ["q_proj", "k_proj", "v_proj"],
        ["o_proj"],
        ["gate_proj", "up_proj"],
        ["down_proj"],
    ]


def test_labels_follow_the_models_distribution_and_the_example(retain):
    example = replace(retain[0], ids=(0,) * 4001, prompt_length=1)
    logits = torch.tensor([0.7, 0.0, 0.3]).log().expand(4000, 3)
    labels = sample_labels(logits, [example], seed=0)
    assert (labels.bincount() / 4000).tolist() == pytest.approx([0.7, 0, 0.3], abs=0.03)
    assert not torch.equal(labels, sample_labels(logits, [replace(example, example_id="b")], 0))


def test_fewer_tokens_than_dimensions_still_give_a_finite_inverse(retain):
    for fitted in fit(make_model(width=128), retain[:1])[1].values():
        assert fitted.solve(torch.ones_like(fitted.eigenvalues), 0.1).isfinite().all()


def test_an_eigendecomposition_that_fails_in_fp32_is_done_in_fp64(monkeypatch):
    eigh = torch.linalg.eigh

    def fragile(matrix):
        if matrix.dtype == torch.float32:
            raise torch.linalg.LinAlgError("did not converge")
        return eigh(matrix)

    monkeypatch.setattr(torch.linalg, "eigh", fragile)
    basis = eigenbasis(torch.ones(2, 2))
    torch.testing.assert_close(basis.T @ torch.ones(2, 2) @ basis, torch.tensor([0.0, 2.0]).diag())


def test_eigenvectors_found_side_by_side_give_the_same_inverse(retain):
    alone = fit(make_model(), retain)[1]
    torch.set_num_threads(3)  # four groups: three together, and then one
    try:
        together = fit(make_model(), retain)[1]
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)
    for name, fitted in together.items():
        ones = torch.ones_like(fitted.eigenvalues)
        assert relative_error(fitted.solve(ones, 0.1), alone[name].solve(ones, 0.1)) < 1e-3


def test_a_bf16_model_gets_fp32_factors(retain):
    for fitted in fit(make_model().bfloat16(), retain)[1].values():
        identity = torch.eye(len(fitted.input_basis))
        torch.testing.assert_close(fitted.input_basis.T @ fitted.input_basis, identity)
        assert fitted.eigenvalues.dtype == torch.float32


def test_a_non_finite_layer_is_named(retain):
    model = make_model()
    model.model.layers[0].post_attention_layernorm.weight.data[0] = torch.inf
    with pytest.raises(UnspanError, match=r"covariance of model\.layers\.0\.mlp\.gate_proj"):
        fit(model, retain)
