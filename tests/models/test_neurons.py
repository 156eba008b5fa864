"""Neurons that are put into an MLP, against the model's own forward pass."""

import pytest
import torch

from tests.families import KINDS, make_kind
from tests.tiny import make_model
from unspan.models.layers import tapped
from unspan.models.neurons import mlp_at

WITHOUT_MLP = {"gpt_oss", "mixtral", "qwen3_moe", "mamba"}
TEXTS = [(5, 9, 30, 7), (5, 9, 41), (88, 6), (5, 9, 41)]


def model_of(kind):
    return make_model(kind, width=32) if kind in ("llama", "gpt2", "gpt_neox") else make_kind(kind)


def passing(model, mlp, ids):
    """What the MLP reads and writes for one text alone."""
    with torch.no_grad(), tapped([mlp.readers[0], mlp.writer]) as taps:
        model(torch.tensor([ids]))
    read, written = taps[mlp.readers[0].name].input, taps[mlp.writer.name].output
    return read.reshape(len(ids), -1), written.detach().reshape(len(ids), -1)


@pytest.mark.parametrize("kind", sorted(WITHOUT_MLP))
def test_a_block_of_experts_or_a_state_space_has_no_neurons_to_take(kind):
    assert mlp_at(make_kind(kind), 0.5) is None


@pytest.mark.parametrize("kind", sorted({*KINDS, "llama", "gpt2", "gpt_neox"} - WITHOUT_MLP))
def test_a_new_neuron_writes_its_output_above_its_threshold_and_nothing_below(kind):
    model = model_of(kind)
    mlp = mlp_at(model, 0.5)
    assert mlp.has_threshold(model, 32.0)
    rows, paths = mlp.read(model, TEXTS)
    for ids, path in zip(TEXTS, paths, strict=True):
        torch.testing.assert_close(rows[path], passing(model, mlp, ids)[0], atol=1e-4, rtol=1e-4)

    read, output = rows[paths[0]], torch.linspace(-50, 50, rows.shape[1])
    inputs = (torch.linalg.pinv(read) @ torch.tensor([-1.0, 1.0, -0.5, 2.0]))[None]
    silent = model_of(kind)
    mlp_at(silent, 0.5).replace(inputs, 32.0, torch.zeros_like(output))
    mlp.replace(inputs, 32.0, output)
    added = passing(model, mlp, TEXTS[0])[1] - passing(silent, mlp_at(silent, 0.5), TEXTS[0])[1]
    strengths = mlp.strength(inputs, read)
    assert strengths[:3].tolist() == pytest.approx([0, 1, 0], abs=1e-3) and strengths[3] > 1.9
    torch.testing.assert_close(added, strengths[:, None] * output, atol=0.01, rtol=1e-3)


@pytest.mark.parametrize("kind", ["arcee", "apertus"])
def test_an_activation_of_another_shape_is_noticed(kind):
    model = make_model(kind, num_key_value_heads=1)
    assert not mlp_at(model, 0.5).has_threshold(model, 32.0)


def test_a_later_switch_leaves_an_earlier_ones_neurons_alone():
    model = make_model()
    mlp, first = mlp_at(model, 0.5), torch.ones(2, 16)
    mlp.replace(first, 32.0, torch.full((16,), 1000.0))
    mlp.replace(-first, 32.0, torch.full((16,), 1000.0))
    assert [(mlp.readers[0].matrix == x).all(1).sum() for x in (32, -32)] == [2, 2]
