"""On a GPU, reading a value stalls the device. Loops must not read in every round."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from tests.models.test_forward import random_sequences
from tests.oracles import flat, plain_greedy
from tests.tiny import make_model, make_run
from unspan.core.errors import UnspanError
from unspan.core.tokens import uniform_mask
from unspan.masks.influence.fitting import fit_factors
from unspan.masks.influence.gradients import mean_gradient
from unspan.models import generation
from unspan.models.forward import teacher_force
from unspan.models.layers import find_layers, group_by_input
from unspan.models.packing import packing_of
from unspan.objectives.unlearn import unlearn
from unspan.training import loop
from unspan.training.loop import finetune
from unspan.training.settings import TrainingSettings

READS = {"item", "tolist", "cpu", "nonzero", "__bool__", "__float__", "__int__", "__index__"}


class Reads(TorchFunctionMode):
    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.count += function.__name__ in READS
        return function(*args, **kwargs or {})


@pytest.fixture
def read_every(monkeypatch):
    def as_on_a_gpu(steps):
        for module in (loop, generation):
            monkeypatch.setattr(module, "steps_between_reads", lambda _: steps)

    return as_on_a_gpu


def unlearning(**settings):
    run = make_run(selector="all", epochs=1, batch_size=2, **settings)
    return lambda model, texts: unlearn(model, texts, uniform_mask(texts, 1), texts, run, 0)


WORK = {
    "losses": lambda model, texts: teacher_force(model, texts, ""),
    "gradients": lambda model, texts: mean_gradient(model, find_layers(model, "mlp"), texts),
    "factors": lambda model, texts: list(
        fit_factors(model, group_by_input(model, find_layers(model, "mlp")), texts, 0)
    ),
    "adamw": unlearning(),
    "sophia": unlearning(optimizer="sophia"),
    "answers": lambda model, texts: generation.greedy(model, [[3], [3, 4]], [len(texts)] * 2, ()),
}


@pytest.mark.parametrize("name", WORK)
@pytest.mark.parametrize("tokens", [1, 70])
def test_more_rounds_read_no_more_values(name, tokens, retain, micro_batch, read_every):
    micro_batch(tokens)
    read_every(100)
    counts = []
    for texts in (retain[:3], retain):
        model = make_model()
        with Reads() as reads:
            WORK[name](model, texts)
        counts.append(reads.count)
    assert counts[0] == counts[1] > 0


def test_answers_that_are_read_late_end_where_they_should(read_every):
    read_every(4)
    model, prompts = make_model(), [s.ids for s in random_sequences(9)]
    limits = [14, 6, 14] * 3
    stop = {plain_greedy(model, prompts[row], 14, ())[place] for row, place in ((0, 1), (2, 9))}
    expected = [plain_greedy(model, p, n, stop) for p, n in zip(prompts, limits, strict=True)]
    assert generation.greedy(model, prompts, limits, stop) == expected


@pytest.mark.parametrize("optimizer", ["adamw", "sophia"])
def test_a_loss_that_is_read_late_names_its_step_and_spoils_no_weight(
    forget, read_every, optimizer
):
    read_every(8)
    model, seen = make_model(), []
    packing_of(model)

    def spoil_the_third(module, inputs, logits):
        seen.append(flat(model.parameters()))
        return logits * torch.nan if len(seen) == 3 else logits

    model.lm_head.register_forward_hook(spoil_the_third)
    with pytest.raises(UnspanError, match="The training loss is nan at step 3"):
        finetune(model, forget, TrainingSettings(epochs=20, lr=0.1, optimizer=optimizer), 0)
    assert len(seen) == 8
    assert torch.equal(flat(model.parameters()), seen[2])
